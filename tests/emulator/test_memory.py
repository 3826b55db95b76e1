"""The firmware's own copies and clears, which all of its compiled code calls."""

import itertools
import random

import pytest

from dev.checkout import FIRMWARE

SOURCE = (FIRMWARE / "nrf52840" / "src" / "memory.s").read_text("utf-8")
#: Each takes a buffer and offsets into it. `memmove` stands in for the standard library's.
HARNESS = r"""
    .section .program, "ax"
    .irp name, memcpy, memcpy4, memcpy8, memmove, memmove4, memmove8
        function \name\()_within; add r2, r0; add r0, r1; mov r1, r2; mov r2, r3; b __aeabi_\name
    .endr
    .irp name, memclr, memclr4, memclr8
        function \name\()_within; add r0, r1; mov r1, r2; b __aeabi_\name
    .endr
    function memmove; 1: subs r2, #1; ldrb r3, [r1, r2]; strb r3, [r0, r2]; bne 1b; bx lr
"""
LENGTHS = [*range(44), 59, 63, 64, 65, 127, 128, 129, 131, 167, 300]
CONTENTS = bytes(random.Random(0).choices(range(1, 256), k=640))
ALIGNED = {"": range(4), "4": [4], "8": [8]}


@pytest.fixture(scope="module")
def run(functions):
    routines = functions(SOURCE + HARNESS, ram=4096)

    def run(name, *arguments):
        buffer = bytearray(CONTENTS)
        assert routines.call(f"{name}_within", buffer, *arguments).stack == 0
        return buffer

    return run


def replaced(start, data):
    return CONTENTS[:start] + data + CONTENTS[start + len(data) :]


@pytest.mark.parametrize("suffix", ALIGNED)
def test_a_clear_changes_just_its_bytes(run, suffix):
    for start, length in itertools.product(ALIGNED[suffix], LENGTHS):
        assert run(f"memclr{suffix}", start, length) == replaced(start, bytes(length))


@pytest.mark.parametrize("suffix", ALIGNED)
def test_a_copy_changes_just_its_bytes(run, suffix):
    for to, offset, length in itertools.product(ALIGNED[suffix], ALIGNED[suffix], LENGTHS):
        source = 320 + offset
        expected = replaced(to, CONTENTS[source : source + length])
        assert run(f"memcpy{suffix}", to, source, length) == expected


@pytest.mark.parametrize(
    ("suffix", "distances"), [("", [0, 1, 3, 4, 7, 9, 33]), ("4", [4, 36]), ("8", [8, 32])]
)
def test_a_move_may_overlap_in_either_direction(run, suffix, distances):
    for distance, sign, length in itertools.product(distances, (-1, 1), LENGTHS):
        to = 64 + sign * distance
        expected = replaced(to, CONTENTS[64 : 64 + length])
        assert run(f"memmove{suffix}", to, 64, length) == expected
