//! Turning backup on and off, and this key's own recovery key.

use nestkey_backup::contents::MAX_MASTER_KEYS;
use nestkey_backup::recovery::{self, Fingerprint};
use nestkey_backup::{FileKey, MAX_RECOVERY_KEYS, PUBLIC_KEY_LEN, SEALED_KEY_LEN};
use zeroize::Zeroizing;

use crate::keys::kdf::{self, Purpose};
use crate::keys::random::Rng;
use crate::policy::credential::master_key;
use crate::policy::prompt::Prompt;
use crate::vault::Vault;
use crate::vault::backup::{Backup, Mark};
use crate::vault::recovery_key::{self, PublicKey};
use crate::wire::status::{Result, Status, require};

/// Makes `keys` the recovery keys, in place of those that there were.
///
/// A program that has stolen the PIN can borrow the press of a login. So this takes what only a
/// hand can give: a plugging in, and then a long press.
pub(crate) fn enable(
    vault: &mut Vault,
    backup: &mut Backup,
    rng: &mut Rng,
    prompt: &mut Prompt,
    keys: &[&PublicKey],
) -> Result<()> {
    prompt.require_replug()?;
    Backup::require_writable(vault)?;
    let mut fingerprints = [[0; _]; MAX_RECOVERY_KEYS];
    for (number, key) in keys.iter().enumerate() {
        let fingerprint = recovery::fingerprint(key);
        require(
            !fingerprints.contains(&fingerprint),
            Status::InvalidParameter,
        )?;
        fingerprints[number] = fingerprint;
        prompt.checkpoint()?;
        check(vault, key)?;
    }
    let wanted = &fingerprints[..keys.len()];
    let (mut kept, mut dropped) = (0, 0);
    for (place, fingerprint) in backup.recovery_keys() {
        match wanted.contains(fingerprint) {
            true => kept |= 1 << place,
            false => dropped += 1,
        }
    }
    let keeps_master_key = backup.active().is_some() && dropped == 0;
    let has_room = keeps_master_key || backup.master_keys().len() < MAX_MASTER_KEYS;
    require(has_room, Status::LimitExceeded)?;
    let fresh = &mut Zeroizing::new([0; 32]);
    rng.fill_fresh(&mut **fresh)?;
    prompt.await_long_press()?;

    backup.rely_on(kept, !keeps_master_key);
    // New keys go in free places, so that one write of the record makes the whole change.
    // Where those are too few, the keys that are not wanted go first.
    if dropped + wanted.len() > MAX_RECOVERY_KEYS {
        commit(vault, backup, wanted, fresh)?;
    }
    for (key, fingerprint) in keys.iter().zip(wanted) {
        let place = backup.place_recovery_key(fingerprint)?;
        if !is_stored(vault, place, fingerprint)? {
            recovery_key::save(vault, place, key)?;
        }
    }
    commit(vault, backup, wanted, fresh)
}

/// Forgets the recovery keys. The master keys stay, since they open credentials.
pub(crate) fn disable(vault: &mut Vault, backup: &mut Backup, prompt: &mut Prompt) -> Result<()> {
    prompt.await_press()?;
    if backup.active().is_some() {
        backup.keep_recovery_keys(&[]);
        backup.save(vault)?;
    }
    Ok(recovery_key::tidy(vault, backup)?)
}

/// Saves the record with only the `wanted` keys, and with a master key unless there are none.
fn commit(
    vault: &mut Vault,
    backup: &mut Backup,
    wanted: &[Fingerprint],
    fresh: &[u8; 32],
) -> Result<()> {
    backup.keep_recovery_keys(wanted);
    if backup.active().is_none() && backup.recovery_keys().next().is_some() {
        backup.activate(fresh)?;
    }
    backup.save(vault)?;
    Ok(recovery_key::tidy(vault, backup)?)
}

/// Fails unless something can be sealed to `key`, which is better learnt now than at a backup.
#[inline(never)]
fn check(vault: &Vault, key: &PublicKey) -> Result<()> {
    let sealed = &mut [0; SEALED_KEY_LEN];
    Ok(recovery::seal(
        key,
        &FileKey([0; 32]),
        &[0; 64],
        sealed,
        vault.keepalive,
    )?)
}

/// Whether `place` holds the recovery key with this fingerprint, undamaged.
#[inline(never)]
pub(super) fn is_stored(vault: &mut Vault, place: usize, expected: &Fingerprint) -> Result<bool> {
    let key = &mut [0; PUBLIC_KEY_LEN];
    Ok(recovery_key::load(vault, place, expected, key)?)
}

/// Writes this key's public recovery key. For a spare, it notes that backups may depend on it.
pub(crate) fn own_public_key(
    vault: &mut Vault,
    backup: &mut Backup,
    rng: &mut Rng,
    as_spare: bool,
    out: &mut PublicKey,
) -> Result<()> {
    let seed = &mut Zeroizing::new([0; 32]);
    own_seed(vault, rng, seed)?;
    if as_spare && !backup.has(Mark::Spare) {
        backup.mark(Mark::Spare, true);
        backup.save(vault)?;
    }
    recovery::public_key(seed, out, vault.keepalive);
    Ok(())
}

/// This key's own recovery key comes from the master key that never leaves, and lasts as that does.
#[inline(never)]
pub(super) fn own_seed(vault: &mut Vault, rng: &mut Rng, seed: &mut [u8; 32]) -> Result<()> {
    kdf::derive(&master_key(vault, rng)?.0, Purpose::RecoveryKey, seed);
    Ok(())
}
