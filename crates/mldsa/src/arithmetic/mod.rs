//! The seam between the scheme and its inner loops. Each has a portable form, which defines its
//! result bit for bit.

#[cfg(cortex_m4)]
#[allow(unsafe_code)]
mod cortex_m4;
#[cfg(any(not(cortex_m4), feature = "unstable-twins"))]
mod portable;
#[cfg(all(cortex_m4, feature = "unstable-twins"))]
pub mod twins;
mod zetas;

use bytemuck::must_cast_mut;

pub(crate) use self::back_end::accumulate;
#[cfg(cortex_m4)]
use self::cortex_m4 as back_end;
#[cfg(not(cortex_m4))]
use self::portable as back_end;
use crate::poly::{NttPoly, Poly};
use crate::ring::Q;

/// The most products that [`accumulate`] sums in one call.
pub(crate) const MAX_TERMS: usize = 5;

impl Poly {
    /// NTT (algorithm 41), in place. Takes |coefficients| ≤ q and gives them below 6q.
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

    /// Takes |coefficients| below 0.6q and gives them below 0.7q.
    pub(crate) fn subtract(&mut self, other: &Self) {
        for (a, b) in self.0.iter_mut().zip(&other.0) {
            let difference = *a - b;
            *a = difference - ((difference + (1 << 22)) >> 23) * Q;
        }
    }
}
