//! Cleaning up after a power cut or damage: getting a free page back, and erasing the dirty ones.

use embedded_storage::nor_flash::MultiwriteNorFlash;

use super::LogStore;
use super::counter::Counter;
use super::page::{BORROWED, PAGES_WITH_BORROWED, Page, State};
use crate::records::{Checkpoint, Error};
use crate::root::FIRST_FORMAT;

impl<F: MultiwriteNorFlash> LogStore<F> {
    /// Frees a page by the cheapest means, and says whether it could. It always can, unless the
    /// store is on trial.
    pub(super) fn find_free_page(&mut self, checkpoint: Checkpoint) -> Result<bool, Error> {
        self.erase_dead_pages(checkpoint)?;
        // With damaged headers, the scan may have taken an interrupted move's records from both of
        // its pages. One of those is not needed.
        for page in 0..PAGES_WITH_BORROWED {
            if !self.has_free_page() && self.pages[page].dirty {
                self.scan(Some(page), checkpoint)?;
                self.erase_dead_pages(checkpoint)?;
            }
        }
        // Every page holds records, and there may be no blank cell to move one to. The counter can
        // spare a page, since it has another, and the root has its ceiling. The first release would
        // not look there.
        let may_borrow = self.format > FIRST_FORMAT && self.pages[BORROWED].state == State::Counter;
        if !self.has_free_page() && may_borrow {
            self.pages[BORROWED].state = State::Raw;
        }
        match self.has_free_page() {
            false if self.format > FIRST_FORMAT => Err(Error::FailedClosed),
            found => Ok(found),
        }
    }

    /// Erases the dirty pages that hold no record, and a clean one too if none is free otherwise.
    pub(super) fn erase_dead_pages(&mut self, checkpoint: Checkpoint) -> Result<(), Error> {
        let live = self.index.census();
        for page in (0..PAGES_WITH_BORROWED).filter(|&page| live[page] == 0) {
            if self.pages[page].dirty {
                self.pages[page].erase(&mut self.region, page, checkpoint)?;
            }
        }
        if !self.has_free_page()
            && let Ok((page, 0)) = self.emptiest_page(&|_| true)
        {
            self.pages[page].erase(&mut self.region, page, checkpoint)?;
        }
        Ok(())
    }

    /// Moves the records off each dirty page, and off the borrowed one. It needs a free page.
    pub(super) fn scrub(&mut self, checkpoint: Checkpoint) -> Result<(), Error> {
        for page in 0..PAGES_WITH_BORROWED {
            if self.pages[page].dirty {
                self.relocate(page, checkpoint)?;
            }
        }
        if self.pages[BORROWED].state != State::Counter {
            self.return_borrowed_page(checkpoint)?;
        }
        Ok(())
    }

    /// Packs the records until they fit with a page to spare. The caller restores the counter.
    fn return_borrowed_page(&mut self, checkpoint: Checkpoint) -> Result<(), Error> {
        while self.free_pages().count() < 2 {
            match self.emptiest_page(&|_| true)? {
                (page, 0) => self.pages[page].erase(&mut self.region, page, checkpoint)?,
                (page, _) => {
                    let target = self.relocate(page, checkpoint)?;
                    self.top_up(target, None, checkpoint)?;
                }
            }
        }
        if self.pages[BORROWED].state == State::Open {
            self.relocate(BORROWED, checkpoint)?;
        }
        self.pages[BORROWED] = Page::COUNTER;
        self.counter = Counter::load(&mut self.region, self.counter.ceiling)?;
        Ok(())
    }
}
