//! X25519 (RFC 7748).

use core::hint::black_box;

use nestkey_wipe::stack_after;

use crate::ed25519::field::Element;
use crate::error::Error;
use crate::integer::{self, Limbs};

/// (486662 − 2) / 4.
const A24: Element = Element(integer::from_halves(0, 121_665));
const BASE: [u8; 32] = {
    let mut u = [0; 32];
    u[0] = 9;
    u
};

/// The bytes of stack that an operation takes on a Cortex-M4, and wipes.
const STACK: usize = 1536;

/// The public key of `secret`.
pub fn public_key(secret: &[u8; 32]) -> [u8; 32] {
    let mut key = [0; 32];
    multiply(secret, &BASE, &mut key);
    key
}

/// Writes the secret that the holder of `secret` shares with the holder of `peer`.
///
/// # Errors
/// [`Error::InvalidPoint`] if `peer` has a small order, so that the result would be no secret.
pub fn shared_secret(secret: &[u8; 32], peer: &[u8; 32], out: &mut [u8; 32]) -> Result<(), Error> {
    let is_zero = multiply(secret, peer, out);
    (!is_zero).then_some(()).ok_or(Error::InvalidPoint)
}

/// Says whether the result is zero, which depends on the point alone.
#[inline(never)]
fn multiply(secret: &[u8; 32], point: &[u8; 32], out: &mut [u8; 32]) -> bool {
    stack_after::<STACK, _>(|| {
        let mut u = integer::from_le_bytes(point);
        u[7] &= u32::MAX >> 1;
        let product = ladder(secret, &Element(u));
        *out = integer::to_le_bytes(&product);
        black_box(product.iter().fold(0, |bits, limb| bits | limb)) == 0
    })
}

/// A point's u-coordinate, as x/z.
struct Fraction {
    x: Element,
    z: Element,
}

/// Section 5: the Montgomery ladder, whose two points always differ by the one at `u`.
#[inline(never)]
fn ladder(secret: &[u8; 32], u: &Element) -> Limbs {
    let mut k = integer::from_le_bytes(secret);
    k[0] &= !0b111;
    k[7] |= 1 << 30;
    let low = &mut Fraction {
        x: Element::ONE,
        z: Element::ZERO,
    };
    let high = &mut Fraction {
        x: u.clone(),
        z: Element::ONE,
    };
    let mut swapped = 0;
    for position in (0..255).rev() {
        let bit = k[position / 32] >> (position % 32) & 1;
        swap_if(swapped ^ bit, &mut low.x, &mut high.x);
        swap_if(swapped ^ bit, &mut low.z, &mut high.z);
        swapped = bit;
        double_and_add(low, high, u);
    }
    // The scalar's last bit is zero, so the points are back in their places.
    (&low.x * &low.z.inverse()).canonical()
}

#[inline(never)]
fn swap_if(bit: u32, one: &mut Element, other: &mut Element) {
    let mask = black_box(bit.wrapping_neg());
    for (one, other) in one.0.iter_mut().zip(&mut other.0) {
        let difference = (*one ^ *other) & mask;
        (*one, *other) = (*one ^ difference, *other ^ difference);
    }
}

/// Makes `high` the sum of the two, and doubles `low`.
#[inline(never)]
fn double_and_add(low: &mut Fraction, high: &mut Fraction, u: &Element) {
    let (a, b) = (&low.x + &low.z, &low.x - &low.z);
    let (da, cb) = (&(&high.x - &high.z) * &a, &(&high.x + &high.z) * &b);
    let (sum, difference) = (&da + &cb, &da - &cb);
    high.x = &sum * &sum;
    high.z = &(&difference * &difference) * u;
    let (aa, bb) = (&a * &a, &b * &b);
    let e = &aa - &bb;
    low.x = &aa * &bb;
    low.z = &e * &(&aa + &(&A24 * &e));
}
