//! Integers modulo a group's order, with no branch on their values.

use core::array;
use core::hint::black_box;

use crate::integer::{self, Limbs, add_multiple};
use crate::invert::invert;

/// The number of points in a group, and what arithmetic modulo that needs.
pub(crate) struct Order {
    pub(crate) n: Limbs,
    /// −1/n modulo 2³².
    minus_inverse: u32,
    /// 2⁵¹² modulo n.
    r_squared: Limbs,
}

pub(crate) static P256: Order = Order {
    n: integer::from_halves(
        0xffffffff_00000000_ffffffff_ffffffff,
        0xbce6faad_a7179e84_f3b9cac2_fc632551,
    ),
    minus_inverse: 0xee00_bc4f,
    r_squared: integer::from_halves(
        0x66e12d94_f3d95620_2845b239_2b6bec59,
        0x4699799c_49bd6fa6_83244c95_be79eea2,
    ),
};

pub(crate) static ED25519: Order = Order {
    n: integer::from_halves(1 << 124, 0x14def9de_a2f79cd6_5812631a_5cf5d3ed),
    minus_inverse: 0x1254_7e1b,
    r_squared: integer::from_halves(
        0x0399411b_7c309a3d_ceec73d2_17f5be65,
        0xd00e1ba7_68859347_a40611e3_449c0f01,
    ),
};

impl Order {
    /// Whether 0 < `k` < n.
    #[inline(never)]
    pub(crate) fn has_in_range(&self, k: &Limbs) -> bool {
        let below = |a: &Limbs, b: &Limbs| integer::subtract(a, b).1;
        black_box(below(&[0; 8], k) & below(k, &self.n)) != 0
    }

    /// Any value, modulo n.
    pub(crate) fn reduced(&self, value: &Limbs) -> Limbs {
        self.product(&integer::ONE, value)
    }

    /// `low` + 2²⁵⁶·`high`, modulo n.
    pub(crate) fn reduced_wide(&self, low: &Limbs, high: &Limbs) -> Limbs {
        let shifted = self.montgomery_product(&self.r_squared, high);
        self.sum(&self.reduced(low), &shifted)
    }

    /// Takes values below n.
    #[inline(never)]
    pub(crate) fn sum(&self, a: &Limbs, b: &Limbs) -> Limbs {
        let mut sum = *a;
        let carry = add_multiple(&mut sum, b, 1);
        integer::reduce_once(&sum, carry, &self.n)
    }

    /// Takes an `a` below n, and any `b`.
    #[inline(never)]
    pub(crate) fn product(&self, a: &Limbs, b: &Limbs) -> Limbs {
        self.montgomery_product(&self.montgomery_product(a, b), &self.r_squared)
    }

    /// Takes a value below n.
    pub(crate) fn inverse(&self, k: &Limbs) -> Limbs {
        invert(k, &self.n)
    }

    /// a·b/2²⁵⁶, for an `a` below n.
    #[inline(never)]
    fn montgomery_product(&self, a: &Limbs, b: &Limbs) -> Limbs {
        // The running value is `low` + 2²⁵⁶·`top`, and is below 2n after each turn.
        let (mut low, mut top) = ([0; 8], 0);
        for &limb in b {
            top += u64::from(add_multiple(&mut low, a, limb));
            let clears_a_limb = low[0].wrapping_mul(self.minus_inverse);
            top += u64::from(add_multiple(&mut low, &self.n, clears_a_limb));
            low = array::from_fn(|limb| *low.get(limb + 1).unwrap_or(&(top as u32)));
            top >>= 32;
        }
        integer::reduce_once(&low, top as u32, &self.n)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::integer::testing::{big, edge_values};

    #[test]
    fn the_arithmetic_is_crypto_bigints_where_limbs_carry() {
        for order in [&P256, &ED25519] {
            let n = &big(&order.n).to_nz().unwrap();
            for any in edge_values(&order.n) {
                let a = order.reduced(&any);
                assert_eq!(big(&a), big(&any).rem(n));
                assert_eq!(order.has_in_range(&any), a == any && a != [0; 8]);
                if a != [0; 8] {
                    assert_eq!(order.product(&a, &order.inverse(&a)), integer::ONE);
                }
                for b in edge_values(&order.n) {
                    assert_eq!(big(&order.product(&a, &b)), big(&a).mul_mod(&big(&b), n));
                    let sum = big(&a).add_mod(&big(&b).rem(n), n);
                    assert_eq!(big(&order.sum(&a, &order.reduced(&b))), sum);
                    let wide = p256::U256::rem_wide((big(&any), big(&b)), n);
                    assert_eq!(big(&order.reduced_wide(&any, &b)), wide);
                }
            }
        }
    }
}
