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
use crate::vault::passkey::{self, Head, Passkey, Slot, UserId};
use crate::vault::{Vault, search};
use crate::wire::large_blob::Array;
use crate::wire::status::{Result, Status, require};

const PASSKEYS_PER_PIECE: usize = MAX_PLAINTEXT_LEN / size_of::<Exported>();

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pass {
    Check,
    Write,
}

/// What becomes of a passkey in the file.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Added,
    AlreadyHere,
    /// This key has another passkey with that ID, or for that account.
    Conflict,
    UnknownAlgorithm,
}

/// What one piece adds, or would add.
#[derive(Default)]
pub(crate) struct Tally<'a> {
    pub(crate) added: u16,
    pub(crate) already_here: u16,
    pub(crate) master_keys: u16,
    pub(crate) entries: u16,
    /// Large-blob entries that have nowhere to go, since what this key holds is not an array.
    pub(crate) entries_skipped: u16,
    skipped_len: usize,
    skipped: [Option<&'a Exported>; PASSKEYS_PER_PIECE],
}

impl Tally<'_> {
    /// Those whose algorithm this key lacks, and those in conflict.
    pub(crate) fn skipped(&self) -> &[Option<&Exported>] {
        &self.skipped[..self.skipped_len]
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
        let seed = &mut Zeroizing::new([0; 32]);
        own_seed(vault, rng, seed)?;
        self.pieces.set(MAX_PIECES);
        Ok(recovery::open(seed, sealed, file_key, vault.keepalive)?)
    }

    /// Ends the first pass. It refuses a file that does not fit, and else takes a press.
    #[inline(never)]
    pub(crate) fn approve(
        &mut self,
        vault: &mut Vault,
        backup: &Backup,
        prompt: &mut Prompt,
    ) -> Result<()> {
        let passkeys = passkey::count(vault) + usize::from(self.passkeys);
        require(passkeys <= passkey::CAPACITY, Status::KeyStoreFull)?;
        let master_keys = backup.master_keys().len() + usize::from(self.master_keys);
        require(master_keys <= MAX_MASTER_KEYS, Status::LimitExceeded)?;
        let (count, len) = (self.entries.into(), self.entries_len.get() as usize);
        large_blobs::with_array(vault, &mut |_, blobs| {
            blobs.map_or(Ok(()), |it| it.require_room(count, len))
        })?;
        (self.pieces, self.next_piece) = (self.next_piece, U16::ZERO);
        prompt.await_press()
    }

    /// Opens the next piece in place.
    #[inline(never)]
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
    #[inline(never)]
    pub(crate) fn take<'a>(
        &mut self,
        vault: &mut Vault,
        backup: &mut Backup,
        prompt: &mut Prompt,
        pass: Pass,
        plaintext: &'a [u8],
        tally: &mut Tally<'a>,
    ) -> Result<()> {
        if self.next_piece == 0 {
            let keys = contents::master_keys(plaintext)?;
            tally.master_keys = merge_master_keys(vault, backup, pass, keys)?;
            self.master_keys.set(tally.master_keys);
        } else {
            let passkeys = &Passkeys::parse(plaintext)?;
            large_blobs::with_array(vault, &mut |vault, blobs| {
                self.merge_passkeys(vault, prompt, pass, passkeys, blobs, tally)
            })?;
        }
        self.next_piece += 1;
        Ok(())
    }

    #[inline(never)]
    fn merge_passkeys<'a>(
        &mut self,
        vault: &mut Vault,
        prompt: &mut Prompt,
        pass: Pass,
        passkeys: &Passkeys<'a>,
        mut blobs: Option<Array>,
        tally: &mut Tally<'a>,
    ) -> Result<()> {
        let rivals = &mut [None; PASSKEYS_PER_PIECE];
        find_rivals(vault, passkeys, rivals)?;
        for (number, (passkey, entry)) in passkeys.clone().enumerate() {
            prompt.checkpoint()?;
            let has_entry = !entry.is_empty();
            let is_its_own = !has_entry || entry_of(&passkey.seed, entry).len() == entry.len();
            require(is_its_own, Status::IntegrityFailure)?;
            match (judge(vault, passkeys, passkey, rivals[number])?, pass) {
                (Fate::AlreadyHere, _) => tally.already_here += 1,
                (Fate::Added, Pass::Check) => {
                    self.passkeys += 1;
                    tally.added += 1;
                }
                (Fate::Added, Pass::Write) => {
                    require(self.passkeys != 0, Status::InvalidSeq)?;
                    add(vault, passkey)?;
                    self.passkeys -= 1;
                    tally.added += 1;
                }
                (Fate::Conflict | Fate::UnknownAlgorithm, _) => {
                    tally.skipped[tally.skipped_len] = Some(passkey);
                    tally.skipped_len += 1;
                    continue;
                }
            }
            // A passkey that is on this key gets its entry unless it has one, so a second run
            // finishes a first.
            match &mut blobs {
                _ if !has_entry => {}
                None => tally.entries_skipped += 1,
                Some(blobs) if !entry_of(&passkey.seed, blobs.entries()).is_empty() => {}
                Some(blobs) => {
                    tally.entries += 1;
                    self.entries += 1;
                    self.entries_len += entry.len() as u32;
                    if pass == Pass::Write {
                        blobs.push(entry)?;
                    }
                }
            }
        }
        let changed = blobs.filter(|_| pass == Pass::Write && tally.entries > 0);
        changed.map_or(Ok(()), |blobs| large_blobs::save(vault, blobs))
    }
}

