//! The forms that a polynomial takes in the workspace.

use bytemuck::{Pod, Zeroable, must_cast_mut, must_cast_ref};

use crate::ring::N;

/// An element of R_q. Coefficients are any representatives: each function states their bounds.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Poly(pub(crate) [i32; N]);

/// An element of T_q: a polynomial in the NTT domain.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct NttPoly(pub(crate) [i32; N]);

/// Four coefficients of 24 bits each.
pub(crate) type Quad = [u32; 3];
const QUADS: usize = N / 4;

/// An entry of Â as SHAKE gave it: three little-endian bytes to a coefficient, of which the top bit
/// is ignored.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Entry(pub(crate) [Quad; QUADS]);

/// A row of a product with Â, at 24 signed bits to a coefficient. It is summed in the NTT domain,
/// and afterwards its memory holds whatever is kept of that row.
///
/// Three coefficients of a quad are the tops of its words, and the fourth is their low bytes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Row(pub(crate) [Quad; QUADS]);

/// A polynomial of s1 or s2, at four signed bits to a coefficient.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Small(pub(crate) [u32; N / 8]);

/// A challenge, for each 32 coefficients as a bit for those that are not zero, and a bit for those
/// that are negative.
pub(crate) type Bitmaps = [[u32; 2]; N / 32];
/// One polynomial of the hint h, as a bit to a coefficient.
pub(crate) type HintBits = [u32; N / 32];
/// Room for one polynomial of w1, encoded at up to six bits to a coefficient.
pub(crate) type EncodedW1 = [u8; N / 8 * 6];

/// One polynomial of c·s1 or c·s2, as a digit of a polynomial that holds two.
#[derive(Clone, Copy)]
pub(crate) struct SmallProduct<'a> {
    pub(crate) both: &'a Poly,
    /// What moves this one's digit to the top of a word.
    pub(crate) scale: i32,
}

impl<'a> SmallProduct<'a> {
    /// The bits in a digit: β is at most 196, well below 2⁹.
    pub(crate) const BITS: usize = 10;

    /// The lower digit and the upper one.
    pub(crate) fn pair(both: &'a Poly) -> [Self; 2] {
        [1 << (32 - Self::BITS), 1 << (32 - 2 * Self::BITS)].map(|scale| Self { both, scale })
    }

    /// Its part of a coefficient of `both`. That is rounded, since a lower digit may be negative.
    #[cfg_attr(cortex_m4, allow(dead_code))]
    #[inline(always)]
    pub(crate) fn digit(self, both: i32) -> i32 {
        let half = 1 << (31 - Self::BITS);
        both.wrapping_mul(self.scale).wrapping_add(half) >> (32 - Self::BITS)
    }
}

impl Small {
    /// The coefficients in one of its words, from the lowest bits up.
    #[inline(always)]
    pub(crate) fn unpack(word: u32) -> [i32; 8] {
        core::array::from_fn(|index| (word << (28 - 4 * index)) as i32 >> 28)
    }
}

impl Poly {
    /// The same memory, for bytes on their way to or from SHAKE.
    pub(crate) fn as_scratch(&mut self) -> &mut [u8; 4 * N] {
        must_cast_mut(self)
    }

    /// The same memory, as a list of one row.
    pub(crate) fn as_rows(&mut self) -> &mut [Row] {
        bytemuck::cast_slice_mut(&mut self.0[..3 * QUADS])
    }

    #[cfg_attr(cortex_m4, allow(dead_code))]
    pub(crate) fn quads(&self) -> &[[i32; 4]; QUADS] {
        must_cast_ref(self)
    }
}

impl NttPoly {
    pub(crate) fn quads(&self) -> &[[i32; 4]; QUADS] {
        must_cast_ref(self)
    }
}

impl Row {
    /// Widens the finished sum into `poly`.
    #[inline(never)]
    pub(crate) fn load<'a>(&self, poly: &'a mut Poly) -> &'a mut NttPoly {
        for (coefficients, quad) in poly.0.as_chunks_mut().0.iter_mut().zip(&self.0) {
            *coefficients = unpack_row(quad);
        }
        must_cast_mut(poly)
    }

    pub(crate) fn clear(&mut self) {
        nestkey_wipe::words(self.0.as_flattened_mut());
    }

    pub(crate) fn bytes(&self) -> &[u8; 3 * N] {
        must_cast_ref(self)
    }

    pub(crate) fn bytes_mut(&mut self) -> &mut [u8; 3 * N] {
        must_cast_mut(self)
    }
}

/// The four 23-bit coefficients in a quad of an [`Entry`].
#[inline(always)]
pub(crate) fn unpack_entry(quad: &Quad) -> [i32; 4] {
    let [a, b, c] = quad.map(u32::from_le);
    [a, (a >> 24) | (b << 8), (b >> 16) | (c << 16), c >> 8].map(|bits| bits as i32 & 0x7f_ffff)
}

/// The four coefficients in a quad of a [`Row`].
#[inline(always)]
pub(crate) fn unpack_row(&[a, b, c]: &Quad) -> [i32; 4] {
    let d = ((a & 0xff) << 8) | ((b & 0xff) << 16) | (c << 24);
    [a, b, c, d].map(|word| word as i32 >> 8)
}

/// The quad of a [`Row`] that holds `coefficients`, each of magnitude below 2²³.
#[inline(always)]
pub(crate) fn pack_row(coefficients: [i32; 4]) -> Quad {
    let [a, b, c, d] = coefficients.map(|coefficient| coefficient as u32);
    [(a, d), (b, d >> 8), (c, d >> 16)].map(|(top, low)| (top << 8) | (low & 0xff))
}
