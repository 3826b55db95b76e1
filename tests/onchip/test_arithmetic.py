"""The assembly against the portable code and against Python's integers, extremes included."""

import hashlib
import itertools
import random
import struct

import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from dev.bench.calls import sized
from nestkey.emulator.routine import Misaligned

Q = 8380417
ROOTS = [pow(1753, 2 * int(f"{i:08b}"[::-1], 2) + 1, Q) for i in range(256)]
NTT, INVERSE_NTT, MULTIPLY, PRODUCT, DOT, ACCUMULATE_TWO, ACCUMULATE = range(7)
DECOMPOSE, SUBTRACT, HINT, COUNT_CLEAR, EXCHANGE, UNPACK, ADD = range(7, 14)
each_gamma2 = pytest.mark.parametrize("gamma2", [(Q - 1) // 88, (Q - 1) // 32])
P = 2**256 - 2**224 + 2**192 + 2**96 - 1
OVER_R = pow(2, -256, P)


def words(values):
    return struct.pack(f"<{len(values)}i", *values)


def triples(values):
    return b"".join((value & 0xFFFFFF).to_bytes(3, "little") for value in values)


def packed_row(values):
    """Three coefficients are the tops of three words, and the fourth is their low bytes."""
    quads = (triples(values[at : at + 4]) for at in range(0, 256, 4))
    return b"".join(it[9 + n : 10 + n] + it[3 * n : 3 * n + 3] for it in quads for n in range(3))


def unpacked_row(data):
    quads = (data[at : at + 12] for at in range(0, 768, 12))
    fields = (field for it in quads for field in (it[1:4], it[5:8], it[9:12], it[::4]))
    return [int.from_bytes(field, "little", signed=True) for field in fields]


def result_of(out):
    return int.from_bytes(out[-4:], "little")


def decompose(r, gamma2):
    """Algorithm 36 of FIPS 204."""
    r0 = gamma2 - (gamma2 - r % Q) % (2 * gamma2)
    return (0, r0 - 1) if r % Q - r0 == Q - 1 else ((r % Q - r0) // (2 * gamma2), r0)


def remainders(poly, gamma2):
    """What a row holds in place of the low bits."""
    return [(Q - 1) // (2 * gamma2) * r0 - r1 for r1, r0 in (decompose(r, gamma2) for r in poly)]


def steps(gamma2):
    """Where the high bits change, give or take one, within the range of the inverse NTT."""
    return [it for it in range(gamma2 - Q, Q, 2 * gamma2) if abs(it) < 3 * Q // 4]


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
        assert both_forms(aligned_routines, PRODUCT, b"", words(a), words(b)) == words(result)


@pytest.mark.parametrize(
    ("operation", "terms"), [(ACCUMULATE, 1), (ACCUMULATE_TWO, 2), (DOT, 4), (DOT, 5)]
)
def test_a_row_sums_its_products(aligned_routines, operation, terms):
    rng = random.Random(terms)
    for row, poly in zip(polynomials(2**23 - 1), polynomials(6 * Q), strict=True):
        vector = poly * (terms - 1) + poly[::-1]
        entries = [rng.choice((Q - 1, rng.randrange(Q))) for _ in vector]
        packed = triples([entry | rng.getrandbits(1) << 23 for entry in entries])
        out = both_forms(aligned_routines, operation, packed_row(row), packed, words(vector))
        sums = struct.unpack("<256i", out) if operation == DOT else unpacked_row(out)
        for i, after in enumerate(sums):
            before = 0 if operation == DOT else row[i]
            products = sum(a * b for a, b in zip(entries[i::256], vector[i::256], strict=True))
            assert ((after - before) * 2**32 - products) % Q == 0
            assert abs(after) < 0.6 * Q


def test_a_part_of_an_entry_changes_only_that_part_of_a_row(aligned_routines):
    row, ones = packed_row([1] * 256), [1] * 256
    out = both_forms(aligned_routines, ACCUMULATE, row, triples(ones[:56]), words(ones))
    assert [it != 1 for it in unpacked_row(out)] == [True] * 56 + [False] * 200


@each_gamma2
def test_decompose_follows_the_standard_around_every_step(aligned_routines, gamma2):
    bits, rng = ((Q - 1) // (2 * gamma2) - 1).bit_length(), random.Random(gamma2)
    edges = [step + by for step in steps(gamma2) for by in range(-2, 4)]
    for poly in [*polynomials(3 * Q // 4), *(rng.choices(edges, k=256) for _ in range(12))]:
        out = both_forms(aligned_routines, DECOMPOSE, b"", words(poly), words([gamma2]))
        assert unpacked_row(out) == remainders(poly, gamma2)
        w1 = sum(decompose(r, gamma2)[0] << bits * i for i, r in enumerate(poly))
        assert int.from_bytes(out[768:], "little") == w1


@each_gamma2
def test_one_coefficient_at_the_bound_fails_the_check_on_r0(aligned_routines, gamma2):
    rng, beta, verdicts = random.Random(gamma2), 196, set()
    for case in range(300):
        pair = [
            [rng.choice((-beta, beta, rng.randint(-beta, beta))) for _ in range(256)] for _ in "ab"
        ]
        cs2, both = pair[case % 2], [a + 1024 * b for a, b in zip(*pair, strict=True)]
        r = [step + gamma2 for step in rng.choices(steps(gamma2), k=256)]
        r[rng.randrange(256)] = (
            rng.choice(steps(gamma2)) + rng.choice((-beta, 0, beta)) + rng.randint(-1, 2)
        )
        w = [r + cs2 for r, cs2 in zip(r, cs2, strict=True)]
        arguments = words(both), words([gamma2, case % 2, gamma2 - beta])
        out = both_forms(aligned_routines, SUBTRACT, packed_row(remainders(w, gamma2)), *arguments)
        is_small = all(abs(decompose(it, gamma2)[1]) < gamma2 - beta for it in r)
        assert result_of(out) == is_small
        assert not is_small or unpacked_row(out) == remainders(r, gamma2)
        verdicts.add(is_small)
    assert verdicts == {False, True}


@each_gamma2
def test_the_hint_marks_each_change_of_the_high_bits(aligned_routines, gamma2):
    rng = random.Random(gamma2)
    for extreme in [gamma2 - 1, 1 - gamma2, gamma2, -gamma2] * 8:
        ct0 = [rng.randint(1 - gamma2, gamma2 - 1) for _ in range(256)]
        ct0[rng.randrange(256)] = extreme
        r = [rng.choice(steps(gamma2)) + rng.randint(-1, 2) - it for it in ct0]
        row = packed_row(remainders(r, gamma2))
        out = both_forms(aligned_routines, HINT, row, words(ct0), words([gamma2]))
        assert result_of(out) == (abs(extreme) < gamma2)
        changes = (
            decompose(r, gamma2)[0] != decompose(r + z, gamma2)[0]
            for r, z in zip(r, ct0, strict=True)
        )
        h = sum(changed << i for i, changed in enumerate(changes))
        assert not result_of(out) or int.from_bytes(out[768:800], "little") == h


def fields(poly, bits):
    """BitPack of y or z."""
    packed = sum((2 ** (bits - 1) - it) << bits * i for i, it in enumerate(poly))
    return packed.to_bytes(32 * bits, "little")


@pytest.mark.parametrize("bits", [18, 20])
def test_one_coefficient_at_the_bound_fails_the_check_on_z(aligned_routines, bits):
    rng, gamma1, beta = random.Random(bits), 2 ** (bits - 1), 196
    for case, (side, is_small) in enumerate([*itertools.product((1, -1), (True, False))] * 16):
        pair = [[rng.randint(-beta + 1, beta - 1) for _ in range(256)] for _ in "ab"]
        digit, both = rng.getrandbits(1), [a + 1024 * b for a, b in zip(*pair, strict=True)]
        z = [rng.randint(beta + 1 - gamma1, gamma1 - beta - 1) for _ in range(256)]
        z[case // 4 + 16 * rng.randrange(16)] = side * (gamma1 - beta - is_small)
        y = [z - cs1 for z, cs1 in zip(z, pair[digit], strict=True)]
        assert both_forms(aligned_routines, UNPACK, b"", fields(y, bits), words([bits])) == words(y)
        out = both_forms(
            aligned_routines, ADD, fields(y, bits), words(both), words([bits, digit, beta])
        )
        assert result_of(out) == is_small and out.startswith(fields(z, bits))


def test_no_coefficient_of_q_or_more_counts_as_clear(aligned_routines):
    for quads, place, value in itertools.product((1, 2, 5), range(20), (Q, 2**23 - 1, 2**23 + Q)):
        entry = [value if i == place else 0xBFDFFF for i in range(4 * quads)]
        out = both_forms(aligned_routines, COUNT_CLEAR, b"", triples(entry))
        assert result_of(out) == min(quads, place // 4)


def test_each_coefficient_of_a_challenge_can_be_exchanged(aligned_routines):
    def bitmaps(c):
        runs = (c[at : at + 32] for at in range(0, 256, 32))
        tests = bool, lambda it: it < 0
        bits = [sum(test(it) << i for i, it in enumerate(run)) for run in runs for test in tests]
        return bytes(768) + struct.pack("<16I", *bits)

    rng = random.Random(0)
    for j in range(256):
        c, sign = rng.choices((-1, 0, 1), k=256), rng.getrandbits(1)
        out = both_forms(aligned_routines, EXCHANGE, bitmaps(c), b=words([j, sign]))
        assert result_of(out) == {0: 0, 1: 1, -1: 3}[c[j]]
        c[j] = -1 if sign else 1
        assert out.startswith(bitmaps(c))


def test_the_p256_field_carries_right_in_every_limb(aligned_routines):
    rng = random.Random(256)
    limbs = (0, 1, 0xFFFFFFFE, 0xFFFFFFFF, 0x80000000)
    edges = [0, 1, 2, P - 1, P - 2, P // 2, P // 2 + 1, 2**255, 2**256 - P, 2**224, 2**96 - 1]
    sparse = [sum(rng.choice(limbs) << 32 * i for i in range(8)) % P for _ in range(3000)]
    values = sparse + [rng.randrange(P) for _ in range(300)]
    for a, b in [*itertools.product(edges, edges), *itertools.pairwise(values)]:
        out = bytearray(320)
        aligned_routines.call("bench_p256_field", *(x.to_bytes(32, "little") for x in (a, b)), out)
        expected = a + b, a - b, a * b * OVER_R, a * pow(2, -1, P), a * a * OVER_R
        assert out == b"".join((x % P).to_bytes(32, "little") for x in expected) * 2


def jacobian(k, z):
    """k times the generator, as `cryptography` computes it, in Montgomery's form."""
    point = ec.derive_private_key(k, ec.SECP256R1()).public_key().public_numbers()
    coordinates = point.x * z**2, point.y * z**3, z
    return b"".join(((it << 256) % P).to_bytes(32, "little") for it in coordinates)


@pytest.mark.parametrize("doublings", [0, 1, 5])
def test_p256_points_double_and_add_to_the_right_multiples(aligned_routines, doublings):
    rng = random.Random(doublings)
    for z2 in 1, 1, P - 1, rng.randrange(P), rng.randrange(P):
        k1, k2 = rng.getrandbits(250), rng.getrandbits(250)
        points = bytearray(jacobian(k1, rng.randrange(P)) * 6)
        aligned_routines.call("bench_p256_points", points, doublings, jacobian(k2, z2))
        assert points[:288] == points[288:]
        multiples = {0: k1 << doublings, 192: k1 + k2} | ({96: k1 + k2} if z2 == 1 else {})
        for start, k in multiples.items():
            z = int.from_bytes(points[start + 64 : start + 96], "little") * OVER_R
            assert z % P and points[start : start + 96] == jacobian(k, z)


def test_a_table_gives_each_of_its_entries(aligned_routines):
    column = random.Random(16).randbytes(16 * 32)
    for index in range(16):
        out = bytearray(b"\xff" * 64)
        aligned_routines.call("bench_ecc_select", column, index, out)
        assert out == column[32 * index :][:32] * 2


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
