//! The store for a driver that erases and rewrites a whole page at each write.
//!
//! A power cut can lose that page, so every cell has a copy in the next page. A change writes the
//! first and then the second, and mounting completes or undoes it from whichever is whole.
//!
//! Each key has a fixed pair of cells, apart from the PIN's record, which changes most. That one
//! moves round a ring of pages, and carries part of the store's own state: its tag tells of a reset
//! in progress, and its sequence number bounds the counter, so that few ticks need a write.

mod cells;
mod mount;
mod pairs;
mod ring;

use embedded_storage::Storage;

use self::cells::{CELLS_PER_PAGE, Cells};
use self::pairs::{PAIRS, pair_of};
use self::ring::{READY, RING_PAIRS};
use crate::cell::{Cell, Header, PAGE_LEN, VALUE};
use crate::damage::Damage;
use crate::key::Key;
use crate::records::{Checkpoint, Error, MAX_RECORD_LEN, Records};
use crate::root::{FORMAT, Inventory, ROOT_LEN, Root};
use crate::service::{self, Health, Service};

/// The bytes of storage that a [`MirrorStore`] takes: 512 KiB.
pub const MIRROR_LEN: usize = 2 * PAGE_LEN * (RING_PAIRS + PAIRS);

const _: () = assert!(Key::LIMIT <= PAIRS * CELLS_PER_PAGE && PAIRS < u64::BITS as usize);

/// [`Records`] on storage that may lose the whole 4 KiB page that it is writing to.
pub struct MirrorStore<S> {
    cells: Cells<S>,
    tags: [Option<u16>; Key::COUNT],
    /// Of the record in the ring.
    sequence: u32,
    counter: u32,
    /// The sum of their cells' checksums, kept here since reads are slow.
    passkeys_checksum: u32,
    /// A bit for each pair of pages that may differ.
    unchecked: u64,
    health: Health,
}

impl<S: Storage> MirrorStore<S> {
    /// A store in the first [`MIRROR_LEN`] bytes of `storage`, which start at a page. It answers
    /// [`Error::Flash`] until it is [mounted](Self::mount).
    pub const fn new(storage: S) -> Self {
        Self {
            cells: Cells(storage),
            tags: [None; Key::COUNT],
            sequence: 0,
            counter: 0,
            passkeys_checksum: 0,
            unchecked: 0,
            health: Health::UNMOUNTED,
        }
    }

    /// Takes account of a new record. The caller has taken the old one out of the checksum.
    fn note(&mut self, key: Key, header: Option<Header>) {
        if let Some((header, _)) = header.zip(key.slot()) {
            self.passkeys_checksum = self.passkeys_checksum.wrapping_add(header.checksum);
        }
        let tag = header
            .filter(|it| it.len > 0)
            .map(|it| key.slot().map_or(0, |_| it.tag));
        self.tags[usize::from(key.number())] = tag;
    }

    fn has_value(&self, key: Key) -> bool {
        self.tags[usize::from(key.number())].is_some()
    }

    fn addresses(&self, key: Key) -> [usize; 2] {
        match key {
            Key::PIN => ring::addresses(self.sequence),
            _ => pairs::addresses(key),
        }
    }

    /// Loads the better copy of a record, and has its pages checked if that is not the first.
    fn fetch(&mut self, key: Key, cell: &mut Cell) -> Result<Option<Header>, Error> {
        let found = self.cells.load_either(self.addresses(key), key, cell)?;
        if !found.is_some_and(|(copy, header)| copy == 0 && header.certain) {
            self.unchecked |= 1 << pair_of(key);
        }
        Ok(found.map(|(_, header)| header))
    }

    /// The root as it should be. The ring has what the log keeps in its first two fields.
    fn root(&self, without: Option<Key>) -> Root {
        let has_value = |key| Some(key) != without && self.has_value(key);
        Root {
            resetting: false,
            ceiling: 0,
            inventory: Some(Inventory::new(self.health.damage, &has_value)),
        }
    }
}

impl<S: Storage> Service for MirrorStore<S> {
    fn health(&mut self) -> &mut Health {
        &mut self.health
    }

