//! Ed25519 (RFC 8032), whose secret key is the seed itself.

use ed25519_dalek::VerifyingKey;
use ed25519_dalek::hazmat::{ExpandedSecretKey, raw_sign_byupdate};
use hmac_sha512::Hash as Sha512;
use nestkey_wipe::stack_after;

/// The bytes in a public key.
pub const PUBLIC_KEY_LEN: usize = 32;
/// The bytes in a signature.
pub const SIGNATURE_LEN: usize = 64;

// The bytes of stack that each operation takes on a Cortex-M4, and wipes.
const PUBLIC_KEY_STACK: usize = 2112;
const SIGN_STACK: usize = 2752;

/// The public key of `seed`.
pub fn public_key(seed: &[u8; 32]) -> [u8; PUBLIC_KEY_LEN] {
    stack_after::<PUBLIC_KEY_STACK, _>(|| VerifyingKey::from(&expand(seed)).to_bytes())
}

/// Signs the concatenation of the parts of `message`.
pub fn sign(seed: &[u8; 32], message: &[&[u8]]) -> [u8; SIGNATURE_LEN] {
    stack_after::<SIGN_STACK, _>(|| {
        let secret = expand(seed);
        let feed = |hash: &mut Sha512| {
            message.iter().for_each(|part| hash.update(part));
            Ok(())
        };
        raw_sign_byupdate(&secret, feed, &VerifyingKey::from(&secret))
            .expect("only `feed` could fail")
            .to_bytes()
    })
}

#[inline(never)]
fn expand(seed: &[u8; 32]) -> ExpandedSecretKey {
    ExpandedSecretKey::from_bytes(&Sha512::hash(seed))
}
