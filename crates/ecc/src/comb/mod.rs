//! A scalar as signed digits, and the table entries that they choose, in constant time.
//!
//! An odd scalar is written with 260 digits that are all +1 or −1, and an even one k is replaced by
//! n − k. No digit is zero, so every step of a multiplication is the same addition.

#[cfg(cortex_m4)]
#[allow(unsafe_code)]
pub(crate) mod cortex_m4;
#[cfg(any(not(cortex_m4), feature = "unstable-twins"))]
pub(crate) mod portable;
mod shape;

use core::array;

#[cfg(cortex_m4)]
use cortex_m4 as back_end;
#[cfg(not(cortex_m4))]
use portable as back_end;

pub(crate) use self::shape::{ENTRIES, PASSES, TABLES, TEETH, position};
use crate::integer::{self, Limbs};

pub(crate) const DIGITS: usize = TABLES * TEETH * PASSES;

/// One coordinate of a point for each pattern of five digits whose top one is +1.
pub type Column = [Limbs; ENTRIES];
pub(crate) type Table<const COORDINATES: usize> = [Column; COORDINATES];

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
            selector: 1 << index,
            is_negated: negative ^ self.negated,
        }
    }
}

/// An entry of a table, and its sign.
pub(crate) struct Choice {
    /// Only that entry's bit is set.
    selector: u32,
    pub(crate) is_negated: u32,
}

impl Choice {
    /// Copies one coordinate of the entry to `out`. It reads every entry.
    #[inline(always)]
    pub(crate) fn copy(&self, column: &Column, out: &mut Limbs) {
        back_end::select(out, column, self.selector);
    }
}
