//! What the pieces hold: master keys in the first, and passkeys in the others.
//!
//! Anyone can seal a file to a public key, so nothing here trusts what it reads.

use zerocopy::big_endian::{I32, U16};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use crate::error::Error;

/// The most master keys in a file.
pub const MAX_MASTER_KEYS: usize = 10;

/// The master keys in the first piece.
///
/// # Errors
/// [`Error::Damaged`] if they are too many, or not whole.
pub fn master_keys(plaintext: &[u8]) -> Result<&[[u8; 32]], Error> {
    match plaintext.as_chunks() {
        (keys, []) if keys.len() <= MAX_MASTER_KEYS => Ok(keys),
        _ => Err(Error::Damaged),
    }
}

/// Up to `N` bytes. They are padded, so that a file's length says nothing about names.
#[derive(FromBytes, IntoBytes, Immutable, Unaligned)]
#[repr(C)]
pub struct Padded<const N: usize> {
    len: u8,
    bytes: [u8; N],
}

impl<const N: usize> Padded<N> {
    /// The bytes without their padding.
    pub fn get(&self) -> &[u8] {
        self.bytes.get(..self.len.into()).unwrap_or_default()
    }

    /// Takes the first `N` of `bytes`.
    pub fn set(&mut self, bytes: &[u8]) {
        let (used, padding) = self.bytes.split_at_mut(bytes.len().min(N));
        used.copy_from_slice(&bytes[..used.len()]);
        padding.fill(0);
        self.len = used.len() as u8;
    }

    fn is_valid(&self) -> bool {
        usize::from(self.len) <= N
    }

    fn is_text(&self) -> bool {
        self.is_valid() && str::from_utf8(self.get()).is_ok()
    }
}

/// A passkey as a piece holds it. Its entry in the large-blob array follows, if it has one.
#[derive(FromBytes, IntoBytes, Immutable, Unaligned, KnownLayout)]
#[repr(C)]
pub struct Passkey {
    /// The COSE identifier.
    pub algorithm: I32,
    /// credProtect's level, plus 4 for thirdPartyPayment and 8 for largeBlobKey.
    pub attributes: u8,
    /// The random part of the credential ID.
    pub nonce: [u8; 16],
    /// SHA-256 of the RP ID.
    pub rp_id_hash: [u8; 32],
    /// What the private key, hmac-secret's keys and largeBlobKey come from.
    pub seed: [u8; 32],
    /// The user handle.
    pub user_id: Padded<64>,
    /// The account's name, in UTF-8.
    pub user_name: Padded<64>,
    /// The user's name, in UTF-8.
    pub display_name: Padded<64>,
    /// The RP ID as it is shown, in UTF-8.
    pub rp_id: Padded<64>,
    /// credBlob.
    pub cred_blob: Padded<32>,
    /// The length of the large-blob entry.
    pub entry_len: U16,
}

impl Passkey {
    /// The bits of [`Self::attributes`] that have a meaning.
    pub const ATTRIBUTES: u8 = 0x0F;
    const PROTECTION: u8 = 0x03;

    fn is_valid(&self) -> bool {
        let texts = [&self.user_name, &self.display_name, &self.rp_id];
        self.attributes & !Self::ATTRIBUTES == 0
            && self.attributes & Self::PROTECTION != 0
            && self.user_id.is_valid()
            && self.cred_blob.is_valid()
            && texts.into_iter().all(Padded::is_text)
    }
}

/// The passkeys of a piece, each with its large-blob entry, which may be empty.
#[derive(Clone)]
pub struct Passkeys<'a>(&'a [u8]);

impl<'a> Passkeys<'a> {
    /// Checks a whole piece.
    ///
    /// # Errors
    /// [`Error::Damaged`] unless it is valid passkeys and nothing else.
    pub fn parse(plaintext: &'a [u8]) -> Result<Self, Error> {
        let mut rest = Self(plaintext);
        let are_valid = rest.all(|(passkey, _)| passkey.is_valid());
        let is_whole = are_valid && rest.0.is_empty();
        is_whole.then_some(Self(plaintext)).ok_or(Error::Damaged)
    }
}

impl<'a> Iterator for Passkeys<'a> {
    type Item = (&'a Passkey, &'a [u8]);

    fn next(&mut self) -> Option<Self::Item> {
        let (passkey, rest) = Passkey::ref_from_prefix(self.0).ok()?;
        let (entry, rest) = rest.split_at_checked(passkey.entry_len.get().into())?;
        self.0 = rest;
        Some((passkey, entry))
    }
}
