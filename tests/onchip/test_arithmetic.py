"""The assembly against the portable code and against Python's integers, extremes included."""

import hashlib
import itertools
import random
import struct

import pytest

from dev.bench.calls import sized
from nestkey.emulator.routine import Misaligned

Q = 8380417
ROOTS = [pow(1753, 2 * int(f"{i:08b}"[::-1], 2) + 1, Q) for i in range(256)]
NTT, INVERSE_NTT, MULTIPLY, ACCUMULATE = range(4)
P = 2**256 - 2**224 + 2**192 + 2**96 - 1


def words(values):
    return struct.pack(f"<{len(values)}i", *values)


def triples(values):
    return b"".join((value & 0xFFFFFF).to_bytes(3, "little") for value in values)


def polynomials(bound):
    """Every coefficient at a bound, in each pattern of signs that a layer pairs up; then any."""
    rng = random.Random(bound)
    yield from ([bound] * 256, [-bound] * 256, [0] * 256)
    yield from ([-bound if i >> bit & 1 else bound for i in range(256)] for bit in range(8))
    yield from ([rng.choice((-bound, bound)) for _ in range(256)] for _ in range(4))
    yield from ([rng.randint(-bound, bound) for _ in range(256)] for _ in range(4))


def both_forms(routines, operation, start, a=b"", b=b""):
    out = bytearray(start.ljust(1024, b"\0") * 2)
    routines.call("bench_mldsa_twins", operation, out, *sized(a, 4), *sized(b, 4))
    assert out[:1024] == out[1024:]
    return out[:1024]


def evaluate(poly):
    return [sum(c * pow(root, i, Q) for i, c in enumerate(poly)) % Q for root in ROOTS[::37]]


def test_the_ntt_evaluates_at_the_roots(aligned_routines):
    for poly in polynomials(Q):
        result = struct.unpack("<256i", both_forms(aligned_routines, NTT, words(poly)))
        assert [c % Q for c in result[::37]] == evaluate(poly)
        assert max(map(abs, result)) < 6 * Q


def test_the_inverse_ntt_interpolates_without_overflow(aligned_routines):
    for values in polynomials(Q - 1):
        poly = struct.unpack("<256i", both_forms(aligned_routines, INVERSE_NTT, words(values)))
        assert evaluate(poly) == [(value << 32) % Q for value in values[::37]]
        assert max(map(abs, poly)) <= 3 * Q / 4


def test_products_are_montgomerys(aligned_routines):
    for a, b in itertools.pairwise(polynomials(6 * Q)):
        result = struct.unpack("<256i", both_forms(aligned_routines, MULTIPLY, words(a), words(b)))
        assert [(c << 32) % Q for c in result] == [x * y % Q for x, y in zip(a, b, strict=True)]
        assert max(map(abs, result)) < 0.6 * Q


@pytest.mark.parametrize("terms", range(1, 6))
def test_a_row_sums_its_products(aligned_routines, terms):
    rng = random.Random(terms)
    for row, poly in zip(polynomials(2**23 - 1), polynomials(6 * Q), strict=True):
        vector = poly * (terms - 1) + poly[::-1]
        entries = [rng.choice((Q - 1, rng.randrange(Q))) for _ in vector]
        packed = triples([entry | rng.getrandbits(1) << 23 for entry in entries])
        out = both_forms(aligned_routines, ACCUMULATE, triples(row), packed, words(vector))
        for i, before in enumerate(row):
            after = int.from_bytes(out[3 * i : 3 * i + 3], "little", signed=True)
            products = sum(a * b for a, b in zip(entries[i::256], vector[i::256], strict=True))
            assert ((after - before) * 2**32 - products) % Q == 0
            assert abs(after) < 0.6 * Q


def test_the_p256_field_carries_right_in_every_limb(aligned_routines):
    rng = random.Random(256)
    limbs = (0, 1, 0xFFFFFFFE, 0xFFFFFFFF, 0x80000000)
    edges = [0, 1, 2, P - 1, P - 2, P // 2, P // 2 + 1, 2**255, 2**256 - P, 2**224, 2**96 - 1]
    sparse = [sum(rng.choice(limbs) << 32 * i for i in range(8)) % P for _ in range(3000)]
    values = sparse + [rng.randrange(P) for _ in range(300)]
    for a, b in [*itertools.product(edges, edges), *itertools.pairwise(values)]:
        out = bytearray(256)
        aligned_routines.call("bench_p256_field", *(x.to_bytes(32, "little") for x in (a, b)), out)
        expected = a + b, a - b, a * b * pow(2, -256, P), a * pow(2, -1, P)
        assert out == b"".join((x % P).to_bytes(32, "little") for x in expected) * 2


@pytest.mark.parametrize("bits", [128, 256])
def test_shake_agrees_with_hashlib_at_any_length_split_and_alignment(aligned_routines, bits):
    rng = random.Random(bits)
    for length in [*range(20), *range(128, 180), 272, 336, 1000]:
        data = rng.choice((rng.randbytes(length), b"\xff" * length))
        out = bytearray(length + 170)
        piece = rng.choice((1, 3, 8, 13, 136, 168, 4096))
        buffers = Misaligned(data, length % 8), length, Misaligned(out, length % 5), len(out)
        aligned_routines.call("bench_shake", bits, piece, *buffers)
        assert out == hashlib.new(f"shake_{bits}", data).digest(len(out))
