//! The inner loops for a Cortex-M4. Each gives the same result as in `portable`.

use core::ops::Range;

use super::zetas::{Factor, INVERSE_FACTORS, InverseFactors, MINUS_ZETAS};
use crate::poly::{Bitmaps, EncodedW1, Entry, HintBits, NttPoly, Poly, Quad, Row, SmallProduct};
use crate::ring::N;
use crate::rounding::Rounding;

core::arch::global_asm!(
    env!("CPU_DIRECTIVE"),
    include_str!("common.s"),
    include_str!("ntt.s"),
    include_str!("products.s"),
    include_str!("rounding.s"),
    include_str!("fields.s"),
    include_str!("sampling.s"),
    options(raw),
);

/// For each block of the forward transform's four passes, its wider layer's factor and then the
/// narrower one's two.
type ForwardFactors = [[Factor; 3]; 1 + 4 + 16 + 64];

static FORWARD_FACTORS: ForwardFactors = {
    let mut table = [[MINUS_ZETAS[0]; 3]; _];
    let (mut next, mut m) = (0, 1usize);
    while m < N / 2 {
        if m.ilog2() % 2 == 0 {
            table[next] = [MINUS_ZETAS[m], MINUS_ZETAS[2 * m], MINUS_ZETAS[2 * m + 1]];
            next += 1;
        }
        m += 1;
    }
    table
};

unsafe extern "C" {
    safe fn nestkey_mldsa_ntt(w: &mut [i32; N], factors: &ForwardFactors);
    safe fn nestkey_mldsa_inverse_ntt(w: &mut [i32; N], factors: &InverseFactors);
    fn nestkey_mldsa_multiply(out: *mut [i32; N], a: *const [i32; N], b: &[i32; N]);
    fn nestkey_mldsa_accumulate_1(row: *mut Quad, a: *const Quad, v: *const [i32; 4], n: usize);
    fn nestkey_mldsa_accumulate_2(row: &mut Row, a: &[Entry; 2], v: &[NttPoly; 2], n: usize);
    safe fn nestkey_mldsa_dot_4(out: &mut [i32; N], a: &[Entry; 4], v: &[NttPoly; 4]);
    safe fn nestkey_mldsa_dot_5(out: &mut [i32; N], a: &[Entry; 5], v: &[NttPoly; 5]);
    safe fn nestkey_mldsa_decompose_16(w: &Poly, low: &mut Row, out: &mut EncodedW1, by: i32);
    safe fn nestkey_mldsa_decompose_44(w: &Poly, low: &mut Row, out: &mut EncodedW1, by: i32);
    safe fn nestkey_mldsa_subtract(row: &mut Row, both: &Poly, scale: i32, with: &[i32; 3]) -> u32;
    safe fn nestkey_mldsa_hint(row: &Row, ct0: &Poly, h: &mut HintBits, with: &[i32; 3]) -> u32;
    fn nestkey_mldsa_unpack_18(bytes: *const u8, out: *mut i32, count: usize);
    fn nestkey_mldsa_unpack_20(bytes: *const u8, out: *mut i32, count: usize);
    fn nestkey_mldsa_add_18(bytes: *mut u8, both: *const i32, n: usize, with: &[i32; 3]) -> u32;
    fn nestkey_mldsa_add_20(bytes: *mut u8, both: *const i32, n: usize, with: &[i32; 3]) -> u32;
    fn nestkey_mldsa_count_clear(quads: *const Quad, count: usize) -> usize;
    #[link_name = "nestkey_mldsa_exchange"]
    pub(crate) safe fn exchange(bitmaps: &mut Bitmaps, j: u32, sign: u32) -> u32;
}

pub(crate) fn ntt(w: &mut [i32; N]) {
    nestkey_mldsa_ntt(w, &FORWARD_FACTORS);
}

pub(crate) fn inverse_ntt(w: &mut [i32; N]) {
    nestkey_mldsa_inverse_ntt(w, &INVERSE_FACTORS);
}

pub(crate) fn multiply(a: &mut [i32; N], b: &[i32; N]) {
    let a = &raw mut *a;
    // SAFETY: it reads each coefficient before it writes it.
    unsafe { nestkey_mldsa_multiply(a, a, b) }
}

