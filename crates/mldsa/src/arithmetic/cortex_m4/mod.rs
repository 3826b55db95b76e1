//! The inner loops for a Cortex-M4. Each gives the same result as in `portable`.

use super::MAX_TERMS;
use super::zetas::{Factor, MINUS_ZETAS, SCALE, zeta};
use crate::poly::{Entry, NttPoly, Row};
use crate::ring::N;

core::arch::global_asm!(
    env!("CPU_DIRECTIVE"),
    include_str!("common.s"),
    include_str!("ntt.s"),
    include_str!("products.s"),
    options(raw),
);

/// What one block of a pass multiplies by: its wider layer's factor, then the narrower one's two.
type Block = [Factor; 3];

/// Where the forward transform's blocks begin.
const FORWARD: usize = 2;

/// The inverse's scale, its last block with that scale, and then the blocks of the four passes.
static PASS_FACTORS: [Block; FORWARD + 1 + 4 + 16 + 64] = {
    let mut table = [[Factor::new(SCALE); 3]; _];
    table[1] = [
        Factor::new(-zeta(1) * SCALE),
        MINUS_ZETAS[2],
        MINUS_ZETAS[3],
    ];
    let (mut next, mut m) = (FORWARD, 1usize);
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
    fn nestkey_mldsa_ntt(w: &mut [i32; N], first: *const Block);
    fn nestkey_mldsa_inverse_ntt(w: &mut [i32; N], end: *const Block);
    #[link_name = "nestkey_mldsa_multiply"]
    pub(crate) safe fn multiply(a: &mut [i32; N], b: &[i32; N]);
    fn nestkey_mldsa_accumulate(row: &mut Row, a: *const Entry, v: *const NttPoly, terms: usize);
}

pub(crate) fn ntt(w: &mut [i32; N]) {
    // SAFETY: it reads the table from there to its end.
    unsafe { nestkey_mldsa_ntt(w, PASS_FACTORS[FORWARD..].as_ptr()) }
}

pub(crate) fn inverse_ntt(w: &mut [i32; N]) {
    // SAFETY: it reads the table from its end to its start.
    unsafe { nestkey_mldsa_inverse_ntt(w, PASS_FACTORS.as_ptr_range().end) }
}

pub(crate) fn accumulate(row: &mut Row, entries: &[Entry], vector: &[NttPoly]) {
    let terms = entries.len().min(vector.len()).min(MAX_TERMS);
    // SAFETY: both slices have that many elements, and the assembly has code for that many.
    unsafe { nestkey_mldsa_accumulate(row, entries.as_ptr(), vector.as_ptr(), terms) }
}
