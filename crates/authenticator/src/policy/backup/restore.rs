//! Merging a backup into this key. It only ever adds.
//!
//! RAM holds one piece, so the host sends the file twice. The first pass writes nothing, and learns
//! whether the file is whole and fits. Anyone can seal a file to this key, so both passes distrust
//! it alike, and the second adds no more passkeys than the owner approved.

use nestkey_backup::contents::{self, MAX_MASTER_KEYS, Passkey as Exported, Passkeys};
use nestkey_backup::{FileKey, MAX_PIECES, MAX_PLAINTEXT_LEN, SEALED_KEY_LEN, recovery};
use subtle::ConstantTimeEq;
use zerocopy::little_endian::{U16, U32};
use zerocopy::{FromZeros, IntoBytes};
use zeroize::Zeroizing;

use super::large_blobs::{self, entry_of};
use super::recovery_keys::own_seed;
use crate::keys::algorithm::{self, Algorithm};
use crate::keys::random::Rng;
use crate::policy::prompt::Prompt;
use crate::vault::backup::Backup;
use crate::vault::fields::{Attribute, Attributes};
use crate::vault::passkey::{self, Passkey, Slot, UserId};
use crate::vault::{Vault, blob, search};
use crate::wire::status::{Result, Status, require};

const PASSKEYS_PER_PIECE: usize = MAX_PLAINTEXT_LEN / size_of::<Exported>();

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pass {
    Check,
    Write,
}

/// What becomes of a passkey in the file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fate {
    Added,
    AlreadyHere,
    /// This key has another passkey with that ID, or for that account.
    Conflict,
    UnknownAlgorithm,
}

/// What one piece adds, or would add.
#[derive(Default)]
pub(crate) struct Tally<'a> {
    pub(crate) passkeys: [Option<(&'a Exported, Fate)>; PASSKEYS_PER_PIECE],
    pub(crate) master_keys: u16,
    pub(crate) entries: u16,
    /// Large-blob entries that have nowhere to go, since what this key holds is not an array.
    pub(crate) entries_skipped: u16,
    entries_len: u32,
}

impl Tally<'_> {
    pub(crate) fn count(&self, fate: Fate) -> u16 {
        let fates = self.passkeys.iter().flatten();
        fates.filter(|it| it.1 == fate).count() as u16
    }
}

/// A restore that is under way. The counts are of what the first pass found to add.
#[derive(IntoBytes)]
#[repr(C)]
pub(crate) struct Restore {
    next_piece: U16,
    /// How many pieces a pass may take.
    pieces: U16,
    passkeys: U16,
    master_keys: U16,
    entries: U16,
    entries_len: U32,
}

impl Restore {
    pub(crate) const NONE: Self = Self {
        next_piece: U16::ZERO,
        pieces: U16::ZERO,
        passkeys: U16::ZERO,
        master_keys: U16::ZERO,
        entries: U16::ZERO,
        entries_len: U32::ZERO,
    };

    /// Opens the file key with this key's own recovery key.
    #[inline(never)]
    pub(crate) fn begin(
        &mut self,
        vault: &mut Vault,
        rng: &mut Rng,
        sealed: &[u8; SEALED_KEY_LEN],
        file_key: &mut FileKey,
    ) -> Result<()> {
        Backup::require_writable(vault)?;
        // Searches skip the checksums, and a flipped bit must not hide a conflict.
        vault.check();
        let seed = &mut Zeroizing::new([0; 32]);
        own_seed(vault, rng, seed)?;
        self.pieces.set(MAX_PIECES);
        Ok(recovery::open(seed, sealed, file_key, &mut || {
            vault.keep_alive()
        })?)
    }

