//! The large-blob array as clients lay it out (section 6.10.3). Only a backup looks inside it.

use minicbor::{CborLen, Decoder};

use super::cbor::{self, Items, Value};
use super::sha256;
use super::status::{Result, Status, require};

/// The bytes of SHA-256 that follow the array.
pub(crate) const CHECKSUM_LEN: usize = 16;

/// An array that can grow, within its own buffer.
pub(crate) struct Array<'a> {
    /// It starts with the entries, without the array's head.
    buffer: &'a mut [u8],
    len: usize,
    count: u32,
}

impl<'a> Array<'a> {
    pub(crate) fn empty(buffer: &'a mut [u8]) -> Self {
        let (len, count) = (0, 0);
        Self { buffer, len, count }
    }

    /// Takes the first `len` bytes of `buffer`, which end in their checksum. A client may store
    /// anything, and this is `None` if it is no CBOR array.
    pub(crate) fn parse(buffer: &'a mut [u8], len: usize) -> Option<Self> {
        let end = len.checked_sub(CHECKSUM_LEN)?;
        let mut decoder = Decoder::new(buffer.get(..end)?);
        let (count, start) = (decoder.array().ok()??.try_into().ok()?, decoder.position());
        (0..count).try_for_each(|_| decoder.skip()).ok()?;
        (decoder.position() == end).then_some(())?;
        buffer.copy_within(start..end, 0);
        let len = end - start;
        Some(Self { buffer, len, count })
    }

    /// The entries, one after the other.
    pub(crate) fn entries(&self) -> &[u8] {
        &self.buffer[..self.len]
    }

    /// Fails unless `count` more entries would fit, of `len` bytes in all.
    pub(crate) fn require_room(&self, count: u32, len: usize) -> Result<()> {
        let head_len = (self.count + count).cbor_len(&mut ());
        let fits = head_len + self.len + len + CHECKSUM_LEN <= self.buffer.len();
        require(fits, Status::LargeBlobStorageFull)
    }

    pub(crate) fn push(&mut self, entry: &[u8]) -> Result<()> {
        self.require_room(1, entry.len())?;
        self.buffer[self.len..][..entry.len()].copy_from_slice(entry);
        (self.len, self.count) = (self.len + entry.len(), self.count + 1);
        Ok(())
    }

    /// The array with its head and its checksum, as it is stored.
    pub(crate) fn finish(self) -> Result<&'a [u8]> {
        self.require_room(0, 0)?;
        let start = self.count.cbor_len(&mut ());
        let whole = &mut self.buffer[..start + self.len + CHECKSUM_LEN];
        whole.copy_within(..self.len, start);
        let (array, checksum) = whole.split_at_mut(start + self.len);
        cbor::writer(array).array(self.count.into())?;
        checksum.copy_from_slice(&sha256(&[array])[..CHECKSUM_LEN]);
        Ok(whole)
    }
}

/// One client's data, sealed with AES-256-GCM under some passkey's largeBlobKey.
pub(crate) struct Entry<'a> {
    pub(crate) encoded: &'a [u8],
    pub(crate) ciphertext: &'a [u8],
    pub(crate) nonce: &'a [u8; 12],
    pub(crate) associated_data: [u8; 12],
}

impl<'a> Entry<'a> {
    /// Passes over the items that have some other shape, as clients do.
    pub(crate) fn all_in(entries: &'a [u8]) -> impl Iterator<Item = Self> {
        Items::of_unchecked(entries).filter_map(|it| Self::parse(it.encoded()).ok())
    }

    fn parse(encoded: &'a [u8]) -> Result<Self> {
        let [ciphertext, nonce, size, _] = Value::parse(encoded)?.first_members()?;
        let mut associated_data = *b"blob........";
        associated_data[4..].copy_from_slice(&size.required()?.uint()?.to_le_bytes());
        Ok(Self {
            encoded,
            ciphertext: ciphertext.required()?.bytes()?,
            nonce: nonce.required()?.array()?,
            associated_data,
        })
    }
}
