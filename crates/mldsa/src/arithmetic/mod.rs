//! The seam between the scheme and its inner loops. Each has a portable form, which defines its
//! result bit for bit.

#[cfg(cortex_m4)]
#[allow(unsafe_code)]
mod cortex_m4;
mod layer;
mod narrow;
#[cfg(any(not(cortex_m4), feature = "unstable-twins"))]
mod portable;
mod reduce;
#[cfg(all(cortex_m4, feature = "unstable-twins"))]
pub mod twins;
mod zetas;

use bytemuck::must_cast_mut;

pub(crate) use self::back_end::{
    accumulate, accumulate_two, add_to_fields, count_clear, decompose, exchange, hint, subtract,
    unpack_fields,
};
#[cfg(cortex_m4)]
use self::cortex_m4 as back_end;
pub(crate) use self::narrow::{NarrowRow, Pieces};
#[cfg(not(cortex_m4))]
use self::portable as back_end;
use self::reduce::{montgomery, multiply_quad, reduce_quad, wide};
use self::zetas::Factor;
use crate::poly::{Entry, NttPoly, Poly, Row};

/// The most products that [`dot`] sums.
pub(crate) const MAX_TERMS: usize = 5;

/// Sets `out` to Σ entries\[j\]∘vector\[j\]/2³², for four or five terms. With the vector below 6q,
/// the result is below 0.6q.
pub(crate) fn dot<'a>(out: &'a mut Poly, entries: &[Entry], vector: &[NttPoly]) -> &'a mut NttPoly {
    back_end::dot(&mut out.0, entries, vector);
    must_cast_mut(out)
}

impl Poly {
    /// NTT (algorithm 41), in place. It adds less than 4.1q to the bound on |coefficients|, so with
    /// them at most q it gives them below 6q.
    pub(crate) fn ntt(&mut self) -> &mut NttPoly {
        back_end::ntt(&mut self.0);
        must_cast_mut(self)
    }
}

impl NttPoly {
    /// NTT⁻¹ (algorithm 42), in place, which also restores the 2³² that a product is divided by.
    /// Takes |coefficients| < q and gives them at most 3q/4, so a result that is below q/4 comes
    /// out as itself.
    pub(crate) fn inverse_ntt(&mut self) -> &mut Poly {
        back_end::inverse_ntt(&mut self.0);
        must_cast_mut(self)
    }

    /// MultiplyNTT (algorithm 45), divided by 2³². Takes |coefficients| < 6q and gives them
    /// below 0.6q.
    pub(crate) fn multiply(&mut self, other: &Self) -> &mut Self {
        back_end::multiply(&mut self.0, &other.0);
        self
    }

    /// Becomes a + `FACTOR`·b. Takes |coefficients| below 5q and gives them below 6q.
    #[inline(always)]
    pub(crate) fn set_to_sum<const FACTOR: i64>(&mut self, a: &Self, b: &Self) {
        let factor = const { Factor::new(FACTOR << 32).value };
        for (sum, (a, &b)) in self.0.iter_mut().zip(a.0.iter().zip(&b.0)) {
            *sum = a + montgomery(wide(b, factor));
        }
    }

    /// As [`multiply`](Self::multiply), for two others.
    pub(crate) fn set_to_product(&mut self, a: &Self, b: &Self) -> &mut Self {
        back_end::product(&mut self.0, &a.0, &b.0);
        self
    }
}

impl Row {
    /// Takes a polynomial with |coefficients| below 6q, and holds them below 0.6q.
    #[inline(never)]
    pub(crate) fn set(&mut self, poly: &NttPoly) {
        for (quad, coefficients) in self.0.iter_mut().zip(poly.quads()) {
            *quad = reduce_quad(coefficients);
        }
    }

    /// As [`NttPoly::multiply`].
    #[inline(never)]
    pub(crate) fn multiply(&mut self, other: &NttPoly) {
        for (quad, other) in self.0.iter_mut().zip(other.quads()) {
            multiply_quad(quad, other);
        }
    }
}
