"""Fixtures for tests that call the routines of firmware/bench on the emulated core."""

import functools

import pytest

from dev.bench.build import routines_elf
from dev.checkout import CORTEX_M33, HARD_FLOAT, SOFT_FLOAT
from nestkey.emulator.cpu import Core
from nestkey.emulator.routine import Routines

built = functools.cache(routines_elf)
every_target = pytest.fixture(
    scope="session", params=[HARD_FLOAT, SOFT_FLOAT, CORTEX_M33], ids=["hf", "soft", "m33"]
)


def on_its_core(target, **options):
    core = Core.CORTEX_M33 if target == CORTEX_M33 else Core.CORTEX_M4
    return Routines(built(target), core=core, **options)


@every_target
def routines(request):
    """Each target's build in turn. The FPU is off for the soft-float one, as under Tock."""
    return on_its_core(request.param)


@every_target
def aligned_routines(request):
    """The same, but slower: a misaligned LDM, STM, LDRD or STRD faults, as on the chip."""
    return on_its_core(request.param, check_alignment=True)


@pytest.fixture(scope="session", params=[HARD_FLOAT, SOFT_FLOAT], ids=["hf", "soft"])
def m4_routines(request):
    """For limits on RAM. A build for another core wipes more stack than it uses, to be safe."""
    return on_its_core(request.param)
