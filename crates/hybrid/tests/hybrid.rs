//! The hybrid against its published vectors, and against outside verifiers of each half.

use ml_dsa::{MlDsa44, MlDsa65, MlDsa87, MlDsaParams};
use nestkey_hybrid::*;
use p256::ecdsa::signature::Verifier;
use serde_json::Value;

const LEVELS: [Level; 3] = [Level::MlDsa44, Level::MlDsa65, Level::MlDsa87];
const MESSAGE: &[u8] = b"authenticator data, then a hash";

fn with_workspace<T>(run: impl FnOnce(&mut Workspace) -> T) -> T {
    run(&mut Workspace::new(&mut vec![
        0;
        Level::MlDsa87.max_workspace()
    ]))
}

fn public_key(secret: &SecretKey) -> Vec<u8> {
    let mut out = [0; 3000];
    let len = with_workspace(|workspace| secret.public_key(&mut out, workspace)).unwrap();
    out[..len].to_vec()
}

fn sign(secret: &SecretKey, message: &[u8], hedge: Option<&[u8; 32]>) -> Vec<u8> {
    let mut out = [0; 5000];
    let len = with_workspace(|workspace| secret.sign(message, hedge, &mut out, workspace)).unwrap();
    out[..len].to_vec()
}

fn check(level: Level, key: &[u8], signature: &[u8]) -> Result<(), Error> {
    with_workspace(|workspace| verify(level, key, MESSAGE, signature, workspace))
}

fn halves(signature: &[u8]) -> (&[u8], &[u8]) {
    signature.split_at(2 + usize::from(signature[1]))
}

fn outside_ecdsa(key: &[u8], message: &[u8], inner: &[u8]) -> bool {
    let key = p256::ecdsa::VerifyingKey::from_sec1_bytes(&key[..65]).unwrap();
    let signature = p256::ecdsa::Signature::from_der(inner).unwrap();
    key.verify(message, &signature).is_ok()
}

fn outside_ml_dsa(level: Level, key: &[u8], message: &[u8], outer: &[u8]) -> bool {
    fn at<P: MlDsaParams>(key: &[u8], message: &[u8], outer: &[u8]) -> bool {
        let key = ml_dsa::VerifyingKey::<P>::decode(key.try_into().unwrap());
        key.verify_with_context(message, &[], &outer.try_into().unwrap())
    }
    match level {
        Level::MlDsa44 => at::<MlDsa44>(&key[65..], message, outer),
        Level::MlDsa65 => at::<MlDsa65>(&key[65..], message, outer),
        Level::MlDsa87 => at::<MlDsa87>(&key[65..], message, outer),
    }
}

fn cose(algorithm: i32, key: &[u8]) -> Vec<u8> {
    let algorithm = (!algorithm as u32).to_be_bytes();
    let len = (key.len() as u16).to_be_bytes();
    [
        b"\xa3\x01\x07\x03\x3a",
        &algorithm[..],
        b"\x20\x59",
        &len,
        key,
    ]
    .concat()
}

#[test]
fn every_vector_is_reproduced_or_refused() {
    let vectors = include_str!("../../../tests/data/hybrid-vectors.json");
    let vectors: Value = serde_json::from_str(vectors).unwrap();
    let field = |value: &Value, name: &str| hex::decode(value[name].as_str().unwrap()).unwrap();
    let mut reproduced = 0;
    for (group, level) in vectors["groups"].as_array().unwrap().iter().zip(LEVELS) {
        assert_eq!(group["alg"], cose_algorithm(level));
        let [ecdsa, seed] =
            ["ecdsa_secret", "ml_dsa_seed"].map(|it| field(group, it).try_into().unwrap());
        let secret = SecretKey::from_halves(level, &ecdsa, &seed).unwrap();
        let cose_key = field(group, "cose_key");
        assert!(cose(cose_algorithm(level), &public_key(&secret)) == cose_key);
        for test in group["tests"].as_array().unwrap() {
            let (message, signature) = (field(test, "message"), field(test, "signature"));
            let verdict = verify_cose(&cose_key, &message, &signature);
            assert_eq!(test["valid"], verdict == Ok(level), "{}", test["comment"]);
            if test["comment"] == "valid" {
                assert!(sign(&secret, &message, None) == signature);
                reproduced += 1;
            }
        }
    }
    assert!(reproduced >= 3);
}

#[test]
fn each_half_verifies_under_the_label_and_neither_as_a_plain_signature() {
    for (level, name) in LEVELS.into_iter().zip(["44", "65", "87"]) {
        let secret = SecretKey::from_seed(level, &[7; 32]);
        let (key, signature) = (public_key(&secret), sign(&secret, MESSAGE, Some(&[9; 32])));
        let (inner, outer) = halves(&signature);
        let labelled = [b"nestkey-hybrid-v1-P256-ML-DSA-", name.as_bytes(), MESSAGE].concat();
        assert!(outside_ecdsa(&key, &labelled, inner));
        assert!(outside_ml_dsa(
            level,
            &key,
            &[&labelled, inner].concat(),
            outer
        ));
        assert!(!outside_ecdsa(&key, MESSAGE, inner));
        assert!(!outside_ml_dsa(level, &key, MESSAGE, outer));
        assert!(!outside_ml_dsa(level, &key, &labelled, outer));
    }
}

