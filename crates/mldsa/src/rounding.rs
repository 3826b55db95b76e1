//! High and low bits (FIPS 204, section 7.4), with no branch and no division.

use core::ops::Range;

use crate::ring::{D, Q};

/// The fractional bits of [`Rounding::reciprocal`].
const PRECISION: u32 = 48;

/// The representative in [0, q) of `r`, for |r| < q.
#[inline(always)]
fn canonical(r: i32) -> i32 {
    r + ((r >> 31) & Q)
}

/// Power2Round (algorithm 35): `(r1, r0)`, for |r| < q.
#[inline(always)]
pub(crate) fn power2round(r: i32) -> (i32, i32) {
    let r = canonical(r);
    let half = 1 << (D - 1);
    ((r + half - 1) >> D, half - ((half - r) & ((1 << D) - 1)))
}

/// Rounding to multiples of 2·γ2, of which there are m = (q − 1)/(2·γ2).
///
/// Decompose (algorithm 36) gives r = r1·2·γ2 + r0 modulo q. Times m, that is m·r = m·r0 − r1 modulo
/// q, and the right side is within ±q/2. So r1 is m·r/q rounded to the nearest integer, modulo m,
/// with no special case at q − 1. The remainder m·r0 − r1 is kept in place of r0: adding m·z to it
/// adds z to r, and it stays within ±q/2 exactly as long as r1 stays the same.
#[derive(Clone, Copy)]
pub(crate) struct Rounding {
    pub(crate) gamma2: i32,
    pub(crate) m: i32,
    /// m/q.
    pub(crate) reciprocal: i32,
}

impl Rounding {
    pub(crate) const fn new(gamma2: i32) -> Self {
        let m = (Q - 1) / (2 * gamma2);
        Self {
            gamma2,
            m,
            reciprocal: ((((m as i64) << PRECISION) + Q as i64 / 2) / Q as i64) as i32,
        }
    }

    /// The bits that the high bits take when they are encoded.
    pub(crate) const fn bits(self) -> usize {
        (self.m - 1).ilog2() as usize + 1
    }

    /// m·r/q, rounded, and the remainder.
    #[inline(always)]
    fn divide(self, r: i32) -> (i32, i32) {
        let scaled = ((i64::from(r) * i64::from(self.reciprocal)) >> 32) as i32;
        let quotient = (scaled + (1 << (PRECISION - 33))) >> (PRECISION - 32);
        (quotient, self.m * r - quotient * Q)
    }

    /// Decompose: r1 and the remainder, for |r| < q − γ2.
    #[inline(always)]
    pub(crate) fn decompose(self, r: i32) -> (i32, i32) {
        let (quotient, remainder) = self.divide(r);
        (quotient + (self.m & (quotient >> 31)), remainder)
    }

    /// The remainder for r + `z`, if r has `remainder` and the sum has the same high bits.
    #[cfg_attr(cortex_m4, allow(dead_code))]
    #[inline(always)]
    pub(crate) fn add(self, remainder: i32, z: i32) -> i32 {
        remainder + self.m * z
    }

    /// The remainders for which |r0| < `bound`. If [`add`](Self::add) has changed the high bits, by
    /// adding at most γ2 − `bound`, the remainder is not among them, and the true one is not either.
    #[inline(always)]
    pub(crate) fn r0_below(self, bound: i32) -> Range<i32> {
        1 - self.m * bound..self.m * (bound - 1) + 1
    }

    /// MakeHint (algorithm 39): 1 if adding `z` changes the high bits of the r that has this
    /// remainder, and otherwise 0. |z| is below γ2.
    #[cfg_attr(cortex_m4, allow(dead_code))]
    #[inline(always)]
    pub(crate) fn make_hint(self, z: i32, remainder: i32) -> u32 {
        let sum = self.add(remainder, z);
        ((Q / 2 - sum) | (Q / 2 + sum)) as u32 >> 31
    }

    /// A value whose high bits are UseHint(1, r) (algorithm 40), for |r| ≤ 3q/4. It may branch, so it
    /// is for public values only.
    pub(crate) fn use_hint(self, r: i32) -> i32 {
        let (quotient, remainder) = self.divide(r);
        (quotient + if remainder > 0 { 1 } else { -1 }) * 2 * self.gamma2
    }
}

