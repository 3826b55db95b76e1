//! A strict simulated flash, for tests on hosts.
//!
//! It panics at what would harm the nRF52840's flash or leave its contents undefined: a third write
//! to a word, a write to a page whose erase did not finish, and a misaligned access.

extern crate alloc;

use alloc::rc::Rc;
use alloc::vec;
use alloc::vec::Vec;
use core::cell::RefCell;

use embedded_storage::nor_flash::{
    ErrorType, MultiwriteNorFlash, NorFlash, NorFlashErrorKind, ReadNorFlash, check_erase,
    check_read, check_write,
};
use fastrand::Rng;

use crate::{LogStore, REGION_LEN};

const WORD: usize = 4;
const PAGE_LEN: usize = 4096;
const PAGES: usize = REGION_LEN / PAGE_LEN;

/// A store mounted on blank simulated flash.
pub fn store() -> LogStore<SimFlash> {
    SimFlash::new().mount()
}

/// [`REGION_LEN`] bytes of flash. Clones are handles to the same chip.
#[derive(Clone)]
pub struct SimFlash(Rc<RefCell<Chip>>);

#[derive(Clone)]
struct Chip {
    bytes: Vec<u8>,
    writes: Vec<u8>,
    erases: [u32; PAGES],
    half_erased: [bool; PAGES],
    operations: u64,
    /// The operation that the power fails in.
    cut_at: Option<u64>,
    rng: Rng,
}

impl Default for SimFlash {
    fn default() -> Self {
        Self::new()
    }
}

impl SimFlash {
    /// Blank flash.
    pub fn new() -> Self {
        Self::from_image(&vec![0xFF; REGION_LEN])
    }

    /// Flash with these contents, of which each word that is not blank was written once.
    pub fn from_image(image: &[u8]) -> Self {
        assert_eq!(image.len(), REGION_LEN);
        let words = image.as_chunks::<WORD>().0;
        Self(Rc::new(RefCell::new(Chip {
            bytes: image.to_vec(),
            writes: words
                .iter()
                .map(|word| (*word != [0xFF; WORD]).into())
                .collect(),
            erases: [0; PAGES],
            half_erased: [false; PAGES],
            operations: 0,
            cut_at: None,
            rng: Rng::with_seed(0),
        })))
    }

    /// Another chip in the same state.
    pub fn snapshot(&self) -> Self {
        Self(Rc::new(RefCell::new(self.0.borrow().clone())))
    }

    /// Mounts a store on this chip.
    pub fn mount(&self) -> LogStore<Self> {
        let mut store = LogStore::new(self.clone(), 0);
        store.mount(&mut || {});
        store
    }

    /// The contents.
    pub fn image(&self) -> Vec<u8> {
        self.0.borrow().bytes.clone()
    }

    /// Whether `needle` is anywhere in the flash.
    pub fn contains(&self, needle: &[u8]) -> bool {
        let bytes = &self.0.borrow().bytes;
        bytes
            .windows(needle.len())
            .any(|window| window[0] == needle[0] && window == needle)
    }

    /// Changes the contents behind the store's back.
    pub fn damage(&self, change: impl FnOnce(&mut [u8])) {
        change(&mut self.0.borrow_mut().bytes);
    }

    /// How many words have been written and pages erased.
    pub fn operations(&self) -> u64 {
        self.0.borrow().operations
    }

    /// How often each page has been erased. The first two are the counter's.
    pub fn erases(&self) -> Vec<u32> {
        self.0.borrow().erases.to_vec()
    }

    /// Lets `operations` more words be written or pages erased, and cuts the power in the next.
    ///
    /// `seed` decides whether that one has not begun, is torn or is done. From then until
    /// [`SimFlash::power_on`], everything fails.
    pub fn cut_after(&self, operations: u64, seed: u64) {
        let chip = &mut *self.0.borrow_mut();
        chip.cut_at = Some(chip.operations + operations);
        chip.rng = Rng::with_seed(seed);
    }

    /// Whether the power has failed.
    pub fn is_cut(&self) -> bool {
        self.0.borrow().powered().is_err()
    }

    /// Restores the power, and calls off a cut that is still to come.
    pub fn power_on(&self) {
        self.0.borrow_mut().cut_at = None;
    }
}

