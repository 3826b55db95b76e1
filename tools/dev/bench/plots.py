"""The two plots in docs/performance.md."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from dev.bench import quoted
from dev.bench.calls import LEVELS
from dev.bench.figures import Figures


def write(figures: Figures, folder: Path) -> None:
    with matplotlib.rc_context({"svg.hashsalt": "nestkey", "svg.fonttype": "none"}):
        for name, plot in ("login-times", _login_times), ("speed-and-ram", _speed_and_ram):
            plot(figures).savefig(folder / f"{name}.svg", metadata={"Date": None, "Creator": None})


def _login_times(figures: Figures) -> Figure:
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    for name, times in figures["ceremonies"].items():
        if not name.startswith("ML-DSA"):
            axes.ecdf(times["login"]["samples"], label=name)
    axes.set(xlabel="Modelled ms from request to response", ylabel="Share of 1,000 logins done")
    axes.set_xlim(left=0)
    axes.grid(alpha=0.3)
    axes.legend()
    return figure


def _speed_and_ram(figures: Figures) -> Figure:
    figure = Figure(figsize=(10, 4.4), layout="constrained")
    for axes, level in zip(figure.subplots(1, 3, sharex=True, sharey=True), LEVELS, strict=True):
        sizes = figures["ml-dsa"][str(level)]["sign"]
        ours = (figure for name, figure in sizes.items() if name != "shipped")
        points = sorted((figure["ram"] / 1000, figure["cycles"] / 1e6) for figure in ours)
        axes.loglog(*zip(*points, strict=True), "o-", markersize=3, label="nestkey")
        for crate, levels in figures["peers"].items():
            peer = levels[str(level)]
            axes.plot(peer["ram"] / 1000, peer["cycles"] / 1e6, "s", label=crate)
        axes.plot(*reversed(quoted.PQM4[level]), "^", label=quoted.PQM4_NAME)
        axes.set(title=f"ML-DSA-{level}", xlabel="RAM, kB")
        for axis, ticks in (axes.xaxis, [4, 8, 16, 32, 64, 128, 256]), (axes.yaxis, [4, 8, 16, 32]):
            axis.set_ticks(ticks, map(str, ticks))
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("Millions of cycles, modelled but for pqm4")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure
