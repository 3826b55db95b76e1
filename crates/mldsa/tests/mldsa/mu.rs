//! Streaming, an external μ and HashML-DSA. Wycheproof's vectors for μ are in `src/tests`.

use crate::common::{LEVELS, bytes, in_workspace, public_key, sign, verify};
use fips204::pre_hash as oid;
use fips204::traits::{KeyGen, Signer, Verifier};
use nestkey_mldsa::{Error, Level, MuHasher, PreHash};

fn sign_mu(level: Level, seed: &[u8; 32], mu: &[u8; 64], hedge: Option<&[u8; 32]>) -> Vec<u8> {
    let mut out = vec![0xaa; level.signature_len()];
    let len = in_workspace(level.max_workspace(), |workspace| {
        nestkey_mldsa::sign_mu(level, seed, mu, hedge, &mut out, workspace)
    });
    assert_eq!(len, Ok(out.len()));
    out
}

fn verify_mu(level: Level, key: &[u8], mu: &[u8; 64], signature: &[u8]) -> Result<(), Error> {
    in_workspace(level.min_verify_workspace(), |workspace| {
        nestkey_mldsa::verify_mu(level, key, mu, signature, workspace)
    })
}

#[test]
fn a_stream_gives_the_signature_of_the_whole_message_however_it_is_cut() {
    let (seed, hedge, message) = (bytes("seed", 0), bytes("hedge", 0), bytes::<9000>("m", 0));
    for level in LEVELS {
        let words = level.max_workspace();
        let key = public_key(level, &seed, words);
        let whole = sign(level, &seed, &message, b"context", Some(&hedge), words);
        for piece_len in [1, 135, 136, 137, 4096, 9000] {
            let mut hasher = MuHasher::new(&key, b"context").unwrap();
            for piece in message.chunks(piece_len) {
                hasher.update(piece);
                hasher.update(b"");
            }
            let mu = hasher.clone().finish();
            assert!(sign_mu(level, &seed, &mu, Some(&hedge)) == whole);
            assert_eq!(verify_mu(level, &key, &mu, &whole), Ok(()));
            hasher.update(&[0]);
            let longer = verify_mu(level, &key, &hasher.finish(), &whole);
            assert_eq!(longer, Err(Error::InvalidSignature));
        }
    }
}

fn pre_hashes_as_fips204_does<K: KeyGen>(level: Level)
where
    K::PrivateKey: Signer<Signature: AsRef<[u8]>>,
    K::PublicKey: Verifier<Signature: for<'a> TryFrom<&'a [u8]>>,
{
    let (short, middle, long) = (bytes("digest", 0), bytes("digest", 1), bytes("digest", 2));
    let cases: [(_, &[u8], &[u8]); _] = [
        (PreHash::Sha256(&short), &short, &oid::SHA2_256),
        (PreHash::Sha384(&middle), &middle, &oid::SHA2_384),
        (PreHash::Sha512(&long), &long, &oid::SHA2_512),
        (PreHash::Sha512_256(&short), &short, &oid::SHA2_512_256),
        (PreHash::Sha3_256(&short), &short, &oid::SHA3_256),
        (PreHash::Sha3_384(&middle), &middle, &oid::SHA3_384),
        (PreHash::Sha3_512(&long), &long, &oid::SHA3_512),
        (PreHash::Shake128(&short), &short, &oid::SHAKE_128),
        (PreHash::Shake256(&long), &long, &oid::SHAKE_256),
    ];
    for (index, (pre_hash, digest, oid)) in cases.into_iter().enumerate() {
        let (seed, hedge) = (bytes("seed", index), bytes("hedge", index));
        let context = &bytes::<255>("context", index)[..index % 4 * 85];
        let (their_public, their_secret) = K::keygen_from_seed(&seed);
        let key = public_key(level, &seed, level.min_workspace());
        let mu = pre_hash.mu(&key, context).unwrap();

        let theirs = their_secret.try_hash_sign_with_seed(&hedge, digest, context, oid);
        let theirs = theirs.unwrap();
        assert!(sign_mu(level, &seed, &mu, Some(&hedge)) == theirs.as_ref());
        assert_eq!(verify_mu(level, &key, &mu, theirs.as_ref()), Ok(()));
        let ours = sign_mu(level, &seed, &mu, None);
        let typed = ours[..].try_into().ok().unwrap();
        assert!(their_public.hash_verify(digest, &typed, context, oid));

        let as_pure = verify(level, &key, &[oid, digest].concat(), context, &ours);
        assert_eq!(as_pure, Err(Error::InvalidSignature));
    }
}

#[test]
fn hash_ml_dsa_agrees_with_fips204_for_every_hash() {
    pre_hashes_as_fips204_does::<fips204::ml_dsa_44::KG>(Level::MlDsa44);
    pre_hashes_as_fips204_does::<fips204::ml_dsa_65::KG>(Level::MlDsa65);
    pre_hashes_as_fips204_does::<fips204::ml_dsa_87::KG>(Level::MlDsa87);
}

#[test]
fn what_is_not_a_public_key_or_a_context_is_refused() {
    let key_len = Level::MlDsa44.public_key_len();
    for (key_len, context_len, error) in [
        (key_len, 255, None),
        (key_len, 256, Some(Error::ContextTooLong)),
        (0, 0, Some(Error::InvalidKey)),
        (32, 0, Some(Error::InvalidKey)),
        (key_len + 22, 0, Some(Error::InvalidKey)),
    ] {
        let (key, context) = (vec![1; key_len], vec![2; context_len]);
        assert_eq!(MuHasher::new(&key, &context).err(), error);
        assert_eq!(PreHash::Sha512(&[3; 64]).mu(&key, &context).err(), error);
    }
}
