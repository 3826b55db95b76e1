//! ML-DSA.Verify_internal (FIPS 204, algorithm 8). All that it handles is public.

use nestkey_keccak::Shake256;

use crate::checkpoint::Checkpoint;
use crate::encode::{EncodedT1, is_hint, ones_of_hint, pack_w1, unpack_minus_scaled_t1, unpack_z};
use crate::error::Error;
use crate::layout;
use crate::matrix::{Matrix, Product};
use crate::message::Message;
use crate::params::Params;
use crate::poly::Poly;
use crate::rounding::NormCheck;
use crate::sample::sample_in_ball;
use crate::shelf::Shelf;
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
    let least = layout::MIN_WORDS_FOR_ONE_PRODUCT;
    workspace.lend::<STACK>(least, |words, checkpoint| {
        message.check()?;
        if pk.len() != p.public_key_len() || sigma.len() != p.signature_len() {
            return Err(Error::InvalidSignature);
        }
        let product = &mut layout::for_one_product(p, words);

        // Lines 1 to 4: pkDecode and sigDecode. Then the first half of line 13.
        let (&rho, t1) = pk.split_first_chunk().ok_or(Error::InvalidSignature)?;
        let (c_tilde, rest) = sigma.split_at(p.c_tilde_len);
        let (z, h) = rest.split_at(p.l * p.z_len());
        if !is_hint(p, h) || !is_short(p, z, product.split(0).1) {
            return Err(Error::InvalidSignature);
        }

        // Line 5 is put off. Lines 6 and 7: tr, and μ, with which the hash of line 12 begins.
        let cache = Shelf::default();
        let a_hat = Matrix { p, rho, cache };
        let mut hash = Shake256::new();
        absorb_mu(p, pk, message, &mut hash, product.split(0).1, checkpoint)?;

        // Lines 8 to 12, for as many rows at a time as there is room for:
        // w′1 ← UseHint(h, NTT⁻¹(Â∘NTT(z) − NTT(c)∘NTT(t1·2^d))).
        while product.first < p.k {
            set_to_minus_ct1(p, c_tilde, t1.as_chunks().0, product);
            let z = &mut |j, poly: &mut Poly| unpack_z(p, &z[j * p.z_len()..], &mut poly.0);
            a_hat.add_product(product, checkpoint, z)?;
            for i in product.span(p) {
                checkpoint()?;
                absorb_w1(&a_hat, product, i, h, &mut hash);
            }
            product.first += product.rows.len();
        }
        let c_tilde_prime = &mut product.polys[0].as_scratch()[..p.c_tilde_len];
        hash.squeeze(c_tilde_prime);

        if c_tilde == c_tilde_prime {
            Ok(())
        } else {
            Err(Error::InvalidSignature)
        }
    })
}

/// Whether ‖z‖∞ < γ1 − β.
#[inline(never)]
fn is_short(p: &Params, z: &[u8], scratch: &mut Poly) -> bool {
    let mut norm = NormCheck::below(p.gamma1 - p.beta());
    for j in 0..p.l {
        unpack_z(p, &z[j * p.z_len()..], &mut scratch.0);
        scratch.0.iter().for_each(|&z| norm.include(z));
    }
    norm.holds()
}

#[inline(never)]
fn absorb_mu(
    p: &Params,
    pk: &[u8],
    message: &Message,
    hash: &mut Shake256,
    scratch: &mut Poly,
    checkpoint: &mut Checkpoint,
) -> Result<(), Error> {
    let [tr, mu, ..] = scratch.as_scratch().as_chunks_mut::<64>().0 else {
        unreachable!("a polynomial is longer than that");
    };
    let tr = &mut tr[..p.tr_len];
    if message.needs_tr() {
        hash.absorb(pk).squeeze(tr);
    }
    message.representative(tr, mu, checkpoint)?;
    hash.absorb(mu);
    Ok(())
}

/// Sets the rows to −NTT(c)∘NTT(t1·2^d)/2³².
#[inline(never)]
fn set_to_minus_ct1(p: &Params, c_tilde: &[u8], t1: &[EncodedT1], product: &mut Product) {
    let span = product.span(p);
    let (rows, poly) = (&mut product.rows, &mut product.polys[0]);
    sample_in_ball(p, c_tilde, poly);
    let c_hat = poly.ntt();
    (0..span.len()).for_each(|index| rows[index].set(c_hat));
    for (index, t1) in t1[span].iter().enumerate() {
        unpack_minus_scaled_t1(t1, poly);
        rows[index].multiply(poly.ntt());
    }
}

/// Lines 10 and 12 for row `i`, with an encoded hint that passed [`is_hint`].
#[inline(never)]
fn absorb_w1(a_hat: &Matrix, product: &mut Product, i: usize, h: &[u8], hash: &mut Shake256) {
    let (w, row) = a_hat.row(product, i);
    let ones = ones_of_hint(a_hat.p, h, i).unwrap_or_default();
    for position in ones.iter().copied().map(usize::from) {
        w.0[position] = a_hat.p.rounding.use_hint(w.0[position]);
    }
    hash.absorb(pack_w1(a_hat.p, w, row, &mut [0; _]));
}
