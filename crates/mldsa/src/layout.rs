//! Who gets which part of the workspace, and of the signature's buffer while it is idle.
//!
//! Signing always needs two polynomials, which are in the workspace, and the k rows of w. Room
//! beyond that goes, in the order of the cycles that a byte saves, to:
//!
//! 1. s1 and s2, which are otherwise sampled at each use;
//! 2. t0, each polynomial of which otherwise costs a row of key generation;
//! 3. entries of Â, each of which spares five permutations an attempt;
//! 4. the mask y, which is otherwise expanded a second time to make z;
//! 5. all of NTT(y), so that a row of w takes one reduction and is never stored as a partial sum;
//! 6. the transforms of s1 and s2.
//!
//! The rows and the first three can be in either place, and the rest only in the workspace.

use bytemuck::{Pod, cast_slice, cast_slice_mut, pod_align_to_mut};

use crate::arithmetic::MAX_TERMS;
use crate::encode::EncodedT0;
use crate::matrix::Product;
use crate::params::Params;
use crate::poly::{Entry, NttPoly, Poly, Row, Small};
use crate::secret::pairs;
use crate::shelf::Shelf;
use crate::spare_bits::ENTRIES_FOR_T0;

const WORD: usize = size_of::<u32>();
const SIGNING_POLYS: usize = 2;

/// The least that verifies.
pub(crate) const WORDS_FOR_ONE_POLY: usize = words::<Poly>(1);
/// One polynomial and one row.
pub(crate) const MIN_WORDS_FOR_ONE_PRODUCT: usize = words::<Poly>(1) + words::<Row>(1);

/// What is kept of a key. By default, nothing is.
#[derive(Default)]
pub(crate) struct KeyMemory<'a> {
    pub(crate) s: Shelf<'a, Small>,
    pub(crate) t0: Shelf<'a, EncodedT0>,
    pub(crate) t0_in_cache: usize,
    pub(crate) entries: Shelf<'a, Entry>,
    pub(crate) transforms: &'a mut [NttPoly],
}

/// The memory of one signature.
pub(crate) struct SigningMemory<'a> {
    pub(crate) product: Product<'a>,
    pub(crate) key: KeyMemory<'a>,
    /// The l encoded polynomials of y, if there is room to keep them.
    pub(crate) y: Option<&'a mut [u8]>,
}

pub(crate) const fn min_words_for_signing(p: &Params) -> usize {
    let rows = p.k - idle_words(p) / words::<Row>(1);
    words::<Poly>(SIGNING_POLYS) + words::<Row>(rows)
}

pub(crate) const fn max_words(p: &Params) -> usize {
    let required = words::<Poly>(SIGNING_POLYS) + words::<Row>(p.k);
    required + words::<Small>(p.l + p.k) + words::<Entry>(p.k * p.l) + extra_words(p)
}

/// What items 4 to 6 take.
const fn extra_words(p: &Params) -> usize {
    words::<u8>(y_len(p)) + words::<Poly>(extra_polys(p)) + words::<NttPoly>(pairs(p))
}

/// The polynomials that item 5 adds.
const fn extra_polys(p: &Params) -> usize {
    if p.l <= MAX_TERMS {
        p.l + 1 - SIGNING_POLYS
    } else {
        0
    }
}

/// The aligned words that any buffer for a signature has.
const fn idle_words(p: &Params) -> usize {
    (p.signature_len() - (WORD - 1)) / WORD
}

const fn y_len(p: &Params) -> usize {
    p.l * p.z_len()
}

const fn words<T>(count: usize) -> usize {
    count * size_of::<T>() / WORD
}

/// Lays out key generation or verification, which use each entry of Â once. They take as many rows
/// at a time as fit.
pub(crate) fn for_one_product<'a>(p: &Params, mut free: &'a mut [u32]) -> Product<'a> {
    let polys = take(&mut free, 1);
    let rows = Shelf::of(take_up_to(&mut free, p.k));
    Product {
        first: 0,
        rows,
        polys,
    }
}

pub(crate) fn first_poly(mut all: &mut [u32]) -> &mut Poly {
    &mut take(&mut all, 1)[0]
}

