//! Points of the curve y² = x³ − 3x + b.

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
pub(crate) struct Point {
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

    /// The group's order is odd, so this has no special case.
    #[inline(never)]
    pub(crate) fn doubled(&self) -> Self {
        let Self { x, y, z } = self;
        let zz = z.squared();
        let tangent = &(x - &zz) * &(x + &zz);
        let slope = &tangent + &tangent.halved();
        let yy = y.squared();
        let old_x = x * &yy;
        let x = &(&slope.squared() - &old_x) - &old_x;
        Self {
            y: &(&slope * &(&old_x - &x)) - &yy.squared(),
            z: y * z,
            x,
        }
    }

    /// The sum with a point whose z is one, and which is neither this point nor its negative.
    #[inline(never)]
    pub(crate) fn plus_affine(&self, other: &Self) -> Self {
        let (x, y) = other.scaled(&self.z);
        chord([&self.x, &self.y], [&x, &y], &self.z)
    }

    /// The sum with a point that is neither this one nor its negative.
    #[inline(never)]
    pub(crate) fn plus(&self, other: &Self) -> Self {
        let ((x1, y1), (x2, y2)) = (self.scaled(&other.z), other.scaled(&self.z));
        chord([&x1, &y1], [&x2, &y2], &(&self.z * &other.z))
    }

    /// The sum with any point, or `None` for infinity. It branches, so both must be public.
    pub(crate) fn plus_public(&self, other: &Self) -> Option<Self> {
        let ((x1, y1), (x2, y2)) = (self.scaled(&other.z), other.scaled(&self.z));
        if x1 == x2 {
            (y1 == y2).then(|| self.doubled())
        } else {
            Some(self.plus(other))
        }
    }
}

/// The sum of two points that share their z and differ in x.
#[inline(never)]
fn chord([x1, y1]: [&Element; 2], [x2, y2]: [&Element; 2], z: &Element) -> Point {
    let (run, rise) = (x2 - x1, y2 - y1);
    let square = run.squared();
    let (new_x1, new_x2) = (x1 * &square, x2 * &square);
    let x = &(&rise.squared() - &new_x1) - &new_x2;
    Point {
        y: &(&rise * &(&new_x1 - &x)) - &(y1 * &(&new_x2 - &new_x1)),
        z: z * &run,
        x,
    }
}
