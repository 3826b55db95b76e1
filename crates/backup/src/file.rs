//! The file: its header, its numbered pieces, and the checksum at its end.

use sha2::{Digest, Sha256};
use zerocopy::IntoBytes;

use crate::aead::Cipher;
use crate::error::Error;

/// What a file starts with, its version included. The number of recovery keys follows, and then
/// each one's fingerprint and sealed file key.
pub const MAGIC: &[u8] = b"nestkey-backup\x01";
/// The most recovery keys that a file is sealed to.
pub const MAX_RECOVERY_KEYS: usize = 3;
/// The most bytes in a piece, before it is sealed.
pub const MAX_PLAINTEXT_LEN: usize = 7000;
/// The most pieces in a file: the master keys, and then at least one passkey in each.
pub const MAX_PIECES: u16 = 501;

/// The key of one file's pieces. It must be random, and its holder wipes it.
#[derive(IntoBytes)]
#[repr(transparent)]
pub struct FileKey(pub [u8; 32]);

impl FileKey {
    /// Seals a piece in place. Its last [`TAG_LEN`](crate::TAG_LEN) bytes are room for the tag.
    ///
    /// # Errors
    /// [`Error::Damaged`] if it lacks that room.
    pub fn seal_piece(&self, number: u16, is_last: bool, piece: &mut [u8]) -> Result<(), Error> {
        Cipher::new(&self.0).seal(&nonce(number, is_last), piece)
    }

    /// Opens a piece in place.
    ///
    /// # Errors
    /// [`Error::Damaged`] unless it was sealed under this key, with this number and this mark.
    pub fn open_piece<'a>(
        &self,
        number: u16,
        is_last: bool,
        piece: &'a mut [u8],
    ) -> Result<&'a [u8], Error> {
        Cipher::new(&self.0).open(&nonce(number, is_last), piece)
    }
}

/// The number keeps pieces in their order, and the mark shows a file that was cut short.
fn nonce(number: u16, is_last: bool) -> [u8; 12] {
    let [high, low] = number.to_be_bytes();
    [0, 0, 0, 0, 0, 0, 0, 0, 0, high, low, is_last.into()]
}

/// What ends a file. With no secret, it tells a damaged file from one for another recovery key.
#[derive(IntoBytes)]
#[repr(transparent)]
pub struct Checksum(pub [u8; 32]);

impl Checksum {
    /// The checksum of the header alone.
    pub fn of_header(header: &[u8]) -> Self {
        Self(sha256(&[], header))
    }

    /// Takes in the next sealed piece, with the two bytes of length before it.
    pub fn add_piece(&mut self, piece: &[u8]) {
        self.0 = sha256(&self.0, piece);
    }
}

/// Of the two, one after the other.
#[inline(never)]
pub(crate) fn sha256(first: &[u8], second: &[u8]) -> [u8; 32] {
    let mut hash = Sha256::new();
    hash.update(first);
    hash.update(second);
    hash.finalize().into()
}
