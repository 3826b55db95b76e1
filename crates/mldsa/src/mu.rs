//! The message representative μ as a caller computes it, for messages that do not fit in RAM.

use nestkey_keccak::Shake256;

use crate::error::Error;
use crate::level::Level;
use crate::message::{self, Variant};

/// The DER of 2.16.840.1.101.3.4.2, NIST's arc for hash functions, but for the last number.
const HASH_ARC: [u8; 10] = [0x06, 0x09, 0x60, 0x86, 0x48, 0x01, 0x65, 0x03, 0x04, 0x02];

/// Computes μ from a message that comes in pieces. It needs no secret and no workspace.
///
/// μ is all that ML-DSA takes from a message: a hash of the public key, the context and the message.
/// [`sign_mu`](crate::sign_mu) and [`verify_mu`](crate::verify_mu) go on from it, and their
/// signatures are those of [`sign`](crate::sign()) and [`verify`](crate::verify()).
#[derive(Clone)]
pub struct MuHasher(Shake256);

impl MuHasher {
    /// Begins a message for `public_key`, as [`public_key`](crate::public_key()) writes it.
    ///
    /// # Errors
    /// [`Error::InvalidKey`] or [`Error::ContextTooLong`].
    #[inline]
    pub fn new(public_key: &[u8], context: &[u8]) -> Result<Self, Error> {
        check(public_key, context)?;
        let mut hasher = Self(Shake256::new());
        begin(&mut hasher.0, public_key, Variant::Pure, context);
        Ok(hasher)
    }

    /// Appends `piece` to the message.
    pub fn update(&mut self, piece: &[u8]) {
        self.0.absorb(piece);
    }

    /// μ for the message so far.
    #[inline]
    #[must_use]
    pub fn finish(mut self) -> [u8; 64] {
        let mut mu = [0; 64];
        self.0.squeeze(&mut mu);
        mu
    }
}

/// The digest of a message, for HashML-DSA (FIPS 204, section 5.4).
///
/// HashML-DSA is an algorithm of its own, whose signatures do not verify as ML-DSA's. It is only as
/// strong as its hash is against collisions, so the standard asks for a digest of at least 32 bytes
/// with ML-DSA-44, 48 with ML-DSA-65, and 64 with ML-DSA-87.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum PreHash<'a> {
    /// SHA-256.
    Sha256(&'a [u8; 32]),
    /// SHA-384.
    Sha384(&'a [u8; 48]),
    /// SHA-512.
    Sha512(&'a [u8; 64]),
    /// SHA-512/256.
    Sha512_256(&'a [u8; 32]),
    /// SHA3-256.
    Sha3_256(&'a [u8; 32]),
    /// SHA3-384.
    Sha3_384(&'a [u8; 48]),
    /// SHA3-512.
    Sha3_512(&'a [u8; 64]),
    /// SHAKE128.
    Shake128(&'a [u8; 32]),
    /// SHAKE256.
    Shake256(&'a [u8; 64]),
}

impl PreHash<'_> {
    /// The μ that makes [`sign_mu`](crate::sign_mu) HashML-DSA.Sign (algorithm 4), and
    /// [`verify_mu`](crate::verify_mu) HashML-DSA.Verify (algorithm 5).
    ///
    /// # Errors
    /// [`Error::InvalidKey`] or [`Error::ContextTooLong`].
    pub fn mu(self, public_key: &[u8], context: &[u8]) -> Result<[u8; 64], Error> {
        check(public_key, context)?;
        let (number, digest): (u8, &[u8]) = match self {
            Self::Sha256(digest) => (1, digest),
            Self::Sha384(digest) => (2, digest),
            Self::Sha512(digest) => (3, digest),
            Self::Sha512_256(digest) => (6, digest),
            Self::Sha3_256(digest) => (8, digest),
            Self::Sha3_384(digest) => (9, digest),
            Self::Sha3_512(digest) => (10, digest),
            Self::Shake128(digest) => (11, digest),
            Self::Shake256(digest) => (12, digest),
        };
        let (mut h, mut mu) = (Shake256::new(), [0; 64]);
        begin(&mut h, public_key, Variant::PreHashed, context);
        h.absorb(&HASH_ARC).absorb(&[number]).absorb(digest);
        h.squeeze(&mut mu);
        Ok(mu)
    }
}

/// A seed or a key in DER would hash as well as a public key does, to a μ that is of no use.
fn check(public_key: &[u8], context: &[u8]) -> Result<(), Error> {
    if !Level::ALL
        .map(Level::public_key_len)
        .contains(&public_key.len())
    {
        return Err(Error::InvalidKey);
    }
    message::check_context(context)
}

/// Has a new sponge absorb tr, and all of M′ that comes before the message or its digest.
fn begin(h: &mut Shake256, public_key: &[u8], variant: Variant, context: &[u8]) {
    let mut tr = [0; 64];
    h.absorb(public_key).squeeze(&mut tr);
    variant.absorb_prefix(h.absorb(&tr), context);
}
