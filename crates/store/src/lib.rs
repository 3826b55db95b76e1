//! A power-cut-safe record store and signature counter for NOR flash.
//!
//! [`Records`] is what the authenticator asks of storage, and [`LogStore`] provides it on any flash
//! that allows two writes to a word. [`MirrorStore`] provides it where each write rewrites a whole
//! page. Neither needs an allocator, and what they delete is gone from flash. Both correct a
//! flipped bit, and report as [`Damage`] what they cannot repair.
//!
//! ```
#![doc = include_str!("../examples/power_cut.rs")]
//! ```

#![no_std]
#![forbid(unsafe_code)]

mod cell;
mod damage;
mod key;
mod large;
mod log;
mod mirror;
mod records;
mod root;
mod service;
#[cfg(feature = "sim")]
pub mod sim;

pub use damage::{Damage, Loss};
pub use key::{Key, PASSKEY_CAPACITY};
pub use large::Large;
pub use log::{LogStore, REGION_LEN};
pub use mirror::{MIRROR_LEN, MirrorStore};
pub use records::{Checkpoint, Error, MAX_RECORD_LEN, Records};
