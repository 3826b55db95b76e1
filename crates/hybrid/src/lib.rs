//! The strongly nested hybrid of ECDSA and ML-DSA, which stays unforgeable if either is broken.
//!
//! ```text
//! inner     = DER(ECDSA-P256-SHA256(label || message))
//! outer     = ML-DSA.Sign(label || message || inner)
//! signature = inner || outer
//! ```
//!
//! A relying party needs only [`verify_cose`]. A device signs like this:
//!
//! ```
//! use nestkey_hybrid::{Level, SecretKey, Workspace, max_signature_len, public_key_len, verify};
//!
//! const LEVEL: Level = Level::MlDsa87;
//! let (seed, hedge) = ([1; 32], [2; 32]); // Both come from a random generator.
//! let mut words = [0; LEVEL.min_workspace()];
//! let mut workspace = Workspace::new(&mut words);
//!
//! let secret = SecretKey::from_seed(LEVEL, &seed);
//! let mut key = [0; public_key_len(LEVEL)];
//! let mut signature = [0; max_signature_len(LEVEL)];
//! secret.public_key(&mut key, &mut workspace)?;
//! let len = secret.sign(b"hello", Some(&hedge), &mut signature, &mut workspace)?;
//! verify(LEVEL, &key, b"hello", &signature[..len], &mut workspace)?;
//! # Ok::<(), nestkey_hybrid::Error>(())
//! ```
//!
//! Each operation on a secret wipes the stack that it used. Moving a key leaves a copy, so borrow it
//! instead.

#![no_std]
#![forbid(unsafe_code)]

mod cose;
mod error;
mod nesting;
#[cfg(feature = "round3")]
pub mod round3;
mod scheme;

pub use cose::{cose_algorithm, verify_cose};
pub use error::Error;
pub use nestkey_mldsa::{Level, Workspace};
pub use scheme::{SecretKey, max_signature_len, public_key_len, verify};
