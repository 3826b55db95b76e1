//! Finding a passkey's entry in the large-blob array.
//!
//! Nothing names an entry's owner. It belongs to the passkey whose largeBlobKey opens it.

use nestkey_backup::aead::Cipher;
use zerocopy::IntoBytes;
use zeroize::Zeroizing;

use crate::keys::kdf::{self, Purpose};
use crate::keys::signer::Seed;
use crate::vault::Vault;
use crate::vault::blob::{self, CAPACITY};
use crate::wire::large_blob::{Array, Entry};
use crate::wire::status::Result;

type Work<'a> = &'a mut dyn FnMut(&mut Vault, Option<Array>) -> Result<()>;

/// Gives `work` a copy of the stored array, or `None` if a client has stored something else, which
/// must stay.
#[inline(never)]
pub(super) fn with_array(vault: &mut Vault, work: Work) -> Result<()> {
    let buffer = &mut [0; CAPACITY];
    let array = match blob::len(vault)? {
        Some(len) => {
            blob::read(vault, 0, buffer)?;
            Array::parse(buffer, len)
        }
        None => Some(Array::empty(buffer)),
    };
    work(vault, array)
}

pub(super) fn save(vault: &mut Vault, array: Array) -> Result<()> {
    let whole = array.finish()?;
    blob::stage(vault, 0, whole)?;
    Ok(blob::commit(vault, whole.len())?)
}

/// The one of `entries` that clients would give to the passkey with this seed, or nothing.
#[inline(never)]
pub(super) fn entry_of<'a>(seed: &Seed, entries: &'a [u8]) -> &'a [u8] {
    let key = &mut Zeroizing::new([0; 32]);
    kdf::derive(seed, Purpose::LargeBlobKey, &mut **key);
    let cipher = Cipher::new(key);
    let opens = |it: &Entry| {
        let len = cipher.plaintext_len(it.nonce, &it.associated_data, it.ciphertext);
        len.is_some()
    };
    Entry::all_in(entries)
        .find(opens)
        .map_or(&[], |it| it.encoded)
}

/// The entries that a backup holds so far: a bit for each place where one can start.
///
/// A forged file can bring several passkeys that all open one entry. With a copy for each, this
/// key's own backup would fit no new key.
#[derive(IntoBytes)]
#[repr(transparent)]
pub(super) struct Taken([u8; CAPACITY.div_ceil(8 * Taken::SPACING)]);

impl Taken {
    pub(super) const NONE: Self = Self([0; _]);
    /// No entry is shorter, since each has a nonce, a tag and three labels.
    const SPACING: usize = 32;

    /// Returns `entry`, which is one of `entries`, the first time, and nothing after that.
    pub(super) fn once<'a>(&mut self, entries: &[u8], entry: &'a [u8]) -> &'a [u8] {
        let place = entry.as_ptr().addr().wrapping_sub(entries.as_ptr().addr()) / Self::SPACING;
        let bit = 1 << (place % 8);
        match self.0.get_mut(place / 8) {
            Some(bits) if !entry.is_empty() && *bits & bit == 0 => {
                *bits |= bit;
                entry
            }
            _ => &[],
        }
    }
}
