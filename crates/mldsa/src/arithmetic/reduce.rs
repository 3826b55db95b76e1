//! Montgomery's reduction.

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

#[inline(always)]
pub(super) fn wide(a: i32, b: i32) -> i64 {
    i64::from(a) * i64::from(b)
}
