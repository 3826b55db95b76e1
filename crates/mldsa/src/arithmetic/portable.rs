//! The inner loops for any processor.

use core::hint::black_box;
use core::ops::Range;

use super::layer::forward_layer;
use super::reduce::{montgomery, wide};
use super::zetas::{Factor, INVERSE_FACTORS};
use crate::bits::{GROUP, pack_group, unpack, unpack_group};
use crate::poly::{
    Bitmaps, EncodedW1, Entry, HintBits, NttPoly, Poly, Quad, Row, SmallProduct, pack_row,
    unpack_entry, unpack_row,
};
use crate::ring::N;
use crate::rounding::{NormCheck, Rounding};

/// 2³² modulo q.
const R: i32 = Factor::new(1 << 32).value;

/// Algorithm 41.
pub(crate) fn ntt(w: &mut [i32; N]) {
    for len in [128, 64, 32, 16, 8, 4, 2, 1] {
        forward_layer(w, 0, len);
    }
}

/// Algorithm 42, times 2³², two layers at a time. Sums are not reduced before the last layer: 256·q
/// is below 2³¹.
pub(crate) fn inverse_ntt(w: &mut [i32; N]) {
    let mut factors = INVERSE_FACTORS.blocks.iter();
    for len in [1, 4, 16, 64] {
        for (block, &[z, z1, z2, z1z, minus_z2z]) in w.chunks_exact_mut(4 * len).zip(&mut factors) {
            for j in 0..len {
                let [a, b, c, d] = [0, 1, 2, 3].map(|quarter| block[j + quarter * len]);
                block[j] = a + b + (c + d);
                block[j + len] = montgomery(wide(a - b, z1) + wide(c - d, z2));
                block[j + 2 * len] = montgomery(wide(a + b - (c + d), z));
                block[j + 3 * len] = montgomery(wide(a - b, z1z) + wide(c - d, minus_z2z));
            }
        }
    }
    for sum in &mut w[..N / 4] {
        *sum = montgomery(wide(*sum, INVERSE_FACTORS.scale));
    }
}

/// a ← a∘b/2³².
pub(crate) fn multiply(a: &mut [i32; N], b: &[i32; N]) {
    for (a, &b) in a.iter_mut().zip(b) {
        *a = montgomery(wide(*a, b));
    }
}

/// out ← a∘b/2³².
pub(crate) fn product(out: &mut [i32; N], a: &[i32; N], b: &[i32; N]) {
    *out = *a;
    multiply(out, b);
}

/// row ← row + entry∘v/2³², for as many quads as `entry` has, which must be an even number. With
/// v below 6q, the result is below 0.6q whatever the row held.
pub(crate) fn accumulate(row: &mut [Quad], entry: &[Quad], v: &[[i32; 4]]) {
    for (quad, term) in row.iter_mut().zip(entry.iter().zip(v)) {
        *quad = pack_row(sum(unpack_row(quad), [term].into_iter()));
    }
}

/// The same for a whole row and two terms, with one reduction.
pub(crate) fn accumulate_two(row: &mut Row, entries: &[Entry; 2], vector: &[NttPoly; 2]) {
    for (index, quad) in row.0.iter_mut().enumerate() {
        *quad = pack_row(sum(unpack_row(quad), terms(entries, vector, index)));
    }
}

/// out ← Σ entries\[j\]∘vector\[j\]/2³².
pub(crate) fn dot(out: &mut [i32; N], entries: &[Entry], vector: &[NttPoly]) {
    for (index, out) in out.as_chunks_mut().0.iter_mut().enumerate() {
        *out = sum([0; 4], terms(entries, vector, index));
    }
}

/// A quad of an entry, and the four coefficients that it is multiplied by.
type Term<'a> = (&'a Quad, &'a [i32; 4]);

#[inline(always)]
fn terms<'a>(
    entries: &'a [Entry],
    vector: &'a [NttPoly],
    index: usize,
) -> impl Iterator<Item = Term<'a>> {
    let pairs = entries.iter().zip(vector);
    pairs.map(move |(entry, poly)| (&entry.0[index], &poly.quads()[index]))
}

#[inline(always)]
fn sum<'a>(start: [i32; 4], terms: impl Iterator<Item = Term<'a>>) -> [i32; 4] {
    let mut sums = start.map(|coefficient| wide(coefficient, R));
    for (entry, v) in terms {
        for (sum, (a, &b)) in sums.iter_mut().zip(unpack_entry(entry).into_iter().zip(v)) {
            *sum += wide(a, b);
        }
    }
    sums.map(montgomery)
}

/// Decompose (algorithm 36) of `w`, whose |coefficients| are below q − γ2. The remainders go to
/// `low`, and w1Encode (algorithm 28) of the high bits to the start of `out`.
pub(crate) fn decompose(rounding: Rounding, w: &Poly, low: &mut Row, out: &mut EncodedW1) {
    let bits = rounding.bits();
    let quads = w.quads().iter().zip(&mut low.0);
    for ((w, low), bytes) in quads.zip(out.chunks_exact_mut(bits / 2)) {
        let parts = w.map(|w| rounding.decompose(w));
        *low = pack_row(parts.map(|(_, remainder)| remainder));
        let w1 = parts.iter().rfold(0, |w1, (high, _)| (w1 << bits) | high);
        bytes.copy_from_slice(&w1.to_le_bytes()[..bits / 2]);
    }
}

