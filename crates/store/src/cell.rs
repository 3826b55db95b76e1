//! One record as it lies in flash.
//!
//! | Offset | Bytes | Field |
//! |---|---|---|
//! | 0 | 4 | Tombstone: erased while the record counts, and the first word of a wipe |
//! | 4 | 4 | Claim: zero, and the first word of a write |
//! | 8 | 4 | Checksum of what follows: the last word of a write, which commits it |
//! | 12 | 4 | Sequence number |
//! | 16 | 8 | Key, length, tag and layout version, 16 bits each |
//! | 24 | up to 384 | Value |

use twox_hash::XxHash32;
use zeroize::Zeroize;

use crate::records::MAX_RECORD_LEN;

/// The version of the layout of cells and pages, which formats 1 and 2 share.
pub(crate) const LAYOUT_VERSION: u8 = 1;
/// What the mirror store's root claims instead, so that the first release refuses that store.
pub(crate) const MIRROR_ROOT_VERSION: u8 = 2;
pub(crate) const WORD: usize = 4;
pub(crate) const PAGE_LEN: usize = 4096;
pub(crate) const ERASED: u32 = u32::MAX;

pub(crate) const TOMBSTONE: usize = 0;
pub(crate) const CLAIM: usize = 4;
pub(crate) const CHECKSUM: usize = 8;
pub(crate) const SEQUENCE: usize = 12;
const KEY: usize = 16;
const LENGTH: usize = 18;
const TAG: usize = 20;
const VERSION: usize = 22;
pub(crate) const VALUE: usize = 24;
pub(crate) const CELL_LEN: usize = VALUE + MAX_RECORD_LEN;

#[derive(Clone, Copy)]
pub(crate) struct Header {
    pub(crate) sequence: u32,
    pub(crate) key: u16,
    pub(crate) len: usize,
    pub(crate) tag: u16,
    pub(crate) version: u16,
    pub(crate) checksum: u32,
    /// False if a bit had to be corrected, or if nothing shows that the write was committed. By a
    /// rare chance such a record is a torn write, so it only ever stands in for a missing one.
    pub(crate) certain: bool,
}

pub(crate) enum Content {
    Blank,
    Record(Header),
    /// Nothing is left to read.
    Wiped,
    /// An interrupted write or wipe, or a stray bit. It may hold part of a secret.
    Debris,
    /// What no power cut leaves in the log: a record damaged past repair. It has this key's number,
    /// for what that is worth.
    Ruin(u16),
}

/// A cell's bytes in RAM, wiped when dropped.
#[repr(align(4))]
pub(crate) struct Cell(pub(crate) [u8; CELL_LEN]);

impl Drop for Cell {
    fn drop(&mut self) {
        self.0.zeroize();
    }
}

impl Cell {
    pub(crate) const fn new() -> Self {
        Self([0xFF; CELL_LEN])
    }

    /// `value` is at most [`MAX_RECORD_LEN`] long.
    pub(crate) fn encode(&mut self, sequence: u32, key: u16, tag: u16, value: &[u8]) {
        self.0.fill(0xFF);
        self.put(SEQUENCE, &sequence.to_le_bytes());
        self.put(KEY, &key.to_le_bytes());
        self.put(LENGTH, &(value.len() as u16).to_le_bytes());
        self.put(TAG, &tag.to_le_bytes());
        self.put(VALUE, value);
        self.set_version(LAYOUT_VERSION);
    }

    pub(crate) fn set_version(&mut self, version: u8) {
        self.put(VERSION, &u16::from(version).to_le_bytes());
        self.put(CHECKSUM, &self.checksum().to_le_bytes());
    }

    /// What the cell holds, once a flipped bit is corrected.
    pub(crate) fn content(&mut self) -> Content {
        if let Some(header) = self.mend() {
            Content::Record(header)
        } else if self.is_blank() {
            Content::Blank
        } else if self.holds_nothing() {
            Content::Wiped
        } else if self.is_ruin() {
            Content::Ruin(self.half(KEY))
        } else {
            Content::Debris
        }
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.is_erased_from(0)
    }

