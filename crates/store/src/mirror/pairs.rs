//! The pairs of pages in which every record but the PIN's has its place.

use embedded_storage::Storage;

use super::MirrorStore;
use super::cells::{CELLS_PER_PAGE, is_as_wanted};
use super::ring::RING_PAIRS;
use crate::cell::{CELL_LEN, Cell, MIRROR_ROOT_VERSION, PAGE_LEN};
use crate::key::Key;
use crate::records::{Checkpoint, Error};

pub(super) const PAIRS: usize = Key::COUNT.div_ceil(CELLS_PER_PAGE);

/// The root changes places with this key, since the first release never looks at the first cell.
const ROOTS_POSITION: usize = 6;

/// The pair's number. The ring counts as the one after the last.
pub(super) fn pair_of(key: Key) -> usize {
    match key {
        Key::PIN => PAIRS,
        _ => usize::from(key.number()) / CELLS_PER_PAGE,
    }
}

pub(super) fn addresses(key: Key) -> [usize; 2] {
    let position = match usize::from(key.number()) {
        0 => ROOTS_POSITION,
        ROOTS_POSITION => 0,
        number => number % CELLS_PER_PAGE,
    };
    let offset = position * CELL_LEN;
    [0, 1].map(|copy| (2 * (RING_PAIRS + pair_of(key)) + copy) * PAGE_LEN + offset)
}

pub(super) fn fixed_keys() -> impl Iterator<Item = Key> + Clone {
    (0..Key::COUNT as u16)
        .filter_map(Key::from_number)
        .filter(|&key| key != Key::PIN)
}

impl<S: Storage> MirrorStore<S> {
    /// Writes both copies. A cut can lose either page, so the two must be equal beforehand.
    pub(super) fn replace(
        &mut self,
        key: Key,
        tag: u16,
        value: &[u8],
        checkpoint: Checkpoint,
    ) -> Result<(), Error> {
        let mut cell = Cell::new();
        if !value.is_empty() || key.stays_when_empty() {
            cell.encode(self.sequence, key.number(), tag, value);
        }
        if key == Key::ROOT {
            cell.set_version(MIRROR_ROOT_VERSION);
        }
        for at in addresses(key) {
            self.cells.ensure(at, &cell, checkpoint)?;
        }
        self.note(key, cell.header());
        Ok(())
    }

    /// Makes a pair's pages equal, and adds to the damage what neither of them holds.
    pub(super) fn repair_pair(&mut self, pair: usize, checkpoint: Checkpoint) -> Result<(), Error> {
        let keys = fixed_keys().filter(|&key| pair_of(key) == pair);
        let (mut wanted, mut found) = (Cell::new(), Cell::new());
        let (mut are_equal, mut first_lacks_one) = (true, false);
        for key in keys.clone() {
            checkpoint();
            let [first, second] = addresses(key);
            let header = self.cells.load(first, key, &mut wanted)?;
            self.cells.load(second, key, &mut found)?;
            let is_sound = match header {
                Some(_) => is_as_wanted(&found, &wanted),
                None => wanted.holds_nothing() && found.holds_nothing() && !self.has_value(key),
            };
            are_equal &= is_sound;
            first_lacks_one |= !is_sound && self.has_value(key) && wanted.mend().is_none();
        }
        // The page that is written first must not hold the only copy of anything.
        let order = if first_lacks_one { [0, 1] } else { [1, 0] };
        for copy in order.into_iter().filter(|_| !are_equal) {
            for key in keys.clone() {
                self.load_wanted(key, &mut wanted)?;
                self.cells
                    .ensure(addresses(key)[copy], &wanted, checkpoint)?;
            }
        }
        self.unchecked &= !(1 << pair);
        Ok(())
    }

    /// What both of a record's cells should hold. One that was absent at the mount stays so.
    fn load_wanted(&mut self, key: Key, cell: &mut Cell) -> Result<(), Error> {
        let found = self.cells.load_either(addresses(key), key, cell)?;
        if found.is_some_and(|(_, header)| header.len == 0 || self.has_value(key)) {
            return Ok(());
        }
        if self.has_value(key) && key.is_inventoried() {
            self.health.damage.add_record(key);
            // The lost record's share is not known, and any change will do.
            self.passkeys_checksum = self.passkeys_checksum.wrapping_add(1);
        }
        self.note(key, None);
        cell.0.fill(0xFF);
        Ok(())
    }
}
