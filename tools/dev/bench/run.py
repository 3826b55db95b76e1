"""`./deploy.py bench`: runs the measurements side by side, prints them and judges them."""

import json
import re
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

from rich.console import Console
from rich.progress import track

from dev import build
from dev.bench import backup, commands, nfc, plots, primitives, quoted, tables
from dev.bench.build import peers_elf, routines_elf
from dev.bench.cache import Measurement
from dev.bench.calls import LEVELS
from dev.bench.figures import Figures, flatten
from dev.bench.limits import complaints, doubts
from dev.checkout import ROOT
from nestkey.algorithms import ALGORITHMS
from nestkey.errors import Failure

_BASELINE = Path(__file__).with_name("baseline.json")
_MODELLED_TIMES = ROOT / "tools" / "nestkey" / "cli" / "modelled_times.json"
_PAGE = ROOT / "docs" / "performance.md"
_SAMPLES = 1000
_SIZES: dict[str, str | float] = {it: it for it in ("shipped", "smallest", "small", "largest")}
#: Workspaces that are only plotted, as shares of the way from the small one to the largest.
_SIZES_BETWEEN = {f"{percent}%": percent / 100 for percent in (15, 35, 65)}
#: The figures that both forms measure, and that no random choice affects.
_GUARDED = re.compile(
    r"ml-dsa/\d+/((smallest )?(keygen|verify)|sign/[a-z]+)/|curves/|image/(bytes|peak|rest.*ES)"
)


def run(quick: bool, as_json: bool, record: bool) -> None:
    figures = measure([*of_routines(quick), *of_images(quick)])
    print(json.dumps(figures, indent=1) if as_json else tables.markdown(figures))
    measured = dict(flatten(figures))
    if record:
        _record(figures, measured)
    problems = list(complaints(measured, json.loads(_BASELINE.read_text("utf-8"))))
    if problems:
        problems[-1] += ". To accept a new baseline, pass --record"
    if problems := [*doubts(figures), *problems]:
        raise Failure("; ".join(problems) + ".")


def of_routines(quick: bool) -> Iterator[Measurement]:
    """The cryptography by itself, ours and the peers'."""
    elf, peers = routines_elf(), peers_elf()
    yield Measurement(("curves",), primitives.curves, (elf,))
    yield Measurement(("p256-cm4",), primitives.p256_peer, (peers,))
    for level in LEVELS:
        place = "ml-dsa", str(level)
        for name, task, least in (
            ("keygen", primitives.key_generation, "generating"),
            ("verify", primitives.verification, "verifying"),
        ):
            yield Measurement((*place, name), task, (elf, level))
            yield Measurement((*place, f"smallest {name}"), task, (elf, level, least))
        for name, size in (_SIZES if quick else _SIZES | _SIZES_BETWEEN).items():
            yield Measurement((*place, "sign", name), primitives.signing, (elf, level, size))
    for crate in quoted.PEER_CYCLES:
        for level in LEVELS[:1] if quick else LEVELS:
            yield Measurement(("peers", crate, str(level)), primitives.peer, (peers, crate, level))
    for name in () if quick else (algorithm.name for algorithm in ALGORITHMS):
        yield Measurement(("algorithms", name), primitives.algorithm, (elf, name, _SAMPLES))


def of_images(quick: bool) -> Iterator[Measurement]:
    """Whole commands."""
    image = build.build("nrf52840dk")
    yield Measurement(("image",), commands.footprint, (image,))
    yield Measurement(("update image",), commands.size, (build.update("nrf52840dk"),))
    yield Measurement(("backup", "flash"), backup.flash, (image, "nrf52840dk"))
    for count in (50,) if quick else (50, 500):
        yield Measurement(("backup", "passkeys", str(count)), backup.transfer, (image, count))
    yield Measurement(("nfc", "cost"), nfc.cost, (image, build.build(nfc.BOARD_WITHOUT)))
    for reader in [*nfc.READERS][: 2 if quick else None]:
        yield Measurement(("nfc", reader), nfc.ceremonies, (image, reader, 8 if quick else 100))
    if quick:
        return
    for name in (algorithm.name for algorithm in ALGORITHMS):
        yield Measurement(("ceremonies", name), commands.ceremonies, (image, name, _SAMPLES))
    yield Measurement(("after the press",), commands.after_the_press, (image, _SAMPLES // 5))
    tab = build.build("nrf52840dk-tock")
    yield Measurement(("runners",), commands.beside_tock, (image, tab, _SAMPLES // 2))
    for count in 50, 500:
        yield Measurement(("passkeys", str(count)), commands.with_passkeys, (image, count))


def measure(measurements: list[Measurement]) -> Figures:
    """Take those that are not kept from an earlier run, on every core."""
    results = {it: kept for it in measurements if (kept := it.kept()) is not None}
    title = f"Measuring ({len(results)} of {len(measurements)} are kept)"
    pool = ProcessPoolExecutor()
    try:
        futures = {pool.submit(it.take): it for it in measurements if it not in results}
        ended = as_completed(futures)
        for future in track(ended, title, len(futures), console=Console(stderr=True)):
            results[futures[future]] = future.result()
    finally:
        pool.shutdown(cancel_futures=True)
    figures: Figures = {}
    for measurement in measurements:
        *groups, name = measurement.place
        place = figures
        for group in groups:
            place = place.setdefault(group, {})
        place[name] = results[measurement]
    return figures


def _record(figures: Figures, measured: dict[str, float]) -> None:
    baseline = {name: round(value) for name, value in measured.items() if _GUARDED.match(name)}
    _BASELINE.write_text(json.dumps(baseline, indent=1) + "\n", "utf-8")
    if "ceremonies" not in figures:
        return
    times = {
        name: {"silent_login_ms": round(it["silent login"]["mean"])}
        for name, it in figures["ceremonies"].items()
    }
    _MODELLED_TIMES.write_text(json.dumps(times, indent=1) + "\n", "utf-8")
    plots.write(figures, _PAGE.parent / "images")
    before, _, after = _PAGE.read_text("utf-8").split("<!-- figures -->\n")
    _PAGE.write_text("<!-- figures -->\n".join([before, tables.markdown(figures), after]), "utf-8")
