//! Multiples of a point, in constant time.
//!
//! The formula for an addition fails for equal or opposite points: each function says why it meets
//! none. n is the number of points.

use super::field::Element;
use super::point::Point;
use crate::comb::{Choice, DIGITS, Digits, ENTRIES, PASSES, TABLES, TEETH, Table, position};
use crate::integer::Limbs;
use crate::scalar::P256;

static GENERATOR: [Table<2>; TABLES] = include!(concat!(env!("OUT_DIR"), "/p256.rs"));

const BLANK: Point = Point::affine(Element::ZERO, Element::ZERO);

/// Copies the chosen entry of `table`, with its sign. A table with no z leaves that of `out` alone.
#[inline(always)]
fn pick<const COORDINATES: usize>(table: &Table<COORDINATES>, choice: &Choice, out: &mut Point) {
    for (column, coordinate) in table.iter().zip([&mut out.x, &mut out.y, &mut out.z]) {
        choice.copy(column, &mut coordinate.0);
    }
    out.y.negate_if(choice.is_negated);
}

/// k·G for 0 < k < n, by a comb.
///
/// If the sum is A·G and the entry B·G, then A ± B is a signed sum of distinct powers of two, so it
/// is not zero. Before the last pass it is below n, and in that pass below 2n and even, unlike n,
/// until table 0 brings digit 0. There A + B is k. A − B = n would need n's digits with table 0's
/// flipped, and as n's digit 208 is −1, that k is above n.
#[inline(never)]
pub(crate) fn generator_times(k: &Limbs) -> Point {
    let digits = Digits::of(k, &P256.n);
    let first = PASSES * TABLES - 1;
    let (mut sum, mut entry) = (BLANK, BLANK);
    comb_entry(&digits, first, &mut sum);
    for step in (0..first).rev() {
        if step % TABLES == TABLES - 1 {
            sum.double(1);
        }
        comb_entry(&digits, step, &mut entry);
        sum.add_affine(&entry);
    }
    sum
}

#[inline(never)]
fn comb_entry(digits: &Digits, step: usize, out: &mut Point) {
    let (pass, table) = (step / TABLES, step % TABLES);
    let choice = digits.choose(|tooth| pass + position(table, tooth));
    pick(&GENERATOR[table], &choice, out);
}

/// k·`point` for 0 < k < n, five digits at a time.
///
/// The sum is 32m times the point, with m positive, and the entry d times, with |d| < 32. Only in
/// the last step can 32m ± d reach n. There 32m + d is k, and 32m − d = n needs k = n + 2d. As n is
/// 17 modulo 64, that holds only for d = 15, and that k is above n.
#[inline(never)]
pub(crate) fn times(point: &Point, k: &Limbs) -> Point {
    let (mut sum, mut entry) = (point.clone(), point.clone());
    entry.double(1);
    let mut odd_multiples: Table<3> = [[[0; 8]; ENTRIES]; 3];
    for index in 0..ENTRIES {
        if index > 0 {
            sum.add(&entry);
        }
        for (column, coordinate) in odd_multiples.iter_mut().zip([&sum.x, &sum.y, &sum.z]) {
            column[index] = coordinate.0;
        }
    }
    let digits = Digits::of(k, &P256.n);
    let first = DIGITS / TEETH - 1;
    window_entry(&odd_multiples, &digits, first, &mut sum);
    for window in (0..first).rev() {
        sum.double(TEETH);
        window_entry(&odd_multiples, &digits, window, &mut entry);
        sum.add(&entry);
    }
    sum
}

#[inline(never)]
fn window_entry(table: &Table<3>, digits: &Digits, window: usize, out: &mut Point) {
    pick(table, &digits.choose(|tooth| TEETH * window + tooth), out);
}
