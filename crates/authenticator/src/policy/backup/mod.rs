//! Backup: which credentials may leave the key, and to whom.
//!
//! Only a credential that was made while backup was on, or that came from a backup, is *eligible*.
//! Its relying party has seen the BE flag. Any other was promised to stay on this device.

pub(crate) mod coverage;
pub(crate) mod export;
mod large_blobs;
pub(crate) mod recovery_keys;
pub(crate) mod restore;

use crate::wire::status::Status;

impl From<nestkey_backup::Error> for Status {
    fn from(error: nestkey_backup::Error) -> Self {
        match error {
            nestkey_backup::Error::InvalidKey => Self::InvalidParameter,
            _ => Self::IntegrityFailure,
        }
    }
}
