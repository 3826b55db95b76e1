//! Writing and wiping a cell in place.
//!
//! The tombstone and the claim clear 32 bits each, so a write or a wipe that has begun always
//! shows. That is how no word comes to be written a third time after a power cut.

use embedded_storage::nor_flash::MultiwriteNorFlash;

use super::region::Region;
use crate::cell::{CELL_LEN, CHECKSUM, CLAIM, Cell, SEQUENCE, TOMBSTONE};
use crate::records::Error;

impl Cell {
    pub(super) fn load<F: MultiwriteNorFlash>(
        &mut self,
        region: &mut Region<F>,
        at: usize,
    ) -> Result<(), Error> {
        region.read(at, &mut self.0)
    }

    /// Whether the words around a record, which its checksum does not cover, are as written.
    pub(super) fn is_framed(&self) -> bool {
        self.word(CLAIM) == 0 && self.is_erased_from(self.end())
    }

    /// Writes the record to a blank cell. A damaged record stays damaged.
    pub(super) fn store<F: MultiwriteNorFlash>(
        &self,
        region: &mut Region<F>,
        at: usize,
    ) -> Result<(), Error> {
        region.write_word(at + CLAIM, 0)?;
        region.write(at + SEQUENCE, &self.0[SEQUENCE..self.end()])?;
        region.write_word(at + CHECKSUM, self.word(CHECKSUM))
    }

    /// Zeroes the record at `at`, with this cell as scratch.
    pub(super) fn wipe<F: MultiwriteNorFlash>(
        &mut self,
        region: &mut Region<F>,
        at: usize,
    ) -> Result<(), Error> {
        self.load(region, at)?;
        let end = self.header().map_or(CELL_LEN, |_| self.end());
        self.0.fill(0);
        region.write_word(at + TOMBSTONE, 0)?;
        region.write(at + CHECKSUM, &self.0[CHECKSUM..end])
    }
}