#[test]
fn halves_of_two_signatures_on_one_message_do_not_combine() {
    for level in LEVELS {
        let secret = SecretKey::from_seed(level, &[7; 32]);
        let key = public_key(&secret);
        let [a, b] = [1, 2].map(|hedge| sign(&secret, MESSAGE, Some(&[hedge; 32])));
        assert_eq!([&a, &b].map(|it| check(level, &key, it)), [Ok(()); 2]);
        let mixed = [halves(&a).0, halves(&b).1].concat();
        assert_eq!(check(level, &key, &mixed), Err(Error::BadMlDsa));
    }
}

#[test]
fn each_refusal_names_its_cause() {
    let level = Level::MlDsa44;
    let secret = SecretKey::from_seed(level, &[7; 32]);
    let (key, signature) = (public_key(&secret), sign(&secret, MESSAGE, None));
    let flipped = |bytes: &[u8], index: usize| {
        let mut bytes = bytes.to_vec();
        bytes[index] ^= 1;
        bytes
    };
    let (inner, outer) = halves(&signature);
    let padded = [
        &[0x30, inner[1] + 1, 2, inner[3] + 1, 0],
        &inner[4..],
        outer,
    ]
    .concat();
    for (signature, error) in [
        (&[][..], Error::MalformedEcdsa),
        (
            &[&[0x30, 0x81], &signature[1..]].concat(),
            Error::MalformedEcdsa,
        ),
        (&padded, Error::MalformedEcdsa),
        (&signature[..signature.len() - 1], Error::SignatureLength),
        (&flipped(&signature, 20), Error::BadEcdsa),
        (&flipped(&signature, 200), Error::BadMlDsa),
    ] {
        assert_eq!(check(level, &key, signature), Err(error));
        assert!(error.to_string().starts_with("the "));
    }
    let good = cose(-65644, &key);
    for (cose_key, error) in [
        (cose(-65644, &flipped(&key, 40)), Error::InvalidPoint),
        (cose(-65644, &flipped(&key, 0)), Error::InvalidPoint),
        (cose(-65665, &key), Error::KeyLength),
        (cose(-65537, &key), Error::UnknownAlgorithm),
        (flipped(&good, 2), Error::MalformedCoseKey),
        ([&good[..], &[0]].concat(), Error::MalformedCoseKey),
        (
            [b"\xa4\x01\x07", &good[1..]].concat(),
            Error::MalformedCoseKey,
        ),
    ] {
        assert_eq!(verify_cose(&cose_key, MESSAGE, &signature), Err(error));
    }
    let with_key_id = [b"\xa4\x02\x41\x00", &good[1..]].concat();
    assert_eq!(verify_cose(&with_key_id, MESSAGE, &signature), Ok(level));
}

#[test]
fn a_cancelled_signature_leaves_no_half_behind() {
    let secret = SecretKey::from_seed(Level::MlDsa44, &[7; 32]);
    let mut words = [0; Level::MlDsa44.min_workspace()];
    let mut cancel = || Err(nestkey_mldsa::Cancelled);
    let workspace = &mut Workspace::new(&mut words).with_checkpoint(&mut cancel);
    let mut out = [0; max_signature_len(Level::MlDsa44)];
    assert_eq!(
        secret.sign(MESSAGE, None, &mut out, workspace),
        Err(Error::Cancelled)
    );
    assert!(out.iter().all(|&byte| byte == 0));
    let short = secret.sign(MESSAGE, None, &mut out[..60], workspace);
    assert_eq!(short, Err(Error::BufferTooSmall));
}

#[test]
fn a_callers_mistake_is_not_blamed_on_a_signature() {
    let level = Level::MlDsa44;
    let zero = SecretKey::from_halves(level, &[0; 32], &[7; 32]);
    assert_eq!(zero.err(), Some(Error::InvalidSecret));
    let secret = SecretKey::from_seed(level, &[7; 32]);
    for (out, words, error) in [
        (100, level.min_workspace(), Error::BufferTooSmall),
        (public_key_len(level), 100, Error::WorkspaceTooSmall),
    ] {
        let (mut out, mut words) = (vec![0; out], vec![0; words]);
        let made = secret.public_key(&mut out, &mut Workspace::new(&mut words));
        assert_eq!(made, Err(error));
    }
}

#[test]
fn sizes_are_those_of_the_format() {
    let sizes = LEVELS.map(|level| (public_key_len(level), max_signature_len(level)));
    assert_eq!(sizes, [(1377, 2492), (2017, 3381), (2657, 4699)]);
}