    /// Each change checks the pages that it writes to.
    fn prepare(&mut self, _: Checkpoint) -> Result<(), Error> {
        Ok(())
    }

    fn put(
        &mut self,
        key: Key,
        tag: u16,
        value: &[u8],
        checkpoint: Checkpoint,
    ) -> Result<(), Error> {
        if key == Key::PIN {
            return self.advance(READY, value, checkpoint);
        }
        self.repair_pair(pair_of(key), checkpoint)?;
        if key.slot().is_some()
            && self.has_value(key)
            && let Some(old) = self.fetch(key, &mut Cell::new())?
        {
            self.passkeys_checksum = self.passkeys_checksum.wrapping_sub(old.checksum);
        }
        self.replace(key, tag, value, checkpoint)
    }

    fn save_inventory(
        &mut self,
        without: Option<Key>,
        checkpoint: Checkpoint,
    ) -> Result<(), Error> {
        self.repair_pair(pair_of(Key::ROOT), checkpoint)?;
        let root = self.root(without);
        self.replace(Key::ROOT, 0, root.encode(&mut [0; ROOT_LEN]), checkpoint)
    }
}

impl<S: Storage> Records for MirrorStore<S> {
    fn status(&self) -> Result<(), Error> {
        self.health.status
    }

    fn format(&self) -> u8 {
        FORMAT
    }

    fn tag(&self, key: Key) -> Option<u16> {
        self.status().ok().and(self.tags[usize::from(key.number())])
    }

    fn read(&mut self, key: Key, out: &mut [u8; MAX_RECORD_LEN]) -> Result<usize, Error> {
        self.guarded(|store| {
            let (mut cell, was_there) = (Cell::new(), store.has_value(key));
            if was_there && let Some(header) = store.fetch(key, &mut cell)? {
                out[..header.len].copy_from_slice(cell.value(header));
                return Ok(header.len);
            }
            match store.health.missing(key, was_there) {
                // It has been deleted since it was lost.
                Err(Error::Lost) if !was_there && store.fetch(key, &mut cell)?.is_some() => Ok(0),
                result => result,
            }
        })
    }

    fn peek(&mut self, key: Key, out: &mut [u8]) -> Result<(), Error> {
        self.guarded(|store| {
            store.tag(key).ok_or(Error::Lost)?;
            if out.len() > MAX_RECORD_LEN {
                return Err(Error::OutOfRange);
            }
            let [at, _] = store.addresses(key);
            store.cells.read(at + VALUE, out)
        })
    }

    fn passkeys_checksum(&mut self) -> Result<u32, Error> {
        self.status().map(|()| self.passkeys_checksum)
    }

    fn write(
        &mut self,
        key: Key,
        tag: u16,
        value: &[u8],
        checkpoint: Checkpoint,
    ) -> Result<(), Error> {
        service::write(self, key, tag, value, checkpoint)
    }

    fn counter(&self) -> Result<u32, Error> {
        self.status().map(|()| self.counter)
    }

    fn tick(&mut self, checkpoint: Checkpoint) -> Result<u32, Error> {
        self.guarded(|store| {
            let next = store.counter.checked_add(1).ok_or(Error::OutOfRange)?;
            if next > ring::ceiling(store.sequence) {
                let mut cell = Cell::new();
                let header = store.fetch(Key::PIN, &mut cell)?;
                let pin = cell.value(header.ok_or(Error::FailedClosed)?);
                store.advance(READY, pin, checkpoint)?;
            }
            store.counter = next;
            Ok(next)
        })
    }

    /// Reads are slow here, so this looks only where mounting or a read has left a doubt.
    fn check(&mut self, checkpoint: Checkpoint) -> Result<(), Error> {
        while self.check_next(checkpoint) {}
        self.status()
    }

    fn damage(&self) -> Damage {
        self.health.damage
    }

    fn dismiss_damage(&mut self, checkpoint: Checkpoint) -> Result<(), Error> {
        service::dismiss_damage(self, checkpoint)
    }

    fn reset(&mut self, checkpoint: Checkpoint) -> Result<(), Error> {
        if self.health.status == Err(Error::FailedClosed) {
            self.health.status = Ok(());
        }
        self.guarded(|store| store.start_afresh(checkpoint))
    }
}
