//! P-256 and Ed25519 behind one small front.
//!
//! ```
//! use nestkey_ecc::p256::{SecretKey, verify};
//!
//! let (key, digest) = (SecretKey::from_seed(&[1; 32]), [2; 32]);
//! let signature = key.sign(&digest, None);
//! verify(&key.public_key(), &digest, signature.as_bytes())?;
//! # Ok::<(), nestkey_ecc::Error>(())
//! ```
//!
//! No branch and no address depends on a secret. Keys are wiped when they are dropped, but
//! intermediate values stay on the stack: a device should wipe that after use, as our runners do.

#![no_std]
#![deny(unsafe_code)]
#![cfg_attr(
    not(all(cortex_m4, feature = "unstable-twins")),
    allow(unreachable_pub)
)]

pub mod ed25519;
pub mod p256;

#[cfg(all(cortex_m4, feature = "unstable-twins"))]
#[doc(hidden)]
pub mod twins {
    pub use crate::p256::field::{Element, cortex_m4, portable};
}

/// Why a key or a signature was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The secret scalar is zero, or not below the group order.
    InvalidSecret,
    /// The public key is not an uncompressed point on the curve.
    InvalidPoint,
    /// The signature is not the strict DER encoding of two integers in range.
    MalformedSignature,
    /// The signature was not made over this message with this key.
    BadSignature,
}

impl core::fmt::Display for Error {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.write_str(match self {
            Self::InvalidSecret => "the secret scalar is out of range",
            Self::InvalidPoint => "the public key is not an uncompressed point on the curve",
            Self::MalformedSignature => "the signature is not strict DER of two integers in range",
            Self::BadSignature => "the signature does not match the message and the key",
        })
    }
}

impl core::error::Error for Error {}
