//! The field's operations for any processor. All operands and results are below p.

use core::array;

use super::{Element, P};
use crate::integer::{self, Limbs};

/// a + b modulo p.
pub fn add(a: &Element, b: &Element) -> Element {
    let (sum, carry) = add_limbs(&a.0, &b.0);
    reduce_once(sum, carry)
}

/// a − b modulo p.
pub fn subtract(a: &Element, b: &Element) -> Element {
    let (mut difference, borrow) = integer::subtract(&a.0, &b.0);
    let (wrapped, _) = add_limbs(&difference, &P);
    integer::replace_if(borrow, &mut difference, &wrapped);
    Element(difference)
}

/// a/2 modulo p.
pub fn halve(a: &Element) -> Element {
    let mut addend = [0; 8];
    integer::replace_if(a.0[0] & 1, &mut addend, &P);
    let (even, carry) = add_limbs(&a.0, &addend);
    Element(array::from_fn(|i| {
        even[i] >> 1 | even.get(i + 1).unwrap_or(&carry) << 31
    }))
}

/// a·b/2²⁵⁶ modulo p.
pub fn multiply(a: &Element, b: &Element) -> Element {
    let mut product = [0; 16];
    for (i, &factor) in b.0.iter().enumerate() {
        product[i + 8] = add_row(&mut product[i..], &a.0, factor);
    }
    // p is −1 modulo 2³², so the multiple of it that clears a limb is that limb.
    let mut top = 0;
    for i in 0..8 {
        let multiple = product[i];
        top += u64::from(add_row(&mut product[i..], &P, multiple)) + u64::from(product[i + 8]);
        product[i + 8] = top as u32;
        top >>= 32;
    }
    reduce_once(array::from_fn(|i| product[i + 8]), top as u32)
}

/// a²/2²⁵⁶ modulo p.
pub fn square(a: &Element) -> Element {
    multiply(a, a)
}

/// Adds `a` times `factor` to the first eight limbs of `sum`, and returns the carry.
fn add_row(sum: &mut [u32], a: &Limbs, factor: u32) -> u32 {
    let mut carry = 0;
    for (sum, &a) in sum.iter_mut().zip(a) {
        carry += u64::from(a) * u64::from(factor) + u64::from(*sum);
        *sum = carry as u32;
        carry >>= 32;
    }
    carry as u32
}

fn add_limbs(a: &Limbs, b: &Limbs) -> (Limbs, u32) {
    let mut sum = *a;
    let carry = add_row(&mut sum, b, 1);
    (sum, carry)
}

/// The residue of `value` + `carry`·2²⁵⁶, which is below 2p.
fn reduce_once(value: Limbs, carry: u32) -> Element {
    let (mut reduced, borrow) = integer::subtract(&value, &P);
    integer::replace_if(borrow & !carry, &mut reduced, &value);
    Element(reduced)
}
