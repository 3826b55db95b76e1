//! The store for NOR flash: a log of fixed-size cells, and the counter before it.
//!
//! A change appends the new record, commits it with its last word, and zeroes the old one. Cells
//! have one size so that damage cannot hide the records behind it, no value can pass for a record,
//! and the capacity does not depend on what is stored.

mod cell;
mod counter;
mod index;
mod mount;
mod page;
mod region;
mod space;

use embedded_storage::nor_flash::MultiwriteNorFlash;

use self::counter::Counter;
use self::index::Index;
use self::page::{PAGES, Page};
use self::region::Region;
use crate::cell::{Cell, PAGE_LEN, VALUE};
use crate::service::Service;
use crate::{Checkpoint, Error, Key, MAX_RECORD_LEN, Records};

/// The bytes of flash that a [`LogStore`] takes: 8 KiB of counter, then 256 KiB of records.
pub const REGION_LEN: usize = (counter::PAGES + PAGES) * PAGE_LEN;

/// [`Records`] on NOR flash whose words take two writes between erases.
pub struct LogStore<F> {
    region: Region<F>,
    index: Index,
    pages: [Page; PAGES],
    counter: Counter,
    /// The highest sequence number in the log.
    sequence: u32,
    status: Result<(), Error>,
}

impl<F: MultiwriteNorFlash> LogStore<F> {
    /// A store in the [`REGION_LEN`] bytes from `base`, which is the start of a page. It answers
    /// [`Error::Flash`] until it is [mounted](Self::mount).
    pub const fn new(flash: F, base: u32) -> Self {
        Self {
            region: Region::new(flash, base),
            index: Index::new(),
            pages: [Page::RAW; PAGES],
            counter: Counter::new(),
            sequence: 0,
            status: Err(Error::Flash),
        }
    }

    /// The flash, for work outside the store's region.
    pub fn flash_mut(&mut self) -> &mut F {
        &mut self.region.flash
    }

    fn fetch(&mut self, key: Key, out: &mut [u8; MAX_RECORD_LEN]) -> Result<usize, Error> {
        let Some(place) = self.index.place(key) else {
            return Ok(0);
        };
        let mut cell = Cell::new();
        cell.load(&mut self.region, place.address())?;
        match cell.header() {
            Some(header) if header.key == key.number() => {
                out[..header.len].copy_from_slice(cell.value(header));
                Ok(header.len)
            }
            _ if key.is_vital() => Err(Error::FailedClosed),
            _ => Err(Error::Lost),
        }
    }

    fn append(
        &mut self,
        key: Key,
        tag: u16,
        value: &[u8],
        checkpoint: Checkpoint,
    ) -> Result<(), Error> {
        let place = self.allocate(checkpoint)?;
        self.sequence = self.sequence.wrapping_add(1);
        let mut cell = Cell::new();
        cell.encode(self.sequence, key.number(), tag, value);
        cell.store(&mut self.region, place.address())?;
        if let Some(old) = self.index.place(key) {
            cell.wipe(&mut self.region, old.address())?;
        }
        self.index.insert(key, place, tag, value.len());
        checkpoint();
        Ok(())
    }

    fn remove(&mut self, key: Key, checkpoint: Checkpoint) -> Result<(), Error> {
        if let Some(place) = self.index.place(key) {
            Cell::new().wipe(&mut self.region, place.address())?;
            self.index.remove(key);
            checkpoint();
        }
        Ok(())
    }
}

impl<F> Service for LogStore<F> {
    fn status_mut(&mut self) -> &mut Result<(), Error> {
        &mut self.status
    }
}

impl<F: MultiwriteNorFlash> Records for LogStore<F> {
    fn status(&self) -> Result<(), Error> {
        self.status
    }

    fn tag(&self, key: Key) -> Option<u16> {
        self.status.ok().and_then(|()| self.index.tag(key))
    }

    fn read(&mut self, key: Key, out: &mut [u8; MAX_RECORD_LEN]) -> Result<usize, Error> {
        self.guarded(|store| store.fetch(key, out))
    }

    fn peek(&mut self, key: Key, out: &mut [u8]) -> Result<(), Error> {
        self.guarded(|store| {
            let place = store.index.place(key).ok_or(Error::Lost)?;
            if out.len() > MAX_RECORD_LEN {
                return Err(Error::OutOfRange);
            }
            store.region.read(place.address() + VALUE, out)
        })
    }

    fn write(
        &mut self,
        key: Key,
        tag: u16,
        value: &[u8],
        checkpoint: Checkpoint,
    ) -> Result<(), Error> {
        self.guarded(|store| match value.len() {
            // A vital record stays, empty, so that a missing one always means damage.
            0 if !key.is_vital() => store.remove(key, checkpoint),
            0..=MAX_RECORD_LEN => store.append(key, tag, value, checkpoint),
            _ => Err(Error::OutOfRange),
        })
    }

    fn counter(&self) -> Result<u32, Error> {
        self.status.map(|()| self.counter.value())
    }

    fn tick(&mut self, checkpoint: Checkpoint) -> Result<u32, Error> {
        self.guarded(|store| {
            if !store.counter.can_tick() {
                store.counter.begin_epoch(&mut store.region, checkpoint)?;
                store.write_root(mount::Phase::Ready, checkpoint)?;
            }
            store.counter.tick(&mut store.region)
        })
    }

    fn reset(&mut self, checkpoint: Checkpoint) -> Result<(), Error> {
        if matches!(self.status, Ok(()) | Err(Error::FailedClosed)) {
            self.status = self.start_afresh(self.status.is_err(), checkpoint);
        }
        self.status
    }
}
