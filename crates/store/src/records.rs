//! What the authenticator asks of persistent storage.

use crate::damage::Damage;
use crate::key::Key;

/// The most bytes in one record. Longer values are [`Large`](crate::Large).
pub const MAX_RECORD_LEN: usize = 384;

/// Called between flash operations, so that keepalives can go out. A change cannot be cancelled.
pub type Checkpoint<'a> = &'a mut dyn FnMut();

/// Why the store did not do as asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// This record or large value is damaged. It can be written again or deleted, and nothing else
    /// is affected.
    Lost,
    /// The PIN's record is lost, so nothing can tell the owner from a thief. Only a reset works.
    FailedClosed,
    /// A later version wrote this store. Nothing works, not even a reset, and nothing is changed.
    NewerFormat,
    /// The flash driver reported a failure. Nothing works until the next power-up.
    Flash,
    /// The value is too long for its record or the buffer, or the counter is at its end.
    OutOfRange,
}

impl core::fmt::Display for Error {
    fn fmt(&self, formatter: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        formatter.write_str(match self {
            Self::Lost => "a record is damaged",
            Self::FailedClosed => "the store is damaged, and stays closed until the key is reset",
            Self::NewerFormat => "the store was written by a newer version",
            Self::Flash => "the flash failed",
            Self::OutOfRange => "a value is out of range",
        })
    }
}

impl core::error::Error for Error {}

/// Keeps [`Records`] to this crate's stores, so that it can grow.
pub trait Sealed {}

/// Small records under fixed [`Key`]s, and one counter.
///
/// Every key has room reserved, so no write fails for lack of space. Each change is atomic under a
/// power cut, and when it returns it is durable and the value that it replaced is gone from flash.
/// An empty record is the same as none.
///
/// Only this crate implements it. For other hardware, give one of its stores a driver.
pub trait Records: Sealed {
    /// The error that every call gets, if the store as a whole is out of service.
    fn status(&self) -> Result<(), Error>;

    /// The format that the store is kept in: 2, or 1 while it is
    /// [on trial](crate::LogStore::mount_on_trial) and the first release must be able to read all
    /// that is written.
    fn format(&self) -> u8;

    /// The tag that the record was written with, or `None` if there is no record. This reads RAM
    /// alone, so it is the way to count, list and search.
    ///
    /// Only passkeys keep their tags; other records give zero.
    fn tag(&self, key: Key) -> Option<u16>;

    /// Checks the record, copies it to the start of `out` and returns its length, which is zero if
    /// there is none.
    fn read(&mut self, key: Key, out: &mut [u8; MAX_RECORD_LEN]) -> Result<usize, Error>;

    /// Fills `out` from the start of an existing record, without the check that [`Records::read`]
    /// makes. It is quick enough to sort every passkey by; what it finds must then be read.
    ///
    /// Bytes past the record's end are unspecified.
    fn peek(&mut self, key: Key, out: &mut [u8]) -> Result<(), Error>;

    /// A number that changes, but for a chance of one in 2³², whenever a passkey does. It is made
    /// from their secrets, so key a hash with another before showing it.
    fn passkeys_checksum(&mut self) -> Result<u32, Error>;

    /// Creates or replaces a record.
    fn write(
        &mut self,
        key: Key,
        tag: u16,
        value: &[u8],
        checkpoint: Checkpoint,
    ) -> Result<(), Error>;

    /// Removes a record, if there is one.
    fn delete(&mut self, key: Key, checkpoint: Checkpoint) -> Result<(), Error> {
        self.write(key, 0, &[], checkpoint)
    }

    /// The signature counter. Neither damage nor a reset lowers it, and a power-up may raise it.
    fn counter(&self) -> Result<u32, Error>;

    /// Raises the counter, as a rule by one, and returns its new value.
    fn tick(&mut self, checkpoint: Checkpoint) -> Result<u32, Error>;

    /// Looks for damage that has come since the mount, repairs what it can, and adds the rest to
    /// [`Records::damage`]. It writes nothing to a sound store.
    fn check(&mut self, checkpoint: Checkpoint) -> Result<(), Error>;

    /// What has been lost. A lost passkey is absent, and reading anything else that is lost gives
    /// [`Error::Lost`] until it is written again or the damage is dismissed.
    fn damage(&self) -> Damage;

    /// Forgets the damage, once the owner knows of it. What was lost is then simply absent.
    fn dismiss_damage(&mut self, checkpoint: Checkpoint) -> Result<(), Error>;

    /// Removes every record, as one change, and reopens a store that has failed closed.
    fn reset(&mut self, checkpoint: Checkpoint) -> Result<(), Error>;
}
