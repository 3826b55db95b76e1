//! The format of nestkey's backups, which docs/backup.md specifies.
//!
//! A backup's contents are sealed under a random [`FileKey`], in numbered pieces that each fit one
//! CTAP message. The file key is sealed to each *recovery key* with HPKE (RFC 9180), under both
//! X25519 and ML-KEM-768.
//!
//! ```
#![doc = include_str!("../examples/seal.rs")]
//! ```
//!
//! No branch and no address depends on a secret. ML-KEM leaves copies of its secrets on the stack,
//! which the caller must wipe.

#![no_std]
#![forbid(unsafe_code)]

#[doc(hidden)] // For the authenticator.
pub mod aead;
#[doc(hidden)] // For the authenticator.
pub mod contents;
mod error;
mod file;
pub mod recovery;
mod x_wing;

#[doc(inline)]
pub use aead::TAG_LEN;
pub use error::Error;
pub use file::{Checksum, FileKey, MAGIC, MAX_PIECES, MAX_PLAINTEXT_LEN, MAX_RECOVERY_KEYS};
pub use recovery::SEALED_KEY_LEN;
pub use x_wing::{Checkpoint, PUBLIC_KEY_LEN};
