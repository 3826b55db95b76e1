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
    let minus_inverse = word_inverse(modulus[0] as i32).wrapping_neg();
    let modulus = split(modulus);

    let (mut fg, mut de) = ([modulus, split(x)], [[0; 9]; 2]);
    de[1][0] = 1;
    let mut zeta = -1;
    for _ in 0..BATCHES {
        let transition = steps(&mut zeta, fg[0][0], fg[1][0]);
        apply(&transition, &mut fg, |_, _| 0);
        // The multiples of the modulus that make the sums divisible by 2³⁰. Being signed, they let
        // d and e grow by only half a modulus in a batch.
        let multiples = transition.map(|[u, v]| {
            let sum = (u.wrapping_mul(de[0][0])).wrapping_add(v.wrapping_mul(de[1][0]));
            sum.wrapping_mul(minus_inverse) << (32 - BITS) >> (32 - BITS)
        });
        apply(&transition, &mut de, |row, i| {
            wide(multiples[row], modulus[i])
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

/// 1/`odd` modulo 2³². Newton's iteration doubles the five bits that are right in its first guess.
#[inline(always)]
fn word_inverse(odd: i32) -> i32 {
    let refine = |y: i32, _| y.wrapping_mul(2i32.wrapping_sub(odd.wrapping_mul(y)));
    (0..3).fold(odd.wrapping_mul(3) ^ 2, refine)
}

/// `zeta` is −δ − ½. Only the transition's second column is followed, since it gives the first.
#[inline(never)]
fn steps(zeta: &mut i32, f0: i32, g0: i32) -> Transition {
    // Each is a value, and then its factor of g0.
    let (mut f, mut g) = ([f0, 0], [g0, 1]);
    // A compiler that can see that a value is a single bit is free to branch on it.
    let one = black_box(1);
    // One that unrolled this loop would run out of registers.
    for _ in 0..black_box(BITS) {
        // An odd g takes ±f. Where it takes −f, the old g becomes f.
        let odd = g[0] & one;
        let exchange = odd & *zeta >> 31;
        let sign = odd - 2 * exchange;
        g = array::from_fn(|i| g[i].wrapping_add(f[i].wrapping_mul(sign)));
        f = array::from_fn(|i| f[i].wrapping_add(g[i].wrapping_mul(exchange)));
        *zeta = (*zeta ^ -exchange) - 1;
        g[0] >>= 1;
        f[1] <<= 1;
    }
    // 2³⁰·value = u·f0 + v·g0, and f0 is odd.
    let inverse = word_inverse(f0);
    [f, g].map(|[value, v]| {
        let product = (value << BITS).wrapping_sub(v.wrapping_mul(g0));
        [product.wrapping_mul(inverse), v]
    })
}

/// Replaces each of `pair` by (u·a + v·b + more) / 2³⁰, which must be an integer. `more(row, i)` is
/// what to add at limb i.
#[inline(never)]
fn apply(transition: &Transition, pair: &mut [Signed; 2], more: impl Fn(usize, usize) -> i64) {
    let mut sums = [0; 2];
    for i in 0..9 {
        let (a, b) = (pair[0][i], pair[1][i]);
        for (row, &[u, v]) in transition.iter().enumerate() {
            sums[row] = (sums[row] >> BITS) + wide(u, a) + wide(v, b) + more(row, i);
            if i > 0 {
                pair[row][i - 1] = sums[row] as i32 & MASK;
            }
        }
    }
    for (value, sum) in pair.iter_mut().zip(sums) {
        value[8] = (sum >> BITS) as i32;
    }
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
