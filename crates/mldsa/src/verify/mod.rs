//! ML-DSA.Verify_internal (FIPS 204, algorithm 8). All that it handles is public.

mod claim;
mod narrow;
mod wide;

use nestkey_keccak::Shake256;

use self::claim::Claim;
use crate::checkpoint::{Cancelled, Checkpoint};
use crate::error::Error;
use crate::layout;
use crate::message::Message;
use crate::params::Params;
use crate::poly::Poly;
use crate::workspace::Workspace;

/// No secret reaches the stack, so this is the least that can be wiped.
const STACK: usize = 32;

/// It is inlined so that a program whose workspace has a fixed size links only one of the two ways.
#[inline(always)]
pub(crate) fn verify(
    p: &Params,
    pk: &[u8],
    message: &Message,
    sigma: &[u8],
    workspace: &mut Workspace,
) -> Result<(), Error> {
    if workspace.len() < layout::MIN_WORDS_FOR_ONE_PRODUCT {
        verify_with(narrow::absorb_w1, p, pk, message, sigma, workspace)
    } else {
        verify_with(wide::absorb_w1, p, pk, message, sigma, workspace)
    }
}

fn verify_with(
    absorb_w1: impl FnOnce(&Claim, &mut [u32], &mut Shake256, &mut Checkpoint) -> Result<(), Cancelled>,
    p: &Params,
    pk: &[u8],
    message: &Message,
    sigma: &[u8],
    workspace: &mut Workspace,
) -> Result<(), Error> {
    workspace.lend::<STACK>(layout::WORDS_FOR_ONE_POLY, |words, checkpoint| {
        message.check()?;
        // Lines 1 to 4, and the first half of line 13.
        let scratch = layout::first_poly(words);
        let claim = &Claim::decode(p, pk, sigma, scratch).ok_or(Error::InvalidSignature)?;

        // Line 5 is put off. Lines 6 and 7: tr, and μ, with which the hash of line 12 begins.
        let mut hash = Shake256::new();
        absorb_mu(p, pk, message, &mut hash, scratch, checkpoint)?;

        // Lines 8 to 12: w′1 ← UseHint(h, NTT⁻¹(Â∘NTT(z) − NTT(c)∘NTT(t1·2^d))).
        absorb_w1(claim, words, &mut hash, checkpoint)?;
        let c_tilde_prime = &mut layout::first_poly(words).as_scratch()[..p.c_tilde_len];
        hash.squeeze(c_tilde_prime);

        if claim.c_tilde == c_tilde_prime {
            Ok(())
        } else {
            Err(Error::InvalidSignature)
        }
    })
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
