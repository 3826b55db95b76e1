//! What both stores do alike: being in service, keeping the inventory, and remembering damage.

use crate::damage::Damage;
use crate::key::Key;
use crate::large::Large;
use crate::records::{Checkpoint, Error, MAX_RECORD_LEN, Records, Sealed};

pub(crate) struct Health {
    pub(crate) status: Result<(), Error>,
    pub(crate) damage: Damage,
}

impl Health {
    pub(crate) const UNMOUNTED: Self = Self {
        status: Err(Error::Flash),
        damage: Damage::NONE,
    };

    /// What a read gives when no copy of the record can be read.
    pub(crate) fn missing(&self, key: Key, was_there: bool) -> Result<usize, Error> {
        match key {
            Key::PIN if was_there => Err(Error::FailedClosed),
            _ if was_there || self.damage.explains_absence_of(key) => Err(Error::Lost),
            _ => Ok(0),
        }
    }
}

impl<S: Service> Sealed for S {}

pub(crate) trait Service: Sized {
    fn health(&mut self) -> &mut Health;

    /// Restores what a change relies on, if a read has found damage since the last time.
    fn prepare(&mut self, checkpoint: Checkpoint) -> Result<(), Error>;

    /// Creates, replaces or deletes a record, and leaves the inventory as it is.
    fn put(
        &mut self,
        key: Key,
        tag: u16,
        value: &[u8],
        checkpoint: Checkpoint,
    ) -> Result<(), Error>;

    /// Stores the damage and the list of records, if the format has a place for them.
    fn save_inventory(&mut self, without: Option<Key>, checkpoint: Checkpoint)
    -> Result<(), Error>;

    /// Runs `operation` if the store is in service, and takes it out of service if need be.
    fn guarded<T>(
        &mut self,
        operation: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.health().status?;
        operation(self).inspect_err(|&error| {
            if !matches!(error, Error::Lost | Error::OutOfRange) {
                self.health().status = Err(error);
            }
        })
    }
}

/// [`Records::write`], in the order that the inventory needs.
pub(crate) fn write<S: Service + Records>(
    store: &mut S,
    key: Key,
    tag: u16,
    value: &[u8],
    checkpoint: Checkpoint,
) -> Result<(), Error> {
    store.guarded(|store| {
        if value.len() > MAX_RECORD_LEN {
            return Err(Error::OutOfRange);
        }
        let is_lost = store.health().damage.explains_absence_of(key);
        if value.is_empty() && store.tag(key).is_none() && !is_lost {
            return Ok(());
        }
        store.prepare(checkpoint)?;
        let comes_or_goes = key.is_inventoried() && store.tag(key).is_some() == value.is_empty();
        if comes_or_goes && value.is_empty() {
            store.save_inventory(Some(key), checkpoint)?;
        }
        store.put(key, tag, value, checkpoint)?;
        if comes_or_goes && !value.is_empty() {
            store.save_inventory(None, checkpoint)?;
        }
        Ok(())
    })
}

/// Adds to the damage each large value that lacks a chunk.
pub(crate) fn note_broken_large_values<S: Service + Records>(store: &mut S) {
    for large in Large::ALL {
        if large.len(store) == Err(Error::Lost) {
            store.health().damage.add_record(large.head_key());
        }
    }
}

/// [`Records::dismiss_damage`].
pub(crate) fn dismiss_damage<S: Service + Records>(
    store: &mut S,
    checkpoint: Checkpoint,
) -> Result<(), Error> {
    store.guarded(|store| {
        store.prepare(checkpoint)?;
        if store.health().damage.is_empty() {
            return Ok(());
        }
        // What is left of a broken value would be reported again at the next mount.
        for large in Large::ALL {
            if large.len(store) == Err(Error::Lost) {
                large.commit(store, 0, checkpoint)?;
            }
        }
        store.health().damage = Damage::NONE;
        store.save_inventory(None, checkpoint)
    })
}

/// The last step of mounting.
pub(crate) fn tidy_large_values(records: &mut dyn Records, checkpoint: Checkpoint) {
    for large in Large::ALL {
        // Whatever matters about a failure here is in the status.
        let _ = large.tidy(records, checkpoint);
    }
}