/// Subtracts `cs2` from a row of remainders, and says whether the low bits are then below `bound`.
pub(crate) fn subtract(rounding: Rounding, row: &mut Row, cs2: SmallProduct, bound: i32) -> bool {
    let mut r0 = NormCheck::within(rounding.r0_below(bound));
    for (quad, both) in row.0.iter_mut().zip(cs2.both.quads()) {
        let mut r = unpack_row(quad);
        for (r, &both) in r.iter_mut().zip(both) {
            *r = rounding.add(*r, -cs2.digit(both));
            r0.include(*r);
        }
        *quad = pack_row(r);
    }
    r0.holds()
}

/// MakeHint (algorithm 39) for `ct0` and a row of remainders. Says whether ‖ct0‖∞ < γ2.
pub(crate) fn hint(rounding: Rounding, row: &Row, ct0: &Poly, h: &mut HintBits) -> bool {
    let mut norm = NormCheck::below(rounding.gamma2);
    *h = HintBits::default();
    for (index, (quad, ct0)) in row.0.iter().zip(ct0.quads()).enumerate() {
        for (offset, (r, &ct0)) in unpack_row(quad).into_iter().zip(ct0).enumerate() {
            norm.include(ct0);
            h[index / 8] |= rounding.make_hint(ct0, r) << (index % 8 * 4 + offset);
        }
    }
    norm.holds()
}

/// BitUnpack (algorithm 19) of y or z, whose fields have 18 or 20 `bits`. `out` is a multiple of 16
/// coefficients.
pub(crate) fn unpack_fields(bits: usize, bytes: &[u8], out: &mut [i32]) {
    match bits {
        18 => unpack::<18>(bytes, out, |field| (1 << 17) - field),
        _ => unpack::<20>(bytes, out, |field| (1 << 19) - field),
    }
}

/// Turns such fields of y into those of z, by adding the coefficients `part` of `cs1`. Says whether
/// ‖z‖∞ < γ1 − `beta`.
pub(crate) fn add_to_fields(
    bits: usize,
    bytes: &mut [u8],
    cs1: SmallProduct,
    part: Range<usize>,
    beta: i32,
) -> bool {
    fn add<const BITS: usize>(
        bytes: &mut [u8],
        cs1: SmallProduct,
        both: &[i32],
        beta: i32,
    ) -> bool {
        // A field is γ1 − z.
        let mut norm = NormCheck::within(beta + 1..(1 << BITS) - beta);
        let groups = both.as_chunks::<GROUP>().0;
        for (bytes, both) in bytes.as_chunks_mut::<BITS>().0.iter_mut().zip(groups) {
            let mut fields = unpack_group(bytes);
            for (field, &both) in fields.iter_mut().zip(both) {
                *field -= cs1.digit(both);
                norm.include(*field);
                *field &= (1 << BITS) - 1;
            }
            pack_group(fields, bytes);
        }
        norm.holds()
    }
    match bits {
        18 => add::<18>(bytes, cs1, &cs1.both.0[part], beta),
        _ => add::<20>(bytes, cs1, &cs1.both.0[part], beta),
    }
}

/// How many quads of an entry come before the first that may hold a coefficient of q or more. Such
/// a one has ones in bits 13 to 22, and this tests those of them that share a word.
pub(crate) fn count_clear(quads: &[Quad]) -> usize {
    let is_clear = |quad: &&Quad| {
        let [a, b, c] = quad.map(|word| !u32::from_le(word));
        [
            a & (0x3ff << 13),
            b & (0x3ff << 5),
            c & 0x7f,
            c & (0x3ff << 21),
        ]
        .iter()
        .all(|&zeros| zeros != 0)
    };
    quads.iter().take_while(is_clear).count()
}

/// Sets coefficient `j` to 1, or to −1 if `sign` is 1, and visits every word to do so. Returns
/// whether it was not zero in bit 0, and whether it was negative in bit 1.
pub(crate) fn exchange(bitmaps: &mut Bitmaps, j: u32, sign: u32) -> u32 {
    // A compiler that can see that a value is a mask or a single bit branches on it.
    let sign = black_box(sign.wrapping_neg());
    let (mut was_nonzero, mut was_negative) = (0, 0);
    let word_of_j = 1u32 << (j / 32);
    for (word, [nonzero, negative]) in bitmaps.iter_mut().enumerate() {
        let bit = black_box((word_of_j >> word) & 1) << (j % 32);
        was_nonzero |= *nonzero & bit;
        was_negative |= *negative & bit;
        *nonzero |= bit;
        *negative = (*negative & !bit) | (sign & bit);
    }
    (was_nonzero >> (j % 32)) | (was_negative >> (j % 32) << 1)
}
