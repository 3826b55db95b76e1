//! Changed keys and signatures get the verdict from us that they get from `ml-dsa` and `p256`.

#![no_main]

use ml_dsa::{MlDsa44, MlDsa65, MlDsa87, MlDsaParams};
use nestkey_hybrid::{Level, SecretKey, Workspace, max_signature_len, public_key_len};
use p256::ecdsa::signature::Verifier;

const POINT_LEN: usize = 65;

fn theirs<P: MlDsaParams>(key: &[u8], message: &[u8], signature: &[u8]) -> bool {
    let (Ok(key), Ok(signature)) = (key.try_into(), ml_dsa::Signature::<P>::try_from(signature))
    else {
        return false;
    };
    ml_dsa::VerifyingKey::<P>::decode(key).verify_with_context(message, &[], &signature)
}

fn their_ecdsa(point: &[u8], message: &[u8], der: &[u8]) -> bool {
    let key = p256::ecdsa::VerifyingKey::from_sec1_bytes(point);
    key.and_then(|key| key.verify(message, &p256::ecdsa::Signature::from_der(der)?))
        .is_ok()
}

libfuzzer_sys::fuzz_target!(|input: (u8, u8, Vec<(u8, u16, u8)>)| {
    let (choice, seed, changes) = input;
    let (level, number, their_ml_dsa) = match choice % 3 {
        0 => (
            Level::MlDsa44,
            44,
            theirs::<MlDsa44> as fn(&[u8], &[u8], &[u8]) -> bool,
        ),
        1 => (Level::MlDsa65, 65, theirs::<MlDsa65> as _),
        _ => (Level::MlDsa87, 87, theirs::<MlDsa87> as _),
    };
    let (secret, mut words) = (
        SecretKey::from_seed(level, &[seed; 32]),
        vec![0; level.max_workspace()],
    );
    let workspace = &mut Workspace::new(&mut words);
    let (mut key, mut signature) = (
        vec![0; public_key_len(level)],
        vec![0; max_signature_len(level)],
    );
    secret.public_key(&mut key, workspace).unwrap();
    let len = secret.sign(b"m", None, &mut signature, workspace).unwrap();
    signature.truncate(len);
    for (kind, at, byte) in changes {
        let (at, len) = (usize::from(at), signature.len());
        match kind % 6 {
            0 => key[at % public_key_len(level)] ^= byte,
            1 => signature[at % len] ^= byte,
            // The DER and the hint have the most structure.
            2 => signature[at % 72] = byte,
            3 => signature[len - 1 - at % 84] = byte,
            4 => signature.swap(len - 1 - at % 84, len - 1 - usize::from(byte) % 84),
            _ => signature.resize((len + at % 3 - 1).max(100), byte),
        }
    }

    let (point, ml_dsa_key) = key.split_at(POINT_LEN);
    let (inner, outer) = signature.split_at(signature.len().min(2 + usize::from(signature[1])));
    let labelled = format!("nestkey-hybrid-v1-P256-ML-DSA-{number}m").into_bytes();
    let nested = [&labelled, inner].concat();
    let outer_holds = their_ml_dsa(ml_dsa_key, &nested, outer);
    let ours = nestkey_mldsa::verify(level, ml_dsa_key, &[&nested], &[], outer, workspace);
    assert_eq!(ours.is_ok(), outer_holds);
    let least = &mut vec![0; level.min_verify_workspace()];
    let least = &mut Workspace::new(least);
    let narrow = nestkey_mldsa::verify(level, ml_dsa_key, &[&nested], &[], outer, least);
    assert_eq!(narrow, ours);
    let ours = nestkey_hybrid::verify(level, &key, b"m", &signature, workspace);
    assert_eq!(
        ours.is_ok(),
        outer_holds && their_ecdsa(point, &labelled, inner)
    );
});
