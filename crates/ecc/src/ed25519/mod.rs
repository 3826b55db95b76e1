//! Ed25519 (RFC 8032), whose secret key is the seed itself.

pub(crate) mod field;
mod point;

use hmac_sha512::Hash as Sha512;
use nestkey_wipe::stack_after;

use self::point::Point;
use crate::integer::{self, Limbs};
use crate::scalar::ED25519 as ORDER;

/// The bytes in a public key.
pub const PUBLIC_KEY_LEN: usize = 32;
/// The bytes in a signature.
pub const SIGNATURE_LEN: usize = 64;

// The bytes of stack that each operation takes on a Cortex-M4, and wipes.
const PUBLIC_KEY_STACK: usize = 1920;
const SIGN_STACK: usize = 2304;

/// The public key of `seed`.
pub fn public_key(seed: &[u8; 32]) -> [u8; PUBLIC_KEY_LEN] {
    stack_after::<PUBLIC_KEY_STACK, _>(|| Point::base_times(&expand(seed).0).encode())
}

/// Signs the concatenation of the parts of `message`.
pub fn sign(seed: &[u8; 32], message: &[&[u8]]) -> [u8; SIGNATURE_LEN] {
    // Section 5.1.6, steps 1 to 6.
    stack_after::<SIGN_STACK, _>(|| {
        let (s, prefix) = expand(seed);
        let public_key = Point::base_times(&s).encode();
        let r = hash_to_scalar(&[&prefix], message);
        let commitment = Point::base_times(&r).encode();
        let k = hash_to_scalar(&[&commitment, &public_key], message);
        let response = integer::to_le_bytes(&ORDER.sum(&r, &ORDER.product(&k, &s)));
        let mut signature = [0; SIGNATURE_LEN];
        signature.copy_from_slice([commitment, response].as_flattened());
        signature
    })
}

/// Section 5.1.5: the secret scalar, here modulo the order, and the prefix that nonces come from.
#[inline(never)]
fn expand(seed: &[u8; 32]) -> (Limbs, [u8; 32]) {
    let [mut scalar, prefix] = hash(&[seed], &[]);
    scalar[0] &= 0b1111_1000;
    scalar[31] = scalar[31] & 0b0111_1111 | 0b0100_0000;
    (ORDER.reduced(&integer::from_le_bytes(&scalar)), prefix)
}

#[inline(never)]
fn hash_to_scalar(start: &[&[u8]], message: &[&[u8]]) -> Limbs {
    let [low, high] = hash(start, message).map(|half| integer::from_le_bytes(&half));
    ORDER.reduced_wide(&low, &high)
}

/// The two halves of the SHA-512 of all the parts.
#[inline(never)]
fn hash(start: &[&[u8]], message: &[&[u8]]) -> [[u8; 32]; 2] {
    let mut hash = Sha512::new();
    for part in start.iter().chain(message) {
        hash.update(part);
    }
    let digest = hash.finalize();
    core::array::from_fn(|half| digest.as_chunks().0[half])
}