    /// Ends the first pass. It refuses a file that does not fit, and else takes a press.
    #[inline(never)]
    pub(crate) fn approve(&mut self, vault: &mut Vault, prompt: &mut Prompt) -> Result<()> {
        let passkeys = passkey::count(vault) + usize::from(self.passkeys);
        require(passkeys <= passkey::CAPACITY, Status::KeyStoreFull)?;
        let backup = &mut Backup::new_zeroed();
        backup.load(vault)?;
        let master_keys = backup.master_keys().len() + usize::from(self.master_keys);
        require(master_keys <= MAX_MASTER_KEYS, Status::LimitExceeded)?;
        if let Some(blobs) = large_blobs::load(vault, &mut [0; _])? {
            blobs.require_room(self.entries.into(), self.entries_len.get() as usize)?;
        }
        (self.pieces, self.next_piece) = (self.next_piece, U16::ZERO);
        prompt.await_press()
    }

    /// Opens the next piece in place.
    pub(crate) fn open<'a>(
        &self,
        file_key: &FileKey,
        is_last: bool,
        piece: &'a mut [u8],
    ) -> Result<&'a [u8]> {
        require(self.next_piece < self.pieces, Status::IntegrityFailure)?;
        Ok(file_key.open_piece(self.next_piece.get(), is_last, piece)?)
    }

    /// Takes the piece that [`Self::open`] gave.
    pub(crate) fn take<'a>(
        &mut self,
        vault: &mut Vault,
        prompt: &mut Prompt,
        pass: Pass,
        plaintext: &'a [u8],
        tally: &mut Tally<'a>,
    ) -> Result<()> {
        if self.next_piece == 0 {
            tally.master_keys = merge_master_keys(vault, pass, contents::master_keys(plaintext)?)?;
        } else {
            let passkeys = Passkeys::parse(plaintext)?;
            judge(vault, prompt, passkeys.clone(), tally)?;
            if pass == Pass::Write {
                let left = self.passkeys.get().checked_sub(tally.count(Fate::Added));
                self.passkeys.set(left.ok_or(Status::InvalidSeq)?);
                add_passkeys(vault, prompt, tally)?;
            }
            merge_entries(vault, prompt, pass, passkeys, tally)?;
        }
        if pass == Pass::Check {
            self.passkeys += tally.count(Fate::Added);
            self.master_keys += tally.master_keys;
            self.entries += tally.entries;
            self.entries_len += tally.entries_len;
        }
        self.next_piece += 1;
        Ok(())
    }
}

/// Returns how many are new. They only open credentials, so a file cannot choose future keys.
fn merge_master_keys(vault: &mut Vault, pass: Pass, keys: &[[u8; 32]]) -> Result<u16> {
    let (backup, mut added) = (&mut Backup::new_zeroed(), 0);
    backup.load(vault)?;
    for (number, key) in keys.iter().enumerate() {
        let has_it = |keys: &[[u8; 32]]| keys.iter().any(|it| are_equal(it, key));
        if !has_it(backup.master_keys()) && !has_it(&keys[..number]) {
            added += 1;
            if pass == Pass::Write {
                backup.add_restored(key).or(Err(Status::LimitExceeded))?;
            }
        }
    }
    if pass == Pass::Write && added > 0 {
        backup.save(vault)?;
    }
    Ok(added)
}

#[inline(never)]
fn are_equal(secret: &[u8], other: &[u8]) -> bool {
    secret.ct_eq(other).into()
}

