//! The store's part of the flash, with every write read back.

use embedded_storage::nor_flash::MultiwriteNorFlash;
use zeroize::Zeroizing;

use crate::cell::{ERASED, LAYOUT_VERSION, PAGE_LEN, WORD};
use crate::records::{Checkpoint, Error};

/// The first word of a page of the log, and of one of the counter.
pub(super) const LOG_MAGIC: u32 = u32::from_le_bytes([b'n', b'k', LAYOUT_VERSION, !LAYOUT_VERSION]);
pub(super) const COUNTER_MAGIC: u32 = u32::from_le_bytes(*b"nkCT");

/// The second word of every page, after the magic.
const RETIRED: usize = WORD;

pub(super) struct Region<F> {
    pub(super) flash: F,
    base: u32,
}

impl<F: MultiwriteNorFlash> Region<F> {
    pub(super) const fn new(flash: F, base: u32) -> Self {
        const {
            assert!(F::READ_SIZE == 1);
            assert!(WORD.is_multiple_of(F::WRITE_SIZE));
            assert!(PAGE_LEN.is_multiple_of(F::ERASE_SIZE));
        }
        Self { flash, base }
    }

    pub(super) fn read(&mut self, at: usize, out: &mut [u8]) -> Result<(), Error> {
        let at = self.base + at as u32;
        self.flash.read(at, out).map_err(|_| Error::Flash)
    }

    pub(super) fn read_word(&mut self, at: usize) -> Result<u32, Error> {
        let mut word = [0; WORD];
        self.read(at, &mut word)?;
        Ok(u32::from_le_bytes(word))
    }

    /// Writes whole words in ascending order. Worn flash fails silently, and the old copy of a
    /// record is destroyed next, so this checks what arrived.
    pub(super) fn write(&mut self, at: usize, bytes: &[u8]) -> Result<(), Error> {
        self.flash
            .write(self.base + at as u32, bytes)
            .map_err(|_| Error::Flash)?;
        let mut stored = Zeroizing::new([0; 32]);
        let mut difference = 0;
        for (index, wanted) in bytes.chunks(32).enumerate() {
            self.read(at + index * 32, &mut stored[..wanted.len()])?;
            for (stored, wanted) in stored.iter().zip(wanted) {
                difference |= stored ^ wanted;
            }
        }
        if difference == 0 {
            Ok(())
        } else {
            Err(Error::Flash)
        }
    }

    pub(super) fn write_word(&mut self, at: usize, word: u32) -> Result<(), Error> {
        self.write(at, &word.to_le_bytes())
    }

    /// Whether the page at `at` was erased to the end, given `magic`, and not retired since.
    pub(super) fn in_use(&mut self, at: usize, magic: u32) -> Result<bool, Error> {
        Ok(self.read_word(at)? == magic && self.read_word(at + RETIRED)? == ERASED)
    }

    /// Erases the page at `at`. The caller writes its header, and the magic word last.
    ///
    /// A half-erased page can look like anything between its old self and a blank one, so its
    /// magic word is destroyed first. Retiring it before that clears 32 bits, which always shows,
    /// and so keeps a third write from the magic word.
    pub(super) fn erase(&mut self, at: usize, checkpoint: Checkpoint) -> Result<(), Error> {
        if self.in_use(at, LOG_MAGIC)? || self.in_use(at, COUNTER_MAGIC)? {
            self.write_word(at + RETIRED, 0)?;
            self.write_word(at, 0)?;
        }
        checkpoint();
        let from = self.base + at as u32;
        let erased = self.flash.erase(from, from + PAGE_LEN as u32);
        checkpoint();
        erased.map_err(|_| Error::Flash)
    }
}
