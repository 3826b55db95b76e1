"""The figures as Markdown, which is both the benchmark's output and docs/performance.md's."""

from collections.abc import Iterable, Iterator

from dev.bench import quoted
from dev.bench.calls import LEVELS
from dev.bench.figures import Figures
from nestkey.emulator import CYCLES_PER_MS

_SPREAD = ("mean", "median", "p99", "max")
_LEVEL_NAMES = [f"ML-DSA-{level}" for level in LEVELS]


def markdown(figures: Figures) -> str:
    full = _whole_algorithms(figures) if "algorithms" in figures else ()
    parts = *_primitives(figures), *_image(figures), _backup(figures["backup"]), *_nfc(figures)
    return "\n".join([*parts, *full])


def _table(title: str, heads: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    heads = list(heads)
    lines = [heads, ["---"] * len(heads), *rows]
    return f"### {title}\n\n" + "".join(f"| {' | '.join(map(str, row))} |\n" for row in lines)


def _cell(figure: Figures) -> str:
    waits = f" [{figure['with waits'] / 1e6:.2f}]" if "with waits" in figure else ""
    return f"{figure['cycles'] / 1e6:.2f} M{waits}, {figure['ram'] / 1000:.1f} kB"


def _primitives(figures: Figures) -> Iterator[str]:
    ours = [figures["ml-dsa"][str(level)] for level in LEVELS]

    def beside_ours(name: str, theirs: list[Figures]) -> list[str]:
        pairs = zip(theirs, (level["sign"]["shipped"] for level in ours), strict=True)
        return [name, *(f"{_cell(a)} ({a['cycles'] / b['cycles']:.2f}x)" for a, b in pairs)]

    rows = [
        [f"**nestkey**, {size} workspace", *(_cell(level["sign"][size]) for level in ours)]
        for size in ("shipped", "smallest", "small", "largest")
    ]
    for crate, levels in figures["peers"].items():
        if len(levels) == len(LEVELS):
            rows.append(beside_ours(f"{crate}, given 1 MB of RAM", list(levels.values())))
    cited = [{"cycles": m * 1e6, "ram": kb * 1000} for m, kb in quoted.PQM4.values()]
    rows.append(beside_ours(quoted.PQM4_NAME, cited))
    title = "A signature from the seed: cycles, RAM (and cycles as a multiple of ours)"
    yield _table(title, ["", *_LEVEL_NAMES], rows)
    rows = [
        [f"{name}, {size} workspace", *(_cell(level[prefix + name]) for level in ours)]
        for name in ("keygen", "verify")
        for size, prefix in (("small", ""), ("smallest", "smallest "))
    ]
    cited = [{"cycles": m * 1e6, "ram": kb * 1000} for m, kb in quoted.PQM4_SMALL_VERIFY.values()]
    rows.append([f"verify, {quoted.PQM4_SMALL_NAME}", *map(_cell, cited)])
    yield _table("Key generation and verification", ["", *_LEVEL_NAMES], rows)
    curves, peer = figures["curves"], figures["p256-cm4"]
    board = {name: f"{cycles / 1e6:.2f} M" for name, cycles in quoted.P256_BOARD_CYCLES.items()}
    rows = [
        [name, _cell(it), _cell(peer[name]) if name in peer else "", board.get(name, "")]
        for name, it in curves.items()
    ]
    heads = ["", "**nestkey**", "p256-cm4", "Its assembly (published, on an nRF52840)"]
    yield _table("The curves", heads, rows)


def _image(figures: Figures) -> Iterator[str]:
    image = figures["image"]
    rows = [("Image", f"{image['bytes']:,} bytes")]
    rows += [(f"of which {part}", f"{size:,} bytes") for part, size in image["code"].items()]
    rows += [("of which backup, with ML-KEM", f"{figures['backup']['flash']['bytes']:,} bytes")]
    rows += [("A locked key's update image", f"{figures['update image']['bytes']:,} bytes")]
    rows += [("Peak RAM, with hybrid-87", f"{image['peak RAM']:,} bytes")]
    for name, cycles in image["rest of a login"].items():
        rows += [(f"A login but for its signature, {name}", f"{cycles / 1e6:.2f} M cycles")]
    if press := figures.get("after the press"):
        waits = f"{press['median']:.0f} ms median, {press['p95']:.0f} ms 95 times in 100"
        rows += [("hybrid-87, from a press after 1 s to the last byte", waits)]
    for count, times in figures.get("passkeys", {}).items():
        rows += [(f"{name}, {count} passkeys", f"{ms:.1f} ms") for name, ms in times.items()]
    yield _table("The shipped image", ["", "Modelled"], rows)


def _backup(figures: Figures) -> str:
    rows = [
        [count, step, f"{it['ms'] / 1000:.1f} s", it["presses"], f"{it['longest silence']:.0f} ms"]
        for count, steps in figures["passkeys"].items()
        for step, it in steps.items()
    ]
    title = "Backup over USB, with three recovery keys, the longest names and ten large blobs"
    return _table(title, ["Passkeys", "Command", "Modelled", "Presses", "Longest silence"], rows)


def _nfc(figures: Figures) -> Iterator[str]:
    readers = dict(figures["nfc"])
    cost = readers.pop("cost")
    rows = [[name, f"{it['register']:.0f}", f"{it['login']:.0f}"] for name, it in readers.items()]
    title = "hybrid-87 over NFC, from the tap to the last byte: the mean, in modelled ms"
    yield _table(title, ["", "Registration", "Login"], rows)
    more = cost["percent more cycles in a USB login"]
    row = [f"{cost['bytes']:,} bytes", f"{cost['static RAM']:,} bytes", f"{more:+.1f}%"]
    heads = ["Flash", "Static RAM", "Cycles of a silent ES256 login over USB"]
    yield _table("What NFC adds, against the image of a board with no antenna", heads, [row])


def _whole_algorithms(figures: Figures) -> Iterator[str]:
    def ms(cycles: float) -> str:
        return f"{cycles / CYCLES_PER_MS:.1f}"

    rows = [
        [
            *(name, ms(it["keygen"]["cycles"]), *(ms(it["sign"][part]) for part in _SPREAD)),
            f"{it['keygen']['ram'] / 1000:.1f}, {it['sign']['ram'] / 1000:.1f}",
            ", ".join(map(str, quoted.PAPER_MS.get(name, ()))),
        ]
        for name, it in figures["algorithms"].items()
    ]
    heads = [
        "",
        "Keygen",
        "Sign: mean",
        *_SPREAD[1:],
        "RAM, kB",
        "The paper, on a board: keygen, sign",
    ]
    yield _table("Each algorithm over 1,000 signatures, in modelled ms", heads, rows)
    rows = [
        [name, *(f"{it[kind][part]:.0f}" for kind in ("register", "login") for part in _SPREAD)]
        for name, it in figures["ceremonies"].items()
    ]
    heads = ["", "makeCredential: mean", *_SPREAD[1:], "getAssertion: mean", *_SPREAD[1:]]
    yield _table("1,000 whole commands over USB, in modelled ms", heads, rows)
    rows = [
        [name, f"{it['signature'] / 1e6:.2f} M", f"{it['cycles'] / 1e6:.2f} M", f"{it['ms']:.0f}"]
        for name, it in figures["runners"].items()
    ]
    heads = ["", "The signature's cycles", "All cycles", "ms, over USB"]
    yield _table("The mean of 500 silent hybrid-87 logins on each runner", heads, rows)
    signing = figures["algorithms"]["hybrid-87"]
    rows = [
        [f"`{name}`", f"{cycles / 1e6:.2f} M", f"{cycles / signing['sign']['cycles']:.0%}"]
        for name, cycles in signing["profile"].items()
    ]
    yield _table("Where a hybrid-87 signature's cycles go", ["Function", "Cycles", "Share"], rows)
