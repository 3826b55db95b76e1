//! ML-DSA.Verify_internal (FIPS 204, algorithm 8). All that it handles is public.

use nestkey_keccak::Shake256;

use crate::encode::{pack_w1, unpack_hint, unpack_scaled_t1, unpack_z};
use crate::error::Error;
use crate::layout;
use crate::matrix::Matrix;
use crate::message::Message;
use crate::params::{MAX_C_TILDE_LEN, Params};
use crate::rounding::NormCheck;
use crate::sample::sample_in_ball;
use crate::workspace::Workspace;

/// No secret reaches the stack, so this is the least that can be wiped.
const STACK: usize = 32;

pub(crate) fn verify(
    p: &Params,
    pk: &[u8],
    message: &Message,
    sigma: &[u8],
    workspace: &mut Workspace,
) -> Result<(), Error> {
    workspace.lend::<STACK>(p, |words, checkpoint| {
        message.check()?;
        if pk.len() != p.public_key_len() || sigma.len() != p.signature_len() {
            return Err(Error::InvalidSignature);
        }

        // Lines 1 to 4: pkDecode and sigDecode.
        let (rho, t1) = pk.split_first_chunk().ok_or(Error::InvalidSignature)?;
        let (c_tilde, rest) = sigma.split_at(p.c_tilde_len);
        let (z, h) = rest.split_at(p.l * p.z_len());
        let h = unpack_hint(p, h).ok_or(Error::InvalidSignature)?;

        // Line 5, Â∘NTT(z) for line 9, and the norm of z for line 13.
        let mut product = layout::for_one_product(p, words);
        let mut a_hat = Matrix::new(p, [&mut [], &mut []]);
        a_hat.seed(rho);
        let mut norm = NormCheck::below(p.gamma1 - p.beta());
        a_hat.multiply(&mut product, checkpoint, &mut |j, poly, _| {
            unpack_z(p, &z[j * p.z_len()..], poly);
            poly.0.iter().for_each(|&z| norm.include(z));
        })?;
        let (rows, [c, sum, scratch]) = product.split();

        // Lines 6 and 7: tr and μ.
        let mut hash = Shake256::new();
        let (tr, mut mu) = (&mut scratch.as_scratch()[..p.tr_len], [0; 64]);
        hash.absorb(pk).squeeze(tr);
        message.representative(tr, &mut mu, checkpoint)?;

        // Lines 8 to 12: w′1 ← UseHint(h, NTT⁻¹(Â∘NTT(z) − NTT(c)∘NTT(t1·2^d))), and its hash.
        sample_in_ball(p, c_tilde, c);
        let c_hat = c.ntt();
        hash.absorb(&mu);
        for ((row, t1), ones) in rows.iter().zip(t1.as_chunks().0).zip(h) {
            checkpoint()?;
            unpack_scaled_t1(t1, scratch);
            let sum = row.load(sum);
            sum.subtract(scratch.ntt().multiply(c_hat));
            let (w, w1) = (sum.inverse_ntt(), &mut *scratch);
            for (w1, &w) in w1.0.iter_mut().zip(&w.0) {
                *w1 = p.rounding.high_bits(w);
            }
            for position in ones.iter().copied().map(usize::from) {
                w1.0[position] = p.rounding.use_hint(w.0[position]);
            }
            hash.absorb(pack_w1(p, w1, w.as_scratch()));
        }
        let c_tilde_prime = &mut [0; MAX_C_TILDE_LEN][..p.c_tilde_len];
        hash.squeeze(c_tilde_prime);

        if norm.holds() && c_tilde == c_tilde_prime {
            Ok(())
        } else {
            Err(Error::InvalidSignature)
        }
    })
}
