"""How measurements are summed up, and which limits they are held to."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

#: Nested by names, with numbers at the leaves. It is what `--json` prints.
Figures = dict[str, Any]

#: How much worse than the baseline a figure may get.
TOLERANCE = 0.02
#: How far a peer may be from its published figure before the cycle model is in doubt.
PEER_TOLERANCE = 0.03

#: Modelled cycles or bytes that a figure must never pass, whatever the baseline says.
LIMITS = {
    "ml-dsa/44/sign/shipped/cycles": 4_300_000,
    "ml-dsa/65/sign/shipped/cycles": 6_700_000,
    "ml-dsa/87/sign/shipped/cycles": 12_200_000,
    "ml-dsa/44/keygen/cycles": 1_550_000,
    "ml-dsa/65/keygen/cycles": 2_700_000,
    "ml-dsa/87/keygen/cycles": 4_600_000,
    "ml-dsa/87/sign/smallest/ram": 14_000,
    "curves/P-256 public key/cycles": 700_000,
    "curves/P-256 signature/cycles": 700_000,
    "curves/P-256 ECDH/cycles": 1_500_000,
    "curves/Ed25519 signature/cycles": 3_000_000,
    "image/rest of a login/hybrid-87": 500_000,
    "image/peak RAM": 65_536,
}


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


def complaints(measured: Mapping[str, float], baseline: Mapping[str, float]) -> Iterator[str]:
    """Each figure that is past its limit, or is worse than the baseline allows."""
    for name, limit in LIMITS.items():
        if measured[name] > limit:
            yield f"{name} is {measured[name]:,.0f}, and its limit is {limit:,}"
    for name, before in baseline.items():
        if measured[name] > before * (1 + TOLERANCE):
            yield f"{name} is {measured[name]:,.0f}, up from {before:,.0f}"
