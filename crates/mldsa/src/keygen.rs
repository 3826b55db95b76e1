//! ML-DSA.KeyGen_internal (FIPS 204, algorithm 6), which signing runs too.

use nestkey_keccak::Shake256;
use zeroize::Zeroizing;

use crate::checkpoint::{Cancelled, Checkpoint};
use crate::encode::{EncodedT0, EncodedT1, pack_t0, pack_t1, unpack_t0};
use crate::error::Error;
use crate::layout::{self, KeyMemory};
use crate::matrix::{Matrix, Product};
use crate::params::{Params, RHO_LEN};
use crate::poly::{Poly, Row};
use crate::secret::SecretVectors;
use crate::shelf::Shelf;
use crate::spare_bits;
use crate::workspace::{Workspace, wipe};

/// The bytes of stack that key generation takes on a Cortex-M4, and wipes.
const STACK: usize = 1376;

pub(crate) fn public_key(
    p: &Params,
    xi: &[u8; 32],
    out: &mut [u8],
    workspace: &mut Workspace,
) -> Result<usize, Error> {
    let len = p.public_key_len().min(out.len());
    let out = &mut out[..len];
    let least = layout::MIN_WORDS_FOR_ONE_PRODUCT;
    let result = workspace.lend::<STACK>(least, |words, checkpoint| {
        if len < p.public_key_len() {
            return Err(Error::BufferTooSmall);
        }
        let mut product = layout::for_one_product(p, words);
        let mut key = Key::new(p, KeyMemory::default());
        key.seed(xi, &mut []);

        // Line 8: pk ← pkEncode(ρ, t1), for as many rows at a time as there is room for.
        let (rho, t1) = out.split_at_mut(RHO_LEN);
        rho.copy_from_slice(&key.a_hat.rho);
        while product.first < p.k {
            key.generate(&mut product, checkpoint)?;
            for i in product.span(p) {
                t1.as_chunks_mut().0[i] = *encoded_t1(product.split(i).0);
            }
            product.first += product.rows.len();
        }
        Ok(())
    });
    result.map(|()| len).inspect_err(|_| wipe(out))
}

/// What the seed expands to. Whatever there is no room to keep is computed again when it is needed.
pub(crate) struct Key<'a> {
    pub(crate) a_hat: Matrix<'a>,
    pub(crate) s: SecretVectors<'a>,
    /// The first polynomials of t0.
    pub(crate) t0: Shelf<'a, EncodedT0>,
    /// How many more are in the spare bits of the cache.
    t0_in_cache: usize,
}

impl<'a> Key<'a> {
    #[inline(always)]
    pub(crate) fn new(p: &'a Params, memory: KeyMemory<'a>) -> Self {
        Self {
            a_hat: Matrix {
                p,
                rho: [0; RHO_LEN],
                cache: memory.entries,
            },
            s: SecretVectors {
                p,
                rho_prime: Zeroizing::new([0; 64]),
                kept: memory.s,
                transforms: memory.transforms,
                transformed: 0,
            },
            t0: memory.t0,
            t0_in_cache: memory.t0_in_cache,
        }
    }

    /// Line 1: (ρ, ρ′, K) ← H(ξ ‖ k ‖ l, 128). K goes to `signing_key`, unless that is empty.
    #[inline(never)]
    pub(crate) fn seed(&mut self, xi: &[u8; 32], signing_key: &mut [u8]) {
        let mut h = Shake256::new();
        h.absorb(xi).absorb(self.s.p.domain);
        h.squeeze(&mut self.a_hat.rho);
        h.squeeze(&mut *self.s.rho_prime);
        h.squeeze(signing_key);
    }

    /// Lines 3 to 6, for the rows that `product` covers. Keeps t0, and leaves t1 in each row's
    /// memory, where [`encoded_t1`] finds it.
    #[inline(always)]
    pub(crate) fn generate(
        &mut self,
        product: &mut Product,
        checkpoint: &mut Checkpoint,
    ) -> Result<(), Cancelled> {
        self.multiply_s1(product, checkpoint)?;
        for i in product.span(self.s.p) {
            checkpoint()?;
            let (t, row) = self.t(product, i);
            if let Some(t0) = self.t0.get_mut(i) {
                pack_t0(t, t0);
            } else if self.keeps_t0(i) {
                let t0 = &mut row.bytes_mut().as_chunks_mut().0[0];
                pack_t0(t, t0);
                spare_bits::put(&mut self.a_hat.cache, i - self.t0.len(), t0);
            }
            pack_t1(t, encoded_t1(row));
        }
        Ok(())
    }

    pub(crate) fn keeps_t0(&self, i: usize) -> bool {
        i < self.t0.len() + self.t0_in_cache
    }

    /// Polynomial `i` of t0, which must be kept.
    #[inline(never)]
    pub(crate) fn load_t0(&self, i: usize, t0: &mut Poly) {
        if let Some(encoded) = self.t0.get(i) {
            return unpack_t0(encoded, t0);
        }
        let encoded = &mut [0; _];
        spare_bits::get(&self.a_hat.cache, i - self.t0.len(), encoded);
        unpack_t0(encoded, t0);
    }

    /// The first half of line 5: Â∘NTT(s1).
    #[inline(always)]
    pub(crate) fn multiply_s1(
        &self,
        product: &mut Product,
        checkpoint: &mut Checkpoint,
    ) -> Result<(), Cancelled> {
        let s1 = &mut |j, s1: &mut Poly| self.s.get(j, s1);
        self.a_hat.multiply(product, checkpoint, s1)
    }

    /// The second half: row `i` of t ← NTT⁻¹(Â∘NTT(s1)) + s2, and that row's memory.
    #[inline(always)]
    pub(crate) fn t<'b>(&self, product: &'b mut Product, i: usize) -> (&'b mut Poly, &'b mut Row) {
        let (t, row) = self.a_hat.row(product, i);
        self.s.add(self.s.p.l + i, 1, t);
        (t, row)
    }
}

pub(crate) fn encoded_t1(row: &mut Row) -> &mut EncodedT1 {
    &mut row.bytes_mut().as_chunks_mut().0[0]
}
