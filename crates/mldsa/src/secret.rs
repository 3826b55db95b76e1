//! The secret vectors s1 and s2, and their products with the challenge.

use bytemuck::{Zeroable, must_cast_mut};
use zeroize::Zeroizing;

use crate::checkpoint::{Cancelled, Checkpoint};
use crate::params::Params;
use crate::poly::{NttPoly, Poly, Small, SmallProduct};
use crate::sample::rej_bounded_poly;
use crate::shelf::Shelf;

/// s1 and s2 as one list, numbered as ExpandS (algorithm 33) does: s2\[i\] is polynomial l + i.
pub(crate) struct SecretVectors<'a> {
    pub(crate) p: &'a Params,
    pub(crate) rho_prime: Zeroizing<[u8; 64]>,
    /// The first polynomials. The others are sampled whenever they are needed.
    pub(crate) kept: Shelf<'a, Small>,
    /// The transforms of the first pairs, which [`times`](Self::times) computes at their first use.
    pub(crate) transforms: &'a mut [NttPoly],
    /// A bit for each of those that it has computed.
    pub(crate) transformed: u32,
}

/// How many pairs s1 and s2 make. With an odd l, the last polynomial of s1 is a pair by itself.
pub(crate) const fn pairs(p: &Params) -> usize {
    p.l.div_ceil(2) + p.k / 2
}

impl SecretVectors<'_> {
    /// ExpandS, for the polynomials that are kept.
    #[inline(never)]
    pub(crate) fn expand(&mut self, checkpoint: &mut Checkpoint) -> Result<(), Cancelled> {
        for r in 0..self.kept.len() {
            checkpoint()?;
            rej_bounded_poly(self.p, &self.rho_prime, r, &mut self.kept[r]);
        }
        Ok(())
    }

    /// Sets `poly` to polynomial `r`.
    #[inline(never)]
    pub(crate) fn get(&self, r: usize, poly: &mut Poly) {
        self.combine(r, poly, |_, s| s);
    }

    /// Adds polynomial `r`, times `factor`, to `poly`.
    #[inline(never)]
    pub(crate) fn add(&self, r: usize, factor: i32, poly: &mut Poly) {
        self.combine(r, poly, |sum, s| sum + s * factor);
    }

    #[inline(always)]
    fn combine(&self, r: usize, poly: &mut Poly, with: impl Fn(i32, i32) -> i32) {
        let mut sampled;
        let s = if let Some(kept) = self.kept.get(r) {
            kept
        } else {
            sampled = Small::zeroed();
            rej_bounded_poly(self.p, &self.rho_prime, r, &mut sampled);
            &sampled
        };
        for (coefficients, &word) in poly.0.as_chunks_mut::<8>().0.iter_mut().zip(&s.0) {
            for (coefficient, s) in coefficients.iter_mut().zip(Small::unpack(word)) {
                *coefficient = with(*coefficient, s);
            }
        }
    }

    /// The products of c with polynomials `r` and `r` + 1, called a and b, for the price of one:
    /// c·(a + 2¹⁰·b) is far below q/4, so it comes out of the transforms as an integer, whose two
    /// digits are c·a and c·b. `r` is an even place in s1 or in s2.
    #[inline(never)]
    pub(crate) fn times<'b>(
        &mut self,
        r: usize,
        c_hat: &NttPoly,
        poly: &'b mut Poly,
    ) -> [SmallProduct<'b>; 2] {
        let pair = r.div_ceil(2);
        let both = if pair < self.transforms.len() {
            if self.transformed & (1 << pair) == 0 {
                let transforms = core::mem::take(&mut self.transforms);
                self.transform_pair(r, must_cast_mut(&mut transforms[pair]));
                self.transforms = transforms;
                self.transformed |= 1 << pair;
            }
            must_cast_mut::<_, NttPoly>(poly).set_to_product(&self.transforms[pair], c_hat)
        } else {
            self.transform_pair(r, poly).multiply(c_hat)
        };
        SmallProduct::pair(both.inverse_ntt())
    }

    #[inline(always)]
    fn transform_pair<'b>(&self, r: usize, poly: &'b mut Poly) -> &'b mut NttPoly {
        self.get(r, poly);
        if r + 1 != self.p.l {
            self.add(r + 1, 1 << SmallProduct::BITS, poly);
        }
        poly.ntt()
    }

    /// Spares [`times`](Self::times) the transforms of s1's pairs, given NTT(s1).
    #[inline(never)]
    pub(crate) fn remember(&mut self, s1_hat: &[NttPoly]) {
        for (pair, (kept, s1_hat)) in self.transforms.iter_mut().zip(s1_hat.chunks(2)).enumerate() {
            match s1_hat {
                [a, b] => kept.set_to_sum::<{ 1 << SmallProduct::BITS }>(a, b),
                _ => kept.0.copy_from_slice(&s1_hat[0].0),
            }
            self.transformed |= 1 << pair;
        }
    }
}
