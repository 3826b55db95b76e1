//! Keys in DER, as RFC 9881 has them: PKCS #8 for a private key, and SubjectPublicKeyInfo (SPKI) for
//! a public one. Decoding borrows from its input, so a key can stay in flash.

use nestkey_keccak::Shake256;
use nestkey_wipe::stack_after;
use pkcs8::der::asn1::{AnyRef, BitStringRef, OctetStringRef};
use pkcs8::der::{self, Decode, Encode, Tag, TagNumber, Tagged};
use pkcs8::{AlgorithmIdentifierRef, ObjectIdentifier, PrivateKeyInfoRef, SubjectPublicKeyInfoRef};

use crate::error::Error;
use crate::level::Level;
use crate::params::{RHO_LEN, encoded_len};

/// The bytes that [`encode_private_key`] writes.
pub const PRIVATE_KEY_LEN: usize = 54;

/// The bytes of stack that copying a seed takes on a Cortex-M4, and wipes.
const COPY_STACK: usize = 192;

/// The tag of the private key's form that is the seed alone.
const SEED: Tag = Tag::ContextSpecific {
    constructed: false,
    number: TagNumber(0),
};

/// The bytes that [`encode_public_key`] writes.
pub const fn public_key_len(level: Level) -> usize {
    22 + level.public_key_len()
}

/// Writes `seed` as PKCS #8 to the start of `out`, and returns the length. It is not encrypted, so
/// wipe `out` after use.
///
/// # Errors
/// [`Error::BufferTooSmall`].
pub fn encode_private_key(level: Level, seed: &[u8; 32], out: &mut [u8]) -> Result<usize, Error> {
    let out = out.get_mut(..PRIVATE_KEY_LEN);
    let out = out.ok_or(Error::BufferTooSmall)?;
    // The seed comes last. It goes in afterwards, so that the encoder leaves no copy of it.
    let mut tagged = [0; 34];
    let written = AnyRef::new(SEED, &[0; 32])
        .and_then(|blank| blank.encode_to_slice(&mut tagged))
        .and_then(OctetStringRef::new)
        .and_then(|key| PrivateKeyInfoRef::new(algorithm(level), key).encode_to_slice(out));
    written.or(Err(Error::BufferTooSmall))?;
    let place = &mut out[PRIVATE_KEY_LEN - seed.len()..];
    stack_after::<COPY_STACK, _>(|| place.copy_from_slice(seed));
    Ok(PRIVATE_KEY_LEN)
}

/// Writes `public_key` as SPKI to the start of `out`, and returns the length.
///
/// # Errors
/// [`Error::InvalidKey`] for a key that does not have the level's length, or
/// [`Error::BufferTooSmall`].
pub fn encode_public_key(level: Level, public_key: &[u8], out: &mut [u8]) -> Result<usize, Error> {
    valid_if(public_key.len() == level.public_key_len())?;
    let info = SubjectPublicKeyInfoRef {
        algorithm: algorithm(level),
        subject_public_key: parsed(BitStringRef::from_bytes(public_key))?,
    };
    let written = info.encode_to_slice(out);
    written.map(<[u8]>::len).or(Err(Error::BufferTooSmall))
}

/// The level and the seed of a PKCS #8 key that is not encrypted.
///
/// It may hold the seed alone, or also the expanded key, as OpenSSL writes it. An expanded key or
/// a public key beside the seed is not used, but must begin with the ρ that the seed gives.
///
/// # Errors
/// [`Error::KeyHasNoSeed`] for an expanded key alone, and [`Error::InvalidKey`] for all else.
pub fn decode_private_key(der: &[u8]) -> Result<(Level, &[u8; 32]), Error> {
    private_key_of(&parsed(PrivateKeyInfoRef::from_der(der))?)
}

/// The level and the public key of an SPKI.
///
/// # Errors
/// [`Error::InvalidKey`].
pub fn decode_public_key(der: &[u8]) -> Result<(Level, &[u8]), Error> {
    public_key_of(&parsed(SubjectPublicKeyInfoRef::from_der(der))?)
}

pub(crate) fn private_key_of<'a>(
    info: &PrivateKeyInfoRef<'a>,
) -> Result<(Level, &'a [u8; 32]), Error> {
    let level = level_of(&info.algorithm)?;
    let key = parsed(AnyRef::from_der(info.private_key.as_bytes()))?;
    let (seed, expanded) = match key.tag() {
        SEED => (key.value(), None),
        Tag::Sequence => parsed(key.sequence(|both| {
            let seed = <&OctetStringRef>::decode(both)?;
            let expanded = <&OctetStringRef>::decode(both)?;
            Ok((seed.as_bytes(), Some(expanded.as_bytes())))
        }))?,
        Tag::OctetString if key.value().len() == expanded_len(level) => {
            return Err(Error::KeyHasNoSeed);
        }
        _ => return Err(Error::InvalidKey),
    };
    let seed = seed.try_into().or(Err(Error::InvalidKey))?;
    if let Some(expanded) = expanded {
        valid_if(expanded.len() == expanded_len(level) && expanded.starts_with(&rho(level, seed)))?;
    }
    if let Some(bits) = info.public_key {
        valid_if(whole_key(level, bits)?.starts_with(&rho(level, seed)))?;
    }
    Ok((level, seed))
}

pub(crate) fn public_key_of<'a>(
    info: &SubjectPublicKeyInfoRef<'a>,
) -> Result<(Level, &'a [u8]), Error> {
    let level = level_of(&info.algorithm)?;
    Ok((level, whole_key(level, info.subject_public_key)?))
}

fn whole_key(level: Level, bits: BitStringRef<'_>) -> Result<&[u8], Error> {
    let key = bits.as_bytes();
    key.filter(|key| key.len() == level.public_key_len())
        .ok_or(Error::InvalidKey)
}

pub(crate) const fn algorithm(level: Level) -> AlgorithmIdentifierRef<'static> {
    let oid = match level {
        Level::MlDsa44 => const { ObjectIdentifier::new_unwrap("2.16.840.1.101.3.4.3.17") },
        Level::MlDsa65 => const { ObjectIdentifier::new_unwrap("2.16.840.1.101.3.4.3.18") },
        Level::MlDsa87 => const { ObjectIdentifier::new_unwrap("2.16.840.1.101.3.4.3.19") },
    };
    AlgorithmIdentifierRef {
        oid,
        parameters: None,
    }
}

fn level_of(given: &AlgorithmIdentifierRef) -> Result<Level, Error> {
    let mut levels = Level::ALL.into_iter();
    let level = levels.find(|&level| algorithm(level) == *given);
    level.ok_or(Error::InvalidKey)
}

/// The bytes that skEncode (algorithm 24) gives: ρ, K and tr, then s1 and s2, then t0.
fn expanded_len(level: Level) -> usize {
    let p = level.params();
    let small_bits = (2 * p.eta).ilog2() as usize + 1;
    RHO_LEN + 32 + p.tr_len + (p.l + p.k) * encoded_len(small_bits) + p.k * encoded_len(13)
}

/// The start of the public key, and of the expanded one.
fn rho(level: Level, seed: &[u8; 32]) -> [u8; RHO_LEN] {
    let (mut h, mut rho) = (Shake256::new(), [0; RHO_LEN]);
    h.absorb(seed).absorb(level.params().domain);
    h.squeeze(&mut rho);
    rho
}

fn parsed<T>(result: der::Result<T>) -> Result<T, Error> {
    result.or(Err(Error::InvalidKey))
}

fn valid_if(condition: bool) -> Result<(), Error> {
    condition.then_some(()).ok_or(Error::InvalidKey)
}
