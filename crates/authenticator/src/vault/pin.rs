//! The PIN's record.

use nestkey_store::Key;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};
use zeroize::Zeroize;

use super::fields::RelyingParties;
use super::record::{Record, Write, copy_exactly};
use super::{Error, Result, Vault};

pub(crate) const HASH_LEN: usize = 16;
const MAX_RETRIES: u8 = 8;
const DEFAULT_MIN_LENGTH: u8 = 4;

/// One record, so that any change to it is atomic. All zeros is "no PIN".
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Pin {
    pub(crate) hash: [u8; HASH_LEN],
    /// The token that can only list passkeys, and outlasts a power cycle.
    pub(crate) persistent_token: [u8; 32],
    /// In code points.
    pub(crate) length: u8,
    /// Wrong guesses since the last right one.
    pub(crate) failures: u8,
    change_forced: u8,
    min_length: u8,
    /// Those that may learn the minimum length.
    pub(crate) relying_parties: RelyingParties,
}

impl Drop for Pin {
    fn drop(&mut self) {
        self.hash.zeroize();
        self.persistent_token.zeroize();
    }
}

impl Record for Pin {
    fn decode(&mut self, version: u8, body: &[u8]) -> Result<()> {
        match version {
            1 => copy_exactly(self.as_mut_bytes(), body),
            _ => Err(Error::Newer),
        }
    }

    fn encode(&self, _format: u8, write: Write) -> Result<()> {
        write(1, self.as_bytes())
    }
}

impl Pin {
    /// Leaves the record alone if the store has none, or if it fails.
    pub(crate) fn load(&mut self, vault: &mut Vault) -> Result<()> {
        vault.load(Key::PIN, self).map(drop)
    }

    /// Whether a PIN is set, for a caller that has no use for the record.
    #[inline(never)]
    pub(crate) fn exists(vault: &mut Vault) -> Result<bool> {
        let pin = &mut Self::new_zeroed();
        pin.load(vault).map(|()| pin.is_set())
    }

    pub(crate) fn save(&self, vault: &mut Vault) -> Result<()> {
        vault.save(Key::PIN, 0, self)
    }

    pub(crate) fn is_set(&self) -> bool {
        self.length > 0
    }

    pub(crate) fn retries(&self) -> u8 {
        MAX_RETRIES.saturating_sub(self.failures)
    }

    pub(crate) fn min_length(&self) -> u8 {
        self.min_length.max(DEFAULT_MIN_LENGTH)
    }

    pub(crate) fn set_min_length(&mut self, min_length: u8) {
        self.min_length = min_length;
    }

    pub(crate) fn must_change(&self) -> bool {
        self.change_forced != 0
    }

    pub(crate) fn set_must_change(&mut self, must_change: bool) {
        self.change_forced = must_change.into();
    }
}
