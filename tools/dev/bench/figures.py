"""How measurements are summed up."""

import statistics
from collections.abc import Iterator, Sequence
from typing import Any

#: Nested by names, with numbers at the leaves. It is what `--json` prints.
Figures = dict[str, Any]


def spread(samples: Sequence[float]) -> Figures:
    ordered = sorted(samples)
    return {
        "mean": statistics.fmean(ordered),
        "median": statistics.median(ordered),
        "p95": ordered[(95 * len(ordered) - 1) // 100],
        "p99": ordered[(99 * len(ordered) - 1) // 100],
        "max": ordered[-1],
    }


def flatten(figures: Figures, prefix: str = "") -> Iterator[tuple[str, float]]:
    for name, value in figures.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{name}/")
        elif isinstance(value, int | float):
            yield prefix + name, value
