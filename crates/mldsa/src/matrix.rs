//! The matrix Â, of which as much is kept as there is room for, and its product with a vector.
//!
//! A product takes the columns in batches, as many at a time as there are polynomials to hold the
//! vector, and adds each batch to the rows. With room for the whole vector and the whole matrix,
//! there are no partial sums to keep, and each row is computed when it is asked for.

use core::ops::Range;

use bytemuck::cast_slice;

use crate::arithmetic::{accumulate, accumulate_two, dot};
use crate::checkpoint::{Cancelled, Checkpoint};
use crate::params::{Params, RHO_LEN};
use crate::poly::{Entry, NttPoly, Poly, Row};
use crate::sample::{BLOCK, rej_ntt_poly, rej_ntt_poly_in_parts};
use crate::shelf::Shelf;

/// Writes polynomial `j` of a vector, with |coefficients| ≤ q. It is asked for each once, in order.
pub(crate) type Column<'a> = dyn FnMut(usize, &mut Poly) + 'a;

/// The memory of a product with some rows of Â, or with all of them.
pub(crate) struct Product<'a> {
    /// The row of Â that the first of `rows` belongs to.
    pub(crate) first: usize,
    pub(crate) rows: Shelf<'a, Row>,
    /// One polynomial, two, or l + 1. They are free for other work between products.
    pub(crate) polys: &'a mut [Poly],
}

impl Product<'_> {
    /// The rows of Â that it covers.
    pub(crate) fn span(&self, p: &Params) -> Range<usize> {
        self.first..p.k.min(self.first + self.rows.len())
    }

    /// The memory of row `i` of Â, and a polynomial to work on it with.
    pub(crate) fn split(&mut self, i: usize) -> (&mut Row, &mut Poly) {
        let poly = self.polys.last_mut().expect("every layout has one");
        (&mut self.rows[i - self.first], poly)
    }

    /// NTT(v) of the last product, if it held all of that at once.
    pub(crate) fn vector(&self, p: &Params) -> Option<&[NttPoly]> {
        self.holds_the_vector(p)
            .then(|| cast_slice(&self.polys[..p.l]))
    }

    fn holds_the_vector(&self, p: &Params) -> bool {
        self.polys.len() > p.l
    }

    /// The columns of the batch that begins with column `first`. Past the last, there are none.
    fn batch(&self, p: &Params, first: usize) -> Range<usize> {
        first..p.l.min(first + self.polys.len())
    }
}

pub(crate) struct Matrix<'a> {
    pub(crate) p: &'a Params,
    pub(crate) rho: [u8; RHO_LEN],
    /// The entries that a product with all k rows needs first, in that order.
    pub(crate) cache: Shelf<'a, Entry>,
}

impl Matrix<'_> {
    /// ExpandA (algorithm 32), as far as the cache goes. The rest is sampled whenever it is needed.
    #[inline(never)]
    pub(crate) fn expand(
        &mut self,
        product: &Product,
        checkpoint: &mut Checkpoint,
    ) -> Result<(), Cancelled> {
        let (mut columns, mut index) = (product.batch(self.p, 0), 0);
        while !columns.is_empty() {
            for i in 0..self.p.k {
                checkpoint()?;
                for j in columns.clone() {
                    let Some(entry) = self.cache.get_mut(index) else {
                        return Ok(());
                    };
                    rej_ntt_poly(&self.rho, i, j, entry);
                    index += 1;
                }
            }
            columns = product.batch(self.p, columns.end);
        }
        Ok(())
    }

    /// Multiplies by the vector v that `column` gives, so that [`row`](Self::row) has the result.
    #[inline(always)]
    pub(crate) fn multiply(
        &self,
        product: &mut Product,
        checkpoint: &mut Checkpoint,
        column: &mut Column,
    ) -> Result<(), Cancelled> {
        if !product.holds_the_vector(self.p) {
            (0..product.rows.len()).for_each(|i| product.rows[i].clear());
        }
        self.add_product(product, checkpoint, column)
    }

    /// As [`multiply`](Self::multiply), but adds Â∘NTT(v)/2³² to what the rows hold already. That
    /// is for a product which takes its columns in batches.
    #[inline(never)]
    pub(crate) fn add_product(
        &self,
        product: &mut Product,
        checkpoint: &mut Checkpoint,
        column: &mut Column,
    ) -> Result<(), Cancelled> {
        let mut columns = product.batch(self.p, 0);
        while !columns.is_empty() {
            for j in columns.clone() {
                let poly = &mut product.polys[j - columns.start];
                column(j, poly);
                poly.ntt();
            }
            if product.holds_the_vector(self.p) {
                return checkpoint();
            }
            for i in product.span(self.p) {
                checkpoint()?;
                self.add_batch(product, i, columns.start);
            }
            columns = product.batch(self.p, columns.end);
        }
        Ok(())
    }

    /// Adds the batch that begins with column `first` to row `i`.
    #[inline(never)]
    fn add_batch(&self, product: &mut Product, i: usize, first: usize) {
        let width = product.batch(self.p, first).len();
        let vector: &[NttPoly] = cast_slice(&product.polys[..width]);
        let row = &mut product.rows[i - product.first];
        let index = first * self.p.k + i * width;
        if let (Some(entries), Some(vector)) =
            (self.cache.run(index).first_chunk(), vector.first_chunk())
        {
            return accumulate_two(row, entries, vector);
        }
        for (offset, v) in vector.iter().enumerate() {
            let mut add = |at: usize, entry: &[_]| {
                accumulate(&mut row.0[at..], entry, &v.quads()[at..]);
            };
            match self.cache.get(index + offset) {
                Some(entry) => add(0, &entry.0),
                None => rej_ntt_poly_in_parts::<BLOCK>(&self.rho, i, first + offset, add),
            }
        }
    }

    /// Row `i` of NTT⁻¹(Â∘NTT(v)), with |coefficients| at most 3q/4, and that row's memory, which
    /// is free from then on.
    #[inline(never)]
    pub(crate) fn row<'b>(
        &self,
        product: &'b mut Product,
        i: usize,
    ) -> (&'b mut Poly, &'b mut Row) {
        let l = self.p.l;
        let (row, sum) = if product.holds_the_vector(self.p) {
            let (vector, rest) = product.polys.split_at_mut(l);
            let sum = dot(
                &mut rest[0],
                &self.cache.run(i * l)[..l],
                cast_slice(vector),
            );
            (&mut product.rows[i], sum)
        } else {
            let (row, poly) = product.split(i);
            let sum = row.load(poly);
            (row, sum)
        };
        (sum.inverse_ntt(), row)
    }
}
