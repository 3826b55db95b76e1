//! Reading and writing single cells through the driver.

use embedded_storage::Storage;
use subtle::ConstantTimeEq;

use crate::cell::{CELL_LEN, Cell, Header, LAYOUT_VERSION, MIRROR_ROOT_VERSION, PAGE_LEN};
use crate::key::Key;
use crate::records::{Checkpoint, Error};

pub(super) const CELLS_PER_PAGE: usize = PAGE_LEN / CELL_LEN;

pub(super) struct Cells<S>(pub(super) S);

/// Whether `found` will do for `wanted`. A kernel may hand over storage that is erased or zeroed.
pub(super) fn is_as_wanted(found: &Cell, wanted: &Cell) -> bool {
    if wanted.is_blank() {
        found.holds_nothing()
    } else {
        found.0.ct_eq(&wanted.0).into()
    }
}

impl<S: Storage> Cells<S> {
    pub(super) fn read(&mut self, at: usize, out: &mut [u8]) -> Result<(), Error> {
        self.0.read(at as u32, out).or(Err(Error::Flash))
    }

    /// The cell as it is, and its header if it is a whole record of `key`.
    pub(super) fn load(
        &mut self,
        at: usize,
        key: Key,
        cell: &mut Cell,
    ) -> Result<Option<Header>, Error> {
        self.read(at, &mut cell.0)?;
        let newest = |header: Header| match header.key == Key::ROOT.number() {
            true => MIRROR_ROOT_VERSION,
            false => LAYOUT_VERSION,
        };
        match cell.header().filter(|header| header.certain) {
            Some(header) if header.version > newest(header).into() => Err(Error::NewerFormat),
            header => Ok(header.filter(|header| header.key == key.number())),
        }
    }

    /// The first copy that is whole, or else the first that can be corrected, and which that is.
    pub(super) fn load_either(
        &mut self,
        addresses: [usize; 2],
        key: Key,
        cell: &mut Cell,
    ) -> Result<Option<(usize, Header)>, Error> {
        let mut holds_something = [false; 2];
        for (copy, at) in addresses.into_iter().enumerate() {
            if let Some(header) = self.load(at, key, cell)? {
                return Ok(Some((copy, header)));
            }
            holds_something[copy] = !cell.holds_nothing();
        }
        for copy in (0..2).filter(|&copy| holds_something[copy]) {
            if let Some(header) = self.load_mended(addresses[copy], key, cell)? {
                return Ok(Some((copy, header)));
            }
        }
        Ok(None)
    }

    pub(super) fn load_mended(
        &mut self,
        at: usize,
        key: Key,
        cell: &mut Cell,
    ) -> Result<Option<Header>, Error> {
        self.read(at, &mut cell.0)?;
        Ok(cell.mend().filter(|header| header.key == key.number()))
    }

    /// Writes `cell` unless it is there already. Worn flash fails silently, so it is read back.
    pub(super) fn ensure(
        &mut self,
        at: usize,
        cell: &Cell,
        checkpoint: Checkpoint,
    ) -> Result<(), Error> {
        checkpoint();
        if !self.holds(at, cell)? {
            self.0.write(at as u32, &cell.0).or(Err(Error::Flash))?;
            checkpoint();
            self.holds(at, cell)?.then_some(()).ok_or(Error::Flash)?;
        }
        Ok(())
    }

    pub(super) fn holds(&mut self, at: usize, cell: &Cell) -> Result<bool, Error> {
        let mut found = Cell::new();
        self.read(at, &mut found.0)?;
        Ok(is_as_wanted(&found, cell))
    }
}
