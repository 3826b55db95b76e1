//! Keys, signing and verification at each level.

use nestkey_ecc::p256;
use nestkey_mldsa::{Level, Workspace};
use nestkey_wipe::stack_after;
use sha2::{Digest, Sha256};
use zeroize::Zeroizing;

use crate::error::Error;
use crate::nesting;

// The bytes of stack that each operation wipes on a Cortex-M4. Both halves wipe their own work.
const FROM_SEED_STACK: usize = 768;
const FROM_HALVES_STACK: usize = 384;
const PUBLIC_KEY_STACK: usize = 256;
const SIGN_STACK: usize = 640;

/// The bytes in a public key: the uncompressed P-256 point, then the ML-DSA key.
pub const fn public_key_len(level: Level) -> usize {
    p256::PUBLIC_KEY_LEN + level.public_key_len()
}

/// The bytes in the longest signature.
pub const fn max_signature_len(level: Level) -> usize {
    p256::MAX_SIGNATURE_LEN + level.signature_len()
}

/// What keeps either half from passing as a signature of its own.
const fn label(level: Level) -> &'static [u8; 32] {
    match level {
        Level::MlDsa44 => b"nestkey-hybrid-v1-P256-ML-DSA-44",
        Level::MlDsa65 => b"nestkey-hybrid-v1-P256-ML-DSA-65",
        Level::MlDsa87 => b"nestkey-hybrid-v1-P256-ML-DSA-87",
    }
}

/// Both halves' secrets, which are wiped when this is dropped.
pub struct SecretKey {
    pub(crate) level: Level,
    pub(crate) ecdsa: p256::SecretKey,
    pub(crate) ml_dsa_seed: Zeroizing<[u8; 32]>,
}

impl SecretKey {
    /// Derives both halves from one seed. Neither half's secret says anything about the other's.
    pub fn from_seed(level: Level, seed: &[u8; 32]) -> Self {
        let derive = |half: &[u8]| -> Zeroizing<[u8; 32]> {
            let hash = Sha256::new_with_prefix(label(level)).chain_update(half);
            Zeroizing::new(hash.chain_update(seed).finalize().into())
        };
        stack_after::<FROM_SEED_STACK, _>(|| Self {
            level,
            ecdsa: p256::SecretKey::from_seed(&derive(b"inner")),
            ml_dsa_seed: derive(b"outer"),
        })
    }

    /// Takes a big-endian P-256 scalar and an ML-DSA seed. Neither may ever be used alone.
    ///
    /// # Errors
    /// [`Error::InvalidSecret`].
    pub fn from_halves(level: Level, ecdsa: &[u8; 32], ml_dsa: &[u8; 32]) -> Result<Self, Error> {
        stack_after::<FROM_HALVES_STACK, _>(|| {
            Ok(Self {
                level,
                ecdsa: p256::SecretKey::from_bytes(ecdsa)?,
                ml_dsa_seed: Zeroizing::new(*ml_dsa),
            })
        })
    }

    /// Writes the public key to the start of `out`, and returns its length.
    ///
    /// # Errors
    /// [`Error::BufferTooSmall`], [`Error::WorkspaceTooSmall`] or [`Error::Cancelled`].
    pub fn public_key(&self, out: &mut [u8], workspace: &mut Workspace) -> Result<usize, Error> {
        let (point, rest) = out.split_first_chunk_mut().ok_or(Error::BufferTooSmall)?;
        nestkey_mldsa::public_key(self.level, &self.ml_dsa_seed, rest, workspace)?;
        stack_after::<PUBLIC_KEY_STACK, _>(|| *point = self.ecdsa.public_key());
        Ok(public_key_len(self.level))
    }

    /// Writes a signature to the start of `out`, and returns its length.
    ///
    /// `hedge` is 32 fresh random bytes, or `None` for a deterministic signature. All of `out` is
    /// used as scratch, so a longer one saves workspace.
    ///
    /// # Errors
    /// As [`Self::public_key`]. No part of a signature is then left in `out`.
    pub fn sign(
        &self,
        message: &[u8],
        hedge: Option<&[u8; 32]>,
        out: &mut [u8],
        workspace: &mut Workspace,
    ) -> Result<usize, Error> {
        stack_after::<SIGN_STACK, _>(|| {
            let (level, seed) = (self.level, &self.ml_dsa_seed);
            let outer = |parts: &[&[u8]], out: &mut [u8]| {
                nestkey_mldsa::sign(level, seed, parts, &[], hedge, out, workspace)
            };
            nesting::sign(&self.ecdsa, label(level), message, hedge, out, outer)
        })
    }
}

/// Accepts `signature` only if both of its halves verify.
///
/// # Errors
/// One that names the cause: see [`Error`].
pub fn verify(
    level: Level,
    public_key: &[u8],
    message: &[u8],
    signature: &[u8],
    workspace: &mut Workspace,
) -> Result<(), Error> {
    let signed = nesting::Signed::split(level, level.signature_len(), public_key, signature)?;
    signed.verify(label(level), message, |key, parts, outer| {
        nestkey_mldsa::verify(level, key, parts, &[], outer, workspace)
    })
}
