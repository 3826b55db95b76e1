//! Integers modulo n, the number of points, with no branch on their values.

use core::hint::black_box;

use super::integer::{self, Limbs};
use super::invert::invert;

/// n.
pub(crate) const ORDER: Limbs = [
    0xfc63_2551,
    0xf3b9_cac2,
    0xa717_9e84,
    0xbce6_faad,
    !0,
    !0,
    0,
    !0,
];
/// −1/n modulo 2³².
const MINUS_INVERSE: u32 = 0xee00_bc4f;
/// 2⁵¹² modulo n.
const R_SQUARED: Limbs = [
    0xbe79_eea2,
    0x8324_4c95,
    0x49bd_6fa6,
    0x4699_799c,
    0x2b6b_ec59,
    0x2845_b239,
    0xf3d9_5620,
    0x66e1_2d94,
];

/// Whether 0 < `k` < n.
#[inline(never)]
pub(crate) fn is_in_range(k: &Limbs) -> bool {
    let below = |a: &Limbs, b: &Limbs| integer::subtract(a, b).1;
    black_box(below(&[0; 8], k) & below(k, &ORDER)) != 0
}

/// A big-endian integer, modulo n.
pub(crate) fn reduced(bytes: &[u8; 32]) -> Limbs {
    reduce_once(&integer::from_be_bytes(bytes), 0)
}

/// Takes values below n, as do [`product`] and [`inverse`].
pub(crate) fn sum(a: &Limbs, b: &Limbs) -> Limbs {
    let mut sum = *a;
    let carry = add_multiple(&mut sum, b, 1);
    reduce_once(&sum, carry)
}

pub(crate) fn product(a: &Limbs, b: &Limbs) -> Limbs {
    montgomery_product(&montgomery_product(a, b), &R_SQUARED)
}

pub(crate) fn inverse(k: &Limbs) -> Limbs {
    invert(k, &ORDER)
}

/// a·b/2²⁵⁶.
#[inline(never)]
fn montgomery_product(a: &Limbs, b: &Limbs) -> Limbs {
    // The running value is `low` + 2²⁵⁶·`top`, and is below 2n after each turn.
    let (mut low, mut top) = ([0; 8], 0);
    for &limb in b {
        top += u64::from(add_multiple(&mut low, a, limb));
        let clears_a_limb = low[0].wrapping_mul(MINUS_INVERSE);
        top += u64::from(add_multiple(&mut low, &ORDER, clears_a_limb));
        low = core::array::from_fn(|limb| *low.get(limb + 1).unwrap_or(&(top as u32)));
        top >>= 32;
    }
    reduce_once(&low, top as u32)
}

/// Adds `a`·`factor` to `sum`, and returns the limb that is carried out.
#[inline(never)]
fn add_multiple(sum: &mut Limbs, a: &Limbs, factor: u32) -> u32 {
    sum.iter_mut().zip(a).fold(0, |carry, (sum, &a)| {
        let wide = u64::from(a) * u64::from(factor) + u64::from(*sum) + u64::from(carry);
        *sum = wide as u32;
        (wide >> 32) as u32
    })
}

/// `low` + 2²⁵⁶·`top`, which is below 2n, modulo n.
#[inline(never)]
fn reduce_once(low: &Limbs, top: u32) -> Limbs {
    let (mut result, borrow) = integer::subtract(low, &ORDER);
    integer::replace_if(borrow & !top, &mut result, low);
    result
}

#[cfg(test)]
mod tests {
    use p256::elliptic_curve::ops::Reduce;
    use p256::{FieldBytes, Scalar};

    use super::*;

    #[test]
    fn the_arithmetic_is_the_p256_crates_where_limbs_carry() {
        let near_n = |below| integer::subtract(&ORDER, &[below, 0, 0, 0, 0, 0, 0, 0]).0;
        let patterns = (0..=u8::MAX)
            .map(|bits| core::array::from_fn(|limb| u32::from(bits >> limb & 1).wrapping_neg()));
        let values = patterns.chain([near_n(0), near_n(1), near_n(2), R_SQUARED]);
        let values = values.map(|limbs| {
            let bytes = integer::to_be_bytes(&limbs);
            (reduced(&bytes), Scalar::reduce(&FieldBytes::from(bytes)))
        });
        let limbs = |theirs: Scalar| integer::from_be_bytes(&theirs.to_bytes().into());
        for (a, their_a) in values.clone() {
            assert_eq!(a, limbs(their_a));
            if is_in_range(&a) {
                assert_eq!(inverse(&a), limbs(their_a.invert().unwrap()));
            }
            for (b, their_b) in values.clone() {
                assert_eq!(sum(&a, &b), limbs(their_a + their_b));
                assert_eq!(product(&a, &b), limbs(their_a * their_b));
            }
        }
    }
}
