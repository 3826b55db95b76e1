"""Branches and addresses of ML-DSA across different keys, in workspaces that the image never uses.

tests/evidence/test_constant_time.py does the same for whole logins.
"""

from itertools import count, islice

import pytest

from dev.bench.build import routines_elf
from dev.bench.calls import Scheme, message, seed
from nestkey.emulator.routine import Routines

#: The functions whose traces may differ from key to key. docs/security.md says why that is safe.
ALLOWED = ("keep_triples_below_q", "keep_half_bytes_below", "next_byte_up_to", "encode::pack_hint")


def commitments(call):
    """What the attempts' commitments took, which is the same for each attempt."""
    return sum(it for name, it in call.profile.items() if "hash_commitment" in name)


def seeds_with_one_attempt(scheme):
    """With no rejected attempt, even the checks must show the same trace."""
    costs = [commitments(scheme.sign(seed(i), message(0))[1]) for i in range(24)]
    found = (i for i in count() if commitments(scheme.sign(seed(i), message(0))[1]) == min(costs))
    return [seed(i) for i in islice(found, 3)]


@pytest.mark.parametrize(("level", "size"), [(44, "smallest"), (65, "smallest"), (44, "small")])
def test_a_small_workspace_shows_nothing_of_the_key(level, size):
    elf = routines_elf()
    seeds = seeds_with_one_attempt(Scheme(Routines(elf), level))
    scheme = Scheme(Routines(elf, trace=True), level)
    words = getattr(scheme.workspaces, size)
    for operation in (
        lambda it: scheme.sign(it, message(0), words),
        lambda it: scheme.public_key(it, scheme.workspaces.generating),
    ):
        traces = [operation(it)[1].trace for it in seeds]
        first, *others = (it.without_calls_to(*ALLOWED) for it in traces)
        assert len(first) > 20_000
        assert [first.first_difference(other) for other in others] == [None, None]
        assert all(it.divisions == traces[0].divisions for it in traces)
        assert traces[0].first_difference(traces[1]) is not None  # The comparison can fail.
