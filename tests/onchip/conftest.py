"""Fixtures for tests that call the routines of firmware/bench on the emulated core."""

import functools

import pytest

from dev.bench.build import routines_elf
from dev.checkout import HARD_FLOAT, SOFT_FLOAT
from nestkey.emulator.routine import Routines

built = functools.cache(routines_elf)
both_targets = pytest.fixture(scope="session", params=[HARD_FLOAT, SOFT_FLOAT], ids=["hf", "soft"])


@both_targets
def routines(request):
    """Each target's build in turn. The FPU is off for the soft-float one, as under Tock."""
    return Routines(built(request.param))


@both_targets
def aligned_routines(request):
    """The same, but slower: a misaligned LDM, STM, LDRD or STRD faults, as on the chip."""
    return Routines(built(request.param), check_alignment=True)
