//! The parameter sets of FIPS 204, table 1, and the sizes that follow from them.

use crate::ring::{N, Q};
use crate::rounding::Rounding;

/// The bits that remain of a coefficient of t.
pub(crate) const T1_BITS: usize = 10;
pub(crate) const RHO_LEN: usize = 32;
pub(crate) const MAX_C_TILDE_LEN: usize = 64;

/// The bytes in a polynomial with `bits` to a coefficient.
pub(crate) const fn encoded_len(bits: usize) -> usize {
    N / 8 * bits
}

pub(crate) struct Params {
    /// The rows of A.
    pub(crate) k: usize,
    /// The columns of A.
    pub(crate) l: usize,
    /// The bound on the coefficients of s1 and s2.
    pub(crate) eta: i32,
    /// The coefficients of c that are not zero.
    pub(crate) tau: usize,
    /// The bound on the coefficients of y.
    pub(crate) gamma1: i32,
    /// γ2, and what follows from it.
    pub(crate) rounding: Rounding,
    /// The most ones in a hint.
    pub(crate) omega: usize,
    /// λ/4.
    pub(crate) c_tilde_len: usize,
    pub(crate) tr_len: usize,
    /// What key generation appends to the seed: k and l.
    pub(crate) domain: &'static [u8],
}

pub(crate) const ML_DSA_44: Params = Params {
    k: 4,
    l: 4,
    eta: 2,
    tau: 39,
    gamma1: 1 << 17,
    rounding: Rounding::new((Q - 1) / 88),
    omega: 80,
    c_tilde_len: 32,
    tr_len: 64,
    domain: &[4, 4],
};

pub(crate) const ML_DSA_65: Params = Params {
    k: 6,
    l: 5,
    eta: 4,
    tau: 49,
    gamma1: 1 << 19,
    rounding: Rounding::new((Q - 1) / 32),
    omega: 55,
    c_tilde_len: 48,
    tr_len: 64,
    domain: &[6, 5],
};

pub(crate) const ML_DSA_87: Params = Params {
    k: 8,
    l: 7,
    eta: 2,
    tau: 60,
    gamma1: 1 << 19,
    rounding: Rounding::new((Q - 1) / 32),
    omega: 75,
    c_tilde_len: 64,
    tr_len: 64,
    domain: &[8, 7],
};

impl Params {
    /// The bound on the coefficients of c·s1 and c·s2.
    pub(crate) const fn beta(&self) -> i32 {
        self.tau as i32 * self.eta
    }

    /// The bits in one coefficient of y or z.
    pub(crate) const fn z_bits(&self) -> usize {
        self.gamma1.trailing_zeros() as usize + 1
    }

    /// The bytes in one polynomial of y or z.
    pub(crate) const fn z_len(&self) -> usize {
        encoded_len(self.z_bits())
    }

    pub(crate) const fn public_key_len(&self) -> usize {
        RHO_LEN + self.k * encoded_len(T1_BITS)
    }

    pub(crate) const fn signature_len(&self) -> usize {
        self.c_tilde_len + self.l * self.z_len() + self.omega + self.k
    }
}
