//! A large-blob array that has partly come. Its bytes wait in flash, since RAM has no room.

use sha2::{Digest, Sha256};

use super::session::Origin;
use crate::wire::large_blob::CHECKSUM_LEN;
use crate::wire::status::{Result, Status, require};

/// It is changed in place, so that no copy of it brings along what lay on the stack.
pub(crate) struct Upload(Option<Progress>);

struct Progress {
    origin: Origin,
    len: usize,
    received: usize,
    hash: Sha256,
    checksum: [u8; CHECKSUM_LEN],
}

impl Upload {
    pub(crate) const NONE: Self = Self(None);

    /// Starts on an array of `len` bytes, of which the last are its checksum.
    #[inline(never)]
    pub(crate) fn begin(&mut self, origin: Origin, len: usize) {
        self.0 = Some(Progress {
            origin,
            len,
            received: 0,
            hash: Sha256::new(),
            checksum: [0; CHECKSUM_LEN],
        });
    }

    #[inline(never)]
    pub(crate) fn end(&mut self) {
        self.0 = None;
    }

    pub(crate) fn end_tap(&mut self) {
        if self.0.as_ref().is_some_and(|it| it.origin.is_nfc()) {
            self.end();
        }
    }

    /// The array's length, if a fragment from `origin` is due at `offset`.
    pub(crate) fn expects(&self, origin: Origin, offset: usize) -> Result<usize> {
        match &self.0 {
            Some(it) if (it.origin, it.received) == (origin, offset) => Ok(it.len),
            _ => Err(Status::InvalidSeq),
        }
    }

    /// Takes the next fragment, which must fit, and says whether the array is now whole and intact.
    pub(crate) fn add(&mut self, fragment: &[u8]) -> Result<bool> {
        let it = self.0.as_mut().ok_or(Status::InvalidSeq)?;
        let (offset, array_len) = (it.received, it.len - CHECKSUM_LEN);
        let in_array = array_len.saturating_sub(offset).min(fragment.len());
        let (array, checksum) = fragment.split_at(in_array);
        it.hash.update(array);
        it.checksum[offset.saturating_sub(array_len)..][..checksum.len()].copy_from_slice(checksum);
        it.received += fragment.len();

        let whole = it.received == it.len;
        let intact = !whole || it.hash.finalize_reset().starts_with(&it.checksum);
        require(intact, Status::IntegrityFailure).map(|()| whole)
    }
}
