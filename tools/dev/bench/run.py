"""`./deploy.py bench`: runs the measurements side by side, prints them and judges them."""

import json
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from rich.console import Console
from rich.progress import track

from dev import build
from dev.bench import commands, plots, primitives, quoted, tables
from dev.bench.build import peers_elf, routines_elf
from dev.bench.calls import LEVELS
from dev.bench.figures import PEER_TOLERANCE, Figures, complaints, flatten
from dev.checkout import ROOT
from nestkey.algorithms import ALGORITHMS
from nestkey.errors import Failure

Job = tuple[tuple[str, ...], Callable[[], Figures]]

_BASELINE = Path(__file__).with_name("baseline.json")
_MODELLED_TIMES = ROOT / "tools" / "nestkey" / "cli" / "modelled_times.json"
_PAGE = ROOT / "docs" / "performance.md"
_SAMPLES = 1000
#: The figures that both forms measure, and that no random choice affects.
_GUARDED = re.compile(
    r"ml-dsa/\d+/(keygen|verify|sign/[a-z]+)/|curves/|image/(bytes|peak|rest.*ES)"
)


def run(quick: bool, as_json: bool, record: bool) -> None:
    figures = _measure(list(_jobs(quick)))
    print(json.dumps(figures, indent=1) if as_json else tables.markdown(figures))
    measured = dict(flatten(figures))
    if record:
        _record(figures, measured)
    problems = list(complaints(measured, json.loads(_BASELINE.read_text("utf-8"))))
    for crate, levels in figures["peers"].items():
        for level, figure in levels.items():
            known = quoted.PEER_CYCLES[crate][int(level)]
            both = figure["cycles"], figure["cycles"] + figure["unrolling"]
            if all(abs(cycles / known - 1) > PEER_TOLERANCE for cycles in both):
                problems.append(
                    f"{crate} at {level} is off its known figure: check the cycle model"
                )
    if problems:
        raise Failure("; ".join(problems) + ". To accept a new baseline, pass --record.")


def _jobs(quick: bool) -> Iterator[Job]:
    elf, peers, image = routines_elf(), peers_elf(), build.build("nrf52840dk")
    for level in LEVELS:
        yield ("ml-dsa", str(level)), partial(primitives.ml_dsa, elf, level, 0 if quick else 6)
    for crate in quoted.PEER_CYCLES:
        for level in LEVELS[:1] if quick else LEVELS:
            yield ("peers", crate, str(level)), partial(primitives.peer, peers, elf, crate, level)
    yield ("curves",), partial(primitives.curves, elf)
    yield ("image",), partial(commands.footprint, image, elf)
    if quick:
        return
    for name in (algorithm.name for algorithm in ALGORITHMS):
        yield ("algorithms", name), partial(primitives.algorithm, elf, name, _SAMPLES)
        yield ("ceremonies", name), partial(commands.ceremonies, image, name, _SAMPLES)
    yield ("after the press",), partial(commands.after_the_press, image, _SAMPLES // 5)
    tab = build.build("nrf52840dk-tock")
    yield ("runners",), partial(commands.beside_tock, image, tab, _SAMPLES // 2)
    for count in 50, 500:
        yield ("passkeys", str(count)), partial(commands.with_passkeys, image, count)


def _measure(jobs: list[Job]) -> Figures:
    figures: Figures = {}
    with ProcessPoolExecutor() as pool:
        futures = [(path, pool.submit(job)) for path, job in jobs]
        for (*groups, name), future in track(futures, "Measuring", console=Console(stderr=True)):
            place = figures
            for group in groups:
                place = place.setdefault(group, {})
            place[name] = future.result()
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
