//! The field of P-256's coordinates.

#[cfg(cortex_m4)]
#[allow(unsafe_code)]
pub mod cortex_m4;
#[cfg(any(not(cortex_m4), feature = "unstable-twins"))]
pub mod portable;

use core::ops::{Add, Mul, Sub};

#[cfg(cortex_m4)]
use cortex_m4 as back_end;
#[cfg(not(cortex_m4))]
use portable as back_end;

use crate::integer::{self, Limbs};
use crate::invert::invert;

/// 2²⁵⁶ − 2²²⁴ + 2¹⁹² + 2⁹⁶ − 1.
const P: Limbs = [!0, !0, !0, 0, 0, 0, 1, !0];
/// 2⁵¹² modulo p.
const R_SQUARED: Element = Element([3, 0, !0, !4, !1, !0, !2, 4]);

/// A value times 2²⁵⁶ (Montgomery's form), always below p.
#[derive(Clone, PartialEq, Eq)]
#[repr(C)]
pub struct Element(pub(crate) Limbs);

impl Element {
    pub(crate) const ZERO: Self = Self([0; 8]);
    pub(crate) const ONE: Self = Self([1, 0, 0, !0, !0, !0, !1, 0]);

    /// `None` unless the big-endian value is below p.
    pub(crate) fn from_bytes(bytes: &[u8; 32]) -> Option<Self> {
        let plain = integer::from_be_bytes(bytes);
        (integer::subtract(&plain, &P).1 == 1).then(|| Self::from_plain(plain))
    }

    pub(crate) fn to_bytes(&self) -> [u8; 32] {
        integer::to_be_bytes(&self.to_plain())
    }

    fn from_plain(plain: Limbs) -> Self {
        &Self(plain) * &R_SQUARED
    }

    fn to_plain(&self) -> Limbs {
        (self * &Self([1, 0, 0, 0, 0, 0, 0, 0])).0
    }

    #[inline(always)]
    pub(crate) fn squared(&self) -> Self {
        back_end::square(self)
    }

    #[cfg(any(not(cortex_m4), feature = "unstable-twins"))]
    #[inline(always)]
    pub(crate) fn halved(&self) -> Self {
        back_end::halve(self)
    }

    pub(crate) fn inverse(&self) -> Self {
        Self::from_plain(invert(&self.to_plain(), &P))
    }

    #[inline(never)]
    pub(crate) fn negate_if(&mut self, bit: u32) {
        let negated = &Self::ZERO - self;
        integer::replace_if(bit, &mut self.0, &negated.0);
    }
}

macro_rules! operator {
    ($trait:ident, $method:ident, $function:ident) => {
        impl $trait<&Element> for &Element {
            type Output = Element;

            #[inline(always)]
            fn $method(self, other: &Element) -> Element {
                back_end::$function(self, other)
            }
        }
    };
}

operator!(Add, add, add);
operator!(Sub, sub, subtract);
operator!(Mul, mul, multiply);
