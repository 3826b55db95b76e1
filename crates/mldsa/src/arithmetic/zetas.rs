//! The constants of modular arithmetic, all computed from q and ζ at compile time.

use crate::ring::{N, Q};

/// A 512th root of unity modulo q.
const ZETA: i64 = 1753;

/// What the inverse transform scales by: 1/256, and 2³² to undo a Montgomery reduction.
const SCALE: i64 = 1 << 24;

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
const fn zeta(m: usize) -> i64 {
    let (mut power, mut exponent) = (1, (m as u8).reverse_bits());
    while exponent > 0 {
        power = power * ZETA % Q as i64;
        exponent -= 1;
    }
    power
}

/// −`zetas[m]`, for the forward transform. That sign saves it a register.
pub(super) static MINUS_ZETAS: [Factor; N] = {
    let mut table = [Factor::new(0); N];
    let mut m = 0;
    while m < N {
        table[m] = Factor::new(-zeta(m));
        m += 1;
    }
    table
};

/// What the inverse transform multiplies by, two layers at a time. Each factor has the 2³² that
/// Montgomery's reduction removes.
#[repr(C)]
pub(super) struct InverseFactors {
    /// For each block in turn, z, z1, z2, z1·z and −z2·z. z is the factor of its wider layer, and z1
    /// and z2 are those of the narrower one's halves. The last block's include `scale`.
    pub(super) blocks: [[i32; 5]; 64 + 16 + 4 + 1],
    pub(super) scale: i32,
}

pub(super) static INVERSE_FACTORS: InverseFactors = {
    const fn times(a: i64, b: i64) -> i64 {
        a * b % Q as i64
    }
    const fn factor(value: i64, scale: i64) -> i32 {
        Factor::new(times(value, scale) << 32).value
    }
    let mut blocks = [[0; 5]; _];
    let (mut next, mut m) = (0, N / 2 - 1);
    while m > 0 {
        if m.ilog2() % 2 == 0 {
            let (z, z1, z2) = (-zeta(m), -zeta(2 * m + 1), -zeta(2 * m));
            let scale = if m == 1 { SCALE } else { 1 };
            blocks[next] = [
                factor(z, scale),
                factor(z1, scale),
                factor(z2, scale),
                factor(times(z1, z), scale),
                factor(times(-z2, z), scale),
            ];
            next += 1;
        }
        m -= 1;
    }
    InverseFactors {
        blocks,
        scale: factor(1, SCALE),
    }
};
