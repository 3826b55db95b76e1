//! Values longer than a record, changed atomically with no copy in RAM.
//!
//! A value has two banks of chunk records, and a head record that names the current bank and the
//! length. A new value is staged in the other bank, and writing the head commits it. Only one value
//! is staged at a time, so the three share the room for that.

use zeroize::Zeroizing;

use crate::key::Key;
use crate::records::{Checkpoint, Error, MAX_RECORD_LEN, Records};

const CHUNK_LEN: usize = MAX_RECORD_LEN;
const ATTESTATION_CHUNKS: usize = 6;
const BLOB_CHUNKS: usize = 11;

/// How many of the chunks' keys are unused at any time, since only one value is staged.
pub(crate) const IDLE_CHUNKS: usize = 2 * ATTESTATION_CHUNKS;

/// A value that spans several records of any [`Records`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Large {
    /// The owner's attestation key and certificate.
    Attestation,
    /// The key and certificate for enterprise attestation.
    EnterpriseAttestation,
    /// The large-blob array.
    Blob,
}

#[derive(Clone, Copy, Default)]
struct Head {
    bank: bool,
    len: usize,
}

impl Large {
    pub(crate) const ALL: [Self; 3] = [Self::Attestation, Self::EnterpriseAttestation, Self::Blob];

    /// The most bytes that the value holds: 2,304 for an attestation and 4,224 for the blob.
    pub const fn capacity(self) -> usize {
        self.chunks() * CHUNK_LEN
    }

    /// The value's length, which is zero if there is none.
    pub fn len(self, records: &mut dyn Records) -> Result<usize, Error> {
        let head = self.head(records)?;
        self.require_chunks(records, head.bank, head.len)?;
        Ok(head.len)
    }

    /// Copies from `offset` until `out` or the value ends, and returns the number of bytes.
    pub fn read(
        self,
        records: &mut dyn Records,
        offset: usize,
        out: &mut [u8],
    ) -> Result<usize, Error> {
        let head = self.head(records)?;
        let count = head.len.saturating_sub(offset).min(out.len());
        let mut buffer = Zeroizing::new([0; CHUNK_LEN]);
        let mut done = 0;
        while done < count {
            let (index, start) = ((offset + done) / CHUNK_LEN, (offset + done) % CHUNK_LEN);
            let step = (CHUNK_LEN - start).min(count - done);
            if records.read(self.chunk(head.bank, index), &mut buffer)? < start + step {
                return Err(Error::Lost);
            }
            out[done..done + step].copy_from_slice(&buffer[start..start + step]);
            done += step;
        }
        Ok(count)
    }

    /// Adds `bytes` to the next value, of which `offset` bytes are staged. Zero starts afresh.
    ///
    /// It costs one write for each 384-byte chunk that it touches. Readers see the current value
    /// until [`Large::commit`]. What is staged lasts until the power goes or another value is
    /// staged, and going on after that gives [`Error::Lost`].
    pub fn stage(
        self,
        records: &mut dyn Records,
        mut offset: usize,
        mut bytes: &[u8],
        checkpoint: Checkpoint,
    ) -> Result<(), Error> {
        if offset.saturating_add(bytes.len()) > self.capacity() {
            return Err(Error::OutOfRange);
        }
        let bank = !self.head_or_none(records)?.bank;
        self.require_chunks(records, bank, offset)?;
        for other in Self::ALL.into_iter().filter(|&other| other != self) {
            other.tidy(records, checkpoint)?;
        }
        let mut buffer = Zeroizing::new([0; CHUNK_LEN]);
        while !bytes.is_empty() {
            let (key, start) = (self.chunk(bank, offset / CHUNK_LEN), offset % CHUNK_LEN);
            if start > 0 && records.read(key, &mut buffer)? < start {
                return Err(Error::Lost);
            }
            let (now, later) = bytes.split_at((CHUNK_LEN - start).min(bytes.len()));
            let end = start + now.len();
            buffer[start..end].copy_from_slice(now);
            records.write(key, 0, &buffer[..end], checkpoint)?;
            offset += now.len();
            bytes = later;
        }
        Ok(())
    }

    /// Makes the first `len` staged bytes the value, in one write. Zero deletes the value.
    pub fn commit(
        self,
        records: &mut dyn Records,
        len: usize,
        checkpoint: Checkpoint,
    ) -> Result<(), Error> {
        if len > self.capacity() {
            return Err(Error::OutOfRange);
        }
        let bank = !self.head_or_none(records)?.bank;
        self.require_chunks(records, bank, len)?;
        let [low, high] = (len as u16).to_le_bytes();
        let head: &[u8] = if len > 0 {
            &[bank.into(), low, high]
        } else {
            &[]
        };
        records.write(self.head_key(), 0, head, checkpoint)?;
        self.tidy(records, checkpoint)
    }

    /// Removes what is staged, and what a power cut left of a replaced value.
    pub(crate) fn tidy(
        self,
        records: &mut dyn Records,
        checkpoint: Checkpoint,
    ) -> Result<(), Error> {
        let head = self.head_or_none(records)?;
        for bank in [false, true] {
            let kept = if bank == head.bank { head.len } else { 0 };
            for index in kept.div_ceil(CHUNK_LEN)..self.chunks() {
                records.delete(self.chunk(bank, index), checkpoint)?;
            }
        }
        Ok(())
    }

    fn require_chunks(self, records: &dyn Records, bank: bool, len: usize) -> Result<(), Error> {
        let is_there = |index| records.tag(self.chunk(bank, index)).is_some();
        let whole = (0..len.div_ceil(CHUNK_LEN)).all(is_there);
        whole.then_some(()).ok_or(Error::Lost)
    }

    fn head(self, records: &mut dyn Records) -> Result<Head, Error> {
        let mut buffer = [0; MAX_RECORD_LEN];
        let len = records.read(self.head_key(), &mut buffer)?;
        let head = match buffer[..len] {
            [] => Head::default(),
            [bank @ (0 | 1), low, high] => Head {
                bank: bank == 1,
                len: u16::from_le_bytes([low, high]).into(),
            },
            _ => return Err(Error::Lost),
        };
        if head.len <= self.capacity() {
            Ok(head)
        } else {
            Err(Error::Lost)
        }
    }

    /// A damaged head must not keep the value from being written again.
    fn head_or_none(self, records: &mut dyn Records) -> Result<Head, Error> {
        match self.head(records) {
            Err(Error::Lost) => Ok(Head::default()),
            other => other,
        }
    }

    pub(crate) const fn head_key(self) -> Key {
        match self {
            Self::Attestation => Key::ATTESTATION_HEAD,
            Self::EnterpriseAttestation => Key::ENTERPRISE_ATTESTATION_HEAD,
            Self::Blob => Key::BLOB_HEAD,
        }
    }

    const fn chunks(self) -> usize {
        match self {
            Self::Attestation | Self::EnterpriseAttestation => ATTESTATION_CHUNKS,
            Self::Blob => BLOB_CHUNKS,
        }
    }

    const fn chunk(self, bank: bool, index: usize) -> Key {
        let first = match self {
            Self::Attestation => 0,
            Self::EnterpriseAttestation => 2 * ATTESTATION_CHUNKS,
            Self::Blob => 4 * ATTESTATION_CHUNKS,
        };
        Key::chunk(first + bank as usize * self.chunks() + index)
    }
}
