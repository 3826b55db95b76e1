//! The inner loops for any processor.

use super::zetas::{Factor, MINUS_ZETAS, SCALE, zeta};
use crate::poly::{Entry, NttPoly, Row, pack_signed, unpack_entry, unpack_signed};
use crate::ring::{N, Q};

/// −1/q modulo 2³².
const MINUS_Q_INVERSE: i32 = -58_728_449;
const _: () = assert!(Q.wrapping_mul(MINUS_Q_INVERSE) == -1);

/// 2³² modulo q.
const R: i32 = Factor::new(1 << 32).value;

/// a·factor modulo q, of magnitude at most q·(1/2 + |a|/2³³): never over 3q/4.
#[inline(always)]
fn barrett(a: i32, factor: Factor) -> i32 {
    let quotient = ((i64::from(a) * i64::from(factor.quotient) + (1 << 31)) >> 32) as i32;
    a.wrapping_mul(factor.value)
        .wrapping_sub(quotient.wrapping_mul(Q))
}

/// a/2³² modulo q, of magnitude at most q/2 + |a|/2³².
#[inline(always)]
fn montgomery(a: i64) -> i32 {
    let multiple = (a as i32).wrapping_mul(MINUS_Q_INVERSE);
    ((a + wide(multiple, Q)) >> 32) as i32
}

#[inline(always)]
fn wide(a: i32, b: i32) -> i64 {
    i64::from(a) * i64::from(b)
}

/// Algorithm 41. Each layer adds little more than q/2 to the bound on the coefficients.
pub(crate) fn ntt(w: &mut [i32; N]) {
    for len in [128, 64, 32, 16, 8, 4, 2, 1] {
        let zetas = &MINUS_ZETAS[N / (2 * len)..];
        for (block, &minus_zeta) in w.chunks_exact_mut(2 * len).zip(zetas) {
            let (low, high) = block.split_at_mut(len);
            for (a, b) in low.iter_mut().zip(high) {
                let minus_t = barrett(*b, minus_zeta);
                (*a, *b) = (*a - minus_t, *a + minus_t);
            }
        }
    }
}

/// Algorithm 42, times 2³². Sums are not reduced before the last layer: 256·q is below 2³¹.
pub(crate) fn inverse_ntt(w: &mut [i32; N]) {
    for len in [1, 2, 4, 8, 16, 32, 64] {
        let zetas = MINUS_ZETAS[..N / len].iter().rev();
        for (block, &minus_zeta) in w.chunks_exact_mut(2 * len).zip(zetas) {
            let (low, high) = block.split_at_mut(len);
            for (a, b) in low.iter_mut().zip(high) {
                (*a, *b) = (*a + *b, barrett(*a - *b, minus_zeta));
            }
        }
    }
    let (low, high) = w.split_at_mut(N / 2);
    for (a, b) in low.iter_mut().zip(high) {
        (*a, *b) = (
            barrett(*a + *b, const { Factor::new(SCALE) }),
            barrett(*a - *b, const { Factor::new(-zeta(1) * SCALE) }),
        );
    }
}

/// a ← a∘b/2³².
pub(crate) fn multiply(a: &mut [i32; N], b: &[i32; N]) {
    for (a, &b) in a.iter_mut().zip(b) {
        *a = montgomery(wide(*a, b));
    }
}

/// row ← row + Σ entries\[j\]∘vector\[j\]/2³², for one to [`MAX_TERMS`](super::MAX_TERMS) terms.
/// With the vector below 6q, the result is below 0.6q whatever the row held.
pub(crate) fn accumulate(row: &mut Row, entries: &[Entry], vector: &[NttPoly]) {
    for (index, quad) in row.0.iter_mut().enumerate() {
        let mut sums = unpack_signed(quad).map(|coefficient| wide(coefficient, R));
        for (entry, poly) in entries.iter().zip(vector) {
            let factors = unpack_entry(&entry.0[index]).into_iter();
            for (sum, (a, &b)) in sums.iter_mut().zip(factors.zip(&poly.0[4 * index..])) {
                *sum += wide(a, b);
            }
        }
        *quad = pack_signed(sums.map(montgomery));
    }
}