impl Chip {
    fn powered(&self) -> Result<(), NorFlashErrorKind> {
        match self.cut_at {
            Some(cut_at) if self.operations > cut_at => Err(NorFlashErrorKind::Other),
            _ => Ok(()),
        }
    }

    /// Counts an operation, and says whether the power fails in it.
    fn begin(&mut self) -> Result<bool, NorFlashErrorKind> {
        self.powered()?;
        self.operations += 1;
        Ok(self.powered().is_err())
    }

    /// A mask in which a bit is set with probability 1/8, 1/2 or 7/8.
    fn mask(&mut self, density: u8) -> u32 {
        let [a, b, c] = [(); 3].map(|()| self.rng.u32(..));
        [a & b & c, a, a | b | c][usize::from(density)]
    }

    fn write_word(&mut self, at: usize, word: u32) -> Result<(), NorFlashErrorKind> {
        let mut missed = 0;
        if self.begin()? {
            missed = match self.rng.u8(..5) {
                3 => return self.powered(),
                4 => 0,
                density => self.mask(density),
            };
            // A write that was to clear 32 bits and cleared none has not begun. Any other counts,
            // even if it leaves no trace.
            if missed == u32::MAX && self.bytes[at..][..WORD] == [0xFF; WORD] && word == 0 {
                return self.powered();
            }
        }
        assert!(
            !self.half_erased[at / PAGE_LEN],
            "write to a half-erased page at {at:#x}"
        );
        self.writes[at / WORD] += 1;
        assert!(
            self.writes[at / WORD] <= 2,
            "third write to the word at {at:#x}"
        );
        let old = &mut self.bytes.as_chunks_mut().0[at / WORD];
        *old = (u32::from_le_bytes(*old) & (word | missed)).to_le_bytes();
        self.powered()
    }

    fn erase_page(&mut self, page: usize) -> Result<(), NorFlashErrorKind> {
        let cut = self.begin()?;
        let style = if cut { self.rng.u8(..7) } else { 0 };
        let split = self.rng.usize(..PAGE_LEN);
        for offset in (0..PAGE_LEN).step_by(WORD) {
            let raised = match style {
                // Even a page that looks blank is not erased until the erase has ended.
                0 => u32::MAX,
                1 => 0,
                2 => u32::MAX * u32::from(offset < split),
                3 => u32::MAX * u32::from(offset >= split),
                _ => self.mask(style - 4),
            };
            let word = &mut self.bytes.as_chunks_mut().0[(page * PAGE_LEN + offset) / WORD];
            *word = (u32::from_le_bytes(*word) | raised).to_le_bytes();
        }
        self.writes[page * PAGE_LEN / WORD..][..PAGE_LEN / WORD].fill(0);
        self.half_erased[page] = cut;
        self.erases[page] += 1;
        self.powered()
    }
}

impl ErrorType for SimFlash {
    type Error = NorFlashErrorKind;
}

impl ReadNorFlash for SimFlash {
    const READ_SIZE: usize = 1;

    fn read(&mut self, offset: u32, out: &mut [u8]) -> Result<(), Self::Error> {
        check_read(self, offset, out.len()).expect("a read within the flash");
        let chip = self.0.borrow();
        chip.powered()?;
        out.copy_from_slice(&chip.bytes[offset as usize..][..out.len()]);
        Ok(())
    }

    fn capacity(&self) -> usize {
        REGION_LEN
    }
}

impl NorFlash for SimFlash {
    const WRITE_SIZE: usize = WORD;
    const ERASE_SIZE: usize = PAGE_LEN;

    fn erase(&mut self, from: u32, to: u32) -> Result<(), Self::Error> {
        check_erase(self, from, to).expect("an erase of whole pages");
        (from as usize / PAGE_LEN..to as usize / PAGE_LEN)
            .try_for_each(|page| self.0.borrow_mut().erase_page(page))
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Self::Error> {
        check_write(self, offset, bytes.len()).expect("a write of whole words");
        let chip = &mut *self.0.borrow_mut();
        for (index, word) in bytes.as_chunks().0.iter().enumerate() {
            chip.write_word(offset as usize + index * WORD, u32::from_le_bytes(*word))?;
        }
        Ok(())
    }
}

impl MultiwriteNorFlash for SimFlash {}
