//! Power-up and reset: reading the log, and finishing what a power cut interrupted.

use embedded_storage::nor_flash::MultiwriteNorFlash;

use super::LogStore;
use super::counter::Counter;
use super::page::{CELLS_PER_PAGE, PAGES, Page, Place, State};
use crate::cell::{Cell, Content, FORMAT_VERSION, Header};
use crate::service::tidy_large_values;
use crate::{Checkpoint, Error, Key, MAX_RECORD_LEN};

/// The first byte of the root record. The counter's ceiling follows it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Ready = 0,
    /// No other record counts.
    Resetting = 1,
}

impl<F: MultiwriteNorFlash> LogStore<F> {
    /// Reads the log, and finishes whatever a power cut interrupted. Flash that has never held a
    /// store is set up as an empty one. [`Records::status`](crate::Records::status) tells how it
    /// went; a store that is damaged or newer is left as it was found.
    pub fn mount(&mut self, checkpoint: Checkpoint) {
        self.status = self.recover(checkpoint);
        tidy_large_values(self, checkpoint);
    }

    fn recover(&mut self, checkpoint: Checkpoint) -> Result<(), Error> {
        self.scan(checkpoint)?;
        let (phase, ceiling) = self.read_root()?.unzip();
        self.counter = Counter::load(&mut self.region, ceiling.unwrap_or(0))?;
        let has_vitals = Key::VITAL
            .iter()
            .all(|&key| self.index.place(key).is_some());
        let never_set_up = self.index.records().next().is_none() && !self.counter.exists();
        match phase {
            Some(Phase::Ready) if has_vitals => self.scrub(checkpoint),
            Some(Phase::Resetting) => self.finish_reset(checkpoint),
            None if never_set_up => self.start_afresh(true, checkpoint),
            _ => Err(Error::FailedClosed),
        }
    }

    fn scan(&mut self, checkpoint: Checkpoint) -> Result<(), Error> {
        self.index.keep_only_root();
        self.index.remove(Key::ROOT);
        self.sequence = 0;
        for number in 0..PAGES {
            self.pages[number] = Page::load(&mut self.region, number)?;
        }
        let most_wear = self.pages.iter().map(|page| page.wear).max().unwrap_or(0);
        let mut cell = Cell::new();
        for number in 0..PAGES {
            for position in 0..CELLS_PER_PAGE {
                let place = Place::new(number, position);
                cell.load(&mut self.region, place.address())?;
                match cell.content() {
                    Content::Blank => continue,
                    Content::Wiped => {}
                    Content::Debris => self.pages[number].dirty = true,
                    Content::Record(header) => self.admit(header, place, &mut cell)?,
                }
                self.pages[number].used = position as u8 + 1;
            }
            let page = &mut self.pages[number];
            page.dirty |= page.used > 0 && page.state != State::Open;
            if page.state == State::Raw {
                page.wear = most_wear;
            }
            checkpoint();
        }
        Ok(())
    }

    /// Indexes a record, unless another copy outranks it. The loser's page is dirty.
    fn admit(&mut self, header: Header, place: Place, scratch: &mut Cell) -> Result<(), Error> {
        let key = Key::from_number(header.key)
            .filter(|_| header.version <= FORMAT_VERSION.into())
            .ok_or(Error::NewerFormat)?;
        self.sequence = self.sequence.max(header.sequence);
        if let Some(rival) = self.index.place(key) {
            scratch.load(&mut self.region, rival.address())?;
            let rival_sequence = scratch.header().map(|header| header.sequence);
            // Copies of one write tie on the sequence number. An open page has all the records
            // that were being moved, so preferring it leaves the other page with none.
            let is_open = |place: Place| self.pages[place.page()].state == State::Open;
            if (rival_sequence, is_open(rival)) >= (Some(header.sequence), is_open(place)) {
                self.pages[place.page()].dirty = true;
                return Ok(());
            }
            self.pages[rival.page()].dirty = true;
        }
        self.index.insert(key, place, header.tag, header.len);
        Ok(())
    }

    fn read_root(&mut self) -> Result<Option<(Phase, u32)>, Error> {
        let mut root = [0; MAX_RECORD_LEN];
        let len = self.fetch(Key::ROOT, &mut root)?;
        Ok(match root[..len] {
            [0, a, b, c, d] => Some((Phase::Ready, u32::from_le_bytes([a, b, c, d]))),
            [1, a, b, c, d] => Some((Phase::Resetting, u32::from_le_bytes([a, b, c, d]))),
            _ => None,
        })
    }

    pub(super) fn write_root(&mut self, phase: Phase, checkpoint: Checkpoint) -> Result<(), Error> {
        let [a, b, c, d] = self.counter.ceiling.to_le_bytes();
        self.append(Key::ROOT, 0, &[phase as u8, a, b, c, d], checkpoint)
    }

    pub(super) fn start_afresh(
        &mut self,
        closed: bool,
        checkpoint: Checkpoint,
    ) -> Result<(), Error> {
        if closed {
            // A store that is out of service may have no room for the intent, and stays out of
            // service wherever this is cut short.
            self.discard_records(checkpoint)?;
        }
        self.write_root(Phase::Resetting, checkpoint)?;
        self.finish_reset(checkpoint)
    }

    fn finish_reset(&mut self, checkpoint: Checkpoint) -> Result<(), Error> {
        self.discard_records(checkpoint)?;
        for key in Key::VITAL {
            self.append(key, 0, &[], checkpoint)?;
        }
        if !self.counter.exists() {
            match self.counter.begin_epoch(&mut self.region, checkpoint) {
                // A counter that has run out is no reason to refuse a reset.
                Ok(()) | Err(Error::OutOfRange) => {}
                Err(error) => return Err(error),
            }
        }
        self.write_root(Phase::Ready, checkpoint)
    }

    /// Erases every page that holds anything but the root.
    fn discard_records(&mut self, checkpoint: Checkpoint) -> Result<(), Error> {
        self.index.keep_only_root();
        for (page, live) in self.pages.iter_mut().zip(self.index.census()) {
            page.dirty |= page.used > live;
        }
        self.scrub(checkpoint)
    }
}
