//! P-256 and Ed25519. A result of 1 is success.

use nestkey_ecc::ed25519;
use nestkey_ecc::p256::{self, MAX_SIGNATURE_LEN, PUBLIC_KEY_LEN, SecretKey};
use nestkey_ecc::twins::{self, Column, Element, cortex_m4, portable};

use crate::arguments::Buffer;

type Point = [u8; PUBLIC_KEY_LEN];

#[unsafe(no_mangle)]
extern "C" fn bench_p256_public_key(secret: &[u8; 32], out: &mut Point) {
    *out = SecretKey::from_bytes(secret).unwrap().public_key();
}

/// Returns the signature's length.
#[unsafe(no_mangle)]
extern "C" fn bench_p256_sign(
    secret: &[u8; 32],
    digest: &[u8; 32],
    out: &mut [u8; MAX_SIGNATURE_LEN],
) -> usize {
    copy_out(
        &SecretKey::from_bytes(secret).unwrap().sign(digest, None),
        out,
    )
}

#[inline(never)]
fn copy_out(signature: &p256::Signature, out: &mut [u8]) -> usize {
    let der = signature.as_bytes();
    out[..der.len()].copy_from_slice(der);
    der.len()
}

#[unsafe(no_mangle)]
extern "C" fn bench_p256_verify(key: &Point, digest: &[u8; 32], signature: Buffer<u8>) -> u32 {
    p256::verify(key, digest, signature.get()).is_ok().into()
}

#[unsafe(no_mangle)]
extern "C" fn bench_p256_ecdh(secret: &[u8; 32], peer: &Point, out: &mut [u8; 32]) -> u32 {
    let shared = SecretKey::from_bytes(secret).unwrap().ecdh(peer);
    shared.map(|shared| *out = *shared).is_ok().into()
}

/// The sum, difference, product, half and square: by the assembly, and then in portable code.
#[unsafe(no_mangle)]
extern "C" fn bench_p256_field(a: &Element, b: &Element, out: &mut [[Element; 5]; 2]) {
    macro_rules! all {
        ($form:ident) => {
            [
                $form::field::add(a, b),
                $form::field::subtract(a, b),
                $form::field::multiply(a, b),
                $form::field::halve(a),
                $form::field::square(a),
            ]
        };
    }
    *out = [all!(cortex_m4), all!(portable)];
}

/// Doubles one point, and adds `other` to two, the first time as an affine point. It does so by the
/// assembly to the first three of `points`, and in portable code to the others.
#[unsafe(no_mangle)]
extern "C" fn bench_p256_points(
    points: &mut [[twins::Point; 3]; 2],
    doublings: usize,
    other: &twins::Point,
) {
    macro_rules! all {
        ($form:ident, $points:expr) => {
            $form::point::double(&mut $points[0], doublings);
            $form::point::add_affine(&mut $points[1], other);
            $form::point::add(&mut $points[2], other);
        };
    }
    all!(cortex_m4, points[0]);
    all!(portable, points[1]);
}

/// An entry of a table: by the assembly, and then in portable code.
#[unsafe(no_mangle)]
extern "C" fn bench_ecc_select(column: &Column, index: u32, out: &mut [[u32; 8]; 2]) {
    cortex_m4::select(&mut out[0], column, 1 << index);
    portable::select(&mut out[1], column, 1 << index);
}

#[unsafe(no_mangle)]
extern "C" fn bench_ed25519_public_key(seed: &[u8; 32], out: &mut [u8; 32]) {
    *out = ed25519::public_key(seed);
}

#[unsafe(no_mangle)]
extern "C" fn bench_ed25519_sign(seed: &[u8; 32], out: &mut [u8; 64], message: Buffer<u8>) {
    *out = ed25519::sign(seed, &[message.get()]);
}
