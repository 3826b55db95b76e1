//! Polynomials of t0, kept in the bit that each cached coefficient of Â has to spare.
//!
//! It takes about half as long to put one there and fetch it as to sample one entry of Â. So this
//! pays while the room that it frees caches entries that every attempt would otherwise sample.

use bytemuck::{cast_slice, cast_slice_mut};

use crate::encode::EncodedT0;
use crate::poly::{Entry, Quad};
use crate::ring::D;
use crate::shelf::Shelf;

/// The entries that hold one polynomial: each has a bit for each of its coefficients.
pub(crate) const ENTRIES_FOR_T0: usize = D;

/// The spare bits in the words of a quad. Together, they are the top bit of each byte of one word.
const SPARE: Quad = [0x0080_0000, 0x0000_8000, 0x8000_0080];

/// Writes `t0` to the entries that `place` numbers.
#[inline(never)]
pub(crate) fn put(cache: &mut Shelf<Entry>, place: usize, t0: &EncodedT0) {
    for (index, bits) in t0.chunks_exact(t0.len() / ENTRIES_FOR_T0).enumerate() {
        let entry = &mut cache[place * ENTRIES_FOR_T0 + index];
        for (quads, &bits) in entry
            .0
            .as_chunks_mut::<8>()
            .0
            .iter_mut()
            .zip(cast_slice(bits))
        {
            for (shift, quad) in quads.iter_mut().enumerate() {
                let bits = u32::from_le_bytes(bits) << shift;
                for (word, spare) in quad.iter_mut().zip(SPARE) {
                    *word = ((u32::from_le(*word) & !spare) | (bits & spare)).to_le();
                }
            }
        }
    }
}

/// Reads back what [`put`] wrote.
#[inline(never)]
pub(crate) fn get(cache: &Shelf<Entry>, place: usize, t0: &mut EncodedT0) {
    for (index, bits) in t0
        .chunks_exact_mut(size_of::<EncodedT0>() / ENTRIES_FOR_T0)
        .enumerate()
    {
        let entry = &cache[place * ENTRIES_FOR_T0 + index];
        for (quads, bytes) in entry
            .0
            .as_chunks::<8>()
            .0
            .iter()
            .zip(cast_slice_mut::<_, [u8; 4]>(bits))
        {
            let mut bits = 0u32;
            for quad in quads.iter().rev() {
                let [a, b, c] = quad.map(u32::from_le);
                bits = bits.rotate_right(1) ^ (a & SPARE[0]) ^ (b & SPARE[1]) ^ (c & SPARE[2]);
            }
            *bytes = u32::to_le_bytes(bits);
        }
    }
}
