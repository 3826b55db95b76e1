//! The bootloader's part, which needs no `std` and no allocator.
//!
//! A slot of flash holds the image's length in four little-endian bytes, the image, and the
//! signature of those two. It is read a little at a time, as a flash chip on a serial bus must be.

use nestkey_mldsa::{Level, MuHasher, Workspace, verify_mu};

pub(crate) const LEVEL: Level = Level::MlDsa65;
/// With this, nothing that the key signs for another purpose can pass for an image.
pub(crate) const CONTEXT: &[u8] = b"firmware image";

const HEADER_LEN: usize = 4;

/// Fills the buffer from an offset in the slot.
pub(crate) type Read<'a> = dyn FnMut(usize, &mut [u8]) + 'a;

/// The length of the image in a slot of `slot_len` bytes, if `key` signed it.
pub(crate) fn signed_image_len(key: &[u8], slot_len: usize, read: &mut Read) -> Option<usize> {
    let mut header = [0; HEADER_LEN];
    let capacity = slot_len.checked_sub(HEADER_LEN + LEVEL.signature_len())?;
    read(0, &mut header);
    // Nothing vouches for the length yet, and erased flash gives the largest there is.
    let len = usize::try_from(u32::from_le_bytes(header)).ok()?;
    if len > capacity {
        return None;
    }
    let mu = hash(key, &header, len, read)?;
    is_signed(key, &mu, HEADER_LEN + len, read).then_some(len)
}

// These two are kept apart, so that the second uses the stack that the first has left.

#[inline(never)]
fn hash(key: &[u8], header: &[u8], len: usize, read: &mut Read) -> Option<[u8; 64]> {
    let mut hasher = MuHasher::new(key, CONTEXT).ok()?;
    hasher.update(header);
    let mut buffer = [0; 512];
    for offset in (0..len).step_by(buffer.len()) {
        let piece_len = buffer.len().min(len - offset);
        let piece = &mut buffer[..piece_len];
        read(HEADER_LEN + offset, piece);
        hasher.update(piece);
    }
    Some(hasher.finish())
}

#[inline(never)]
fn is_signed(key: &[u8], mu: &[u8; 64], offset: usize, read: &mut Read) -> bool {
    let mut signature = [0; LEVEL.signature_len()];
    read(offset, &mut signature);
    let mut words = [0; LEVEL.min_verify_workspace()];
    verify_mu(LEVEL, key, mu, &signature, &mut Workspace::new(&mut words)).is_ok()
}
