"""How long the Tock app may leave a host without a report."""

from itertools import pairwise

from nestkey.emulator import CYCLES_PER_MS
from nestkey.emulator.tock.storage import WRITE_MS


def check_silences(key):
    """Under 100 ms, plus at most one storage write."""
    for a, b in pairwise(key.reports):
        if b.from_key:
            writes = sum(a.cycle <= it < b.cycle for it in key.storage.rewrites)
            assert writes <= 1 and (b.cycle - a.cycle) / CYCLES_PER_MS < 100 + writes * WRITE_MS
