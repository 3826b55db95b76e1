//! Modular inversion in constant time, by Bernstein and Yang's division steps ("Fast constant-time
//! gcd computation and modular inversion", 2019).
//!
//! f and g start as the modulus and x, and end as ±1 and 0. All along, d·x ≡ f and e·x ≡ g.

use core::array;
use core::hint::black_box;

use crate::integer::Limbs;

const BITS: usize = 30;
const MASK: i32 = (1 << BITS) - 1;
/// With δ starting at ½, Pieter Wuille has shown that 590 steps are enough for 256 bits.
const BATCHES: usize = 590usize.div_ceil(BITS);

/// A signed integer in limbs of [`BITS`] bits. The last one has the sign, and may be wider.
type Signed = [i32; 9];
/// The effect of [`BITS`] steps on (f, g), times 2³⁰. A row's magnitudes sum to at most 2³⁰.
type Transition = [[i32; 2]; 2];

/// 1/`x` modulo an odd prime, for `x` below it. Zero gives zero.
#[inline(never)]
pub(crate) fn invert(x: &Limbs, modulus: &Limbs) -> Limbs {
    // Newton's iteration doubles the three bits to which an odd number is its own inverse.
    let low = modulus[0] as i32;
    let refine = |y: i32, _| y.wrapping_mul(2i32.wrapping_sub(low.wrapping_mul(y)));
    let minus_inverse = (0..4).fold(low, refine).wrapping_neg();
    let modulus = split(modulus);

    let (mut fg, mut de) = ([modulus, split(x)], [[0; 9]; 2]);
    de[1][0] = 1;
    let mut twice_delta = 1;
    for _ in 0..BATCHES {
        let transition = steps(&mut twice_delta, fg[0][0], fg[1][0]);
        fg = transition.map(|row| apply(row, &fg, 0, &modulus));
        de = transition.map(|row @ [u, v]| {
            // The multiple of the modulus that makes the sum divisible by 2³⁰. Being signed, it
            // lets d and e grow by only half a modulus in a batch.
            let sum = (u.wrapping_mul(de[0][0])).wrapping_add(v.wrapping_mul(de[1][0]));
            let multiple = sum.wrapping_mul(minus_inverse) << (32 - BITS) >> (32 - BITS);
            apply(row, &de, multiple, &modulus)
        });
    }

    // d·f is within 16 moduli of zero. Each step halves that, and the last one makes it positive.
    let negative = |value: &Signed| black_box(value[8] >> 31);
    let mut d = scale_and_add(&de[0], negative(&fg[0]) | 1, 0, &modulus);
    for multiple in [8, 4, 2, 1] {
        d = scale_and_add(&d, 1, -multiple * (negative(&d) | 1), &modulus);
    }
    join(&scale_and_add(&d, 1, -negative(&d), &modulus))
}

#[inline(never)]
fn steps(twice_delta: &mut i32, f: i32, g: i32) -> Transition {
    // Each is a value, and then its row of the transition.
    let (mut f, mut g, mut delta) = ([f, 1, 0], [g, 0, 1], *twice_delta);
    let one = black_box(1);
    for _ in 0..BITS {
        // An odd g takes ±f. Where it takes −f, the old g becomes f.
        let odd = g[0] & one;
        let exchange = odd & (-delta >> 31);
        let sign = odd - 2 * exchange;
        g = array::from_fn(|i| g[i].wrapping_add(f[i].wrapping_mul(sign)));
        f = array::from_fn(|i| f[i].wrapping_add(g[i].wrapping_mul(exchange)));
        delta += 2 - 2 * exchange * delta;
        g[0] >>= 1;
        f[1] <<= 1;
        f[2] <<= 1;
    }
    *twice_delta = delta;
    [[f[1], f[2]], [g[1], g[2]]]
}

/// (u·a + v·b + multiple·modulus) / 2³⁰, which must be an integer.
#[inline(never)]
fn apply([u, v]: [i32; 2], [a, b]: &[Signed; 2], multiple: i32, modulus: &Signed) -> Signed {
    let column = |i: usize| wide(u, a[i]) + wide(v, b[i]) + wide(multiple, modulus[i]);
    let mut sum = column(0);
    array::from_fn(|i| {
        sum >>= BITS;
        if i == 8 {
            return sum as i32;
        }
        sum += column(i + 1);
        sum as i32 & MASK
    })
}

#[inline(never)]
fn scale_and_add(a: &Signed, factor: i32, multiple: i32, modulus: &Signed) -> Signed {
    let mut sum = 0;
    array::from_fn(|i| {
        sum = (sum >> BITS) + wide(factor, a[i]) + wide(multiple, modulus[i]);
        sum as i32 & if i == 8 { -1 } else { MASK }
    })
}

#[inline(always)]
fn wide(a: i32, b: i32) -> i64 {
    i64::from(a) * i64::from(b)
}

fn split(limbs: &Limbs) -> Signed {
    let limb = |i: usize| u64::from(limbs.get(i).copied().unwrap_or(0));
    array::from_fn(|i| {
        let (first, shift) = (i * BITS / 32, i * BITS % 32);
        ((limb(first) | limb(first + 1) << 32) >> shift) as i32 & MASK
    })
}

fn join(value: &Signed) -> Limbs {
    array::from_fn(|i| (value[i] as u32) >> (2 * i) | (value[i + 1] as u32) << (BITS - 2 * i))
}
