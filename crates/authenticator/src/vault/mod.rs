//! The vault: typed records over the store. docs/store.md has their layouts.
//!
//! Each kind of record has its own version, and reads every older one for ever. A record that is
//! absent has its default value.

pub(crate) mod backup;
pub(crate) mod blob;
pub(crate) mod certificate;
pub(crate) mod fields;
pub(crate) mod master_key;
pub(crate) mod passkey;
pub(crate) mod pin;
mod record;
pub(crate) mod recovery_key;
pub(crate) mod search;
pub(crate) mod settings;

use nestkey_store::{Checkpoint, Records};
pub(crate) use nestkey_store::{Damage, Loss};

type Result<T> = core::result::Result<T, Error>;

/// Why the vault did not do as asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Error {
    /// This record is damaged, or the store as a whole is.
    Damaged,
    /// A later release wrote this record, or the store as a whole.
    Newer,
    Flash,
    /// The firmware is on trial after an update, and the release before it could not read this.
    OnTrial,
    OutOfRange,
}

impl From<nestkey_store::Error> for Error {
    fn from(error: nestkey_store::Error) -> Self {
        use nestkey_store::Error;
        match error {
            Error::Lost | Error::FailedClosed => Self::Damaged,
            Error::NewerFormat => Self::Newer,
            Error::Flash => Self::Flash,
            _ => Self::OutOfRange,
        }
    }
}

/// The store, for the length of one command.
pub(crate) struct Vault<'a> {
    records: &'a mut dyn Records,
    /// Called during slow work. It cannot cancel, so a host cannot tear a change.
    pub(crate) keepalive: &'a dyn Fn(),
}

impl<'a> Vault<'a> {
    pub(crate) fn new(records: &'a mut dyn Records, keepalive: &'a dyn Fn()) -> Self {
        Self { records, keepalive }
    }

    /// Fails if the store as a whole is out of service.
    pub(crate) fn status(&self) -> Result<()> {
        Ok(self.records.status()?)
    }

    /// Lets a keepalive out, in slow work that is not to be cancelled.
    pub(crate) fn keep_alive(&self) {
        (self.keepalive)();
    }

    /// What damaged flash has cost, until the owner dismisses it.
    pub(crate) fn damage(&self) -> Damage {
        self.records.damage()
    }

    /// Repairs and notes any damage that has come since power-up. A failure shows in the status.
    pub(crate) fn check(&mut self) {
        let _ = self.change(|records, checkpoint| records.check(checkpoint));
    }

    pub(crate) fn dismiss_damage(&mut self) -> Result<()> {
        self.change(|records, checkpoint| records.dismiss_damage(checkpoint))
    }

    /// Whether `error` is only a loss that the store has noted, so that the key can go on without.
    fn is_noted(&self, error: Error, loss: Loss) -> bool {
        error == Error::Damaged && self.status().is_ok() && self.damage().includes(loss)
    }

    /// Changes whenever a passkey does. It depends on their secrets, so it must not be shown.
    pub(crate) fn passkeys_checksum(&mut self) -> Result<u32> {
        Ok(self.records.passkeys_checksum()?)
    }

    /// The signature counter.
    pub(crate) fn counter(&self) -> Result<u32> {
        Ok(self.records.counter()?)
    }

    /// What the counter will be, at least, once it has been incremented.
    pub(crate) fn next_counter(&self) -> Result<u32> {
        self.counter()?.checked_add(1).ok_or(Error::OutOfRange)
    }

    pub(crate) fn increment_counter(&mut self) -> Result<u32> {
        self.change(|records, checkpoint| records.tick(checkpoint))
    }

    /// Removes every record.
    pub(crate) fn reset(&mut self) -> Result<()> {
        self.change(|records, checkpoint| records.reset(checkpoint))
    }

    fn change<T>(
        &mut self,
        change: impl FnOnce(
            &mut dyn Records,
            Checkpoint,
        ) -> core::result::Result<T, nestkey_store::Error>,
    ) -> Result<T> {
        Ok(change(self.records, &mut self.keepalive)?)
    }
}
