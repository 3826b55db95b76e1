//! The secret vectors while a signature is made, and their products with the challenge.

use bytemuck::{Pod, Zeroable};

use crate::encode::EncodedT0;
use crate::poly::{NttPoly, Poly};
use crate::ring::N;

/// The bits that a product with c has to itself: β is at most 196, well below 2⁹.
const LANE_BITS: usize = 10;

pub(crate) struct SecretVectors<'a> {
    pub(crate) s1: &'a mut [SmallPair],
    pub(crate) s2: &'a mut [SmallPair],
    pub(crate) t0: &'a mut [EncodedT0],
}

/// Two polynomials a and b of s1 or s2, as a + 16·b in a byte to a coefficient.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct SmallPair([i8; N]);

/// Stores polynomial `index` of a vector. They must come in order.
pub(crate) fn store_small(vector: &mut [SmallPair], index: usize, s: &Poly) {
    let coefficients = vector[index / 2].0.iter_mut().zip(&s.0);
    if index.is_multiple_of(2) {
        coefficients.for_each(|(pair, &a)| *pair = a as i8);
    } else {
        coefficients.for_each(|(pair, &b)| *pair += 16 * b as i8);
    }
}

impl SmallPair {
    /// Both products with c for the price of one: c·(a + 2¹⁰·b) is far below q/4, so it comes out
    /// of the transforms as an integer, whose two digits are c·a and c·b.
    #[inline(never)]
    pub(crate) fn times<'a>(&self, c_hat: &NttPoly, poly: &'a mut Poly) -> [SmallProduct<'a>; 2] {
        for (coefficient, &pair) in poly.0.iter_mut().zip(&self.0) {
            let b = (i32::from(pair) + 8) >> 4;
            *coefficient = i32::from(pair) + b * ((1 << LANE_BITS) - 16);
        }
        let both = &*poly.ntt().multiply(c_hat).inverse_ntt();
        [0, LANE_BITS].map(|shift| SmallProduct { both, shift })
    }
}

/// One polynomial of c·s1 or c·s2.
pub(crate) struct SmallProduct<'a> {
    both: &'a Poly,
    shift: usize,
}

impl SmallProduct<'_> {
    #[inline(always)]
    pub(crate) fn coefficient(&self, index: usize) -> i32 {
        const HALF: i32 = 1 << (LANE_BITS - 1);
        // The upper digit is rounded, since the lower one may be negative.
        let rounded = self.both.0[index] + ((HALF << self.shift) >> LANE_BITS);
        (rounded << (32 - LANE_BITS - self.shift)) >> (32 - LANE_BITS)
    }
}
