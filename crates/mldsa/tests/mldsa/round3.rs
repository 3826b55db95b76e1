//! The `round3` feature reproduces the outputs of the code published with Ghinea et al., "Hybrid
//! Post-Quantum Signatures in Hardware Security Keys". The repository keeps their digests.

use crate::common::{in_workspace, verify};
use nestkey_mldsa::{Error, Level, round3};
use serde_json::Value;
use sha2::{Digest, Sha256};

const VECTORS: &str = include_str!("../../../../tests/data/round3-digests.json");

#[test]
fn the_papers_keys_and_signatures_are_reproduced() {
    let vectors: Value = serde_json::from_str(VECTORS).unwrap();
    let vectors = vectors["dilithium"].as_array().unwrap();
    assert_eq!(vectors.len(), 15);
    for vector in vectors {
        let level = match vector["mode"].as_u64() {
            Some(2) => Level::MlDsa44,
            Some(3) => Level::MlDsa65,
            Some(5) => Level::MlDsa87,
            mode => panic!("mode {mode:?}"),
        };
        let [seed, message, key_digest, signature_digest] =
            ["seed", "message", "public_key_sha256", "signature_sha256"]
                .map(|field| hex::decode(vector[field].as_str().unwrap()).unwrap());
        let seed = seed.try_into().unwrap();
        let mut key = vec![0; level.public_key_len()];
        let mut signature = vec![0; round3::signature_len(level)];
        for words in [level.min_workspace(), level.max_workspace()] {
            in_workspace(words, |workspace| {
                round3::public_key(level, &seed, &mut key, workspace).unwrap();
                assert_eq!(Sha256::digest(&key)[..], key_digest);
                round3::sign(level, &seed, &[&message], &mut signature, workspace).unwrap();
                assert_eq!(Sha256::digest(&signature)[..], signature_digest);

                let mut check = |m| round3::verify(level, &key, &[m], &signature, workspace);
                assert_eq!(check(&message), Ok(()));
                assert_eq!(check(b"another"), Err(Error::InvalidSignature));
            });
        }
        let as_standard = verify(level, &key, &message, &[], &signature);
        assert_eq!(as_standard, Err(Error::InvalidSignature));
    }
}
