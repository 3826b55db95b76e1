"""Builds the ELF files whose functions the benchmark and the on-chip tests call."""

from pathlib import Path

from dev import checkout
from dev.checkout import CORTEX_M33, FIRMWARE, HARD_FLOAT


def routines_elf(target: str = HARD_FLOAT) -> Path:
    """Build firmware/bench, which exports our own routines."""
    env = checkout.with_flags(target, "-Ctarget-cpu=cortex-m33") if target == CORTEX_M33 else None
    return checkout.build_for_chip("nestkey-bench", target, env=env)


def peers_elf() -> Path:
    """Build firmware/bench/peers, which exports other people's ML-DSA crates."""
    return checkout.build_for_chip("nestkey-bench-peers", HARD_FLOAT, FIRMWARE / "bench" / "peers")