/// Returns how many are new. They only open credentials, so a file cannot choose future keys.
fn merge_master_keys(
    vault: &mut Vault,
    backup: &mut Backup,
    pass: Pass,
    keys: &[[u8; 32]],
) -> Result<u16> {
    let mut added = 0;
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

/// Whether `it` has this ID, or is for this account.
#[inline(never)]
fn clashes(it: &Exported, nonce: &[u8; 16], rp_id_hash: &[u8; 32], user_id: &[u8]) -> bool {
    it.nonce == *nonce || (it.rp_id_hash == *rp_id_hash && it.user_id.get() == user_id)
}

/// Finds the stored passkey that each of `passkeys` clashes with, in one search of the store.
fn find_rivals(
    vault: &mut Vault,
    passkeys: &Passkeys,
    rivals: &mut [Option<Slot>; PASSKEYS_PER_PIECE],
) -> Result<()> {
    let visit = &mut |slot, head: &Head, user_id: &UserId| {
        for (number, (it, _)) in passkeys.clone().enumerate() {
            if clashes(it, &head.nonce, &head.rp_id_hash, user_id.get()) {
                rivals[number] = Some(slot);
            }
        }
    };
    Ok(search::scan(vault, None, visit)?)
}

/// Decides the fate of `it`, which is one of `passkeys`.
fn judge(
    vault: &mut Vault,
    passkeys: &Passkeys,
    it: &Exported,
    rival: Option<Slot>,
) -> Result<Fate> {
    let is_repeat = passkeys
        .clone()
        .find(|(other, _)| clashes(it, &other.nonce, &other.rp_id_hash, other.user_id.get()))
        .is_some_and(|(first, _)| !core::ptr::eq(first, it));
    let stored = &mut Passkey::new_zeroed();
    Ok(match rival {
        _ if algorithm_of(it).is_none() => Fate::UnknownAlgorithm,
        _ if is_repeat => Fate::Conflict,
        None => Fate::Added,
        Some(slot) if stored.load(vault, slot)? && is_same(stored, it) => Fate::AlreadyHere,
        Some(_) => Fate::Conflict,
    })
}

pub(crate) fn algorithm_of(passkey: &Exported) -> Option<Algorithm> {
    algorithm::by_cose(passkey.algorithm.get().into())
}

/// The same ID, account and private key. Its names may have changed since.
fn is_same(stored: &Passkey, it: &Exported) -> bool {
    stored.head.nonce == it.nonce
        && stored.head.rp_id_hash == it.rp_id_hash
        && stored.user.id.get() == it.user_id.get()
        && algorithm_of(it).is_some_and(|its| its.number == stored.head.algorithm)
        && are_equal(&stored.seed, &it.seed)
}

#[inline(never)]
fn add(vault: &mut Vault, it: &Exported) -> Result<()> {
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
    Ok(passkey.save(vault, slot)?)
}
