//! ML-DSA.KeyGen_internal (FIPS 204, algorithm 6), which signing runs too.

use nestkey_keccak::Shake256;
use zeroize::Zeroizing;

use crate::checkpoint::{Cancelled, Checkpoint};
use crate::encode::{EncodedT1, pack_t0, pack_t1};
use crate::error::Error;
use crate::layout;
use crate::matrix::{Matrix, Product};
use crate::params::{Params, RHO_LEN};
use crate::rounding::power2round;
use crate::sample::rej_bounded_poly;
use crate::secret::{SecretVectors, store_small};
use crate::workspace::{Workspace, wipe};

/// The bytes of stack that key generation takes on a Cortex-M4, and wipes.
const STACK: usize = 1184;

/// What the seed ξ expands to.
#[derive(Default)]
pub(crate) struct Seeds(Zeroizing<[[u8; 32]; 4]>);

impl Seeds {
    /// Line 1: (ρ, ρ′, K) ← H(ξ ‖ k ‖ l, 128).
    #[inline(never)]
    pub(crate) fn expand(&mut self, p: &Params, xi: &[u8; 32]) {
        let out = self.0.as_flattened_mut();
        Shake256::new().absorb(xi).absorb(p.domain).squeeze(out);
    }

    fn rho(&self) -> &[u8; RHO_LEN] {
        &self.0[0]
    }

    fn rho_prime(&self) -> &[u8] {
        self.0[1..3].as_flattened()
    }

    pub(crate) fn key(&self) -> &[u8; 32] {
        &self.0[3]
    }
}

pub(crate) fn public_key(
    p: &Params,
    xi: &[u8; 32],
    out: &mut [u8],
    workspace: &mut Workspace,
) -> Result<usize, Error> {
    let len = p.public_key_len().min(out.len());
    let out = &mut out[..len];
    let result = workspace.lend::<STACK>(p, |words, checkpoint| {
        if len < p.public_key_len() {
            return Err(Error::BufferTooSmall);
        }
        let mut seeds = Seeds::default();
        seeds.expand(p, xi);
        let mut a_hat = Matrix::new(p, [&mut [], &mut []]);
        let mut product = layout::for_one_product(p, words);
        let mut written = 0;
        let pk = &mut |piece: &[u8]| {
            out[written..][..piece.len()].copy_from_slice(piece);
            written += piece.len();
        };
        Ok(generate(
            p,
            &seeds,
            &mut a_hat,
            &mut product,
            None,
            pk,
            checkpoint,
        )?)
    });
    result.map(|()| len).inspect_err(|_| wipe(out))
}

/// Lines 3 to 8. Hands the public key to `pk` piece by piece, and keeps s1, s2 and t0 if asked to.
#[inline(never)]
pub(crate) fn generate(
    p: &Params,
    seeds: &Seeds,
    a_hat: &mut Matrix,
    product: &mut Product,
    mut secrets: Option<&mut SecretVectors>,
    pk: &mut dyn FnMut(&[u8]),
    checkpoint: &mut Checkpoint,
) -> Result<(), Cancelled> {
    // Lines 3 to 5: t ← NTT⁻¹(Â∘NTT(s1)) + s2.
    a_hat.seed(seeds.rho());
    a_hat.multiply(product, checkpoint, &mut |j, s1, scratch| {
        rej_bounded_poly(p, seeds.rho_prime(), j, s1, scratch);
        if let Some(secrets) = &mut secrets {
            store_small(secrets.s1, j, s1);
        }
    })?;
    pk(seeds.rho());
    let (rows, [t, s2, scratch]) = product.split();
    for (i, row) in rows.iter().enumerate() {
        checkpoint()?;
        let t = row.load(t).inverse_ntt();
        rej_bounded_poly(p, seeds.rho_prime(), p.l + i, s2, scratch);
        if let Some(secrets) = &mut secrets {
            store_small(secrets.s2, i, s2);
        }

        // Line 6: (t1, t0) ← Power2Round(t), in the places of t and s2.
        for (t, s2) in t.0.iter_mut().zip(&mut s2.0) {
            (*t, *s2) = power2round(*t + *s2);
        }
        let (t1, t0) = (t, &mut *s2);
        if let Some(secrets) = &mut secrets {
            pack_t0(t0, &mut secrets.t0[i]);
        }

        // Line 8: pk ← pkEncode(ρ, t1).
        let encoded: &mut EncodedT1 = &mut t0.as_scratch().as_chunks_mut().0[0];
        pack_t1(t1, encoded);
        pk(encoded);
    }
    Ok(())
}