/// Decides each passkey's fate, in one search of the store.
#[inline(never)]
fn judge<'a>(
    vault: &mut Vault,
    prompt: &mut Prompt,
    passkeys: Passkeys<'a>,
    tally: &mut Tally<'a>,
) -> Result<()> {
    for (place, (passkey, _)) in tally.passkeys.iter_mut().zip(passkeys) {
        *place = Some((passkey, Fate::Added));
    }
    let clashes = |it: &Exported, nonce: &[u8], rp_id_hash: &[u8], user_id: &[u8]| {
        it.nonce == nonce || (it.rp_id_hash == rp_id_hash && it.user_id.get() == user_id)
    };
    let mut rivals: [Option<Slot>; PASSKEYS_PER_PIECE] = [None; _];
    search::scan(vault, None, &mut |slot, head, user_id: &UserId| {
        for ((it, _), rival) in tally.passkeys.iter().flatten().zip(&mut rivals) {
            if clashes(it, &head.nonce, &head.rp_id_hash, user_id.get()) {
                *rival = Some(slot);
            }
        }
    })?;
    let stored = &mut Passkey::new_zeroed();
    for (number, rival) in rivals.into_iter().enumerate() {
        let (earlier, [Some((it, fate)), ..]) = tally.passkeys.split_at_mut(number) else {
            break;
        };
        prompt.checkpoint()?;
        let is_repeat = earlier
            .iter()
            .flatten()
            .any(|(other, _)| clashes(it, &other.nonce, &other.rp_id_hash, other.user_id.get()));
        *fate = match rival {
            _ if algorithm_of(it).is_none() => Fate::UnknownAlgorithm,
            _ if is_repeat => Fate::Conflict,
            None => Fate::Added,
            Some(slot) if stored.load(vault, slot)? && is_same(stored, it) => Fate::AlreadyHere,
            Some(_) => Fate::Conflict,
        };
    }
    Ok(())
}

fn algorithm_of(passkey: &Exported) -> Option<Algorithm> {
    algorithm::by_cose(passkey.algorithm.get().into())
}

fn is_same(stored: &Passkey, passkey: &Exported) -> bool {
    stored.head.nonce == passkey.nonce && are_equal(&stored.seed, &passkey.seed)
}

#[inline(never)]
fn add_passkeys(vault: &mut Vault, prompt: &mut Prompt, tally: &Tally) -> Result<()> {
    for (it, _) in tally
        .passkeys
        .iter()
        .flatten()
        .filter(|it| it.1 == Fate::Added)
    {
        prompt.checkpoint()?;
        let slot = search::free_slot(vault).ok_or(Status::KeyStoreFull)?;
        let passkey = &mut Passkey::new_zeroed();
        passkey.head.algorithm = algorithm_of(it).ok_or(Status::Other)?.number;
        passkey.head.attributes = Attributes(it.attributes)
            .with(Attribute::BackupEligible, true)
            .with(Attribute::BackedUp, true);
        (passkey.head.nonce, passkey.head.rp_id_hash) = (it.nonce, it.rp_id_hash);
        passkey.user.id.set(it.user_id.get());
        passkey.user.name.set(it.user_name.get());
        passkey.user.display_name.set(it.display_name.get());
        passkey.rp_id.set(it.rp_id.get());
        passkey.cred_blob.set(it.cred_blob.get());
        passkey.seed.copy_from_slice(&it.seed);
        passkey.head.created.set(vault.increment_counter()?);
        passkey.save(vault, slot)?;
    }
    Ok(())
}

/// A passkey that is on this key gets its entry unless it has one, so a second run finishes a first.
#[inline(never)]
fn merge_entries(
    vault: &mut Vault,
    prompt: &mut Prompt,
    pass: Pass,
    passkeys: Passkeys,
    tally: &mut Tally,
) -> Result<()> {
    let buffer = &mut [0; blob::CAPACITY];
    let mut blobs = large_blobs::load(vault, buffer)?;
    for ((passkey, entry), (_, fate)) in passkeys.zip(tally.passkeys.iter().flatten()) {
        if entry.is_empty() {
            continue;
        }
        prompt.checkpoint()?;
        let is_its_own = entry_of(&passkey.seed, entry) == Some(entry);
        require(is_its_own, Status::IntegrityFailure)?;
        match &mut blobs {
            _ if !matches!(fate, Fate::Added | Fate::AlreadyHere) => {}
            None => tally.entries_skipped += 1,
            Some(blobs) if entry_of(&passkey.seed, blobs.entries()).is_some() => {}
            Some(blobs) => {
                tally.entries += 1;
                tally.entries_len += entry.len() as u32;
                if pass == Pass::Write {
                    blobs.push(entry)?;
                }
            }
        }
    }
    let changed = blobs.filter(|_| pass == Pass::Write && tally.entries > 0);
    changed.map_or(Ok(()), |blobs| large_blobs::save(vault, blobs))
}
