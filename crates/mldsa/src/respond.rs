//! The second half of an attempt at a signature: lines 16 to 30 of FIPS 204's algorithm 7.
//!
//! The rows hold the low bits of w at first, in the form that `Rounding` describes. An accepted
//! attempt leaves in each its polynomial of h, and that of z too unless y was kept.

use bytemuck::must_cast_ref;

use crate::arithmetic::{hint, subtract};
use crate::checkpoint::{Cancelled, Checkpoint};
use crate::keygen::Key;
use crate::mask::Mask;
use crate::matrix::Product;
use crate::params::Params;
use crate::poly::{HintBits, NttPoly, Poly, Row};
use crate::rounding::power2round;
use crate::sample::sample_in_ball;
use crate::shelf::Shelf;

/// Why an attempt gave no signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rejection {
    /// ‖r0‖∞ ≥ γ2 − β.
    R0,
    /// ‖z‖∞ ≥ γ1 − β.
    Z,
    /// ‖c·t0‖∞ ≥ γ2.
    Ct0,
    /// h has more than ω ones.
    Hint,
    /// The checkpoint asked to stop.
    Cancelled,
}

impl From<Cancelled> for Rejection {
    fn from(_: Cancelled) -> Self {
        Self::Cancelled
    }
}

/// What the response to one challenge works on.
pub(crate) struct Response<'a, 'b> {
    pub(crate) p: &'a Params,
    pub(crate) key: &'b mut Key<'a>,
    pub(crate) y: &'b mut Mask<'a>,
    pub(crate) c_tilde: &'b [u8],
    pub(crate) rows: &'b mut Shelf<'a, Row>,
    /// The place of ĉ.
    pub(crate) c: &'b mut Poly,
    pub(crate) scratch: &'b mut Poly,
}

impl Response<'_, '_> {
    /// Any failed check rejects the attempt, so their order is free, and the one most likely to fail
    /// comes first.
    #[inline(always)]
    pub(crate) fn compute(mut self, checkpoint: &mut Checkpoint) -> Result<(), Rejection> {
        self.sample_c_hat();
        self.subtract_cs2()?;
        // Unless y is kept, z has no place until the hint has used up w. It is still checked first
        // where the hint is expensive.
        let keeps_y = self.y.kept.is_some();
        if keeps_y || !self.key.keeps_t0(self.p.k - 1) {
            self.add_cs1(false)?;
        }
        self.make_hint(checkpoint)?;
        if keeps_y { Ok(()) } else { self.add_cs1(true) }
    }

    /// Lines 16 and 17: ĉ ← NTT(SampleInBall(c̃)).
    #[inline(always)]
    fn sample_c_hat(&mut self) {
        sample_in_ball(self.p, self.c_tilde, self.c);
        self.c.ntt();
    }

    /// Lines 19, 21 and 23: turns w into w − c·s2, whose low bits r0 must be small.
    #[inline(always)]
    fn subtract_cs2(&mut self) -> Result<(), Rejection> {
        let (p, c_hat) = (self.p, must_cast_ref(self.c));
        for first in (0..p.k).step_by(2) {
            let pair = self.key.s.times(p.l + first, c_hat, self.scratch);
            for (i, cs2) in (first..).zip(pair) {
                let bound = p.rounding.gamma2 - p.beta();
                require(
                    subtract(p.rounding, &mut self.rows[i], cs2, bound),
                    Rejection::R0,
                )?;
            }
        }
        Ok(())
    }

    /// Lines 18, 20 and 23: z ← y + c·s1, which must be small.
    #[inline(never)]
    fn add_cs1(&mut self, into_rows: bool) -> Result<(), Rejection> {
        let (p, c_hat) = (self.p, must_cast_ref(self.c));
        for first in (0..p.l).step_by(2) {
            let pair = self.key.s.times(first, c_hat, self.scratch);
            for (j, cs1) in (first..p.l).zip(pair) {
                let out = into_rows.then_some(&mut self.rows[j].bytes_mut()[..]);
                require(self.y.add(j, cs1, out), Rejection::Z)?;
            }
        }
        Ok(())
    }

    /// Lines 25 to 28: turns w − c·s2 into h ← MakeHint(−c·t0, w − c·s2 + c·t0).
    #[inline(always)]
    fn make_hint(&mut self, checkpoint: &mut Checkpoint) -> Result<(), Rejection> {
        let (mut is_small, mut ones) = (true, 0);
        for i in 0..self.p.k {
            if self.key.keeps_t0(i) {
                self.key.load_t0(i, self.scratch);
            } else {
                self.recompute_t0(i, checkpoint)?;
            }
            let c_hat: &NttPoly = must_cast_ref(self.c);
            let ct0 = self.scratch.ntt().multiply(c_hat).inverse_ntt();
            // Whether two values round alike does not depend on which one comes first.
            let (row, mut h) = (&mut self.rows[i], HintBits::default());
            is_small &= hint(self.p.rounding, row, ct0, &mut h);
            ones += h
                .iter()
                .map(|word| word.count_ones() as usize)
                .sum::<usize>();
            *hint_in(row) = h;
        }
        require(is_small, Rejection::Ct0)?;
        require(ones <= self.p.omega, Rejection::Hint)
    }

    /// Repeats key generation for row `i`, which needs the place of ĉ for a while.
    #[inline(always)]
    fn recompute_t0(&mut self, i: usize, checkpoint: &mut Checkpoint) -> Result<(), Cancelled> {
        let product = &mut Product {
            first: i,
            rows: Shelf::of(self.c.as_rows()),
            polys: core::slice::from_mut(self.scratch),
        };
        self.key.multiply_s1(product, checkpoint)?;
        let (t, _) = self.key.t(product, i);
        t.0.iter_mut().for_each(|t| *t = power2round(*t).1);
        self.sample_c_hat();
        Ok(())
    }
}

/// The place of a row's hint, which is clear of that of z.
pub(crate) fn hint_in(row: &mut Row) -> &mut HintBits {
    let words = row.0.as_flattened_mut();
    words.last_chunk_mut().expect("a row is longer")
}

#[inline(always)]
fn require(condition: bool, otherwise: Rejection) -> Result<(), Rejection> {
    if condition { Ok(()) } else { Err(otherwise) }
}
