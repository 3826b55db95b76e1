//! Finding a blank cell: compaction and wear levelling.
//!
//! One page is always kept free. A page's records move there together and count only once it is
//! opened, so no run of power cuts can use up the room that recovery needs.

use embedded_storage::nor_flash::MultiwriteNorFlash;

use super::LogStore;
use super::index::{DOUBLED, Entry};
use super::page::{CELLS_PER_PAGE, PAGES, PAGES_WITH_BORROWED, Page, Place, State};
use crate::cell::Cell;
use crate::key::Key;
use crate::large::IDLE_CHUNKS;
use crate::records::{Checkpoint, Error};

/// Compaction goes on until it has emptied a page that held no more records than this. Without
/// that, records that never change end up spread evenly, and every other write costs an erase.
const FEW_RECORDS: u8 = 2;

/// Records that never change are moved off a page once it is this many erases behind.
const WEAR_GAP: u16 = 32;

// With every key that there may come to be, the pages in use have a dead cell each on average.
const _: () =
    assert!(Key::LIMIT - IDLE_CHUNKS + DOUBLED.len() <= (PAGES - 1) * (CELLS_PER_PAGE - 1));
// Whatever flash holds, there is a dead cell on a page that `top_up` may draw from. Its target was
// the emptiest page, so if it shares a record with n pages, each of them and itself hold n or more.
const _: () = {
    let mut shared = 0;
    while shared <= DOUBLED.len() {
        let elsewhere = Key::COUNT + DOUBLED.len() - shared * (shared + 1);
        assert!(elsewhere < (PAGES - 3 - shared) * CELLS_PER_PAGE);
        shared += 1;
    }
};

impl<F: MultiwriteNorFlash> LogStore<F> {
    /// Takes a blank cell in an open page, but not in the one that has the record's other copy.
    pub(super) fn allocate(
        &mut self,
        entry: Entry,
        checkpoint: Checkpoint,
    ) -> Result<Place, Error> {
        // More than one turn is for cells that have been damaged since the mount.
        for _ in 0..PAGES {
            let taken = self.index.page_of_other(entry);
            let roomy = (0..PAGES).find(|&page| self.pages[page].has_room() && Some(page) != taken);
            let page = match roomy {
                Some(page) => page,
                None if self.free_pages().count() > 1 => {
                    let page = self.spare_page(checkpoint)?;
                    self.pages[page].open(&mut self.region, page)?;
                    page
                }
                None => {
                    self.level_wear(checkpoint)?;
                    self.compact(self.index.page_of_other(entry), checkpoint)?
                }
            };
            if self.skip_to_blank(page)? {
                return Ok(self.take_cell(page));
            }
        }
        Err(Error::Flash)
    }

    /// Returns an open page with room, and with none of the records of `untouched`.
    fn compact(
        &mut self,
        untouched: Option<usize>,
        checkpoint: Checkpoint,
    ) -> Result<usize, Error> {
        let (mut victim, mut live) = self.emptiest_page(&|page| Some(page) != untouched)?;
        loop {
            let target = self.relocate(victim, checkpoint)?;
            if live <= FEW_RECORDS {
                return Ok(target);
            }
            (victim, live) = self.top_up(target, untouched, checkpoint)?;
            if self.pages[target].has_room() {
                return Ok(target);
            }
        }
    }

    /// Fills `target` from the emptiest other page, and returns that and the records left in it.
    ///
    /// This gathers both pages' dead cells there, so it has fewer records than `target` began with.
    pub(super) fn top_up(
        &mut self,
        target: usize,
        untouched: Option<usize>,
        checkpoint: Checkpoint,
    ) -> Result<(usize, u8), Error> {
        let (source, mut live) = self.emptiest_page(&|page| {
            page != target && Some(page) != untouched && !self.index.share_a_record(page, target)
        })?;
        while self.pages[target].has_room()
            && let Some((entry, from)) = self.index.first_in(source)
        {
            self.copy(entry, from, target, checkpoint)?;
            Cell::new().wipe(&mut self.region, from.address())?;
            live -= 1;
            checkpoint();
        }
        Ok((source, live))
    }

