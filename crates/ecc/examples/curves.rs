//! Agrees on a secret with P-256, and signs with P-256 and with Ed25519.

use nestkey_ecc::{Error, ed25519, p256};
use sha2::{Digest, Sha256};

#[cfg_attr(test, test)]
fn main() -> Result<(), Error> {
    // Each seed, and the hedge, comes from a random generator.
    let [alice, bob] = [[1; 32], [2; 32]].map(|seed| p256::SecretKey::from_seed(&seed));
    let shared = alice.ecdh(&bob.public_key())?;
    assert_eq!(*shared, *bob.ecdh(&alice.public_key())?);
    println!("Both sides have the same {} bytes.", shared.len());

    // ECDSA takes a digest, and gives DER.
    let (key, hedge) = (p256::SecretKey::from_seed(&[3; 32]), [4; 32]);
    let digest = Sha256::digest(b"hello").into();
    let signature = key.sign(&digest, Some(&hedge));
    p256::verify(&key.public_key(), &digest, signature.as_bytes())?;
    println!("ECDSA:   {:02x?}", signature.as_bytes());

    // Ed25519 takes the message itself, in any number of parts.
    let signature = ed25519::sign(&[5; 32], &[b"hel", b"lo"]);
    assert_eq!(signature, ed25519::sign(&[5; 32], &[b"hello"]));
    println!("Ed25519: {signature:02x?}");
    Ok(())
}
