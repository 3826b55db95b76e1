//! The store for a driver that erases and rewrites a whole page at each write.
//!
//! A power cut can lose that page, so every cell has a twin in the next page. A change writes the
//! first and then the second, and mounting completes or undoes it from whichever is whole.
//!
//! Each key has a fixed pair of cells, apart from the PIN's record, which changes most. That one
//! moves round a ring of pages, and carries the store's own state: its tag tells of a reset in
//! progress, and its sequence number bounds the counter, so that few ticks need a write.

use embedded_storage::Storage;
use subtle::ConstantTimeEq;

use crate::cell::{CELL_LEN, Cell, Content, FORMAT_VERSION, Header, PAGE_LEN, VALUE};
use crate::service::{Service, tidy_large_values};
use crate::{Checkpoint, Error, Key, MAX_RECORD_LEN, Records};

const CELLS_PER_PAGE: usize = PAGE_LEN / CELL_LEN;
const RING_PAIRS: usize = 7;
const WRITES_PER_RING_PAIR: u32 = 32;
const TICKS_PER_SEQUENCE: u32 = 256;
const READY: u16 = 0;
const RESETTING: u16 = 1;

/// The bytes of storage that a [`MirrorStore`] takes: 512 KiB.
pub const MIRROR_LEN: usize = 2 * PAGE_LEN * (RING_PAIRS + Key::COUNT.div_ceil(CELLS_PER_PAGE));

/// [`Records`] on storage that may lose the whole 4 KiB page that it is writing to.
pub struct MirrorStore<S> {
    storage: S,
    tags: [Option<u16>; Key::COUNT],
    /// Of the record in the ring.
    sequence: u32,
    counter: u32,
    status: Result<(), Error>,
}

impl<S: Storage> MirrorStore<S> {
    /// A store in the first [`MIRROR_LEN`] bytes of `storage`, which start at a page. It answers
    /// [`Error::Flash`] until it is [mounted](Self::mount).
    pub const fn new(storage: S) -> Self {
        Self {
            storage,
            tags: [None; Key::COUNT],
            sequence: 0,
            counter: 0,
            status: Err(Error::Flash),
        }
    }

    /// As [`LogStore::mount`](crate::LogStore::mount).
    pub fn mount(&mut self, checkpoint: Checkpoint) {
        self.status = self.recover(checkpoint);
        self.counter = self.ceiling();
        tidy_large_values(self, checkpoint);
    }

    fn recover(&mut self, checkpoint: Checkpoint) -> Result<(), Error> {
        let (mut cell, mut blank, mut has_vitals) = (Cell::new(), true, true);
        self.sequence = 0;
        for key in fixed_keys() {
            let header = self.load_either(key, &mut cell)?;
            self.note(key, header);
            self.sequence = self.sequence.max(header.map_or(0, |it| it.sequence));
            has_vitals &= header.is_some() || !key.is_vital();
            blank &= is_blank(&cell);
            checkpoint();
        }
        let newest = self.newest_in_ring(&mut cell)?;
        self.note(Key::PIN, newest);
        match newest.map(|header| header.tag) {
            Some(READY) if has_vitals => {
                self.spread(&cell, checkpoint)?;
                self.repair(checkpoint)
            }
            Some(RESETTING) => self.start_afresh(checkpoint),
            None if blank => self.start_afresh(checkpoint),
            _ => Err(Error::FailedClosed),
        }
    }

    /// All first pages are made whole before any second one is touched.
    fn repair(&mut self, checkpoint: Checkpoint) -> Result<(), Error> {
        let mut cell = Cell::new();
        for twin in 0..2 {
            for key in fixed_keys() {
                if self.load_either(key, &mut cell)?.is_none() {
                    cell = Cell::new();
                }
                self.ensure(self.addresses(key)[twin], &cell, checkpoint)?;
            }
        }
        Ok(())
    }

