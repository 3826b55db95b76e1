//! Points of the curve y² = x³ − 3x + b.

#[cfg(cortex_m4)]
#[allow(unsafe_code)]
pub mod cortex_m4;
#[cfg(any(not(cortex_m4), feature = "unstable-twins"))]
pub mod portable;

#[cfg(cortex_m4)]
use cortex_m4 as back_end;
#[cfg(not(cortex_m4))]
use portable as back_end;

use super::field::Element;
use crate::error::Error;
use crate::integer;

/// The bytes in a public key: `0x04 || x || y`.
pub const PUBLIC_KEY_LEN: usize = 65;

const UNCOMPRESSED: u8 = 0x04;
const B: integer::Limbs = [
    0x27d2_604b,
    0x3bce_3c3e,
    0xcc53_b0f6,
    0x651d_06b0,
    0x7698_86bc,
    0xb3eb_bd55,
    0xaa3a_93e7,
    0x5ac6_35d8,
];

/// (x/z², y/z³): Jacobian coordinates. It is never the point at infinity.
#[derive(Clone)]
#[repr(C)]
pub struct Point {
    pub(crate) x: Element,
    pub(crate) y: Element,
    pub(crate) z: Element,
}

impl Point {
    pub(crate) const fn affine(x: Element, y: Element) -> Self {
        Self {
            x,
            y,
            z: Element::ONE,
        }
    }

    /// Takes only an uncompressed point that is on the curve.
    #[inline(never)]
    pub(crate) fn decode(bytes: &[u8; PUBLIC_KEY_LEN]) -> Result<Self, Error> {
        let [UNCOMPRESSED, coordinates @ ..] = bytes else {
            return Err(Error::InvalidPoint);
        };
        let element = |bytes| Element::from_bytes(bytes).ok_or(Error::InvalidPoint);
        let (coordinates, _) = coordinates.as_chunks();
        let (x, y) = (element(&coordinates[0])?, element(&coordinates[1])?);
        let b = integer::to_be_bytes(&B);
        let on_curve = &y.squared() + &(&x + &(&x + &x)) == &(&x.squared() * &x) + &element(&b)?;
        on_curve
            .then_some(Self::affine(x, y))
            .ok_or(Error::InvalidPoint)
    }

    #[inline(never)]
    pub(crate) fn encode(&self) -> [u8; PUBLIC_KEY_LEN] {
        let (x, y) = self.scaled(&self.z.inverse());
        let mut bytes = [UNCOMPRESSED; PUBLIC_KEY_LEN];
        bytes[1..].copy_from_slice([x.to_bytes(), y.to_bytes()].as_flattened());
        bytes
    }

    /// x/z², big-endian.
    #[inline(never)]
    pub(crate) fn affine_x(&self) -> [u8; 32] {
        (&self.x * &self.z.inverse().squared()).to_bytes()
    }

    /// x and y as they would be if z were `factor` times as large.
    #[inline(always)]
    fn scaled(&self, factor: &Element) -> (Element, Element) {
        let square = factor.squared();
        (&self.x * &square, &self.y * &(&square * factor))
    }

    /// Doubles it that many times. The group's order is odd, so this has no special case.
    #[inline(always)]
    pub(crate) fn double(&mut self, times: usize) {
        back_end::double(self, times);
    }

    /// Adds a point whose z is one, and which is neither this point nor its negative.
    #[inline(always)]
    pub(crate) fn add_affine(&mut self, other: &Self) {
        back_end::add_affine(self, other);
    }

    /// Adds a point that is neither this one nor its negative.
    #[inline(always)]
    pub(crate) fn add(&mut self, other: &Self) {
        back_end::add(self, other);
    }

    /// The sum with any point, or `None` for infinity. It branches, so both must be public.
    pub(crate) fn plus_public(mut self, other: &Self) -> Option<Self> {
        let ((x1, y1), (x2, y2)) = (self.scaled(&other.z), other.scaled(&self.z));
        match (x1 == x2, y1 == y2) {
            (false, _) => self.add(other),
            (true, true) => self.double(1),
            (true, false) => return None,
        }
        Some(self)
    }
}
