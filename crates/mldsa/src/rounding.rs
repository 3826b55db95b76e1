//! High and low bits (FIPS 204, section 7.4), with no branch and no division.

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
    let r1 = (r + (1 << (D - 1)) - 1) >> D;
    (r1, r - (r1 << D))
}

/// Rounding to multiples of 2·γ2.
#[derive(Clone, Copy)]
pub(crate) struct Rounding {
    pub(crate) gamma2: i32,
    /// (q − 1) / (2·γ2): how many values the high bits take.
    pub(crate) m: i32,
    /// 1 / (2·γ2), rounded down.
    reciprocal: u32,
}

impl Rounding {
    pub(crate) const fn new(gamma2: i32) -> Self {
        Self {
            gamma2,
            m: (Q - 1) / (2 * gamma2),
            reciprocal: ((1 << PRECISION) / (2 * gamma2 as u64)) as u32,
        }
    }

    /// Decompose (algorithm 36): `(r1, r0)`, for |r| < q − γ2.
    ///
    /// Adding γ2 modulo q moves the values that round up to q − 1 to the bottom, where they get
    /// r1 = 0 as the standard asks. The reciprocal is a little too small, so an exact multiple
    /// of 2·γ2 falls to the step below and gets r0 = +γ2.
    #[inline(always)]
    pub(crate) fn decompose(self, r: i32) -> (i32, i32) {
        let shifted = canonical(r + self.gamma2);
        let r1 = ((u64::from(shifted as u32) * u64::from(self.reciprocal)) >> PRECISION) as i32;
        (r1, shifted - self.gamma2 - r1 * 2 * self.gamma2)
    }

    /// HighBits (algorithm 37), for |r| < q − γ2.
    #[inline(always)]
    pub(crate) fn high_bits(self, r: i32) -> i32 {
        self.decompose(r).0
    }

    /// LowBits (algorithm 38), for |r| < q − γ2.
    #[inline(always)]
    pub(crate) fn low_bits(self, r: i32) -> i32 {
        self.decompose(r).1
    }

    /// MakeHint (algorithm 39): 1 if adding `z` changes the high bits of `r`, and otherwise 0.
    #[inline(always)]
    pub(crate) fn make_hint(self, z: i32, r: i32) -> u32 {
        (self.high_bits(r) ^ self.high_bits(r + z)).wrapping_neg() as u32 >> 31
    }

    /// UseHint (algorithm 40) where the hint is 1. It branches, so it is for public values only.
    pub(crate) fn use_hint(self, r: i32) -> i32 {
        match self.decompose(r) {
            (r1, 1..) if r1 == self.m - 1 => 0,
            (r1, 1..) => r1 + 1,
            (0, _) => self.m - 1,
            (r1, _) => r1 - 1,
        }
    }
}

/// Checks an infinity norm without showing which coefficient broke it, or on which side.
pub(crate) struct NormCheck {
    largest: i32,
    /// Negative once a coefficient was out of range.
    signs: i32,
}

impl NormCheck {
    #[inline(always)]
    pub(crate) fn below(bound: i32) -> Self {
        Self {
            largest: bound - 1,
            signs: 0,
        }
    }

    #[inline(always)]
    pub(crate) fn include(&mut self, coefficient: i32) {
        self.signs |= (self.largest - coefficient) | (self.largest + coefficient);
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

    #[test]
    fn decompose_follows_the_standard_for_every_input() {
        for gamma2 in [(Q - 1) / 88, (Q - 1) / 32] {
            let rounding = Rounding::new(gamma2);
            for r in gamma2 - Q + 1..Q - gamma2 {
                let positive = r.rem_euclid(Q);
                let r0 = centred(positive, 2 * gamma2);
                let expected = match positive - r0 {
                    top if top == Q - 1 => (0, r0 - 1),
                    rest => (rest / (2 * gamma2), r0),
                };
                assert_eq!(rounding.decompose(r), expected, "{r}");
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
