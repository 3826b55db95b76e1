//! Checks a MAC, and wipes the copies of its key that the hash function left on the stack.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

/// Measure the depth of your own code, on a Cortex-M4 at `opt-level = 3`, and round it up to a
/// multiple of 32 bytes.
const STACK: usize = 2048;

fn mac(key: &[u8; 32], message: &[u8]) -> Hmac<Sha256> {
    let mac = Hmac::new_from_slice(key).expect("HMAC takes a key of any length");
    Mac::chain_update(mac, message)
}

/// Only the verdict comes out. What the closure returns is not wiped.
fn is_genuine(key: &[u8; 32], message: &[u8], tag: &[u8]) -> bool {
    nestkey_wipe::stack_after::<STACK, _>(|| mac(key, message).verify_slice(tag).is_ok())
}

#[cfg_attr(test, test)]
fn main() {
    let key = [1; 32]; // It comes from a random generator.
    let tag = nestkey_wipe::stack_after::<STACK, _>(|| mac(&key, b"open").finalize().into_bytes());
    assert!(is_genuine(&key, b"open", &tag));
    assert!(!is_genuine(&key, b"shut", &tag));
    println!("The tag fits its own message, and no other.");
}