pub(crate) fn product(out: &mut [i32; N], a: &[i32; N], b: &[i32; N]) {
    // SAFETY: all three are whole polynomials.
    unsafe { nestkey_mldsa_multiply(out, a, b) }
}

pub(crate) fn accumulate(row: &mut [Quad], entry: &[Quad], v: &[[i32; 4]]) {
    let quads = row.len().min(entry.len()).min(v.len()) & !1;
    if quads > 0 {
        // SAFETY: each slice has that many quads, and the number is even.
        unsafe { nestkey_mldsa_accumulate_1(row.as_mut_ptr(), entry.as_ptr(), v.as_ptr(), quads) }
    }
}

pub(crate) fn accumulate_two(row: &mut Row, entries: &[Entry; 2], vector: &[NttPoly; 2]) {
    // SAFETY: that is the number of quads in each of them.
    unsafe { nestkey_mldsa_accumulate_2(row, entries, vector, N / 4) }
}

pub(crate) fn dot(out: &mut [i32; N], entries: &[Entry], vector: &[NttPoly]) {
    match (entries.as_array(), vector.as_array()) {
        (Some(entries), Some(vector)) => nestkey_mldsa_dot_4(out, entries, vector),
        _ => {
            let five = entries.as_array().zip(vector.as_array());
            let (entries, vector) = five.expect("there are four terms or five");
            nestkey_mldsa_dot_5(out, entries, vector);
        }
    }
}

pub(crate) fn decompose(rounding: Rounding, w: &Poly, low: &mut Row, out: &mut EncodedW1) {
    match rounding.m {
        16 => nestkey_mldsa_decompose_16(w, low, out, rounding.reciprocal),
        _ => nestkey_mldsa_decompose_44(w, low, out, rounding.reciprocal),
    }
}

pub(crate) fn subtract(rounding: Rounding, row: &mut Row, cs2: SmallProduct, bound: i32) -> bool {
    let range = rounding.r0_below(bound);
    let constants = [rounding.m, range.start, range.end - range.start].map(|it| it << 8);
    nestkey_mldsa_subtract(row, cs2.both, cs2.scale, &constants) == 0
}

pub(crate) fn hint(rounding: Rounding, row: &Row, ct0: &Poly, h: &mut HintBits) -> bool {
    let constants = [rounding.m, 1 - rounding.gamma2, 2 * rounding.gamma2 - 1];
    nestkey_mldsa_hint(row, ct0, h, &constants) == 0
}

/// Whether the assembly can take `count` fields from `bytes`.
fn has_fields(bits: usize, bytes: &[u8], count: usize) -> bool {
    let bits = if bits == 18 { 18 } else { 20 };
    count > 0 && count.is_multiple_of(16) && count / 8 * bits <= bytes.len()
}

pub(crate) fn unpack_fields(bits: usize, bytes: &[u8], out: &mut [i32]) {
    assert!(has_fields(bits, bytes, out.len()));
    // SAFETY: that has just been checked.
    unsafe {
        match bits {
            18 => nestkey_mldsa_unpack_18(bytes.as_ptr(), out.as_mut_ptr(), out.len()),
            _ => nestkey_mldsa_unpack_20(bytes.as_ptr(), out.as_mut_ptr(), out.len()),
        }
    }
}

pub(crate) fn add_to_fields(
    bits: usize,
    bytes: &mut [u8],
    cs1: SmallProduct,
    part: Range<usize>,
    beta: i32,
) -> bool {
    let (both, constants) = (
        &cs1.both.0[part],
        &[cs1.scale, beta + 1, (1 << bits) - 2 * beta - 1],
    );
    assert!(has_fields(bits, bytes, both.len()));
    // SAFETY: that has just been checked.
    let too_large = unsafe {
        match bits {
            18 => nestkey_mldsa_add_18(bytes.as_mut_ptr(), both.as_ptr(), both.len(), constants),
            _ => nestkey_mldsa_add_20(bytes.as_mut_ptr(), both.as_ptr(), both.len(), constants),
        }
    };
    too_large == 0
}

pub(crate) fn count_clear(quads: &[Quad]) -> usize {
    match quads.len() {
        0 => 0,
        // SAFETY: it reads at most that many quads.
        count => unsafe { nestkey_mldsa_count_clear(quads.as_ptr(), count) },
    }
}
