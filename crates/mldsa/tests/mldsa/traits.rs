//! Through RustCrypto's traits, keys and signatures pass to and from the `ml-dsa` crate.

use std::fmt;

use crate::common::bytes;
use nestkey_mldsa::signature::rand_core::{TryCryptoRng, TryRng};
use nestkey_mldsa::signature::{
    self, DigestSigner, DigestVerifier, Keypair, MultipartSigner, MultipartVerifier,
    RandomizedDigestSigner, RandomizedMultipartSigner, RandomizedSigner, SignatureEncoding, Signer,
    Verifier,
};
use nestkey_mldsa::{
    Error, Level, MlDsa44, MlDsa65, MlDsa87, MuHasher, ParameterSet, Signature, SigningKey,
    VerifyingKey, der,
};
use pkcs8::{DecodePrivateKey, DecodePublicKey, EncodePrivateKey, EncodePublicKey, LineEnding};

/// A generator that gives this byte for ever, or fails.
struct Repeat(Option<u8>);

impl TryRng for Repeat {
    type Error = fmt::Error;

    fn try_next_u32(&mut self) -> Result<u32, fmt::Error> {
        Err(fmt::Error)
    }
    fn try_next_u64(&mut self) -> Result<u64, fmt::Error> {
        Err(fmt::Error)
    }
    fn try_fill_bytes(&mut self, out: &mut [u8]) -> Result<(), fmt::Error> {
        self.0.map(|byte| out.fill(byte)).ok_or(fmt::Error)
    }
}

impl TryCryptoRng for Repeat {}

fn hello(hasher: &mut MuHasher) -> signature::Result<()> {
    signature::digest::Update::update(hasher, b"hel");
    hasher.update(b"lo");
    Ok(())
}

macro_rules! passes_both_ways {
    ($test:ident, $set:ident) => {
        #[test]
        fn $test() {
            type Theirs = ml_dsa::$set;
            let theirs = ml_dsa::SigningKey::<Theirs>::from_seed(&bytes("seed", 0).into());
            let their_public = theirs.verifying_key();

            // From them to us, in PEM as Windows saves it.
            let pem = theirs.to_pkcs8_pem(LineEnding::CRLF).unwrap();
            let ours = SigningKey::<$set>::from_pkcs8_pem(&pem).unwrap();
            let pem = their_public.to_public_key_pem(LineEnding::CRLF).unwrap();
            let public = VerifyingKey::<$set>::from_public_key_pem(&pem).unwrap();
            assert!(ours.verifying_key() == public);
            let signature = Signature::try_from(&theirs.sign(b"hello").to_bytes()[..]).unwrap();
            public.verify(b"hello", &signature).unwrap();
            public.verify(b"other", &signature).unwrap_err();

            // From us to them.
            let (level, out) = ($set::LEVEL, &mut [0; 3000]);
            let len = der::encode_private_key(level, ours.as_seed(), out).unwrap();
            assert!(ml_dsa::SigningKey::<Theirs>::from_pkcs8_der(&out[..len]).unwrap() == theirs);
            let len = der::encode_public_key(level, public.as_ref(), out).unwrap();
            let read = ml_dsa::VerifyingKey::<Theirs>::from_public_key_der(&out[..len]).unwrap();
            assert!(ours.sign(b"hello") == signature);
            let hedged = ours.try_sign_with_rng(&mut Repeat(Some(7)), b"hello");
            let hedged = ml_dsa::Signature::try_from(&hedged.unwrap().to_bytes()[..]).unwrap();
            read.verify(b"hello", &hedged).unwrap();
            let expected =
                (theirs.expanded_key()).try_sign_with_rng(&mut Repeat(Some(7)), b"hello");
            assert!(hedged == expected.unwrap());
        }
    };
}

passes_both_ways!(ml_dsa_44_passes_both_ways, MlDsa44);
passes_both_ways!(ml_dsa_65_passes_both_ways, MlDsa65);
passes_both_ways!(ml_dsa_87_passes_both_ways, MlDsa87);

#[test]
fn parts_streams_and_workspace_sizes_give_one_signature() {
    let (seed, parts) = (bytes("seed", 1), [&b"he"[..], b"llo"]);
    let key = SigningKey::<MlDsa65>::from_seed(&seed);
    let small = SigningKey::<MlDsa65, { Level::MlDsa65.min_sign_workspace() }>::from_seed(&seed);
    let plain = key.sign(b"hello");
    assert!(small.sign(b"hello") == plain);
    assert!(key.multipart_sign(&parts) == plain);
    assert!(key.try_sign_digest(hello).unwrap() == plain);

    let rng = &mut Repeat(Some(7));
    let hedged = key.try_sign_with_rng(rng, b"hello").unwrap();
    assert!(hedged != plain);
    assert!(key.try_multipart_sign_with_rng(rng, &parts).unwrap() == hedged);
    assert!(key.try_sign_digest_with_rng(rng, hello).unwrap() == hedged);

    type Least = VerifyingKey<MlDsa65, { Level::MlDsa65.min_verify_workspace() }>;
    let public = Least::try_from(small.verifying_key().as_ref()).unwrap();
    public.multipart_verify(&parts, &hedged).unwrap();
    public.multipart_verify(&parts[..1], &hedged).unwrap_err();
    public.verify_digest(hello, &hedged).unwrap();
    public.verify_digest(|_| Ok(()), &hedged).unwrap_err();
}

#[test]
fn a_failing_generator_or_stream_is_an_error() {
    let key = SigningKey::<MlDsa44>::from_seed(&bytes("seed", 2));
    let broken = |hasher: &mut MuHasher| hello(hasher).and(Err(signature::Error::new()));
    assert!(key.try_sign_with_rng(&mut Repeat(None), b"hello").is_err());
    assert!(key.try_sign_digest(broken).is_err());
    let (public, signature) = (key.verifying_key(), key.sign(b"hello"));
    assert!(public.verify_digest(broken, &signature).is_err());
}

#[test]
fn a_key_or_signature_of_another_level_is_refused() {
    let key = SigningKey::<MlDsa44>::from_seed(&bytes("seed", 3));
    let (public, out) = (key.verifying_key(), &mut [0; 3000]);
    assert!(Signature::<MlDsa65>::try_from(key.sign(b"").as_ref()).is_err());
    let raw = VerifyingKey::<MlDsa65>::try_from(public.as_ref());
    assert_eq!(raw.err(), Some(Error::InvalidKey));
    let len = der::encode_private_key(Level::MlDsa44, key.as_seed(), out).unwrap();
    assert!(SigningKey::<MlDsa65>::from_pkcs8_der(&out[..len]).is_err());
    let len = der::encode_public_key(Level::MlDsa44, public.as_ref(), out).unwrap();
    assert!(VerifyingKey::<MlDsa65>::from_public_key_der(&out[..len]).is_err());
}
