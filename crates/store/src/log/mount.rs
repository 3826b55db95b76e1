//! Power-up, migration and reset: bringing whatever flash holds to the state that changes rely on.

use embedded_storage::nor_flash::MultiwriteNorFlash;
use zeroize::Zeroizing;

use super::LogStore;
use super::counter::Counter;
use super::index::DOUBLED;
use super::scan::Findings;
use crate::damage::Damage;
use crate::key::Key;
use crate::records::{Checkpoint, Error, MAX_RECORD_LEN};
use crate::root::{FIRST_FORMAT, FORMAT, Root};
use crate::service::{Service, note_broken_large_values, tidy_large_values};

impl<F: MultiwriteNorFlash> LogStore<F> {
    /// Reads the log, finishes whatever a power cut interrupted, repairs damage, and migrates an
    /// older format. Flash that has never held a store is set up as an empty one.
    /// [`Records::status`](crate::Records::status) tells how it went; a store that is closed or
    /// newer is left as it was found.
    pub fn mount(&mut self, checkpoint: Checkpoint) {
        self.mount_in(FORMAT, checkpoint);
    }

    /// As [`Self::mount`], for firmware that may yet be replaced by the release before it: the
    /// store stays in the format that it has. Call [`Self::mount`] once the firmware is there to stay.
    ///
    /// Until then, a store of format 1 that only format 2 can mend is closed or takes no changes.
    pub fn mount_on_trial(&mut self, checkpoint: Checkpoint) {
        self.mount_in(FIRST_FORMAT, checkpoint);
    }

    fn mount_in(&mut self, least_format: u8, checkpoint: Checkpoint) {
        (self.format, self.health.status) = (least_format, Ok(()));
        if self.guarded(|store| store.repair(checkpoint)).is_ok() && self.has_free_page() {
            tidy_large_values(self, checkpoint);
        }
    }

    /// Restores the log's invariants. Each step can be cut short, and is then taken again.
    #[inline(never)]
    pub(super) fn repair(&mut self, checkpoint: Checkpoint) -> Result<(), Error> {
        let Findings { root, damage } = self.scan(None, checkpoint)?;
        let ceiling = root.as_ref().map_or(0, |root| root.ceiling);
        self.counter = Counter::load(&mut self.region, ceiling)?;
        if root.as_ref().is_some_and(|root| root.resetting) {
            return self.finish_reset(checkpoint);
        }
        if self.index.is_empty() && !self.counter.exists() {
            self.discard_records(checkpoint)?;
            return self.begin_reset(checkpoint);
        }
        let is_there = |key| self.index.copies(key) > 0;
        let can_open = match self.format {
            FIRST_FORMAT => root.is_some() && Key::ALWAYS_IN_FORMAT_1.into_iter().all(is_there),
            _ => is_there(Key::PIN),
        };
        if !can_open {
            return Err(Error::FailedClosed);
        }
        self.health.damage = self.health.damage.merged(damage);
        note_broken_large_values(self);
        if self.find_free_page(checkpoint)? {
            self.scrub(checkpoint)?;
            self.counter.restore(&mut self.region, checkpoint)?;
            self.restore_copies(root, checkpoint)?;
        }
        self.suspect = false;
        Ok(())
    }

    /// Brings the root up to date, which is all that a migration takes, and then makes the copies
    /// that are missing.
    fn restore_copies(
        &mut self,
        stored: Option<Root>,
        checkpoint: Checkpoint,
    ) -> Result<(), Error> {
        let root = self.root(None);
        if stored.as_ref() != Some(&root) {
            self.write_root(&root, checkpoint)?;
        }
        for key in DOUBLED {
            if self.format > FIRST_FORMAT && self.index.copies(key) == 1 {
                let mut value = Zeroizing::new([0; MAX_RECORD_LEN]);
                let len = self.fetch(key, &mut value)?;
                self.append(key, 0, &value[..len], checkpoint)?;
            }
        }
        Ok(())
    }

    pub(super) fn start_afresh(&mut self, checkpoint: Checkpoint) -> Result<(), Error> {
        match self.repair(checkpoint) {
            Ok(()) if self.has_free_page() => {}
            // There may be no room to write the intent. Wherever this is cut short, what is left
            // is closed or still behind its PIN.
            Ok(()) | Err(Error::FailedClosed) => self.discard_records(checkpoint)?,
            Err(error) => return Err(error),
        }
        self.begin_reset(checkpoint)
    }

    fn begin_reset(&mut self, checkpoint: Checkpoint) -> Result<(), Error> {
        let intent = Root {
            resetting: true,
            ..self.root(None)
        };
        self.write_root(&intent, checkpoint)?;
        self.finish_reset(checkpoint)
    }

    fn finish_reset(&mut self, checkpoint: Checkpoint) -> Result<(), Error> {
        self.discard_records(checkpoint)?;
        (self.health.damage, self.suspect) = (Damage::NONE, false);
        for key in Key::ALWAYS_IN_FORMAT_1 {
            self.append(key, 0, &[], checkpoint)?;
        }
        self.counter.restore(&mut self.region, checkpoint)?;
        // These records nearly fill their pages, and a new key's first passkey should not wait.
        self.spare_page(checkpoint)?;
        self.write_root(&self.root(None), checkpoint)
    }

    /// Erases every page that holds anything but the root.
    fn discard_records(&mut self, checkpoint: Checkpoint) -> Result<(), Error> {
        self.index.keep_only_root();
        for (page, live) in self.pages.iter_mut().zip(self.index.census()) {
            page.dirty |= page.used > live;
        }
        self.erase_dead_pages(checkpoint)?;
        self.scrub(checkpoint)
    }
}
