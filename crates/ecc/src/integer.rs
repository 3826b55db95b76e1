//! 256-bit integers, with no branch on their values.

use core::array;
use core::hint::black_box;

/// Least significant limb first.
pub(crate) type Limbs = [u32; 8];

pub(crate) const ONE: Limbs = from_halves(0, 1);

/// 2¹²⁸·`high` + `low`, for constants.
pub(crate) const fn from_halves(high: u128, low: u128) -> Limbs {
    let (mut limbs, mut limb) = ([0; 8], 0);
    while limb < 4 {
        limbs[limb] = (low >> (32 * limb)) as u32;
        limbs[limb + 4] = (high >> (32 * limb)) as u32;
        limb += 1;
    }
    limbs
}

pub(crate) fn from_le_bytes(bytes: &[u8; 32]) -> Limbs {
    array::from_fn(|limb| u32::from_le_bytes(bytes.as_chunks().0[limb]))
}

pub(crate) fn to_le_bytes(limbs: &Limbs) -> [u8; 32] {
    array::from_fn(|byte| limbs[byte / 4].to_le_bytes()[byte % 4])
}

pub(crate) fn from_be_bytes(bytes: &[u8; 32]) -> Limbs {
    array::from_fn(|limb| u32::from_be_bytes(bytes.as_chunks().0[7 - limb]))
}

pub(crate) fn to_be_bytes(limbs: &Limbs) -> [u8; 32] {
    let mut bytes = [0; 32];
    for (chunk, limb) in bytes.as_chunks_mut().0.iter_mut().zip(limbs.iter().rev()) {
        *chunk = limb.to_be_bytes();
    }
    bytes
}

/// The difference modulo 2²⁵⁶, and 1 if `a` is below `b`.
pub(crate) fn subtract(a: &Limbs, b: &Limbs) -> (Limbs, u32) {
    let mut borrow = 0;
    let difference = array::from_fn(|limb| {
        let wide = i64::from(a[limb]) - i64::from(b[limb]) + borrow;
        borrow = wide >> 32;
        wide as u32
    });
    (difference, borrow as u32 & 1)
}

/// Replaces `kept` by `other` if `bit` is 1.
#[inline(always)]
pub(crate) fn replace_if(bit: u32, kept: &mut Limbs, other: &Limbs) {
    // Hidden from the optimiser, which would otherwise be free to branch on it.
    let mask = black_box(bit.wrapping_neg());
    for (kept, other) in kept.iter_mut().zip(other) {
        *kept ^= (*kept ^ other) & mask;
    }
}

/// Adds `a`·`factor` to `sum`, and returns the limb that is carried out.
#[inline(always)]
pub(crate) fn add_multiple(sum: &mut Limbs, a: &Limbs, factor: u32) -> u32 {
    sum.iter_mut().zip(a).fold(0, |carry, (sum, &a)| {
        let wide = u64::from(a) * u64::from(factor) + u64::from(*sum) + u64::from(carry);
        *sum = wide as u32;
        (wide >> 32) as u32
    })
}

/// `low` + 2²⁵⁶·`top`, less `modulus` unless it is below that. The result must fit.
#[inline(never)]
pub(crate) fn reduce_once(low: &Limbs, top: u32, modulus: &Limbs) -> Limbs {
    let (mut result, borrow) = subtract(low, modulus);
    replace_if(borrow & !top, &mut result, low);
    result
}

#[cfg(test)]
pub(crate) mod testing {
    use super::*;

    pub(crate) fn big(limbs: &Limbs) -> p256::U256 {
        p256::U256::from_be_slice(&to_be_bytes(limbs))
    }

    /// Each pattern of empty and full limbs, and the values around 0, `modulus` and twice that.
    pub(crate) fn edge_values(modulus: &Limbs) -> impl Iterator<Item = Limbs> {
        let patterns = (0..=u8::MAX)
            .map(|bits| array::from_fn(|limb| u32::from(bits >> limb & 1).wrapping_neg()));
        let near = (0..3).flat_map(|multiple| {
            let mut above = from_halves(0, 2);
            add_multiple(&mut above, modulus, multiple);
            (0..5).map(move |down| subtract(&above, &from_halves(0, down)).0)
        });
        patterns.chain(near)
    }
}
