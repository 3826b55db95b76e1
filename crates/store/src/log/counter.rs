//! The signature counter: two pages that mirror each other, and one word in each for a tick.
//!
//! A page is a magic word, a word that retires it, an epoch and its complement, and then ticks.
//! Its value is the epoch's first value plus the position of the last word that is not blank, so a
//! torn tick can only count. The counter is the higher of the two pages. The log keeps the value at
//! which the epoch ends, and the counter jumps there if both pages are lost.

use embedded_storage::nor_flash::MultiwriteNorFlash;

use super::region::{COUNTER_MAGIC as MAGIC, Region};
use crate::cell::{ERASED, PAGE_LEN, WORD};
use crate::records::{Checkpoint, Error};

pub(super) const PAGES: usize = 2;

const EPOCH: usize = 2 * WORD;
const NOT_EPOCH: usize = 3 * WORD;
const FIRST_TICK: usize = 4 * WORD;
const TICKS_PER_EPOCH: u32 = ((PAGE_LEN - FIRST_TICK) / WORD) as u32;
const LAST_EPOCH: u32 = u32::MAX / TICKS_PER_EPOCH - 1;

pub(super) struct Counter {
    value: u32,
    /// The end of the epoch, as the log has it.
    pub(super) ceiling: u32,
    /// The value at which each page's epoch ends, or zero for a page with no header.
    ends: [u32; PAGES],
    /// The page that holds the value, if only one does.
    leader: usize,
}

impl Counter {
    pub(super) const fn new() -> Self {
        Self {
            value: 0,
            ceiling: 0,
            ends: [0; PAGES],
            leader: 0,
        }
    }

    pub(super) fn load<F: MultiwriteNorFlash>(
        region: &mut Region<F>,
        ceiling: u32,
    ) -> Result<Self, Error> {
        let mut counter = Self {
            ceiling,
            ..Self::new()
        };
        for page in 0..PAGES {
            let at = page * PAGE_LEN;
            let epoch = region.read_word(at + EPOCH)?;
            if !region.in_use(at, MAGIC)?
                || region.read_word(at + NOT_EPOCH)? != !epoch
                || epoch > LAST_EPOCH
            {
                continue;
            }
            let mut ticks = TICKS_PER_EPOCH;
            while ticks > 0 && region.read_word(tick_address(page, ticks - 1))? == ERASED {
                ticks -= 1;
            }
            counter.ends[page] = (epoch + 1) * TICKS_PER_EPOCH;
            let value = epoch * TICKS_PER_EPOCH + ticks;
            if value > counter.value {
                (counter.value, counter.leader) = (value, page);
            }
        }
        if counter.ends.iter().all(|&end| end < ceiling) {
            counter.value = ceiling;
        }
        Ok(counter)
    }

    pub(super) fn value(&self) -> u32 {
        self.value
    }

    /// Whether either page has a header, which shows that a store was once set up here.
    pub(super) fn exists(&self) -> bool {
        self.ends != [0; PAGES]
    }

    /// Whether both pages and the log agree on an epoch that has a tick left.
    pub(super) fn can_tick(&self) -> bool {
        self.ends == [self.ceiling; PAGES] && self.value < self.ceiling
    }

    /// Moves both pages to the first epoch that lowers nothing. The caller then puts the new
    /// ceiling in the log.
    pub(super) fn begin_epoch<F: MultiwriteNorFlash>(
        &mut self,
        region: &mut Region<F>,
        checkpoint: Checkpoint,
    ) -> Result<(), Error> {
        let epoch = self.value.div_ceil(TICKS_PER_EPOCH);
        if epoch > LAST_EPOCH {
            return Err(Error::OutOfRange);
        }
        let end = (epoch + 1) * TICKS_PER_EPOCH;
        // The leader goes last, so that one page always holds the value.
        self.value = epoch * TICKS_PER_EPOCH;
        for page in [1 - self.leader, self.leader] {
            if self.ends[page] != end {
                self.rewrite(region, page, epoch, checkpoint)?;
            }
        }
        self.ceiling = end;
        Ok(())
    }

    /// Gives each page that has no header one, with the count. The ceiling may rise.
    pub(super) fn restore<F: MultiwriteNorFlash>(
        &mut self,
        region: &mut Region<F>,
        checkpoint: Checkpoint,
    ) -> Result<(), Error> {
        let Some(page) = self.ends.iter().position(|&end| end == 0) else {
            return Ok(());
        };
        let end = self.ends[1 - page];
        if end > 0 && end >= self.ceiling {
            return self.rewrite(region, page, end / TICKS_PER_EPOCH - 1, checkpoint);
        }
        match self.begin_epoch(region, checkpoint) {
            // A counter that has run out is no reason to close the store.
            Err(Error::OutOfRange) => Ok(()),
            other => other,
        }
    }

    /// The value is within `epoch`.
    fn rewrite<F: MultiwriteNorFlash>(
        &mut self,
        region: &mut Region<F>,
        page: usize,
        epoch: u32,
        checkpoint: Checkpoint,
    ) -> Result<(), Error> {
        let at = page * PAGE_LEN;
        region.erase(at, checkpoint)?;
        if let Some(last) = self.value.checked_sub(epoch * TICKS_PER_EPOCH + 1) {
            region.write_word(tick_address(page, last), 0)?;
        }
        region.write_word(at + EPOCH, epoch)?;
        region.write_word(at + NOT_EPOCH, !epoch)?;
        region.write_word(at, MAGIC)?;
        self.ends[page] = (epoch + 1) * TICKS_PER_EPOCH;
        Ok(())
    }

    /// Needs [`Counter::can_tick`].
    pub(super) fn tick<F: MultiwriteNorFlash>(
        &mut self,
        region: &mut Region<F>,
    ) -> Result<u32, Error> {
        for page in 0..PAGES {
            region.write_word(tick_address(page, self.value % TICKS_PER_EPOCH), 0)?;
        }
        self.value += 1;
        Ok(self.value)
    }
}

fn tick_address(page: usize, tick: u32) -> usize {
    page * PAGE_LEN + FIRST_TICK + tick as usize * WORD
}
