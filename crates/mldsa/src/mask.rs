//! The mask y of an attempt at a signature, and the response z that it becomes.

use nestkey_keccak::Shake256;
use zeroize::Zeroizing;

use crate::arithmetic::add_to_fields;
use crate::encode::unpack_z;
use crate::params::Params;
use crate::poly::{Poly, SmallProduct};
use crate::ring::N;

/// A polynomial that is not kept is expanded in this many parts.
const PARTS: usize = 4;
/// The bytes in a part, at 20 bits to a coefficient.
const MAX_PART_LEN: usize = N / PARTS * 20 / 8;

pub(crate) struct Mask<'a> {
    pub(crate) p: &'a Params,
    pub(crate) rho_double_prime: Zeroizing<[u8; 64]>,
    pub(crate) kappa: u16,
    /// This attempt's y, encoded, if there is room for it. z then takes its place.
    pub(crate) kept: Option<&'a mut [u8]>,
}

impl Mask<'_> {
    /// Polynomial `j` of ExpandMask (algorithm 34).
    #[inline(never)]
    pub(crate) fn expand(&mut self, j: usize, y: &mut Poly) {
        let (p, mut h) = (self.p, Shake256::new());
        self.absorb(j, &mut h);
        if let Some(kept) = &mut self.kept {
            let encoded = &mut kept[j * p.z_len()..][..p.z_len()];
            h.squeeze(encoded);
            unpack_z(p, encoded, &mut y.0);
        } else {
            let encoded = &mut [0; MAX_PART_LEN][..p.z_len() / PARTS];
            for part in y.0.as_chunks_mut::<{ N / PARTS }>().0 {
                h.squeeze(encoded);
                unpack_z(p, encoded, part);
            }
        }
    }

    /// Computes polynomial `j` of z ← y + c·s1, and says whether ‖z‖∞ < γ1 − β. Its encoding takes the
    /// place of y if that is kept, and otherwise goes to the start of `out`, if there is one.
    #[inline(never)]
    pub(crate) fn add(&mut self, j: usize, cs1: SmallProduct, out: Option<&mut [u8]>) -> bool {
        let p = self.p;
        let add =
            |encoded: &mut [u8], part| add_to_fields(p.z_bits(), encoded, cs1, part, p.beta());
        if let Some(kept) = &mut self.kept {
            return add(&mut kept[j * p.z_len()..], 0..N);
        }
        let mut h = Shake256::new();
        self.absorb(j, &mut h);
        if let Some(out) = out {
            let encoded = &mut out[..p.z_len()];
            h.squeeze(encoded);
            return add(encoded, 0..N);
        }
        let (encoded, mut is_small) = (&mut [0; MAX_PART_LEN][..p.z_len() / PARTS], true);
        for part in 0..PARTS {
            h.squeeze(encoded);
            is_small &= add(encoded, part * N / PARTS..(part + 1) * N / PARTS);
        }
        is_small
    }

    /// κ ← κ + l.
    pub(crate) fn advance(&mut self) {
        self.kappa = self.kappa.wrapping_add(self.p.l as u16);
    }

    #[inline(always)]
    fn absorb(&self, j: usize, h: &mut Shake256) {
        let counter = self.kappa.wrapping_add(j as u16).to_le_bytes();
        h.absorb(&*self.rho_double_prime).absorb(&counter);
    }
}