    fn start_afresh(&mut self, checkpoint: Checkpoint) -> Result<(), Error> {
        // After a cut or damage, the page that is written next could hold the only copy.
        let mut cell = Cell::new();
        if self.newest_in_ring(&mut cell)?.is_some() {
            self.spread(&cell, checkpoint)?;
        }
        self.advance(RESETTING, &[], checkpoint)?;
        for key in fixed_keys() {
            self.replace(key, 0, &[], checkpoint)?;
        }
        self.advance(READY, &[], checkpoint)
    }

    fn replace(
        &mut self,
        key: Key,
        tag: u16,
        value: &[u8],
        checkpoint: Checkpoint,
    ) -> Result<(), Error> {
        let mut cell = Cell::new();
        // A vital record stays, empty, so that a missing one always means damage.
        if !value.is_empty() || key.is_vital() {
            cell.encode(self.sequence, key.number(), tag, value);
        }
        for at in self.addresses(key) {
            self.ensure(at, &cell, checkpoint)?;
        }
        self.note(key, cell.header());
        Ok(())
    }

    /// Writes the ring's next record.
    fn advance(&mut self, phase: u16, pin: &[u8], checkpoint: Checkpoint) -> Result<(), Error> {
        let mut cell = Cell::new();
        self.sequence = self.sequence.checked_add(1).ok_or(Error::Flash)?;
        cell.encode(self.sequence, Key::PIN.number(), phase, pin);
        self.note(Key::PIN, cell.header());
        self.spread(&cell, checkpoint)
    }

    /// Leaves `cell` in its pair of the ring, and nothing in the others.
    fn spread(&mut self, cell: &Cell, checkpoint: Checkpoint) -> Result<(), Error> {
        let home = self.addresses(Key::PIN);
        for at in home {
            self.ensure(at, cell, checkpoint)?;
        }
        ring()
            .filter(|at| !home.contains(at))
            .try_for_each(|at| self.ensure(at, &Cell::new(), checkpoint))
    }

    fn newest_in_ring(&mut self, cell: &mut Cell) -> Result<Option<Header>, Error> {
        let mut newest = None;
        for at in ring() {
            newest = newest.max(self.load(at, cell)?.map(|header| (header.sequence, at)));
        }
        let Some((sequence, at)) = newest else {
            return Ok(None);
        };
        self.sequence = sequence;
        self.load(at, cell)
    }

    /// Writes `cell` unless it is there already. Worn flash fails silently, so it is read back.
    fn ensure(&mut self, at: usize, cell: &Cell, checkpoint: Checkpoint) -> Result<(), Error> {
        checkpoint();
        if !self.holds(at, cell)? {
            self.storage
                .write(at as u32, &cell.0)
                .or(Err(Error::Flash))?;
            checkpoint();
            self.holds(at, cell)?.then_some(()).ok_or(Error::Flash)?;
        }
        Ok(())
    }

    fn holds(&mut self, at: usize, cell: &Cell) -> Result<bool, Error> {
        let mut found = Cell::new();
        self.storage
            .read(at as u32, &mut found.0)
            .or(Err(Error::Flash))?;
        Ok(if is_blank(cell) {
            is_blank(&found)
        } else {
            found.0.ct_eq(&cell.0).into()
        })
    }

    fn load_either(&mut self, key: Key, cell: &mut Cell) -> Result<Option<Header>, Error> {
        for at in self.addresses(key) {
            if let Some(header) = self.load(at, cell)?.filter(|it| it.key == key.number()) {
                return Ok(Some(header));
            }
        }
        Ok(None)
    }

    fn load(&mut self, at: usize, cell: &mut Cell) -> Result<Option<Header>, Error> {
        self.storage
            .read(at as u32, &mut cell.0)
            .or(Err(Error::Flash))?;
        match cell.header() {
            Some(header) if header.version > FORMAT_VERSION.into() => Err(Error::NewerFormat),
            header => Ok(header),
        }
    }

    fn note(&mut self, key: Key, header: Option<Header>) {
        let tag = header
            .filter(|it| it.len > 0)
            .map(|it| key.slot().map_or(0, |_| it.tag));
        self.tags[usize::from(key.number())] = tag;
    }

