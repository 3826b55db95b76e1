//! A page of the log: a header of four words, then ten cells.
//!
//! | Word | Field |
//! |---|---|
//! | 0 | Magic: `nk`, the layout version and its complement. Written last after an erase |
//! | 1 | Zero once the page is retired, before its next erase |
//! | 2 | Erase count, and its complement |
//! | 3 | Zero once the page is open: the records that were moved here have all arrived |
//!
//! Word 0 means the same in every format version.

use embedded_storage::nor_flash::MultiwriteNorFlash;

use super::counter;
use super::region::{COUNTER_MAGIC, LOG_MAGIC as MAGIC, Region};
use crate::cell::{CELL_LEN, ERASED, LAYOUT_VERSION, PAGE_LEN, WORD};
use crate::records::{Checkpoint, Error};

pub(super) const PAGES: usize = 64;
pub(super) const CELLS_PER_PAGE: usize = 10;
/// The log's number for the counter's second page, which it borrows when it has no free one.
pub(super) const BORROWED: usize = PAGES;
pub(super) const PAGES_WITH_BORROWED: usize = PAGES + 1;

const WEAR: usize = 2 * WORD;
const OPEN: usize = 3 * WORD;
const HEADER_LEN: usize = 4 * WORD;

const _: () = assert!(HEADER_LEN + CELLS_PER_PAGE * CELL_LEN == PAGE_LEN);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    /// It has no header, so it must be erased before use, however blank it looks.
    Raw,
    /// Erased, and holding no record that counts.
    Spare,
    Open,
    /// The page that can be borrowed, while it is not.
    Counter,
}

/// What RAM holds about a page.
#[derive(Clone, Copy)]
pub(super) struct Page {
    pub(super) state: State,
    /// Cells are taken in order, and this many are gone.
    pub(super) used: u8,
    /// It holds something that must leave the flash, and that zeroing might write a third time.
    pub(super) dirty: bool,
    pub(super) wear: u16,
}

/// A cell's number, counted through all the pages.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Place(pub(super) u16);

impl Place {
    pub(super) const fn new(page: usize, cell: usize) -> Self {
        Self((page * CELLS_PER_PAGE + cell) as u16)
    }

    pub(super) const fn page(self) -> usize {
        self.0 as usize / CELLS_PER_PAGE
    }

    pub(super) const fn address(self) -> usize {
        address(self.page()) + HEADER_LEN + self.0 as usize % CELLS_PER_PAGE * CELL_LEN
    }
}

impl Page {
    pub(super) const RAW: Self = Self {
        state: State::Raw,
        used: 0,
        dirty: false,
        wear: 0,
    };

    pub(super) const COUNTER: Self = Self {
        state: State::Counter,
        ..Self::RAW
    };

    pub(super) fn is_counters<F: MultiwriteNorFlash>(
        region: &mut Region<F>,
        number: usize,
    ) -> Result<bool, Error> {
        Ok(region.read_word(address(number))? == COUNTER_MAGIC)
    }

    pub(super) fn load<F: MultiwriteNorFlash>(
        region: &mut Region<F>,
        number: usize,
    ) -> Result<Self, Error> {
        let at = address(number);
        if let [b'n', b'k', version, complement] = region.read_word(at)?.to_le_bytes()
            && version == !complement
            && version > LAYOUT_VERSION
        {
            return Err(Error::NewerFormat);
        }
        let (true, Some(wear)) = (
            region.in_use(at, MAGIC)?,
            checked(region.read_word(at + WEAR)?),
        ) else {
            return Ok(Self::RAW);
        };
        let state = match region.read_word(at + OPEN)? {
            ERASED => State::Spare,
            _ => State::Open,
        };
        Ok(Self {
            state,
            wear,
            ..Self::RAW
        })
    }

    /// Whether the header has been overwritten. An erase only sets bits, so however it is cut
    /// short, no bit is clear in both the erase count and its complement.
    pub(super) fn is_ruin<F: MultiwriteNorFlash>(
        region: &mut Region<F>,
        number: usize,
    ) -> Result<bool, Error> {
        let wear = region.read_word(address(number) + WEAR)?;
        Ok((wear | wear >> 16) as u16 != u16::MAX && region.read_word(address(number))? != MAGIC)
    }

    /// Makes the page spare.
    pub(super) fn erase<F: MultiwriteNorFlash>(
        &mut self,
        region: &mut Region<F>,
        number: usize,
        checkpoint: Checkpoint,
    ) -> Result<(), Error> {
        let at = address(number);
        let wear = self.wear.saturating_add(1);
        region.erase(at, checkpoint)?;
        region.write_word(at + WEAR, with_complement(wear))?;
        region.write_word(at, MAGIC)?;
        *self = Self {
            state: State::Spare,
            wear,
            ..Self::RAW
        };
        Ok(())
    }

    pub(super) fn open<F: MultiwriteNorFlash>(
        &mut self,
        region: &mut Region<F>,
        number: usize,
    ) -> Result<(), Error> {
        self.state = State::Open;
        region.write_word(address(number) + OPEN, 0)
    }

    pub(super) fn is_free(&self) -> bool {
        matches!(self.state, State::Raw | State::Spare) && !self.dirty
    }

    pub(super) fn has_room(&self) -> bool {
        self.state == State::Open && usize::from(self.used) < CELLS_PER_PAGE
    }
}

const fn address(page: usize) -> usize {
    match page {
        BORROWED => (counter::PAGES - 1) * PAGE_LEN,
        _ => (counter::PAGES + page) * PAGE_LEN,
    }
}

fn with_complement(value: u16) -> u32 {
    u32::from(!value) << 16 | u32::from(value)
}

fn checked(word: u32) -> Option<u16> {
    (word == with_complement(word as u16)).then_some(word as u16)
}
