//! Writing a backup, a piece at a time.

use nestkey_backup::contents::Passkey as Exported;
use nestkey_backup::{
    Checksum, FileKey, MAGIC, MAX_PLAINTEXT_LEN, PUBLIC_KEY_LEN, SEALED_KEY_LEN, TAG_LEN, recovery,
};
use zerocopy::little_endian::{U16, U64};
use zerocopy::{FromBytes, FromZeros, IntoBytes};
use zeroize::Zeroizing;

use super::coverage::Coverage;
use super::large_blobs::{self, Taken};
use crate::keys::algorithm;
use crate::keys::random::Rng;
use crate::policy::prompt::Prompt;
use crate::vault::backup::{Backup, Moment};
use crate::vault::fields::Attribute;
use crate::vault::passkey::{Head, Passkey, Slot};
use crate::vault::{Vault, recovery_key, search};
use crate::wire::status::{Result, Status, require};

const LENGTH_LEN: usize = 2;
const PASSKEYS_PER_PIECE: usize = MAX_PLAINTEXT_LEN / size_of::<Exported>();

/// The part of a buffer that has yet to be filled.
struct Room<'a>(&'a mut [u8]);

impl<'a> Room<'a> {
    #[inline(never)]
    fn take(&mut self, len: usize) -> Result<&'a mut [u8]> {
        self.0.split_off_mut(..len).ok_or(Status::Other)
    }

    #[inline(never)]
    fn put(&mut self, bytes: &[u8]) -> Result<()> {
        self.take(bytes.len()).map(|it| it.copy_from_slice(bytes))
    }
}

/// The header, or a piece with its length before it.
pub(crate) struct Part {
    pub(crate) len: usize,
    /// How many are to come after the header, or are in the piece.
    pub(crate) passkeys: u16,
    pub(crate) is_last: bool,
}

/// A backup that is under way.
#[derive(IntoBytes)]
#[repr(C)]
pub(crate) struct Export {
    moment: Moment,
    checksum: Checksum,
    pieces: U16,
    /// The [`rank`] of the last passkey that has gone.
    passed: U64,
    taken: Taken,
}

/// Passkeys go oldest first, so that a restored key offers them in the same order.
fn rank(slot: Slot, head: &Head) -> u64 {
    u64::from(head.created.get()) << u16::BITS | u64::from(slot.slot().unwrap_or(0))
}

impl Export {
    pub(crate) const NONE: Self = Self {
        moment: Moment::NEVER,
        checksum: Checksum([0; 32]),
        pieces: U16::ZERO,
        passed: U64::ZERO,
        taken: Taken::NONE,
    };

    /// Takes a press, makes the file key, and writes the header.
    pub(crate) fn begin(
        &mut self,
        vault: &mut Vault,
        backup: &Backup,
        rng: &mut Rng,
        prompt: &mut Prompt,
        file_key: &mut FileKey,
        out: &mut [u8],
    ) -> Result<Part> {
        require(backup.active().is_some(), Status::NotAllowed)?;
        let coverage = Coverage::of(vault, backup)?;
        require(!coverage.lacks_a_recovery_key, Status::StoreDamaged)?;
        prompt.await_press()?;
        rng.fill_fresh(&mut file_key.0)?;
        let room = &mut Room(out);
        room.put(MAGIC)?;
        room.put(&[coverage.recovery_keys])?;
        for recovery_key in backup.recovery_keys() {
            prompt.checkpoint()?;
            write_sealed_key(vault, rng, recovery_key, file_key, room)?;
        }
        let unused = room.0.len();
        let len = out.len() - unused;
        self.checksum = Checksum::of_header(&out[..len]);
        self.moment = coverage.now;
        Ok(Part {
            len,
            passkeys: coverage.passkeys_covered + coverage.passkeys_waiting,
            is_last: false,
        })
    }

    /// Writes the next piece to the start of `out`.
    pub(crate) fn next(
        &mut self,
        vault: &mut Vault,
        backup: &Backup,
        prompt: &mut Prompt,
        file_key: &FileKey,
        out: &mut [u8],
    ) -> Result<Part> {
        let room = out.get_mut(LENGTH_LEN..LENGTH_LEN + MAX_PLAINTEXT_LEN + TAG_LEN);
        let room = room.ok_or(Status::Other)?;
        let plaintext = &mut Room(&mut room[..MAX_PLAINTEXT_LEN]);
        let (mut passkeys, mut left) = (0, 0);
        if self.pieces == 0 {
            plaintext.put(backup.master_keys().as_flattened())?;
            left = self.find_oldest(vault, &mut [])?;
        } else {
            large_blobs::with_array(vault, &mut |vault, blobs| {
                let entries = blobs.as_ref().map_or(&[][..], |it| it.entries());
                (passkeys, left) = self.write_passkeys(vault, prompt, entries, plaintext)?;
                Ok(())
            })?;
        }
        let (sealed_len, is_last) = (MAX_PLAINTEXT_LEN - plaintext.0.len() + TAG_LEN, left == 0);
        file_key.seal_piece(self.pieces.get(), is_last, &mut room[..sealed_len])?;
        self.pieces += 1;

        let len = LENGTH_LEN + sealed_len;
        out[..LENGTH_LEN].copy_from_slice(&(sealed_len as u16).to_be_bytes());
        self.checksum.add_piece(&out[..len]);
        Ok(Part {
            len,
            passkeys,
            is_last,
        })
    }

