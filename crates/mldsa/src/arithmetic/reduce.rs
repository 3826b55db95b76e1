//! Reductions modulo q, of one coefficient or of four.

use super::zetas::Factor;
use crate::poly::{Quad, pack_row, unpack_row};
use crate::ring::Q;

/// −1/q modulo 2³².
const MINUS_Q_INVERSE: i32 = -58_728_449;
const _: () = assert!(Q.wrapping_mul(MINUS_Q_INVERSE) == -1);

/// a/2³² modulo q, of magnitude at most q/2 + |a|/2³².
#[inline(always)]
pub(super) fn montgomery(a: i64) -> i32 {
    let multiple = (a as i32).wrapping_mul(MINUS_Q_INVERSE);
    ((a + wide(multiple, Q)) >> 32) as i32
}

/// a·factor modulo q, of magnitude at most q·(1/2 + |a|/2³³): never over 3q/4.
#[inline(always)]
pub(super) fn barrett(a: i32, factor: Factor) -> i32 {
    let quotient = ((i64::from(a) * i64::from(factor.quotient) + (1 << 31)) >> 32) as i32;
    a.wrapping_mul(factor.value)
        .wrapping_sub(quotient.wrapping_mul(Q))
}

#[inline(always)]
pub(super) fn wide(a: i32, b: i32) -> i64 {
    i64::from(a) * i64::from(b)
}

/// The quad of a row for coefficients of magnitude below 6q. It holds them below 0.6q.
#[inline(always)]
pub(super) fn reduce_quad(coefficients: &[i32; 4]) -> Quad {
    pack_row(coefficients.map(|a| a - ((a + (1 << 22)) >> 23) * Q))
}

/// quad ← quad∘other/2³², for the quad of a row. With `other` below 6q, that is below 0.6q.
#[inline(always)]
pub(super) fn multiply_quad(quad: &mut Quad, other: &[i32; 4]) {
    let mut coefficients = unpack_row(quad);
    for (a, &b) in coefficients.iter_mut().zip(other) {
        *a = montgomery(wide(*a, b));
    }
    *quad = pack_row(coefficients);
}
