//! The store for NOR flash: a log of fixed-size cells, and the counter before it.
//!
//! A change appends the new record, commits it with its last word, and zeroes the old one. Cells
//! have one size so that damage cannot hide the records behind it, no value can pass for a record,
//! and the capacity does not depend on what is stored.
//!
//! A change relies on these, and mounting restores them from whatever it finds:
//!
//! - One page is free.
//! - Every cell is blank, wiped, or the only one that holds its copy of its record.
//! - In format 2, the root, the master key, the PIN, the settings and the backup's secrets each have
//!   two equal copies on different pages, and the root lists the records that exist.
//! - Both of the counter's pages have a header.

mod cell;
mod counter;
mod index;
mod mount;
mod page;
mod region;
mod scan;
mod scrub;
mod space;

use embedded_storage::nor_flash::MultiwriteNorFlash;

use self::counter::Counter;
use self::index::{Entry, Index};
use self::page::{PAGES, PAGES_WITH_BORROWED, Page};
use self::region::Region;
use crate::cell::{CHECKSUM, Cell, PAGE_LEN, VALUE};
use crate::damage::Damage;
use crate::key::Key;
use crate::records::{Checkpoint, Error, MAX_RECORD_LEN, Records};
use crate::root::{FIRST_FORMAT, FORMAT, Inventory, ROOT_LEN, Root};
use crate::service::{self, Health, Service};

/// The bytes of flash that a [`LogStore`] takes: 8 KiB of counter, then 256 KiB of records.
pub const REGION_LEN: usize = (counter::PAGES + PAGES) * PAGE_LEN;

/// [`Records`] on NOR flash whose words take two writes between erases.
pub struct LogStore<F> {
    region: Region<F>,
    index: Index,
    pages: [Page; PAGES_WITH_BORROWED],
    counter: Counter,
    /// The highest sequence number in the log.
    sequence: u32,
    format: u8,
    /// Flash has changed since it was last scanned.
    suspect: bool,
    health: Health,
}

impl<F: MultiwriteNorFlash> LogStore<F> {
    /// A store in the [`REGION_LEN`] bytes from `base`, which is the start of a page. It answers
    /// [`Error::Flash`] until it is [mounted](Self::mount).
    pub const fn new(flash: F, base: u32) -> Self {
        Self {
            region: Region::new(flash, base),
            index: Index::new(),
            pages: [Page::RAW; PAGES_WITH_BORROWED],
            counter: Counter::new(),
            sequence: 0,
            format: FORMAT,
            suspect: false,
            health: Health::UNMOUNTED,
        }
    }

    /// The flash, for work outside the store's region.
    pub fn flash_mut(&mut self) -> &mut F {
        &mut self.region.flash
    }

    fn fetch(&mut self, key: Key, out: &mut [u8; MAX_RECORD_LEN]) -> Result<usize, Error> {
        let mut cell = Cell::new();
        for entry in Entry::copies(key) {
            let Some(place) = self.index.current(entry) else {
                continue;
            };
            cell.load(&mut self.region, place.address())?;
            let header = cell.mend().filter(|header| header.key == entry.number());
            self.suspect |= !header.is_some_and(|header| header.certain);
            if let Some(header) = header {
                out[..header.len].copy_from_slice(cell.value(header));
                return Ok(header.len);
            }
        }
        self.health.missing(key, self.index.copies(key) > 0)
    }

    /// Writes each copy of a record, under one sequence number. At any moment two pages hold it.
    ///
    /// The second copy goes first, so the first write of a migration makes the first release refuse
    /// the store. It never sees copies that it would leave to go stale.
    fn append(
        &mut self,
        key: Key,
        tag: u16,
        value: &[u8],
        checkpoint: Checkpoint,
    ) -> Result<(), Error> {
        self.sequence = self.sequence.wrapping_add(1);
        for entry in Entry::copies(key).rev() {
            if self.format == FIRST_FORMAT && entry != Entry::first(key) {
                continue;
            }
            let place = self.allocate(entry, checkpoint)?;
            let mut cell = Cell::new();
            cell.encode(self.sequence, entry.number(), tag, value);
            cell.store(&mut self.region, place.address())?;
            if let Some(old) = self.index.place(entry) {
                cell.wipe(&mut self.region, old.address())?;
            }
            self.index.insert(entry, place, tag, value.len());
            checkpoint();
        }
        Ok(())
    }

