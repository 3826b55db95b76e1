//! A row of a product with Â, summed in the memory of one polynomial.
//!
//! The row takes three quarters of that. The rest holds a quarter of the transform that it is being
//! multiplied by, which is computed from the untransformed polynomial just when it is needed.

use bytemuck::{Pod, Zeroable, must_cast, must_cast_mut};

use super::back_end::accumulate;
use super::layer::forward_layer;
use super::reduce::barrett;
use super::reduce::{multiply_quad, reduce_quad};
use super::zetas::MINUS_ZETAS;
use crate::poly::{NttPoly, Quad, Row, unpack_row};
use crate::ring::N;

const QUARTER: usize = N / 4;
/// The coefficients that are decoded at a time.
const PIECE: usize = 16;

/// A polynomial with |coefficients| ≤ q, as what decodes a piece of it from a given coefficient on.
pub(crate) type Pieces<'a> = dyn Fn(usize, &mut [i32; PIECE]) + 'a;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct NarrowRow {
    row: Row,
    quarter: [[i32; 4]; QUARTER / 4],
}

impl NarrowRow {
    /// Packs `poly` where it lies. Its |coefficients| must be below 6q.
    #[inline(never)]
    pub(crate) fn of(poly: &mut NttPoly) -> &mut Self {
        for index in 0..N / 4 {
            poly.0.as_chunks_mut::<3>().0[index] = must_cast(reduce_quad(&poly.quads()[index]));
        }
        must_cast_mut(poly)
    }

    /// row ← row∘NTT(v)/2³².
    #[inline(never)]
    pub(crate) fn multiply(&mut self, v: &Pieces) {
        for (number, quads) in self.row.0.chunks_exact_mut(QUARTER / 4).enumerate() {
            transform_quarter(v, number, must_cast_mut(&mut self.quarter));
            for (quad, other) in quads.iter_mut().zip(&self.quarter) {
                multiply_quad(quad, other);
            }
        }
    }

    /// row ← row + entry∘NTT(v)/2³², for the part of an entry that begins at quad `first`. The parts
    /// must come in order, and each must lie within a quarter.
    #[inline(always)]
    pub(crate) fn add(&mut self, first: usize, part: &[Quad], v: &Pieces) {
        let (number, offset) = (first / self.quarter.len(), first % self.quarter.len());
        if offset == 0 {
            transform_quarter(v, number, must_cast_mut(&mut self.quarter));
        }
        accumulate(&mut self.row.0[first..], part, &self.quarter[offset..]);
    }

    /// Unpacks the finished sum where it lies.
    #[inline(never)]
    pub(crate) fn widen(&mut self) -> &mut NttPoly {
        let poly: &mut NttPoly = must_cast_mut(self);
        for index in (0..N / 4).rev() {
            let quad = must_cast(poly.0.as_chunks::<3>().0[index]);
            poly.0.as_chunks_mut().0[index] = unpack_row(&quad);
        }
        poly
    }
}

/// Quarter `number` of NTT(v), with |coefficients| below 6q.
///
/// After its first two layers, the transform's quarters are v modulo X⁶⁴ − ζ, where ζ is
/// `zetas[2]`, its negative, `zetas[3]` or its negative. Horner's rule gives any one of them.
#[inline(never)]
fn transform_quarter(v: &Pieces, number: usize, out: &mut [i32; QUARTER]) {
    let minus_zeta = MINUS_ZETAS[2 + number / 2];
    let sign = if number.is_multiple_of(2) { -1 } else { 1 };
    let mut piece = [0; PIECE];
    for (index, sums) in out.as_chunks_mut().0.iter_mut().enumerate() {
        v(3 * QUARTER + index * PIECE, sums);
        for power in (0..3).rev() {
            v(power * QUARTER + index * PIECE, &mut piece);
            for (sum, coefficient) in sums.iter_mut().zip(&piece) {
                *sum = coefficient + sign * barrett(*sum, minus_zeta);
            }
        }
    }
    for len in [32, 16, 8, 4, 2, 1] {
        forward_layer(out, number * QUARTER, len);
    }
}
