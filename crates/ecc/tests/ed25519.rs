//! Ed25519 gives the keys and signatures of ed25519-dalek.

use ed25519_dalek::{Signer, SigningKey};
use nestkey_ecc::ed25519::{public_key, sign};
use sha2::{Digest, Sha256};

#[test]
fn keys_and_signatures_are_daleks_for_any_length_and_split_of_the_message() {
    let text: Vec<u8> = (0..600u32).map(|index| (index * index) as u8).collect();
    let seeds = (0..5000u32).map(|index| Sha256::digest(index.to_le_bytes()).into());
    for (index, seed) in seeds.chain([[0; 32], [0xff; 32]]).enumerate() {
        let theirs = SigningKey::from_bytes(&seed);
        assert_eq!(public_key(&seed), theirs.verifying_key().to_bytes());
        let message = &text[..index % text.len()];
        let (first, second) = message.split_at(index * 7 % (message.len() + 1));
        let signature = sign(&seed, &[first, &[], second]);
        assert_eq!(signature, theirs.sign(message).to_bytes());
    }
}