/// Lays out signing, in at least [`min_words_for_signing`] and a buffer that can hold a signature.
#[inline(always)]
pub(crate) fn for_signing<'a>(
    p: &Params,
    mut free: &'a mut [u32],
    out: &'a mut [u8],
) -> SigningMemory<'a> {
    let (_, mut idle, _) = pod_align_to_mut::<u8, u32>(out);
    let shortfall = (max_words(p) - words::<NttPoly>(pairs(p))).saturating_sub(free.len());

    // The workspace begins with the rows, y and the polynomials, where `gather_signature` looks.
    let in_workspace = rows_in_workspace(p, free);
    let rows = Shelf(
        take(&mut free, in_workspace),
        take(&mut idle, p.k - in_workspace),
    );

    // Items 2 and 3, in the buffer. It takes only the entries that would crowd out item 4 or 5.
    let s_count = p.l + p.k;
    let reserved = words::<Poly>(SIGNING_POLYS) + words::<Small>(s_count);
    let (t0_count, entry_count) = share(p, (free.len() + idle.len()).saturating_sub(reserved));
    let t0_in_out = take_up_to(&mut idle, t0_count);
    let crowding = shortfall.div_ceil(words::<Entry>(1));
    let entries_in_out = take_up_to(&mut idle, entry_count.min(crowding));
    // The pieces of item 1 are the smallest, so they fill the gaps that the others leave.
    let s_in_out = take_up_to(&mut idle, s_count);
    let t0_left = t0_count - t0_in_out.len();
    let entries_left = entry_count - entries_in_out.len();
    let s_left = s_count - s_in_out.len();

    // Items 4 to 6. The fifth needs the entries of a row to be side by side.
    let mut room = match entry_count == p.k * p.l {
        true => free.len().saturating_sub(
            words::<Poly>(SIGNING_POLYS) + words::<Entry>(entries_left) + words::<Small>(s_left),
        ),
        false => 0,
    };
    let mut grant = |size| room.checked_sub(size).map(|left| room = left).is_some();
    let y = grant(words::<u8>(y_len(p))).then(|| take(&mut free, y_len(p)));
    let holds_vector = entries_in_out.is_empty() && grant(words::<Poly>(extra_polys(p)));
    let polys = SIGNING_POLYS + if holds_vector { extra_polys(p) } else { 0 };
    let polys = take(&mut free, polys);
    let transforms = take(&mut free, pairs(p).min(room / words::<NttPoly>(1)));

    let t0 = Shelf(t0_in_out, take_up_to(&mut free, t0_left));
    let entries = Shelf(take_up_to(&mut free, entries_left), entries_in_out);
    let key = KeyMemory {
        s: Shelf(s_in_out, take_up_to(&mut free, s_left)),
        t0_in_cache: (p.k - t0.len()).min(entries.len() / ENTRIES_FOR_T0),
        t0,
        entries,
        transforms,
    };
    let product = Product {
        first: 0,
        rows,
        polys,
    };
    SigningMemory { product, key, y }
}

/// How many polynomials of t0 and how many entries of Â get a part of `room` words.
///
/// While Â is not all cached, its spare bits take some of t0, to make room for more entries.
fn share(p: &Params, room: usize) -> (usize, usize) {
    let Some(beside_t0) = room.checked_sub(words::<EncodedT0>(p.k)) else {
        return (room / words::<EncodedT0>(1), 0);
    };
    let entries =
        |moved| (p.k * p.l).min((beside_t0 + words::<EncodedT0>(moved)) / words::<Entry>(1));
    let mut moved = 0;
    for more in 1..p.k {
        // The gaps in the two places can cost an entry.
        if entries(more) > entries(moved).max(more * ENTRIES_FOR_T0) {
            moved = more;
        }
    }
    (p.k - moved, entries(moved))
}

fn rows_in_workspace(p: &Params, all: &[u32]) -> usize {
    p.k.min((all.len() - words::<Poly>(SIGNING_POLYS)) / words::<Row>(1))
}

/// Moves the parts of an accepted signature to their places at the start of `out`. c̃ and h are in
/// the first polynomial, and z is in the place of y or else at the start of each row.
#[inline(never)]
pub(crate) fn gather_signature(p: &Params, mut all: &mut [u32], kept_y: bool, out: &mut [u8]) {
    let in_workspace = rows_in_workspace(p, all);
    let rows: &[Row] = take(&mut all, in_workspace);
    let y: &[u8] = take(&mut all, if kept_y { y_len(p) } else { 0 });
    let (c_tilde, h) = cast_slice(all).split_at(p.c_tilde_len);
    let (first_row_in_out, len) = (pod_align_to_mut::<u8, u32>(out).0.len(), p.z_len());
    out[p.c_tilde_len..][..y.len()].copy_from_slice(y);
    // What is in `out` already moves up, so the last goes first.
    for j in (0..if kept_y { 0 } else { p.l }).rev() {
        let to = p.c_tilde_len + j * len;
        if j >= rows.len() {
            let from = first_row_in_out + (j - rows.len()) * size_of::<Row>();
            out.copy_within(from..from + len, to);
        } else {
            out[to..][..len].copy_from_slice(&rows[j].bytes()[..len]);
        }
    }
    out[..p.c_tilde_len].copy_from_slice(c_tilde);
    let h_out = &mut out[p.c_tilde_len + y_len(p)..p.signature_len()];
    h_out.copy_from_slice(&h[..h_out.len()]);
}

/// Cuts `count` values off the front of `free`.
fn take<'a, T: Pod>(free: &mut &'a mut [u32], count: usize) -> &'a mut [T] {
    let (taken, rest) = core::mem::take(free).split_at_mut(words::<T>(count));
    *free = rest;
    cast_slice_mut(taken)
}

/// The same, or as many as there is room for.
fn take_up_to<'a, T: Pod>(free: &mut &'a mut [u32], count: usize) -> &'a mut [T] {
    take(free, count.min(free.len() / words::<T>(1)))
}
