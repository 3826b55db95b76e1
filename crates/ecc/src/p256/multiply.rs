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

/// The entry of `table` that is chosen, with its sign.
#[inline(always)]
fn pick<const COORDINATES: usize>(table: &Table<COORDINATES>, choice: &Choice) -> Point {
    let mut point = Point {
        x: Element(choice.coordinate(table, 0)),
        y: Element(choice.coordinate(table, 1)),
        z: if COORDINATES == 3 {
            Element(choice.coordinate(table, 2))
        } else {
            Element::ONE
        },
    };
    point.y.negate_if(choice.is_negated);
    point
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
    let mut sum = comb_entry(&digits, first);
    for step in (0..first).rev() {
        if step % TABLES == TABLES - 1 {
            sum = sum.doubled();
        }
        sum = sum.plus_affine(&comb_entry(&digits, step));
    }
    sum
}

/// It has its own frame so that an addition can reuse that stack.
#[inline(never)]
fn comb_entry(digits: &Digits, step: usize) -> Point {
    let (pass, table) = (step / TABLES, step % TABLES);
    pick(
        &GENERATOR[table],
        &digits.choose(|tooth| pass + position(table, tooth)),
    )
}

/// k·`point` for 0 < k < n, five digits at a time.
///
/// The sum is 32m times the point, with m positive, and the entry d times, with |d| < 32. Only in
/// the last step can 32m ± d reach n. There 32m + d is k, and 32m − d = n needs k = n + 2d. As n is
/// 17 modulo 64, that holds only for d = 15, and that k is above n.
#[inline(never)]
pub(crate) fn times(point: &Point, k: &Limbs) -> Point {
    let (twice, mut multiple) = (point.doubled(), point.clone());
    let mut odd_multiples: Table<3> = [[[0; 8]; 3]; ENTRIES];
    for (index, entry) in odd_multiples.iter_mut().enumerate() {
        if index > 0 {
            multiple = multiple.plus(&twice);
        }
        *entry = [multiple.x.0, multiple.y.0, multiple.z.0];
    }
    let digits = Digits::of(k, &P256.n);
    let entry = |window: usize| {
        pick(
            &odd_multiples,
            &digits.choose(|tooth| TEETH * window + tooth),
        )
    };
    let first = DIGITS / TEETH - 1;
    (0..first).rev().fold(entry(first), |sum, window| {
        let shifted = sum.doubled().doubled().doubled().doubled().doubled();
        shifted.plus(&entry(window))
    })
}
