//! Integers modulo p = 2²⁵⁵ − 19, with no branch on their values.

use core::ops::{Add, Mul, Sub};

use crate::integer::{self, Limbs, add_multiple};
use crate::invert::invert;

const P: Limbs = integer::from_halves(u128::MAX >> 1, u128::MAX - 18);
/// 2²⁵⁶ modulo p.
const WRAP: u32 = 38;

/// Any 256-bit integer that has the value modulo p.
#[derive(Clone)]
pub(crate) struct Element(pub(crate) Limbs);

impl Element {
    pub(crate) const ZERO: Self = Self([0; 8]);
    pub(crate) const ONE: Self = Self(integer::ONE);

    /// The value below p.
    pub(crate) fn canonical(&self) -> Limbs {
        integer::reduce_once(&integer::reduce_once(&self.0, 0, &P), 0, &P)
    }

    pub(crate) fn inverse(&self) -> Self {
        Self(invert(&self.canonical(), &P))
    }

    pub(crate) fn negate_if(&mut self, bit: u32) {
        let negated = &Self::ZERO - self;
        integer::replace_if(bit, &mut self.0, &negated.0);
    }

    /// `low` + 2²⁵⁶·`top`, for a `top` from −1 to 38.
    #[inline(always)]
    fn wrapped(mut low: Limbs, top: i32) -> Self {
        let mut carry = i64::from(top * WRAP as i32);
        for limb in &mut low {
            carry += i64::from(*limb);
            *limb = carry as u32;
            carry >>= 32;
        }
        // After a carry the value is tiny, and after a borrow it is huge, so this stays in one limb.
        low[0] = low[0].wrapping_add_signed(carry as i32 * WRAP as i32);
        Self(low)
    }
}

impl Add for &Element {
    type Output = Element;

    #[inline(never)]
    fn add(self, other: Self) -> Element {
        let mut sum = self.0;
        let carry = add_multiple(&mut sum, &other.0, 1);
        Element::wrapped(sum, carry as i32)
    }
}

impl Sub for &Element {
    type Output = Element;

    #[inline(never)]
    fn sub(self, other: Self) -> Element {
        let (difference, borrow) = integer::subtract(&self.0, &other.0);
        Element::wrapped(difference, (borrow as i32).wrapping_neg())
    }
}

impl Mul for &Element {
    type Output = Element;

    #[inline(never)]
    fn mul(self, other: Self) -> Element {
        let product = wide_product(&self.0, &other.0);
        let (halves, _) = product.as_chunks();
        let mut low = halves[0];
        let top = add_multiple(&mut low, &halves[1], WRAP);
        Element::wrapped(low, top as i32)
    }
}

#[inline(always)]
fn wide_product(a: &Limbs, b: &Limbs) -> [u32; 16] {
    let mut product = [0; 16];
    for (row, &limb) in b.iter().enumerate() {
        let window = &mut product[row..].as_chunks_mut().0[0];
        product[row + 8] = add_multiple(window, a, limb);
    }
    product
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::integer::testing::{big, edge_values};

    #[test]
    fn the_arithmetic_is_crypto_bigints_where_limbs_carry() {
        let p = &big(&P).to_nz().unwrap();
        let value = |element: &Element| big(&element.canonical());
        for a in edge_values(&P).map(Element) {
            assert_eq!(value(&a), big(&a.0).rem(p));
            if a.canonical() != [0; 8] {
                assert_eq!((&a * &a.inverse()).canonical(), integer::ONE);
            }
            for b in edge_values(&P).map(Element) {
                assert_eq!(value(&(&a + &b)), value(&a).add_mod(&value(&b), p));
                assert_eq!(value(&(&a - &b)), value(&a).sub_mod(&value(&b), p));
                assert_eq!(value(&(&a * &b)), value(&a).mul_mod(&value(&b), p));
            }
        }
    }
}
