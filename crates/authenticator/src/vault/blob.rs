//! The large-blob array, whose contents only clients understand.

use nestkey_store::{Large, MAX_RECORD_LEN};

use super::{Result, Vault};

pub(crate) const CAPACITY: usize = Large::Blob.capacity();

/// `None` if no array is stored, or if it is damaged.
pub(crate) fn len(vault: &mut Vault) -> Result<Option<usize>> {
    match Large::Blob.len(vault.records) {
        Ok(0) | Err(nestkey_store::Error::Lost) => Ok(None),
        len => Ok(Some(len?)),
    }
}

pub(crate) fn read(vault: &mut Vault, offset: usize, out: &mut [u8]) -> Result<()> {
    Large::Blob.read(vault.records, offset, out)?;
    Ok(())
}

/// The most writes that it takes to stage `len` bytes and commit: one for each chunk, one more
/// where they straddle two, and one for the commit.
pub(crate) fn writes_for(len: usize) -> usize {
    len.div_ceil(MAX_RECORD_LEN) + 2
}

/// Adds to the next array, which waits in flash. Installing a certificate abandons it.
pub(crate) fn stage(vault: &mut Vault, offset: usize, fragment: &[u8]) -> Result<()> {
    vault.change(|records, checkpoint| Large::Blob.stage(records, offset, fragment, checkpoint))
}

/// Replaces the array with the `len` bytes that are staged.
pub(crate) fn commit(vault: &mut Vault, len: usize) -> Result<()> {
    vault.change(|records, checkpoint| Large::Blob.commit(records, len, checkpoint))
}
