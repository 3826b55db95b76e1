//! The ring of pages that the PIN's record moves round.

use embedded_storage::Storage;

use super::MirrorStore;
use crate::cell::{Cell, Header, PAGE_LEN};
use crate::key::Key;
use crate::records::{Checkpoint, Error};

pub(super) const RING_PAIRS: usize = 7;
const WRITES_PER_PAIR: u32 = 32;
const TICKS_PER_SEQUENCE: u32 = 256;

/// The record's tags.
pub(super) const READY: u16 = 0;
pub(super) const RESETTING: u16 = 1;

/// Where the record with this sequence number lies.
pub(super) fn addresses(sequence: u32) -> [usize; 2] {
    let pair = (sequence / WRITES_PER_PAIR) as usize % RING_PAIRS;
    [0, 1].map(|copy| (2 * pair + copy) * PAGE_LEN)
}

/// How far the counter may go while the record has this sequence number.
pub(super) fn ceiling(sequence: u32) -> u32 {
    sequence.saturating_mul(TICKS_PER_SEQUENCE)
}

fn ring() -> impl Iterator<Item = usize> {
    (0..2 * RING_PAIRS).map(|page| page * PAGE_LEN)
}

impl<S: Storage> MirrorStore<S> {
    /// Writes the ring's next record.
    pub(super) fn advance(
        &mut self,
        phase: u16,
        pin: &[u8],
        checkpoint: Checkpoint,
    ) -> Result<(), Error> {
        let mut cell = Cell::new();
        // At its end the counter has long stopped, and the PIN must still be written.
        self.sequence = self.sequence.saturating_add(1);
        cell.encode(self.sequence, Key::PIN.number(), phase, pin);
        self.note(Key::PIN, cell.header());
        self.spread(&cell, checkpoint)
    }

    /// Leaves `cell` in its pair of the ring, and nothing in the others.
    pub(super) fn spread(&mut self, cell: &Cell, checkpoint: Checkpoint) -> Result<(), Error> {
        let mut home = addresses(self.sequence);
        // The page that is written first must not hold the only copy.
        if self
            .cells
            .load(home[1], Key::PIN, &mut Cell::new())?
            .is_none()
            && self
                .cells
                .load_mended(home[0], Key::PIN, &mut Cell::new())?
                .is_some()
        {
            home.reverse();
        }
        for at in home {
            self.cells.ensure(at, cell, checkpoint)?;
        }
        ring()
            .filter(|at| !home.contains(at))
            .try_for_each(|at| self.cells.ensure(at, &Cell::new(), checkpoint))
    }

    /// Loads the record that counts, and takes its sequence number.
    pub(super) fn newest_in_ring(
        &mut self,
        cell: &mut Cell,
        checkpoint: Checkpoint,
    ) -> Result<Option<Header>, Error> {
        let mut newest = None;
        for at in ring() {
            checkpoint();
            let header = match self.cells.load(at, Key::PIN, cell)? {
                None => cell.mend().filter(|it| it.key == Key::PIN.number()),
                whole => whole,
            };
            newest = newest.max(header.map(|it| (it.certain, it.sequence, at)));
        }
        let Some((_, sequence, at)) = newest else {
            return Ok(None);
        };
        self.sequence = sequence;
        self.cells.load_mended(at, Key::PIN, cell)
    }
}
