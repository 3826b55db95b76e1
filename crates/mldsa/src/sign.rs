//! ML-DSA.Sign_internal (FIPS 204, algorithm 7), starting from the seed.

use nestkey_keccak::Shake256;
use zeroize::Zeroizing;

use crate::checkpoint::{Cancelled, Checkpoint};
use crate::encode::{pack_hint, pack_w1};
use crate::error::Error;
use crate::keygen::{Key, encoded_t1};
use crate::layout;
use crate::mask::Mask;
use crate::matrix::Product;
use crate::message::Message;
use crate::params::{MAX_C_TILDE_LEN, Params};
use crate::poly::Poly;
use crate::respond::{Rejection, Response, hint_in};
use crate::workspace::{Workspace, wipe};

/// The bytes of stack that signing takes on a Cortex-M4, and wipes.
const STACK: usize = 1760;

/// The bytes in the seed K.
const K_LEN: usize = 32;

pub(crate) fn sign(
    p: &Params,
    xi: &[u8; 32],
    message: &Message,
    rnd: &[u8],
    out: &mut [u8],
    workspace: &mut Workspace,
) -> Result<usize, Error> {
    let least = layout::min_words_for_signing(p);
    let result = workspace.lend::<STACK>(least, |words, checkpoint| {
        message.check()?;
        if out.len() < p.signature_len() {
            return Err(Error::BufferTooSmall);
        }
        let kept_y = {
            let signer = &mut Signer::new(p, words, out);
            signer.prepare(xi, message, rnd, checkpoint)?;

            // Timing shows how many attempts there are, and at which polynomial of which check each
            // one ends. For r0 and z, the mask makes the chance of that the same for every key. The
            // other two checks depend on t0, which the scheme's security does not need hidden.
            // Timing never shows a coefficient, or the challenge of a rejected attempt.
            loop {
                match signer.attempt(checkpoint) {
                    Ok(()) => break,
                    Err(Rejection::Cancelled) => return Err(Error::Cancelled),
                    Err(_) => signer.y.advance(),
                }
            }
            signer.encode_c_tilde_and_h();
            signer.y.kept.is_some()
        };

        // Line 33: σ ← sigEncode(c̃, z, h). Until now, `out` was a part of the signer's memory.
        layout::gather_signature(p, words, kept_y, out);
        wipe(&mut out[p.signature_len()..]);
        Ok(())
    });
    result
        .map(|()| p.signature_len())
        .inspect_err(|_| wipe(out))
}

/// The state of the rejection loop.
pub(crate) struct Signer<'a> {
    p: &'a Params,
    pub(crate) key: Key<'a>,
    /// Its rows hold t1, then in each attempt w and what follows from it.
    product: Product<'a>,
    pub(crate) y: Mask<'a>,
    mu: [u8; 64],
    pub(crate) c_tilde: [u8; MAX_C_TILDE_LEN],
}

impl<'a> Signer<'a> {
    #[inline(never)]
    pub(crate) fn new(p: &'a Params, words: &'a mut [u32], out: &'a mut [u8]) -> Self {
        let memory = layout::for_signing(p, words, out);
        Self {
            p,
            key: Key::new(p, memory.key),
            product: memory.product,
            y: Mask {
                p,
                rho_double_prime: Zeroizing::new([0; 64]),
                kappa: 0,
                kept: memory.y,
            },
            mu: [0; 64],
            c_tilde: [0; MAX_C_TILDE_LEN],
        }
    }

    /// Lines 1 to 8. Key generation stands in for skDecode.
    #[inline(always)]
    pub(crate) fn prepare(
        &mut self,
        xi: &[u8; 32],
        message: &Message,
        rnd: &[u8],
        checkpoint: &mut Checkpoint,
    ) -> Result<(), Error> {
        // K waits in the place of ρ″, which is made from it, and tr in that of c̃.
        self.key.seed(xi, &mut self.y.rho_double_prime[..K_LEN]);
        self.key.s.expand(checkpoint)?;
        self.key.a_hat.expand(&self.product, checkpoint)?;
        self.key.generate(&mut self.product, checkpoint)?;
        if let Some(s1_hat) = self.product.vector(self.p) {
            self.key.s.remember(s1_hat);
        }
        if message.needs_tr() {
            self.hash_public_key();
        }
        let tr = &self.c_tilde[..self.p.tr_len];
        message.representative(tr, &mut self.mu, checkpoint)?;
        self.seed_the_mask(rnd);
        Ok(())
    }

    /// tr ← H(pk, 64).
    #[inline(never)]
    fn hash_public_key(&mut self) {
        let mut h = Shake256::new();
        h.absorb(&self.key.a_hat.rho);
        for i in 0..self.p.k {
            h.absorb(encoded_t1(&mut self.product.rows[i]));
        }
        h.squeeze(&mut self.c_tilde[..self.p.tr_len]);
    }

    /// Line 7: ρ″ ← H(K ‖ rnd ‖ μ, 64).
    #[inline(never)]
    fn seed_the_mask(&mut self, rnd: &[u8]) {
        let (mut h, seed) = (Shake256::new(), &mut *self.y.rho_double_prime);
        h.absorb(&seed[..K_LEN]).absorb(rnd).absorb(&self.mu);
        h.squeeze(seed);
    }

    /// Lines 11 to 30.
    #[inline(always)]
    pub(crate) fn attempt(&mut self, checkpoint: &mut Checkpoint) -> Result<(), Rejection> {
        self.commit(checkpoint)?;
        checkpoint()?;
        let [c, scratch, ..] = self.product.polys else {
            unreachable!("signing has two polynomials or more");
        };
        let response = Response {
            p: self.p,
            key: &mut self.key,
            y: &mut self.y,
            c_tilde: &self.c_tilde[..self.p.c_tilde_len],
            rows: &mut self.product.rows,
            c,
            scratch,
        };
        response.compute(checkpoint)
    }

    /// Lines 11 to 15: y, then w ← NTT⁻¹(Â∘NTT(y)), then c̃ ← H(μ ‖ w1Encode(w1), λ/4).
    #[inline(always)]
    fn commit(&mut self, checkpoint: &mut Checkpoint) -> Result<(), Cancelled> {
        let y = &mut |j, y: &mut Poly| self.y.expand(j, y);
        self.key.a_hat.multiply(&mut self.product, checkpoint, y)?;
        self.hash_commitment();
        Ok(())
    }

    #[inline(never)]
    fn hash_commitment(&mut self) {
        let (mut h, mut w1) = (Shake256::new(), [0; _]);
        h.absorb(&self.mu);
        for i in 0..self.p.k {
            let (w, row) = self.key.a_hat.row(&mut self.product, i);
            h.absorb(pack_w1(self.p, w, row, &mut w1));
        }
        h.squeeze(&mut self.c_tilde[..self.p.c_tilde_len]);
    }

    /// Writes those two parts of the signature, one after the other, to the first polynomial.
    #[inline(never)]
    fn encode_c_tilde_and_h(&mut self) {
        let (p, rows) = (self.p, &mut self.product.rows);
        let (c_tilde, h) = self.product.polys[0]
            .as_scratch()
            .split_at_mut(p.c_tilde_len);
        c_tilde.copy_from_slice(&self.c_tilde[..p.c_tilde_len]);
        pack_hint(p, &mut (0..p.k).map(|i| *hint_in(&mut rows[i])), h);
    }
}
