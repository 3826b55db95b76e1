//! The matrix Â, of which as much is kept as there is room for, and its product with a vector.

use bytemuck::{cast_slice, cast_slice_mut, fill_zeroes};

use crate::arithmetic::accumulate;
use crate::checkpoint::{Cancelled, Checkpoint};
use crate::params::{Params, RHO_LEN};
use crate::poly::{Entry, NttPoly, Poly, Row};
use crate::sample::rej_ntt_poly;

/// Room for the first entries of Â, row by row, in two stretches of memory.
pub(crate) type Cache<'a> = [&'a mut [Entry]; 2];

/// The memory of a product with Â.
pub(crate) struct Product<'a> {
    /// The k rows of the result.
    pub(crate) rows: &'a mut [Row],
    /// Three or more polynomials, which are free for other work between products.
    pub(crate) polys: &'a mut [Poly],
}

impl Product<'_> {
    /// The rows, and three polynomials to work on them with.
    pub(crate) fn split(&mut self) -> (&mut [Row], &mut [Poly; 3]) {
        let polys = self.polys.first_chunk_mut();
        (self.rows, polys.expect("every layout has three"))
    }
}

pub(crate) struct Matrix<'a> {
    p: &'a Params,
    rho: [u8; RHO_LEN],
    cache: Cache<'a>,
    /// Whether a product has run, and so has filled the cache.
    filled: bool,
}

impl<'a> Matrix<'a> {
    pub(crate) fn new(p: &'a Params, cache: Cache<'a>) -> Self {
        Self {
            p,
            rho: [0; RHO_LEN],
            cache,
            filled: false,
        }
    }

    /// ExpandA (algorithm 32), put off until an entry is needed.
    pub(crate) fn seed(&mut self, rho: &[u8; RHO_LEN]) {
        self.rho = *rho;
        self.filled = false;
    }

    /// Sets the rows to Â∘NTT(v)/2³², with |coefficients| below 0.6q.
    ///
    /// Only a few polynomials of v exist at a time: `column(j, v_j, scratch)` is asked for each
    /// once, in order, with |coefficients| ≤ q.
    #[inline(never)]
    pub(crate) fn multiply(
        &mut self,
        product: &mut Product,
        checkpoint: &mut Checkpoint,
        column: &mut dyn FnMut(usize, &mut Poly, &mut Poly),
    ) -> Result<(), Cancelled> {
        let (scratch, polys) = product.polys.split_at_mut(1);
        let scratch = &mut scratch[0];
        fill_zeroes(product.rows);
        let mut first = 0;
        while first < self.p.l {
            let count = polys.len().min(self.p.l - first);
            let batch = &mut polys[..count];
            for (j, poly) in (first..).zip(batch.iter_mut()) {
                column(j, poly, scratch);
                poly.ntt();
            }
            for (i, row) in product.rows.iter_mut().enumerate() {
                checkpoint()?;
                let (mut j, mut vector): (_, &[NttPoly]) = (first, cast_slice(batch));
                while !vector.is_empty() {
                    let entries = self.entries(i, j, vector.len(), scratch);
                    let (terms, rest) = vector.split_at(entries.len());
                    accumulate(row, entries, terms);
                    (j, vector) = (j + terms.len(), rest);
                }
            }
            first += count;
        }
        self.filled = true;
        Ok(())
    }

    /// Â\[i, j\] and those after it that are cached beside it, up to `most` in all.
    fn entries<'b>(
        &'b mut self,
        i: usize,
        j: usize,
        most: usize,
        scratch: &'b mut Poly,
    ) -> &'b [Entry] {
        let index = i * self.p.l + j;
        let [first, second] = &mut self.cache;
        let cached = match index.checked_sub(first.len()) {
            None => &mut first[index..],
            Some(index) => second.get_mut(index..).unwrap_or_default(),
        };
        let (entries, known) = match most.min(cached.len()) {
            0 => (
                cast_slice_mut(&mut scratch.0[..size_of::<Entry>() / 4]),
                false,
            ),
            count => (&mut cached[..count], self.filled),
        };
        if !known {
            for (j, entry) in (j..).zip(entries.iter_mut()) {
                rej_ntt_poly(&self.rho, i, j, entry);
            }
        }
        entries
    }
}
