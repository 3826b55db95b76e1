//! w′1, a row at a time in the memory of one polynomial.

use nestkey_keccak::Shake256;

use super::claim::Claim;
use crate::arithmetic::{NarrowRow, Pieces};
use crate::checkpoint::{Cancelled, Checkpoint};
use crate::encode::{pack_w1_alone, unpack_minus_scaled_t1};
use crate::layout;
use crate::poly::Poly;
use crate::sample::{rej_ntt_poly_in_parts, sample_in_ball};

/// The quads of an entry of Â that are on the stack at a time.
const PART: usize = 8;

#[inline(always)]
pub(super) fn absorb_w1(
    claim: &Claim,
    words: &mut [u32],
    hash: &mut Shake256,
    checkpoint: &mut Checkpoint,
) -> Result<(), Cancelled> {
    let poly = layout::first_poly(words);
    for (i, t1) in claim.t1.iter().enumerate() {
        sample_in_ball(claim.p, claim.c_tilde, poly);
        let row = NarrowRow::of(poly.ntt());
        row.multiply(&|first, piece| unpack_minus_scaled_t1(t1, first, piece));
        for j in 0..claim.p.l {
            checkpoint()?;
            let z: &Pieces = &|first, piece| claim.z(j, first, piece);
            rej_ntt_poly_in_parts::<PART>(claim.rho, i, j, |first, part| row.add(first, part, z));
        }
        absorb_row(claim, i, row.widen().inverse_ntt(), hash);
    }
    Ok(())
}

#[inline(never)]
fn absorb_row(claim: &Claim, i: usize, w: &mut Poly, hash: &mut Shake256) {
    claim.use_hint(i, w);
    hash.absorb(pack_w1_alone(claim.p, w, &mut [0; _]));
}
