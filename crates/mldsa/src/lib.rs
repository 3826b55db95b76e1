//! ML-DSA (FIPS 204) from a 32-byte seed, in a workspace of the caller's size.
//!
//! ```
//! use nestkey_mldsa::{Level, Workspace, public_key, sign, verify};
//!
//! const LEVEL: Level = Level::MlDsa65;
//! let (seed, hedge) = ([1; 32], [2; 32]); // Both come from a random generator.
//! let mut words = [0; LEVEL.min_workspace()];
//! let mut workspace = Workspace::new(&mut words);
//!
//! let mut key = [0; LEVEL.public_key_len()];
//! let mut signature = [0; LEVEL.signature_len()];
//! public_key(LEVEL, &seed, &mut key, &mut workspace)?;
//! sign(LEVEL, &seed, &[b"hello"], b"", Some(&hedge), &mut signature, &mut workspace)?;
//! verify(LEVEL, &key, &[b"hel", b"lo"], b"", &signature, &mut workspace)?;
//! # Ok::<(), nestkey_mldsa::Error>(())
//! ```
//!
//! The secret key is the seed and nothing else. A larger [`Workspace`] makes signing faster and
//! never changes the signature.
//!
//! When a call returns, the workspace is zero, and the stack that it used holds nothing that depends
//! on the seed. The depth of that wipe is fixed, so the frames of an interrupt or of a deep
//! checkpoint can lie below it, with registers that they saved.
//!
//! A message that does not fit in RAM goes through [`MuHasher`], or [`PreHash`] for HashML-DSA, and
//! then to [`sign_mu`] or [`verify_mu`]. The feature `signature` adds `SigningKey` and
//! `VerifyingKey`, with RustCrypto's traits, and `pkcs8` adds the module `der`. Nothing needs an
//! allocator. The crate's README has an example of each, and says which chips get the assembly.

#![no_std]
#![deny(unsafe_code)]

mod arithmetic;
mod bits;
mod checkpoint;
#[cfg(feature = "pkcs8")]
pub mod der;
mod encode;
mod error;
mod keygen;
mod layout;
mod level;
mod mask;
mod matrix;
mod message;
mod mu;
mod params;
mod poly;
mod respond;
mod ring;
#[cfg(feature = "round3")]
pub mod round3;
mod rounding;
mod sample;
mod secret;
mod shelf;
mod sign;
mod spare_bits;
#[cfg(test)]
mod tests;
#[cfg(feature = "signature")]
mod typed;
mod verify;
mod workspace;

#[cfg(all(cortex_m4, feature = "unstable-twins"))]
#[doc(hidden)]
pub use arithmetic::twins;
pub use checkpoint::Cancelled;
pub use error::Error;
pub use level::Level;
pub use mu::{MuHasher, PreHash};
#[cfg(feature = "pkcs8")]
pub use pkcs8;
#[cfg(feature = "signature")]
pub use signature;
#[cfg(feature = "signature")]
pub use typed::{MlDsa44, MlDsa65, MlDsa87, ParameterSet, Signature, SigningKey, VerifyingKey};
pub use workspace::Workspace;

use message::Message;

#[cfg(all(doctest, feature = "pkcs8", feature = "signature"))]
#[doc = include_str!("../README.md")]
struct Readme;

/// Writes the public key of `seed` to the start of `out`, and returns its length.
///
/// # Errors
/// [`Error::BufferTooSmall`], [`Error::WorkspaceTooSmall`] or [`Error::Cancelled`]. No part of a
/// key is then left in `out`.
pub fn public_key(
    level: Level,
    seed: &[u8; 32],
    out: &mut [u8],
    workspace: &mut Workspace,
) -> Result<usize, Error> {
    keygen::public_key(level.params(), seed, out, workspace)
}

/// Signs the concatenation of `message`'s parts, writes the signature to the start of `out`, and
/// returns its length.
///
/// `hedge` is 32 fresh random bytes, or `None` for the deterministic variant. All of `out` is used
/// as scratch, so a longer one saves workspace, and it holds secrets until the call returns. Whatever
/// lies past the signature comes back zero.
///
/// # Errors
/// [`Error::ContextTooLong`], [`Error::BufferTooSmall`], [`Error::WorkspaceTooSmall`] or
/// [`Error::Cancelled`]. All of `out` is then zero.
pub fn sign(
    level: Level,
    seed: &[u8; 32],
    message: &[&[u8]],
    context: &[u8],
    hedge: Option<&[u8; 32]>,
    out: &mut [u8],
    workspace: &mut Workspace,
) -> Result<usize, Error> {
    let message = Message::Pure { context, message };
    let rnd = hedge.unwrap_or(&[0; 32]);
    sign::sign(level.params(), seed, &message, rnd, out, workspace)
}

/// Checks `signature` on the concatenation of `message`'s parts.
///
/// # Errors
/// [`Error::InvalidSignature`], also for a key or signature of the wrong length;
/// [`Error::ContextTooLong`], [`Error::WorkspaceTooSmall`] or [`Error::Cancelled`].
#[inline]
pub fn verify(
    level: Level,
    public_key: &[u8],
    message: &[&[u8]],
    context: &[u8],
    signature: &[u8],
    workspace: &mut Workspace,
) -> Result<(), Error> {
    let message = Message::Pure { context, message };
    verify::verify(level.params(), public_key, &message, signature, workspace)
}

/// As [`sign()`], for a message whose μ came from a [`MuHasher`] or a [`PreHash`], here or on another
/// computer. This is what FIPS 204 allows as an external μ.
///
/// μ depends on the public key. If it was computed for another one, the signature does not verify.
///
/// # Errors
/// [`Error::BufferTooSmall`], [`Error::WorkspaceTooSmall`] or [`Error::Cancelled`]. All of `out` is
/// then zero.
pub fn sign_mu(
    level: Level,
    seed: &[u8; 32],
    mu: &[u8; 64],
    hedge: Option<&[u8; 32]>,
    out: &mut [u8],
    workspace: &mut Workspace,
) -> Result<usize, Error> {
    let rnd = hedge.unwrap_or(&[0; 32]);
    sign::sign(level.params(), seed, &Message::Mu(mu), rnd, out, workspace)
}

/// As [`verify()`], for a message whose μ came from a [`MuHasher`] or a [`PreHash`].
///
/// Compute μ yourself. One that came with the signature says nothing about the message.
///
/// # Errors
/// [`Error::InvalidSignature`], also for a key or signature of the wrong length;
/// [`Error::WorkspaceTooSmall`] or [`Error::Cancelled`].
#[inline]
pub fn verify_mu(
    level: Level,
    public_key: &[u8],
    mu: &[u8; 64],
    signature: &[u8],
    workspace: &mut Workspace,
) -> Result<(), Error> {
    let message = Message::Mu(mu);
    verify::verify(level.params(), public_key, &message, signature, workspace)
}
