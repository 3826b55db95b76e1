//! The format of nestkey's backups, which docs/backup.md specifies.
//!
//! A backup's contents are sealed under a random [`FileKey`], in numbered pieces that each fit one
//! CTAP message. The file key is sealed to each *recovery key* with HPKE (RFC 9180), under both
//! X25519 and ML-KEM-768.
//!
//! ```
//! use nestkey_backup::{FileKey, PUBLIC_KEY_LEN, SEALED_KEY_LEN, TAG_LEN, recovery};
//!
//! // Use random bytes for all three.
//! let (seed, file_key, randomness) = ([1; 32], FileKey([2; 32]), [3; 64]);
//! let (mut public_key, mut sealed_key) = ([0; PUBLIC_KEY_LEN], [0; SEALED_KEY_LEN]);
//! recovery::public_key(&seed, &mut public_key);
//! recovery::seal(&public_key, &file_key, &randomness, &mut sealed_key)?;
//! let mut piece = [7; 5 + TAG_LEN];
//! file_key.seal_piece(0, true, &mut piece)?;
//!
//! let mut opened = FileKey([0; 32]);
//! recovery::open(&seed, &sealed_key, &mut opened)?;
//! assert_eq!(opened.open_piece(0, true, &mut piece)?, [7; 5]);
//! # Ok::<(), nestkey_backup::Error>(())
//! ```
//!
//! No branch and no address depends on a secret. ML-KEM leaves copies of its secrets on the stack,
//! which the caller must wipe.

#![no_std]
#![forbid(unsafe_code)]

pub mod aead;
pub mod contents;
mod error;
mod file;
pub mod recovery;
mod x_wing;

pub use aead::TAG_LEN;
pub use error::Error;
pub use file::{Checksum, FileKey, MAGIC, MAX_PIECES, MAX_PLAINTEXT_LEN, MAX_RECOVERY_KEYS};
pub use recovery::SEALED_KEY_LEN;
pub use x_wing::PUBLIC_KEY_LEN;
