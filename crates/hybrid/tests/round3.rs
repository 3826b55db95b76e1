//! The `round3` feature reproduces the hybrid signatures of the code published with Ghinea et al.
//! The repository keeps their digests.

use nestkey_hybrid::{Error, Level, SecretKey, Workspace, round3, verify};
use serde_json::Value;
use sha2::{Digest, Sha256};

const VECTORS: &str = include_str!("../../../tests/data/round3-digests.json");

#[test]
fn the_papers_hybrid_keys_and_signatures_are_reproduced() {
    let vectors: Value = serde_json::from_str(VECTORS).unwrap();
    let vectors = vectors["hybrid"].as_array().unwrap();
    assert_eq!(vectors.len(), 15);
    for vector in vectors {
        let field = |name: &str| hex::decode(vector[name].as_str().unwrap()).unwrap();
        let level = match vector["mode"].as_u64().unwrap() {
            2 => Level::MlDsa44,
            3 => Level::MlDsa65,
            _ => Level::MlDsa87,
        };
        let [ecdsa, seed] =
            ["ecdsa_secret", "dilithium_seed"].map(|it| field(it).try_into().unwrap());
        let secret = SecretKey::from_halves(level, &ecdsa, &seed).unwrap();
        let mut words = vec![0; level.max_workspace()];
        let workspace = &mut Workspace::new(&mut words);
        let message = field("message");

        let (mut key, mut signature) = (vec![0; 5000], vec![0; 5000]);
        let len = round3::public_key(&secret, &mut key, workspace).unwrap();
        key.truncate(len);
        assert_eq!(Sha256::digest(&key)[..], field("public_key_sha256"));
        let len = round3::sign(&secret, &message, &mut signature, workspace).unwrap();
        signature.truncate(len);
        assert_eq!(Sha256::digest(&signature)[..], field("signature_sha256"));
        let mut check = |message| round3::verify(level, &key, message, &signature, workspace);
        assert_eq!(
            (check(&message), check(b"other")),
            (Ok(()), Err(Error::BadEcdsa))
        );
        assert!(verify(level, &key, &message, &signature, workspace).is_err());
    }
}
