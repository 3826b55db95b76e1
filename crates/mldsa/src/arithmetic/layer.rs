//! One layer of the forward transform, for a whole polynomial or a part of one.

use super::reduce::barrett;
use super::zetas::MINUS_ZETAS;
use crate::ring::N;

/// The butterflies of algorithm 41 that span `len`, on the coefficients from `first` on. They add
/// little more than q/2 to the bound on those.
#[inline(always)]
pub(super) fn forward_layer(w: &mut [i32], first: usize, len: usize) {
    let zetas = &MINUS_ZETAS[(N + first) / (2 * len)..];
    for (block, &minus_zeta) in w.chunks_exact_mut(2 * len).zip(zetas) {
        let (low, high) = block.split_at_mut(len);
        for (a, b) in low.iter_mut().zip(high) {
            let minus_t = barrett(*b, minus_zeta);
            (*a, *b) = (*a - minus_t, *a + minus_t);
        }
    }
}
