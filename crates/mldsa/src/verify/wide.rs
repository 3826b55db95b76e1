//! w′1, for as many rows at a time as there is room for beside one polynomial.

use nestkey_keccak::Shake256;

use super::claim::Claim;
use crate::checkpoint::{Cancelled, Checkpoint};
use crate::encode::{pack_w1, unpack_minus_scaled_t1};
use crate::layout;
use crate::matrix::{Matrix, Product};
use crate::poly::Poly;
use crate::sample::sample_in_ball;
use crate::shelf::Shelf;

#[inline(always)]
pub(super) fn absorb_w1(
    claim: &Claim,
    words: &mut [u32],
    hash: &mut Shake256,
    checkpoint: &mut Checkpoint,
) -> Result<(), Cancelled> {
    let (p, rho, cache) = (claim.p, *claim.rho, Shelf::default());
    let a_hat = Matrix { p, rho, cache };
    let product = &mut layout::for_one_product(p, words);
    while product.first < p.k {
        set_to_minus_ct1(claim, product);
        let z = &mut |j, z: &mut Poly| claim.z(j, 0, &mut z.0);
        a_hat.add_product(product, checkpoint, z)?;
        for i in product.span(p) {
            checkpoint()?;
            absorb_row(claim, &a_hat, product, i, hash);
        }
        product.first += product.rows.len();
    }
    Ok(())
}

/// Sets the rows to −NTT(c)∘NTT(t1·2^d)/2³².
#[inline(never)]
fn set_to_minus_ct1(claim: &Claim, product: &mut Product) {
    let span = product.span(claim.p);
    let (rows, poly) = (&mut product.rows, &mut product.polys[0]);
    sample_in_ball(claim.p, claim.c_tilde, poly);
    let c_hat = poly.ntt();
    (0..span.len()).for_each(|index| rows[index].set(c_hat));
    for (index, t1) in claim.t1[span].iter().enumerate() {
        unpack_minus_scaled_t1(t1, 0, &mut poly.0);
        rows[index].multiply(poly.ntt());
    }
}

#[inline(never)]
fn absorb_row(claim: &Claim, a_hat: &Matrix, product: &mut Product, i: usize, hash: &mut Shake256) {
    let (w, row) = a_hat.row(product, i);
    claim.use_hint(i, w);
    hash.absorb(pack_w1(a_hat.p, w, row, &mut [0; _]));
}