    /// Whether every word is erased or zeroed.
    pub(crate) fn holds_nothing(&self) -> bool {
        self.words_from(0).all(|word| word == 0 || word == ERASED)
    }

    pub(crate) fn is_erased_from(&self, at: usize) -> bool {
        self.words_from(at).all(|word| word == ERASED)
    }

    /// The header, if the cell holds a whole record as it is.
    pub(crate) fn header(&self) -> Option<Header> {
        let whole = self.word(TOMBSTONE) == ERASED && self.matches_checksum();
        whole.then(|| Header {
            sequence: self.word(SEQUENCE),
            key: self.half(KEY),
            len: self.half(LENGTH).into(),
            tag: self.half(TAG),
            version: self.half(VERSION),
            checksum: self.word(CHECKSUM),
            certain: self.word(CHECKSUM) != ERASED,
        })
    }

    /// As [`Self::header`], but a record with one wrong bit is corrected, here in RAM.
    ///
    /// Each bit is tried in turn, so the time depends on the record's length and on nothing secret.
    /// If two corrections fit, neither is made.
    pub(crate) fn mend(&mut self) -> Option<Header> {
        if let Some(header) = self.header() {
            return Some(header);
        }
        // A write that stopped before its checksum has no right contents to find.
        if self.word(CHECKSUM) == ERASED || !matches!(self.word(CLAIM), 0 | ERASED) {
            return None;
        }
        let bytes = match self.word(TOMBSTONE).count_zeros() {
            0 => CHECKSUM..self.end(),
            1 => TOMBSTONE..CLAIM,
            _ => return None,
        };
        let mut wrong = None;
        for bit in 8 * bytes.start..8 * bytes.end {
            self.flip(bit);
            let fits = self.half(VERSION) <= MIRROR_ROOT_VERSION.into() && self.header().is_some();
            self.flip(bit);
            if fits && wrong.replace(bit).is_some() {
                return None;
            }
        }
        self.flip(wrong?);
        self.header().map(|header| Header {
            certain: false,
            ..header
        })
    }

    /// A wipe zeroes the tombstone before all else, and a write ends with the checksum, of whose
    /// zeros a torn one has only some. One stray bit in either word changes nothing here.
    fn is_ruin(&self) -> bool {
        let (stored, computed) = (self.word(CHECKSUM), self.checksum());
        self.word(TOMBSTONE).count_ones() > 1 && (computed & !stored).count_ones() > 1
    }

    pub(crate) fn value(&self, header: Header) -> &[u8] {
        &self.0[VALUE..VALUE + header.len]
    }

    pub(crate) fn end(&self) -> usize {
        let len = usize::from(self.half(LENGTH)).min(MAX_RECORD_LEN);
        VALUE + len.next_multiple_of(WORD)
    }

    fn matches_checksum(&self) -> bool {
        usize::from(self.half(LENGTH)) <= MAX_RECORD_LEN && self.word(CHECKSUM) == self.checksum()
    }

    fn flip(&mut self, bit: usize) {
        self.0[bit / 8] ^= 1 << (bit % 8);
    }

    fn words_from(&self, at: usize) -> impl Iterator<Item = u32> {
        self.0[at..]
            .as_chunks()
            .0
            .iter()
            .map(|word| u32::from_le_bytes(*word))
    }

    fn checksum(&self) -> u32 {
        XxHash32::oneshot(0, &self.0[SEQUENCE..self.end()])
    }

    fn put(&mut self, at: usize, bytes: &[u8]) {
        self.0[at..at + bytes.len()].copy_from_slice(bytes);
    }

    fn half(&self, at: usize) -> u16 {
        u16::from_le_bytes([self.0[at], self.0[at + 1]])
    }

    pub(crate) fn word(&self, at: usize) -> u32 {
        u32::from_le_bytes(self.0.as_chunks().0[at / WORD])
    }
}
