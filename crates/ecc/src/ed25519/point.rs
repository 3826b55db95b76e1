//! Points of the curve −x² + y² = 1 + d·x²·y², and multiples of its base point in constant time.

use super::field::Element;
use crate::comb::{Digits, PASSES, TABLES, Table, position};
use crate::integer::{self, Limbs};
use crate::scalar::ED25519;

const TWICE_D: Element = Element(integer::from_halves(
    0x2406d9dc_56dffce7_198e80f2_eef3d130,
    0x00e0149a_8283b156_ebd69b94_26b2f159,
));

static BASE: [Table<2>; TABLES] = include!(concat!(env!("OUT_DIR"), "/ed25519.rs"));

/// (x/z, y/z), with t = x·y/z: extended coordinates.
pub(crate) struct Point {
    x: Element,
    y: Element,
    z: Element,
    t: Element,
}

impl Point {
    /// k·B for k below the group's order, by a comb.
    #[inline(never)]
    pub(crate) fn base_times(k: &Limbs) -> Self {
        let digits = Digits::of(k, &ED25519.n);
        let first = PASSES * TABLES - 1;
        let mut sum = Self::comb_entry(&digits, first);
        for step in (0..first).rev() {
            if step % TABLES == TABLES - 1 {
                sum = sum.plus(&sum);
            }
            sum = sum.plus(&Self::comb_entry(&digits, step));
        }
        sum
    }

    /// RFC 8032, section 5.1.2: y, with the lowest bit of x on top.
    #[inline(never)]
    pub(crate) fn encode(&self) -> [u8; 32] {
        let inverse = self.z.inverse();
        let mut y = (&self.y * &inverse).canonical();
        y[7] |= (&self.x * &inverse).canonical()[0] << 31;
        integer::to_le_bytes(&y)
    }

    #[inline(never)]
    fn comb_entry(digits: &Digits, step: usize) -> Self {
        let (pass, table) = (step / TABLES, step % TABLES);
        let choice = digits.choose(|tooth| pass + position(table, tooth));
        let (mut x, mut y) = (Element::ONE, Element::ONE);
        choice.copy(&BASE[table][0], &mut x.0);
        choice.copy(&BASE[table][1], &mut y.0);
        x.negate_if(choice.is_negated);
        Self {
            t: &x * &y,
            z: Element::ONE,
            x,
            y,
        }
    }

    /// RFC 8032, section 5.1.4. It holds for any two points, equal and opposite ones too.
    #[inline(never)]
    fn plus(&self, other: &Self) -> Self {
        let a = &(&self.y - &self.x) * &(&other.y - &other.x);
        let b = &(&self.y + &self.x) * &(&other.y + &other.x);
        let c = &(&self.t * &TWICE_D) * &other.t;
        let d = &(&self.z + &self.z) * &other.z;
        let (e, f, g, h) = (&b - &a, &d - &c, &d + &c, &b + &a);
        Self {
            x: &e * &f,
            y: &g * &h,
            z: &f * &g,
            t: &e * &h,
        }
    }
}