/// Checks an infinity norm without showing which coefficient broke it, or on which side.
pub(crate) struct NormCheck {
    least: i32,
    most: i32,
    /// Negative once a coefficient was out of range.
    signs: i32,
}

impl NormCheck {
    #[inline(always)]
    pub(crate) fn below(bound: i32) -> Self {
        Self::within(1 - bound..bound)
    }

    #[inline(always)]
    pub(crate) fn within(range: Range<i32>) -> Self {
        Self {
            least: range.start,
            most: range.end - 1,
            signs: 0,
        }
    }

    #[inline(always)]
    pub(crate) fn include(&mut self, coefficient: i32) {
        self.signs |= (self.most - coefficient) | (coefficient - self.least);
    }

    #[inline(always)]
    pub(crate) fn holds(&self) -> bool {
        self.signs >= 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The standard's mod±.
    fn centred(r: i32, modulus: i32) -> i32 {
        let r = r.rem_euclid(modulus);
        if r > modulus / 2 { r - modulus } else { r }
    }

    const GAMMA2S: [i32; 2] = [(Q - 1) / 88, (Q - 1) / 32];

    /// Algorithm 36, as it is written.
    fn decompose(r: i32, gamma2: i32) -> (i32, i32) {
        let positive = r.rem_euclid(Q);
        let r0 = centred(positive, 2 * gamma2);
        match positive - r0 {
            top if top == Q - 1 => (0, r0 - 1),
            rest => (rest / (2 * gamma2), r0),
        }
    }

    #[test]
    fn decompose_and_use_hint_follow_the_standard_for_every_input() {
        for gamma2 in GAMMA2S {
            let rounding = Rounding::new(gamma2);
            for r in gamma2 - Q + 1..Q - gamma2 {
                let (r1, r0) = decompose(r, gamma2);
                assert_eq!(rounding.decompose(r), (r1, rounding.m * r0 - r1), "{r}");
                if r.abs() <= Q / 4 * 3 + 1 {
                    let hinted = (r1 + if r0 > 0 { 1 } else { -1 }).rem_euclid(rounding.m);
                    assert_eq!(rounding.decompose(rounding.use_hint(r)).0, hinted, "{r}");
                }
            }
        }
    }

    #[test]
    fn the_check_on_r0_and_the_hint_follow_the_standard_around_every_step() {
        const BETA: i32 = 196;
        for gamma2 in GAMMA2S {
            let rounding = Rounding::new(gamma2);
            let steps = (0..rounding.m).map(|r1| (2 * r1 + 1) * gamma2 - Q / 2);
            for sum in steps.flat_map(|step| (-2 * BETA..2 * BETA).map(move |by| step + by)) {
                // The steps lie at odd multiples of γ2 on one side of zero, and one off on the other.
                let (r1, r0) = decompose(sum, gamma2);
                for z in [-BETA, -1, 0, 1, BETA] {
                    let mut norm = NormCheck::within(rounding.r0_below(gamma2 - BETA));
                    norm.include(rounding.add(rounding.decompose(sum - z).1, z));
                    assert_eq!(norm.holds(), r0.abs() < gamma2 - BETA, "{sum} {z}");
                }
                for z in [1 - gamma2, -BETA, -1, 0, 1, BETA, gamma2 - 1] {
                    let hint = rounding.make_hint(z, rounding.decompose(sum - z).1);
                    assert_eq!(hint == 1, decompose(sum - z, gamma2).0 != r1, "{sum} {z}");
                }
            }
        }
    }

    #[test]
    fn power2round_follows_the_standard_for_every_input() {
        for r in 1 - Q..Q {
            let positive = r.rem_euclid(Q);
            let r0 = centred(positive, 1 << D);
            assert_eq!(power2round(r), ((positive - r0) >> D, r0), "{r}");
        }
    }

    #[test]
    fn a_norm_equal_to_the_bound_fails_on_either_side() {
        for (coefficient, holds) in [(-100, false), (-99, true), (99, true), (100, false)] {
            let mut norm = NormCheck::below(100);
            norm.include(coefficient);
            norm.include(0);
            assert_eq!(norm.holds(), holds, "{coefficient}");
        }
    }
}
