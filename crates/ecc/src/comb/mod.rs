//! A scalar as signed digits, and the table entries that they choose, in constant time.
//!
//! An odd scalar is written with 260 digits that are all +1 or −1, and an even one k is replaced by
//! n − k. No digit is zero, so every step of a multiplication is the same addition.

mod shape;

use core::array;
use core::hint::black_box;

pub(crate) use self::shape::{ENTRIES, PASSES, TABLES, TEETH, position};
use crate::integer::{self, Limbs};

pub(crate) const DIGITS: usize = TABLES * TEETH * PASSES;

/// A point for each pattern of five digits whose top one is +1.
pub(crate) type Table<const COORDINATES: usize> = [[Limbs; COORDINATES]; ENTRIES];

pub(crate) struct Digits {
    /// Bit i + 1 is set where digit i is +1.
    signs: [u32; 9],
    /// 1 if the digits are those of n − k.
    negated: u32,
}

impl Digits {
    /// Takes a `k` below `order`, which is odd.
    #[inline(never)]
    pub(crate) fn of(k: &Limbs, order: &Limbs) -> Self {
        let (mut odd, negated) = (*k, !k[0] & 1);
        integer::replace_if(negated, &mut odd, &integer::subtract(order, k).0);
        let top = 1 << (DIGITS % 32);
        let signs = array::from_fn(|i| *odd.get(i).unwrap_or(&top));
        Self { signs, negated }
    }

    /// What the five digits at `digit(0)` to `digit(4)` choose.
    #[inline(always)]
    pub(crate) fn choose(&self, digit: impl Fn(usize) -> usize) -> Choice {
        let bit = |index: usize| self.signs[index / 32] >> (index % 32) & 1;
        let bits = (0..TEETH).fold(0, |bits, tooth| bits | bit(digit(tooth) + 1) << tooth);
        let negative = !bits >> (TEETH - 1) & 1;
        let index = (bits ^ negative.wrapping_neg()) % ENTRIES as u32;
        Choice {
            is_chosen: array::from_fn(|entry| (1 << index) >> entry & 1),
            is_negated: negative ^ self.negated,
        }
    }
}

/// An entry of a table, and its sign.
pub(crate) struct Choice {
    /// 1 for that entry, and 0 for the others.
    is_chosen: [u32; ENTRIES],
    pub(crate) is_negated: u32,
}

impl Choice {
    /// One coordinate of the entry. It reads every entry.
    #[inline(never)]
    pub(crate) fn coordinate<const COORDINATES: usize>(
        &self,
        table: &Table<COORDINATES>,
        coordinate: usize,
    ) -> Limbs {
        // A compiler that can see that these are single bits is free to branch on them.
        let factors = black_box(&self.is_chosen);
        let mut sum = [0u32; 8];
        // Half of the limbs at a time, so that their sums stay in registers.
        for (half, out) in sum.as_chunks_mut().0.iter_mut().enumerate() {
            let terms = table.iter().zip(factors);
            *out = terms.fold([0u32; 4], |sum, (entry, &factor)| {
                let limbs = &entry[coordinate][4 * half..];
                array::from_fn(|limb| sum[limb].wrapping_add(limbs[limb].wrapping_mul(factor)))
            });
        }
        sum
    }
}