    fn addresses(&self, key: Key) -> [usize; 2] {
        let number = usize::from(key.number());
        let (pair, position) = match key {
            Key::PIN => (
                (self.sequence / WRITES_PER_RING_PAIR) as usize % RING_PAIRS,
                0,
            ),
            _ => (
                RING_PAIRS + number / CELLS_PER_PAGE,
                number % CELLS_PER_PAGE,
            ),
        };
        [0, 1].map(|twin| (2 * pair + twin) * PAGE_LEN + position * CELL_LEN)
    }

    fn ceiling(&self) -> u32 {
        self.sequence.saturating_mul(TICKS_PER_SEQUENCE)
    }
}

fn fixed_keys() -> impl Iterator<Item = Key> {
    Key::all().filter(|&key| key != Key::ROOT && key != Key::PIN)
}

fn ring() -> impl Iterator<Item = usize> {
    (0..2 * RING_PAIRS).map(|page| page * PAGE_LEN)
}

/// A kernel may hand over storage that is erased or zeroed.
fn is_blank(cell: &Cell) -> bool {
    matches!(cell.content(), Content::Blank | Content::Wiped)
}

impl<S> Service for MirrorStore<S> {
    fn status_mut(&mut self) -> &mut Result<(), Error> {
        &mut self.status
    }
}

impl<S: Storage> Records for MirrorStore<S> {
    fn status(&self) -> Result<(), Error> {
        self.status
    }

    fn tag(&self, key: Key) -> Option<u16> {
        self.status.ok().and(self.tags[usize::from(key.number())])
    }

    fn read(&mut self, key: Key, out: &mut [u8; MAX_RECORD_LEN]) -> Result<usize, Error> {
        self.guarded(|store| {
            if store.tag(key).is_none() {
                return Ok(0);
            }
            let mut cell = Cell::new();
            let lost = if key.is_vital() {
                Error::FailedClosed
            } else {
                Error::Lost
            };
            let header = store.load_either(key, &mut cell)?.ok_or(lost)?;
            out[..header.len].copy_from_slice(cell.value(header));
            Ok(header.len)
        })
    }

    fn peek(&mut self, key: Key, out: &mut [u8]) -> Result<(), Error> {
        self.guarded(|store| {
            store.tag(key).ok_or(Error::Lost)?;
            if out.len() > MAX_RECORD_LEN {
                return Err(Error::OutOfRange);
            }
            let [at, _] = store.addresses(key);
            store
                .storage
                .read((at + VALUE) as u32, out)
                .or(Err(Error::Flash))
        })
    }

    fn write(
        &mut self,
        key: Key,
        tag: u16,
        value: &[u8],
        checkpoint: Checkpoint,
    ) -> Result<(), Error> {
        self.guarded(|store| match key {
            _ if value.len() > MAX_RECORD_LEN => Err(Error::OutOfRange),
            _ if value.is_empty() && store.tag(key).is_none() => Ok(()),
            Key::PIN => store.advance(READY, value, checkpoint),
            _ => store.replace(key, tag, value, checkpoint),
        })
    }

    fn counter(&self) -> Result<u32, Error> {
        self.status.map(|()| self.counter)
    }

    fn tick(&mut self, checkpoint: Checkpoint) -> Result<u32, Error> {
        self.guarded(|store| {
            let next = store.counter.checked_add(1).ok_or(Error::OutOfRange)?;
            if next > store.ceiling() {
                let mut cell = Cell::new();
                let header = store
                    .load_either(Key::PIN, &mut cell)?
                    .ok_or(Error::FailedClosed)?;
                store.advance(READY, cell.value(header), checkpoint)?;
            }
            store.counter = next;
            Ok(next)
        })
    }

    fn reset(&mut self, checkpoint: Checkpoint) -> Result<(), Error> {
        if matches!(self.status, Ok(()) | Err(Error::FailedClosed)) {
            self.status = self.start_afresh(checkpoint);
        }
        self.status
    }
}
