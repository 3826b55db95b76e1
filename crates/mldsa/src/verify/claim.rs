//! A public key and a signature, cut into their parts where they lie.

use crate::encode::{EncodedT1, is_hint, ones_of_hint, unpack_z};
use crate::params::{Params, RHO_LEN};
use crate::poly::Poly;
use crate::rounding::NormCheck;

pub(super) struct Claim<'a> {
    pub(super) p: &'a Params,
    pub(super) rho: &'a [u8; RHO_LEN],
    pub(super) t1: &'a [EncodedT1],
    pub(super) c_tilde: &'a [u8],
    z: &'a [u8],
    h: &'a [u8],
}

impl<'a> Claim<'a> {
    /// pkDecode and sigDecode (algorithms 23 and 27), if they succeed and ‖z‖∞ < γ1 − β.
    #[inline(always)]
    pub(super) fn decode(
        p: &'a Params,
        pk: &'a [u8],
        sigma: &'a [u8],
        scratch: &mut Poly,
    ) -> Option<Self> {
        if pk.len() != p.public_key_len() || sigma.len() != p.signature_len() {
            return None;
        }
        let (rho, t1) = pk.split_first_chunk()?;
        let (c_tilde, rest) = sigma.split_at(p.c_tilde_len);
        let (z, h) = rest.split_at(p.l * p.z_len());
        (is_hint(p, h) && is_short(p, z, scratch)).then_some(Self {
            p,
            rho,
            t1: t1.as_chunks().0,
            c_tilde,
            z,
            h,
        })
    }

    /// The coefficients of polynomial `j` of z from `first` on.
    #[inline(always)]
    pub(super) fn z(&self, j: usize, first: usize, out: &mut [i32]) {
        let p = self.p;
        unpack_z(p, &self.z[j * p.z_len() + first * p.z_bits() / 8..], out);
    }

    /// Gives `w`, which is row `i` of w′Approx, the high bits that UseHint (algorithm 40) does.
    #[inline(always)]
    pub(super) fn use_hint(&self, i: usize, w: &mut Poly) {
        let ones = ones_of_hint(self.p, self.h, i).unwrap_or_default();
        for position in ones.iter().copied().map(usize::from) {
            w.0[position] = self.p.rounding.use_hint(w.0[position]);
        }
    }
}

#[inline(never)]
fn is_short(p: &Params, z: &[u8], scratch: &mut Poly) -> bool {
    let mut norm = NormCheck::below(p.gamma1 - p.beta());
    for j in 0..p.l {
        unpack_z(p, &z[j * p.z_len()..], &mut scratch.0);
        scratch.0.iter().for_each(|&z| norm.include(z));
    }
    norm.holds()
}
