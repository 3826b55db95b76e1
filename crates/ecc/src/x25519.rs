//! X25519 (RFC 7748).

use nestkey_wipe::stack_after;
use zeroize::Zeroizing;

use crate::ed25519::field::Element;
use crate::error::Error;
use crate::integer;

/// (486662 − 2) / 4.
const A24: Element = Element(integer::from_halves(0, 121_665));
const BASE: Element = Element(integer::from_halves(0, 9));

/// The bytes of stack that an operation takes on a Cortex-M4, and wipes.
const STACK: usize = 1536;

/// The public key of `secret`.
pub fn public_key(secret: &[u8; 32]) -> [u8; 32] {
    stack_after::<STACK, _>(|| ladder(secret, &BASE))
}

/// The secret that the holder of `secret` shares with the holder of `peer`.
///
/// # Errors
/// [`Error::InvalidPoint`] if `peer` has a small order, so that the result would be no secret.
pub fn shared_secret(secret: &[u8; 32], peer: &[u8; 32]) -> Result<Zeroizing<[u8; 32]>, Error> {
    stack_after::<STACK, _>(|| {
        let mut u = integer::from_le_bytes(peer);
        u[7] &= u32::MAX >> 1;
        let shared = Zeroizing::new(ladder(secret, &Element(u)));
        // Whether it is zero depends on the peer alone.
        let any_bits = core::hint::black_box(shared.iter().fold(0, |bits, byte| bits | byte));
        (any_bits != 0).then_some(shared).ok_or(Error::InvalidPoint)
    })
}

/// A point's u-coordinate, as x/z.
struct Fraction {
    x: Element,
    z: Element,
}

/// Section 5: the Montgomery ladder, whose two points always differ by the one at `u`.
#[inline(never)]
fn ladder(secret: &[u8; 32], u: &Element) -> [u8; 32] {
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
        swap_if(swapped ^ bit, low, high);
        swapped = bit;
        double_and_add(low, high, u);
    }
    // The scalar's last bit is zero, so the points are back in their places.
    integer::to_le_bytes(&(&low.x * &low.z.inverse()).canonical())
}

#[inline(never)]
fn swap_if(bit: u32, one: &mut Fraction, other: &mut Fraction) {
    for (one, other) in [(&mut one.x, &mut other.x), (&mut one.z, &mut other.z)] {
        let first = one.0;
        integer::replace_if(bit, &mut one.0, &other.0);
        integer::replace_if(bit, &mut other.0, &first);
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
