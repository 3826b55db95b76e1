"""Builds the ELF files whose functions the benchmark and the on-chip tests call."""

from pathlib import Path

from dev import checkout
from dev.checkout import FIRMWARE, HARD_FLOAT


def routines_elf(target: str = HARD_FLOAT) -> Path:
    """Build firmware/bench, which exports our own routines."""
    return checkout.build_for_chip("nestkey-bench", target)


def peers_elf() -> Path:
    """Build firmware/bench/peers, which exports other people's ML-DSA crates."""
    return checkout.build_for_chip("nestkey-bench-peers", HARD_FLOAT, FIRMWARE / "bench" / "peers")
