//! Multiples of a point, in constant time.
//!
//! An odd scalar is written with 260 digits that are all +1 or −1, and an even one k is replaced by
//! n − k. No digit is zero, so every step is the same addition. The formula for it fails for equal
//! or opposite points: each function says why it meets none.

use core::array;
use core::hint::black_box;

use zeroize::Zeroizing;

use super::comb::{ENTRIES, PASSES, TABLES, TEETH, position};
use super::field::Element;
use super::integer::{self, Limbs};
use super::point::Point;
use super::scalar::ORDER;

const DIGITS: usize = TABLES * TEETH * PASSES;

type Table<const COORDINATES: usize> = [[Limbs; COORDINATES]; ENTRIES];

static GENERATOR: [Table<2>; TABLES] = include!(concat!(env!("OUT_DIR"), "/tables.rs"));

struct Digits {
    /// Bit i + 1 is set where digit i is +1.
    signs: Zeroizing<[u32; 9]>,
    /// 1 if the digits are those of n − k.
    negated: u32,
}

impl Digits {
    fn of(k: &Limbs) -> Self {
        let (mut odd, negated) = (Zeroizing::new(*k), !k[0] & 1);
        integer::replace_if(negated, &mut odd, &integer::subtract(&ORDER, k).0);
        let top = 1 << (DIGITS % 32);
        let signs = Zeroizing::new(array::from_fn(|i| *odd.get(i).unwrap_or(&top)));
        Self { signs, negated }
    }

    /// The signed sum that five digits pick from `table`. It reads every entry.
    #[inline(always)]
    fn pick<const COORDINATES: usize>(
        &self,
        table: &Table<COORDINATES>,
        digit: impl Fn(usize) -> usize,
    ) -> Point {
        let bit = |index: usize| self.signs[index / 32] >> (index % 32) & 1;
        let bits = (0..TEETH).fold(0, |bits, tooth| bits | bit(digit(tooth) + 1) << tooth);
        let negative = !bits >> (TEETH - 1) & 1;
        let index = (bits ^ negative.wrapping_neg()) % ENTRIES as u32;
        let mut chosen = array::from_fn(|entry| (1 << index) >> entry & 1);
        black_box(&mut chosen);
        let mut point = Point {
            x: gather(table, 0, &chosen),
            y: gather(table, 1, &chosen),
            z: if COORDINATES == 3 {
                gather(table, 2, &chosen)
            } else {
                Element::ONE
            },
        };
        point.y.negate_if(negative ^ self.negated);
        point
    }
}

/// One coordinate of the entry for which `chosen` has its only 1.
#[inline(never)]
fn gather<const COORDINATES: usize>(
    table: &Table<COORDINATES>,
    coordinate: usize,
    chosen: &[u32; ENTRIES],
) -> Element {
    let mut sum = [0u32; 8];
    // Half of the limbs at a time, so that their sums stay in registers.
    for (half, out) in sum.as_chunks_mut().0.iter_mut().enumerate() {
        *out = table
            .iter()
            .zip(chosen)
            .fold([0u32; 4], |sum, (entry, &factor)| {
                let limbs = &entry[coordinate][4 * half..];
                array::from_fn(|limb| sum[limb].wrapping_add(limbs[limb].wrapping_mul(factor)))
            });
    }
    Element(sum)
}

/// k·G for 0 < k < n, by a comb.
///
/// If the sum is A·G and the entry B·G, then A ± B is a signed sum of distinct powers of two, so it
/// is not zero. Before the last pass it is below n, and in that pass below 2n and even, unlike n,
/// until table 0 brings digit 0. There A + B is k. A − B = n would need n's digits with table 0's
/// flipped, and as n's digit 208 is −1, that k is above n.
#[inline(never)]
pub(crate) fn generator_times(k: &Limbs) -> Point {
    let digits = Digits::of(k);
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
    digits.pick(&GENERATOR[table], |tooth| pass + position(table, tooth))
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
    let digits = Digits::of(k);
    let entry = |window: usize| digits.pick(&odd_multiples, |tooth| TEETH * window + tooth);
    let first = DIGITS / TEETH - 1;
    (0..first).rev().fold(entry(first), |sum, window| {
        let shifted = sum.doubled().doubled().doubled().doubled().doubled();
        shifted.plus(&entry(window))
    })
}
