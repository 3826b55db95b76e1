//! The three places for public recovery keys.
//!
//! A key fills three records, and its last 64 bytes share a tenth with the other keys'. Those have
//! no version: a place counts only if it matches its fingerprint in the backup's record.

use nestkey_backup::recovery::{Fingerprint, fingerprint};
use nestkey_backup::{MAX_RECOVERY_KEYS, PUBLIC_KEY_LEN};
use nestkey_store::{Key, MAX_RECORD_LEN};

use super::backup::Backup;
use super::{Error, Result, Vault};

const PARTS: usize = PUBLIC_KEY_LEN / MAX_RECORD_LEN;
const TAIL_LEN: usize = PUBLIC_KEY_LEN % MAX_RECORD_LEN;
const TAILS: Key = Key::RECOVERY_KEYS[MAX_RECOVERY_KEYS * PARTS];

pub(crate) type PublicKey = [u8; PUBLIC_KEY_LEN];

fn part(place: usize, number: usize) -> Key {
    Key::RECOVERY_KEYS.as_slice()[place * PARTS + number]
}

/// Fills `out`, and says whether it is the key with the `expected` fingerprint.
#[inline(never)]
pub(crate) fn load(
    vault: &mut Vault,
    place: usize,
    expected: &Fingerprint,
    out: &mut PublicKey,
) -> Result<bool> {
    let (records, tail) = out.as_chunks_mut();
    for (number, record) in records.iter_mut().enumerate() {
        read(vault, part(place, number), record)?;
    }
    let tails = &mut [0; MAX_RECORD_LEN];
    read(vault, TAILS, tails)?;
    tail.copy_from_slice(&tails[place * TAIL_LEN..][..TAIL_LEN]);
    Ok(fingerprint(out) == *expected)
}

#[inline(never)]
pub(crate) fn save(vault: &mut Vault, place: usize, public_key: &PublicKey) -> Result<()> {
    let (records, tail) = public_key.as_chunks::<MAX_RECORD_LEN>();
    for (number, record) in records.iter().enumerate() {
        write(vault, part(place, number), record)?;
    }
    let tails = &mut [0; MAX_RECORD_LEN];
    read(vault, TAILS, tails)?;
    tails[place * TAIL_LEN..][..TAIL_LEN].copy_from_slice(tail);
    write(vault, TAILS, &tails[..MAX_RECOVERY_KEYS * TAIL_LEN])
}

/// Deletes the records that no key in use needs.
pub(crate) fn tidy(vault: &mut Vault, backup: &Backup) -> Result<()> {
    let mut needs_tails = false;
    for (number, key) in Key::RECOVERY_KEYS.iter().enumerate() {
        let is_needed = match *key == TAILS {
            true => needs_tails,
            false => backup.uses_place(number / PARTS),
        };
        needs_tails |= is_needed;
        if !is_needed {
            write(vault, *key, &[])?;
        }
    }
    Ok(())
}

/// A record that is absent or damaged reads as zeros.
fn read(vault: &mut Vault, key: Key, out: &mut [u8; MAX_RECORD_LEN]) -> Result<()> {
    out.fill(0);
    match vault.records.read(key, out).map_err(Error::from) {
        Err(Error::Damaged) => vault.status(),
        outcome => outcome.map(drop),
    }
}

fn write(vault: &mut Vault, key: Key, value: &[u8]) -> Result<()> {
    vault.change(|records, checkpoint| records.write(key, 0, value, checkpoint))
}