    /// Relying parties are told that a credential is backed up only once the host has shown the
    /// checksum of a file that it has stored.
    pub(crate) fn confirm(
        &self,
        vault: &mut Vault,
        backup: &mut Backup,
        checksum: &[u8; 32],
    ) -> Result<()> {
        require(*checksum == self.checksum.0, Status::IntegrityFailure)?;
        backup.cover(self.moment, checksum);
        Ok(backup.save(vault)?)
    }

    /// Writes as many passkeys as fit. Returns their number, and how many are left.
    #[inline(never)]
    fn write_passkeys(
        &mut self,
        vault: &mut Vault,
        prompt: &mut Prompt,
        entries: &[u8],
        out: &mut Room,
    ) -> Result<(u16, usize)> {
        let mut oldest = [0; PASSKEYS_PER_PIECE];
        let mut left = self.find_oldest(vault, &mut oldest)?;
        let (passkey, mut written) = (&mut Passkey::new_zeroed(), 0);
        for &rank in &oldest[..left.min(PASSKEYS_PER_PIECE)] {
            prompt.checkpoint()?;
            let slot = Slot::passkey(rank as u16).ok_or(Status::Other)?;
            // The search went by unchecked bytes. Only the checked record can allow this.
            let is_whole = passkey.load(vault, slot)?;
            let attributes = passkey.head.attributes;
            if is_whole && attributes.has(Attribute::BackupEligible) {
                let entry = match attributes.has(Attribute::LargeBlobKey) {
                    true => large_blobs::entry_of(&passkey.seed, entries),
                    false => &[],
                };
                if size_of::<Exported>() + entry.len() > out.0.len() {
                    break;
                }
                let entry = self.taken.once(entries, entry);
                write_passkey(passkey, entry, out)?;
                written += 1;
            }
            self.passed.set(rank);
            left -= 1;
        }
        Ok((written, left))
    }

    /// Counts the passkeys that have yet to go, and sorts the lowest ranks into `oldest`, in
    /// which zero is a free place.
    fn find_oldest(&self, vault: &mut Vault, oldest: &mut [u64]) -> Result<usize> {
        let mut count = 0;
        search::scan(vault, None, &mut |slot, head, ()| {
            let mut rank = rank(slot, head);
            let is_due = rank > self.passed.get() && head.created <= self.moment.counter;
            if is_due && head.attributes.has(Attribute::BackupEligible) {
                count += 1;
                for place in oldest.iter_mut() {
                    if *place == 0 || (1..*place).contains(&rank) {
                        core::mem::swap(place, &mut rank);
                    }
                }
            }
        })?;
        Ok(count)
    }
}

#[inline(never)]
fn write_sealed_key(
    vault: &mut Vault,
    rng: &mut Rng,
    (place, fingerprint): (usize, &recovery::Fingerprint),
    file_key: &FileKey,
    out: &mut Room,
) -> Result<()> {
    let public_key = &mut [0; PUBLIC_KEY_LEN];
    let is_whole = recovery_key::load(vault, place, fingerprint, public_key)?;
    require(is_whole, Status::StoreDamaged)?;
    let randomness = &mut Zeroizing::new([0; 64]);
    rng.fill(&mut **randomness)?;
    out.put(fingerprint)?;
    let sealed = out
        .take(SEALED_KEY_LEN)?
        .first_chunk_mut()
        .ok_or(Status::Other)?;
    Ok(recovery::seal(
        public_key,
        file_key,
        randomness,
        sealed,
        vault.keepalive,
    )?)
}

fn write_passkey(passkey: &Passkey, entry: &[u8], out: &mut Room) -> Result<()> {
    let algorithm = algorithm::by_number(passkey.head.algorithm).ok_or(Status::StoreNewer)?;
    let it = Exported::mut_from_bytes(out.take(size_of::<Exported>())?);
    let it = it.ok().ok_or(Status::Other)?;
    it.algorithm.set(algorithm.cose);
    it.attributes = passkey.head.attributes.0 & Exported::ATTRIBUTES;
    (it.nonce, it.rp_id_hash) = (passkey.head.nonce, passkey.head.rp_id_hash);
    it.seed.copy_from_slice(&passkey.seed);
    it.user_id.set(passkey.user.id.get());
    it.user_name.set(passkey.user.name.text().as_bytes());
    it.display_name
        .set(passkey.user.display_name.text().as_bytes());
    it.rp_id.set(passkey.rp_id.text().as_bytes());
    it.cred_blob.set(passkey.cred_blob.get());
    it.entry_len.set(entry.len() as u16);
    out.put(entry)
}