    /// The root as it should be.
    fn root(&self, without: Option<Key>) -> Root {
        let has_value =
            |key| Some(key) != without && Entry::copies(key).any(|it| self.index.has_value(it));
        Root {
            resetting: false,
            ceiling: self.counter.ceiling,
            inventory: (self.format > FIRST_FORMAT)
                .then(|| Inventory::new(self.health.damage, &has_value)),
        }
    }

    fn write_root(&mut self, root: &Root, checkpoint: Checkpoint) -> Result<(), Error> {
        self.append(Key::ROOT, 0, root.encode(&mut [0; ROOT_LEN]), checkpoint)
    }
}

impl<F: MultiwriteNorFlash> Service for LogStore<F> {
    fn health(&mut self) -> &mut Health {
        &mut self.health
    }

    fn prepare(&mut self, checkpoint: Checkpoint) -> Result<(), Error> {
        if self.suspect {
            self.repair(checkpoint)?;
        }
        // Only a store on trial can lack one.
        self.has_free_page()
            .then_some(())
            .ok_or(Error::FailedClosed)
    }

    fn put(
        &mut self,
        key: Key,
        tag: u16,
        value: &[u8],
        checkpoint: Checkpoint,
    ) -> Result<(), Error> {
        let has_second_copy = Entry::first(key).other().is_some();
        if !value.is_empty() || key.stays_when_empty() || has_second_copy {
            return self.append(key, tag, value, checkpoint);
        }
        if let Some(place) = self.index.place(Entry::first(key)) {
            Cell::new().wipe(&mut self.region, place.address())?;
            self.index.remove(Entry::first(key));
            checkpoint();
        }
        Ok(())
    }

    fn save_inventory(
        &mut self,
        without: Option<Key>,
        checkpoint: Checkpoint,
    ) -> Result<(), Error> {
        match self.format {
            FIRST_FORMAT => Ok(()),
            _ => self.write_root(&self.root(without), checkpoint),
        }
    }
}

impl<F: MultiwriteNorFlash> Records for LogStore<F> {
    fn status(&self) -> Result<(), Error> {
        self.health.status
    }

    fn format(&self) -> u8 {
        self.format
    }

    fn tag(&self, key: Key) -> Option<u16> {
        self.status().ok().and_then(|()| self.index.tag(key))
    }

    fn read(&mut self, key: Key, out: &mut [u8; MAX_RECORD_LEN]) -> Result<usize, Error> {
        self.guarded(|store| store.fetch(key, out))
    }

    fn peek(&mut self, key: Key, out: &mut [u8]) -> Result<(), Error> {
        self.guarded(|store| {
            let place = store.index.place(Entry::first(key)).ok_or(Error::Lost)?;
            if out.len() > MAX_RECORD_LEN {
                return Err(Error::OutOfRange);
            }
            store.region.read(place.address() + VALUE, out)
        })
    }

    fn passkeys_checksum(&mut self) -> Result<u32, Error> {
        self.guarded(|store| {
            let mut places = Key::passkeys().filter_map(|key| store.index.place(Entry::first(key)));
            places.try_fold(0u32, |sum, place| {
                Ok(sum.wrapping_add(store.region.read_word(place.address() + CHECKSUM)?))
            })
        })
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
        self.status().map(|()| self.counter.value())
    }

    fn tick(&mut self, checkpoint: Checkpoint) -> Result<u32, Error> {
        self.guarded(|store| {
            if store.suspect || !store.counter.can_tick() {
                store.prepare(checkpoint)?;
            }
            if !store.counter.can_tick() {
                store.counter.begin_epoch(&mut store.region, checkpoint)?;
                store.write_root(&store.root(None), checkpoint)?;
            }
            store.counter.tick(&mut store.region)
        })
    }

    fn check(&mut self, checkpoint: Checkpoint) -> Result<(), Error> {
        self.guarded(|store| store.repair(checkpoint))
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
