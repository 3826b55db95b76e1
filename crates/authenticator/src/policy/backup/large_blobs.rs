//! Finding a passkey's entry in the large-blob array.
//!
//! Nothing names an entry's owner. It belongs to the passkey whose largeBlobKey opens it.

use nestkey_backup::aead::Cipher;
use zeroize::{Zeroize, Zeroizing};

use crate::keys::kdf::{self, Purpose};
use crate::keys::signer::Seed;
use crate::vault::Vault;
use crate::vault::blob::{self, CAPACITY};
use crate::wire::large_blob::{Array, Entry};
use crate::wire::status::Result;

/// A copy of the stored array. `None` if a client has stored something else, which must stay.
#[inline(never)]
pub(super) fn load<'a>(
    vault: &mut Vault,
    buffer: &'a mut [u8; CAPACITY],
) -> Result<Option<Array<'a>>> {
    let Some(len) = blob::len(vault)? else {
        return Ok(Some(Array::empty(buffer)));
    };
    blob::read(vault, 0, buffer)?;
    Ok(Array::parse(buffer, len))
}

pub(super) fn save(vault: &mut Vault, array: Array) -> Result<()> {
    let whole = array.finish()?;
    blob::stage(vault, 0, whole)?;
    Ok(blob::commit(vault, whole.len())?)
}

/// The one of `entries` that clients would give to the passkey with this seed.
#[inline(never)]
pub(super) fn entry_of<'a>(seed: &Seed, entries: &'a [u8]) -> Option<&'a [u8]> {
    let key = &mut Zeroizing::new([0; 32]);
    kdf::derive(seed, Purpose::LargeBlobKey, &mut **key);
    let (cipher, scratch) = (Cipher::new(key), &mut [0; CAPACITY]);
    let opens = |it: &Entry| {
        scratch.get_mut(..it.ciphertext.len()).is_some_and(|text| {
            text.copy_from_slice(it.ciphertext);
            let opened = cipher.open(it.nonce, &it.associated_data, text).is_ok();
            text.zeroize();
            opened
        })
    };
    Entry::all_in(entries).find(opens).map(|it| it.encoded)
}
