//! The forms that a polynomial takes in the workspace.

use bytemuck::{Pod, Zeroable, must_cast_mut};

use crate::ring::N;

/// An element of R_q. Coefficients are any representatives: each function states their bounds.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Poly(pub(crate) [i32; N]);

/// An element of T_q: a polynomial in the NTT domain.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct NttPoly(pub(crate) [i32; N]);

/// Four coefficients of three little-endian bytes each.
pub(crate) type Quad = [u32; 3];

/// An entry of Â as SHAKE gave it: 24 bits to a coefficient, of which the top one is ignored.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Entry(pub(crate) [Quad; N / 4]);

/// A row of a product with Â, at 24 signed bits to a coefficient. It is summed in the NTT domain,
/// and signing keeps its inverse transform in the same place.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Row(pub(crate) [Quad; N / 4]);

impl Poly {
    /// The same memory, for bytes on their way to or from SHAKE.
    pub(crate) fn as_scratch(&mut self) -> &mut [u8; 4 * N] {
        must_cast_mut(self)
    }
}

impl Row {
    /// Widens the finished sum into `poly`.
    pub(crate) fn load<'a>(&self, poly: &'a mut Poly) -> &'a mut NttPoly {
        for (coefficients, quad) in poly.0.as_chunks_mut().0.iter_mut().zip(&self.0) {
            *coefficients = unpack_signed(quad);
        }
        must_cast_mut(poly)
    }
}

/// The four 23-bit coefficients in a quad of an [`Entry`].
#[inline(always)]
pub(crate) fn unpack_entry(quad: &Quad) -> [i32; 4] {
    unpack_signed(quad).map(|coefficient| coefficient & 0x7f_ffff)
}

/// The four coefficients in a quad of a [`Row`].
#[inline(always)]
pub(crate) fn unpack_signed(quad: &Quad) -> [i32; 4] {
    let [a, b, c] = quad.map(u32::from_le);
    [
        (a << 8) as i32 >> 8,
        (a >> 24) as i32 | ((b << 16) as i32 >> 8),
        (b >> 16) as i32 | ((c << 24) as i32 >> 8),
        c as i32 >> 8,
    ]
}

/// The quad of a [`Row`] that holds `coefficients`, each of magnitude below 2²³.
#[inline(always)]
pub(crate) fn pack_signed(coefficients: [i32; 4]) -> Quad {
    let [a, b, c, d] = coefficients.map(|coefficient| coefficient as u32 & 0xff_ffff);
    [a | (b << 24), (b >> 8) | (c << 16), (c >> 16) | (d << 8)].map(u32::to_le)
}
