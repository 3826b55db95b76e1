//! Power-up and reset.

use embedded_storage::Storage;

use super::MirrorStore;
use super::pairs::{self, PAIRS, fixed_keys, pair_of};
use super::ring::{self, READY, RESETTING};
use crate::cell::{Cell, Header};
use crate::damage::Damage;
use crate::key::Key;
use crate::records::{Checkpoint, Error};
use crate::root::{self, Inventory, ROOT_LEN, Root};
use crate::service::{Service, note_broken_large_values, tidy_large_values};

impl<S: Storage> MirrorStore<S> {
    /// As [`LogStore::mount`](crate::LogStore::mount).
    pub fn mount(&mut self, checkpoint: Checkpoint) {
        self.mount_quickly(checkpoint);
        while self.check_next(checkpoint) {}
    }

    /// As [`Self::mount`] with half the reads, since it leaves out the second copies of sound
    /// records. The store is safe to use at once. Call [`Self::check_next`] when idle, to find the
    /// second copies that a power cut or damage has spoiled.
    pub fn mount_quickly(&mut self, checkpoint: Checkpoint) {
        (self.health.status, self.unchecked) = (Ok(()), 0);
        let _ = self.guarded(|store| store.recover(checkpoint));
        self.counter = ring::ceiling(self.sequence);
        tidy_large_values(self, checkpoint);
        self.unchecked = (1 << PAIRS) - 1;
    }

    /// Checks and repairs one pair of pages, in about 20 reads. False if none was left to check.
    pub fn check_next(&mut self, checkpoint: Checkpoint) -> bool {
        if self.unchecked == 0 || self.health.status.is_err() {
            return false;
        }
        // Whatever matters about a failure here is in the status.
        let _ = self.guarded(|store| {
            let (known, tags) = (store.health.damage, store.tags.iter().flatten().count());
            store.repair_next(checkpoint)?;
            if store.tags.iter().flatten().count() < tags {
                note_broken_large_values(store);
            }
            match store.health.damage == known {
                true => Ok(()),
                false => store.save_inventory(None, checkpoint),
            }
        });
        true
    }

    fn repair_next(&mut self, checkpoint: Checkpoint) -> Result<(), Error> {
        match self.unchecked.trailing_zeros() as usize {
            PAIRS => {
                self.unchecked = 0;
                let mut cell = Cell::new();
                let pin = self.newest_in_ring(&mut cell, checkpoint)?;
                pin.ok_or(Error::FailedClosed)?;
                self.spread(&cell, checkpoint)
            }
            pair => self.repair_pair(pair, checkpoint),
        }
    }

    fn recover(&mut self, checkpoint: Checkpoint) -> Result<(), Error> {
        let mut cell = Cell::new();
        let root = match self.fetch(Key::ROOT, &mut cell)? {
            Some(header) => Root::decode(cell.value(header))?,
            None => None,
        };
        let inventory = root.as_ref().and_then(|root| root.inventory.as_ref());
        let (damage, is_blank) = self.scan(inventory, checkpoint)?;
        let pin = self.newest_in_ring(&mut cell, checkpoint)?;
        self.note(Key::PIN, pin);
        match pin.map(|header| header.tag) {
            Some(READY) => self.spread(&cell, checkpoint)?,
            Some(RESETTING) => return self.start_afresh(checkpoint),
            None if is_blank => return self.start_afresh(checkpoint),
            _ => return Err(Error::FailedClosed),
        }
        self.health.damage = self.health.damage.merged(damage);
        // Searches read the first copies without a check, and a record is listed once it has both.
        while self.unchecked != 0 {
            self.repair_next(checkpoint)?;
        }
        note_broken_large_values(self);
        if root != Some(self.root(None)) {
            self.save_inventory(None, checkpoint)?;
        }
        Ok(())
    }

    /// Notes each record's tag. Returns the damage, and whether the storage has never been used.
    fn scan(
        &mut self,
        inventory: Option<&Inventory>,
        checkpoint: Checkpoint,
    ) -> Result<(Damage, bool), Error> {
        let mut damage = inventory.map_or(Damage::NONE, |inventory| inventory.damage);
        let (mut cell, mut is_blank) = (Cell::new(), true);
        (self.sequence, self.passkeys_checksum) = (0, 0);
        for key in fixed_keys() {
            checkpoint();
            let addresses = pairs::addresses(key);
            let is_unlisted = root::is_ruled_out(inventory, key);
            let found = match is_unlisted {
                true => self
                    .cells
                    .load(addresses[0], key, &mut cell)?
                    .map(|it| (0, it)),
                false => self.cells.load_either(addresses, key, &mut cell)?,
            };
            let is_ruin = found.is_none() && !cell.holds_nothing();
            // With no inventory, wreckage in both cells is the only sign of a lost passkey.
            let was_there = root::is_expected(inventory, key)
                || inventory.is_none()
                    && is_ruin
                    && key.is_inventoried()
                    && !self.cells.holds(addresses[0], &Cell::new())?;
            if found.is_none() && was_there {
                damage.add_record(key);
            }
            let is_doubtful = |(copy, header): (usize, Header)| {
                copy > 0 || !header.certain || (is_unlisted && header.len > 0)
            };
            if is_ruin || found.is_some_and(is_doubtful) {
                self.unchecked |= 1 << pair_of(key);
            }
            let header = found.map(|(_, header)| header);
            self.note(key, header);
            // This keeps the counter up if the ring is lost.
            self.sequence = self.sequence.max(header.map_or(0, |it| it.sequence));
            is_blank &= cell.holds_nothing();
        }
        Ok((damage, is_blank))
    }

    pub(super) fn start_afresh(&mut self, checkpoint: Checkpoint) -> Result<(), Error> {
        // After a cut or damage, the page that is written next could hold the only copy.
        let mut cell = Cell::new();
        if self.newest_in_ring(&mut cell, checkpoint)?.is_some() {
            self.spread(&cell, checkpoint)?;
        }
        self.advance(RESETTING, &[], checkpoint)?;
        (self.health.damage, self.unchecked, self.passkeys_checksum) = (Damage::NONE, 0, 0);
        for key in fixed_keys().filter(|&key| key != Key::ROOT) {
            self.replace(key, 0, &[], checkpoint)?;
        }
        let root = self.root(None);
        self.replace(Key::ROOT, 0, root.encode(&mut [0; ROOT_LEN]), checkpoint)?;
        self.advance(READY, &[], checkpoint)
    }
}
