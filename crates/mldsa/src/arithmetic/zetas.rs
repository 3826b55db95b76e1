//! The constants of modular arithmetic, all computed from q and ζ at compile time.

use crate::ring::{N, Q};

/// A 512th root of unity modulo q.
const ZETA: i64 = 1753;

/// What the inverse transform scales by: 1/256, and 2³² to undo a Montgomery reduction.
pub(super) const SCALE: i64 = 1 << 24;

/// A constant to multiply by, ready for Barrett's reduction.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Factor {
    /// The representative nearest to zero.
    pub(super) value: i32,
    /// value·2³²/q, rounded.
    pub(super) quotient: i32,
}

impl Factor {
    pub(super) const fn new(value: i64) -> Self {
        let q = Q as i64;
        let value = (value + q / 2).rem_euclid(q) - q / 2;
        Self {
            value: value as i32,
            quotient: ((value << 32) + q / 2).div_euclid(q) as i32,
        }
    }
}

/// ζ to the power BitRev8(m): `zetas[m]` in FIPS 204.
pub(super) const fn zeta(m: usize) -> i64 {
    let (mut power, mut exponent) = (1, (m as u8).reverse_bits());
    while exponent > 0 {
        power = power * ZETA % Q as i64;
        exponent -= 1;
    }
    power
}

/// −`zetas[m]`. The inverse transform asks for that sign, and it saves the forward one a register.
pub(super) static MINUS_ZETAS: [Factor; N] = {
    let mut table = [Factor::new(0); N];
    let mut m = 0;
    while m < N {
        table[m] = Factor::new(-zeta(m));
        m += 1;
    }
    table
};