    fn level_wear(&mut self, checkpoint: Checkpoint) -> Result<(), Error> {
        let wear = |page: &usize| self.pages[*page].wear;
        let (Some(spare), Some(coldest)) =
            (self.free_pages().next(), self.open_pages().min_by_key(wear))
        else {
            return Ok(());
        };
        if wear(&spare).saturating_sub(wear(&coldest)) > WEAR_GAP {
            self.relocate(coldest, checkpoint)?;
        }
        Ok(())
    }

    /// Moves a page's records to a free page, which it returns open, and erases the page.
    pub(super) fn relocate(&mut self, page: usize, checkpoint: Checkpoint) -> Result<usize, Error> {
        let target = self.spare_page(checkpoint)?;
        while let Some((entry, from)) = self.index.first_in(page) {
            self.copy(entry, from, target, checkpoint)?;
        }
        self.pages[target].open(&mut self.region, target)?;
        self.pages[page].erase(&mut self.region, page, checkpoint)?;
        Ok(target)
    }

    /// A flipped bit stays behind.
    fn copy(
        &mut self,
        entry: Entry,
        from: Place,
        page: usize,
        checkpoint: Checkpoint,
    ) -> Result<(), Error> {
        let to = self.take_cell(page);
        let mut cell = Cell::new();
        cell.load(&mut self.region, from.address())?;
        self.suspect |= cell.mend().is_none();
        cell.store(&mut self.region, to.address())?;
        self.index.moved(entry, to);
        checkpoint();
        Ok(())
    }

    fn take_cell(&mut self, page: usize) -> Place {
        let place = Place::new(page, self.pages[page].used.into());
        self.pages[page].used += 1;
        place
    }

    /// Passes over the cells that should be blank and are not, and says whether one is left.
    fn skip_to_blank(&mut self, page: usize) -> Result<bool, Error> {
        while self.pages[page].has_room() && !self.is_blank(page, self.pages[page].used.into())? {
            self.pages[page].used += 1;
            self.suspect = true;
        }
        Ok(self.pages[page].has_room())
    }

    fn is_blank(&mut self, page: usize, position: usize) -> Result<bool, Error> {
        let mut cell = Cell::new();
        cell.load(&mut self.region, Place::new(page, position).address())?;
        Ok(cell.is_blank())
    }

    /// A free page, erased: the least worn of those that are already, if there are any.
    pub(super) fn spare_page(&mut self, checkpoint: Checkpoint) -> Result<usize, Error> {
        let page = self
            .free_pages()
            .min_by_key(|&page| (self.pages[page].state == State::Raw, self.pages[page].wear))
            .ok_or(Error::FailedClosed)?;
        // It may have been damaged since it was erased.
        let mut is_ready = self.pages[page].state == State::Spare
            && Page::load(&mut self.region, page)?.state == State::Spare;
        for position in 0..CELLS_PER_PAGE {
            is_ready = is_ready && self.is_blank(page, position)?;
        }
        if !is_ready {
            self.pages[page].erase(&mut self.region, page, checkpoint)?;
        }
        Ok(page)
    }

    /// Of the open pages that are `eligible`, the one with the fewest records, and their number.
    pub(super) fn emptiest_page(
        &self,
        eligible: &dyn Fn(usize) -> bool,
    ) -> Result<(usize, u8), Error> {
        let live = self.index.census();
        self.open_pages()
            .filter(|&page| eligible(page))
            .min_by_key(|&page| (live[page], self.pages[page].wear))
            .map(|page| (page, live[page]))
            .ok_or(Error::FailedClosed)
    }

    fn open_pages(&self) -> impl Iterator<Item = usize> {
        (0..PAGES_WITH_BORROWED).filter(|&page| self.pages[page].state == State::Open)
    }

    pub(super) fn free_pages(&self) -> impl Iterator<Item = usize> {
        (0..PAGES_WITH_BORROWED).filter(|&page| self.pages[page].is_free())
    }

    pub(super) fn has_free_page(&self) -> bool {
        self.free_pages().next().is_some()
    }
}
