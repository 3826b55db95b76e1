//! The backup's record: the master keys that may leave the key, and what the last backup covers.

use nestkey_backup::MAX_RECOVERY_KEYS;
use nestkey_backup::contents::MAX_MASTER_KEYS;
use nestkey_backup::recovery::Fingerprint;
use nestkey_store::{Key, MAX_RECORD_LEN};
use zerocopy::little_endian::{U16, U32};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};
use zeroize::Zeroize;

use super::fields::Attribute;
use super::passkey::Head;
use super::record::{FIRST_FORMAT, Record, Write, copy_exactly};
use super::{Error, Result, Vault};

const NO_RECOVERY_KEY: Fingerprint = [0; 16];
/// Among the marks, a bit for each place whose recovery key opens the last backup. Those of empty
/// places count only while backup is off, when the key has forgotten which keys those were.
const OPENERS: u8 = 0b111 << FIRST_OPENER;
const FIRST_OPENER: usize = 2;
/// Where [`Backup::origins`] has its count.
const IN_LAST_SHIFT: usize = 12;

#[derive(Clone, Copy)]
pub(crate) enum Mark {
    /// The owner has taken this key's own recovery key, so a reset may cost them their backups.
    Spare = 0x01,
    /// The last backup has today's recovery keys and master keys.
    KeysAreCovered = 0x02,
    /// A recovery key has been dropped since the last backup. The key cannot tell which ones open
    /// the files that it restored, so those no longer count.
    Dropped = 0x20,
}

/// How things stood when a backup began.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Moment {
    /// The signature counter. Any passkey that came later has a higher one.
    pub(crate) counter: U32,
    /// A sum that changes with what can change in a passkey: its names and its large blob.
    pub(crate) changes: U32,
}

impl Moment {
    pub(crate) const NEVER: Self = Self {
        counter: U32::ZERO,
        changes: U32::ZERO,
    };
}

/// One record, so that any change to it is atomic. All zeros is "never turned on".
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Backup {
    marks: u8,
    /// The recovery key in each of [`recovery_key`](super::recovery_key)'s places.
    fingerprints: [Fingerprint; MAX_RECOVERY_KEYS],
    pub(crate) last: Moment,
    /// The start of the last backup's checksum, by which a host tells that file from others.
    pub(crate) last_file: [u8; 2],
    /// One more than the number of the master key that makes new credentials, or zero while off.
    active: u8,
    /// A bit for each master key that was restored. Above those, how many the last backup holds.
    origins: U16,
    len: u8,
    master_keys: [[u8; 32]; MAX_MASTER_KEYS],
}

const _: () = assert!(size_of::<Backup>() < MAX_RECORD_LEN && MAX_MASTER_KEYS <= IN_LAST_SHIFT);

impl Drop for Backup {
    #[inline(never)]
    fn drop(&mut self) {
        self.master_keys.zeroize();
    }
}

impl Record for Backup {
    fn decode(&mut self, version: u8, body: &[u8]) -> Result<()> {
        match version {
            1 => copy_exactly(self.as_mut_bytes(), body),
            _ => Err(Error::Newer),
        }
    }

    fn encode(&self, format: u8, write: Write) -> Result<()> {
        require_format(format)?;
        write(1, self.as_bytes())
    }
}

/// The first release would treat what a backup covers as bound to the device.
fn require_format(format: u8) -> Result<()> {
    (format != FIRST_FORMAT).then_some(()).ok_or(Error::OnTrial)
}

impl Backup {
    /// Leaves the record alone if the store has none, or if it fails.
    pub(crate) fn load(&mut self, vault: &mut Vault) -> Result<()> {
        vault.load(Key::BACKUP, self).map(drop)
    }

    /// Whether new credentials are eligible for backup. A key that never used it reads nothing.
    #[inline(never)]
    pub(crate) fn is_on(vault: &mut Vault) -> Result<bool> {
        if vault.records.tag(Key::BACKUP).is_none() {
            return Ok(false);
        }
        let backup = &mut Self::new_zeroed();
        backup.load(vault).map(|()| backup.active().is_some())
    }

    pub(crate) fn save(&self, vault: &mut Vault) -> Result<()> {
        vault.save(Key::BACKUP, 0, self)
    }

    /// Fails while the firmware is on trial.
    pub(crate) fn require_writable(vault: &Vault) -> Result<()> {
        require_format(vault.records.format())
    }

    pub(crate) fn has(&self, mark: Mark) -> bool {
        self.marks & mark as u8 != 0
    }

    pub(crate) fn mark(&mut self, mark: Mark, set: bool) {
        self.marks = self.marks & !(mark as u8) | (mark as u8 * u8::from(set));
    }

    /// The number of the master key that makes new credentials, while backup is on.
    pub(crate) fn active(&self) -> Option<usize> {
        let number = usize::from(self.active).checked_sub(1)?;
        (number < self.master_keys().len()).then_some(number)
    }

    /// Active, retired and restored ones alike, oldest first.
    pub(crate) fn master_keys(&self) -> &[[u8; 32]] {
        self.master_keys.get(..self.len.into()).unwrap_or_default()
    }

    pub(crate) fn covers_master_key(&self, number: usize) -> bool {
        let is_in_last = number < usize::from(self.origins.get() >> IN_LAST_SHIFT);
        self.covers(is_in_last, self.restored() >> number & 1 != 0)
    }

    /// How many master keys are not covered.
    pub(crate) fn master_keys_waiting(&self) -> u16 {
        let mut waiting = 0;
        for number in 0..self.master_keys().len() {
            waiting += u16::from(!self.covers_master_key(number));
        }
        waiting
    }

    pub(crate) fn covers_passkey(&self, head: &Head) -> bool {
        let is_restored = head.attributes.has(Attribute::BackedUp);
        self.covers(self.last_holds(head), is_restored)
    }

    /// Whether the last backup holds this eligible passkey.
    pub(crate) fn last_holds(&self, head: &Head) -> bool {
        head.created <= self.last.counter
    }

    /// Whether a backup that the owner can open holds a secret with this history.
    fn covers(&self, is_in_last: bool, is_restored: bool) -> bool {
        is_in_last && self.marks & OPENERS != 0 || is_restored && !self.has(Mark::Dropped)
    }

    fn restored(&self) -> u16 {
        self.origins.get() & ((1 << IN_LAST_SHIFT) - 1)
    }

    /// Adds a master key that only opens credentials, and that some backup holds already.
    pub(crate) fn add_restored(&mut self, master_key: &[u8; 32]) -> Result<()> {
        let number = self.add(master_key)?;
        self.origins |= 1 << number;
        Ok(())
    }

    /// Adds the master key that makes new credentials.
    pub(crate) fn activate(&mut self, master_key: &[u8; 32]) -> Result<()> {
        self.active = self.add(master_key)? + 1;
        Ok(())
    }

    fn add(&mut self, master_key: &[u8; 32]) -> Result<u8> {
        let place = self.master_keys.get_mut(usize::from(self.len));
        place.ok_or(Error::OutOfRange)?.copy_from_slice(master_key);
        self.mark(Mark::KeysAreCovered, false);
        self.len += 1;
        Ok(self.len - 1)
    }

    /// Notes a backup of every master key, and of the passkeys that there were at `moment`.
    pub(crate) fn cover(&mut self, moment: Moment, checksum: &[u8; 32]) {
        (self.last, self.last_file) = (moment, [checksum[0], checksum[1]]);
        (self.origins).set(self.restored() | u16::from(self.len) << IN_LAST_SHIFT);
        self.marks = self.marks & !(Mark::Dropped as u8) | Mark::KeysAreCovered as u8 | OPENERS;
    }

    /// Notes that the recovery keys are being replaced, but for those in `kept`, which has a bit for
    /// each place. The others may be lost, and so may those from before backup was turned off.
    pub(crate) fn rely_on(&mut self, kept: u8, takes_master_key: bool) {
        self.marks &= kept << FIRST_OPENER | !OPENERS;
        let has_been_on = self.restored() != (1 << self.master_keys().len()) - 1;
        if takes_master_key && has_been_on {
            self.mark(Mark::Dropped, true);
        }
    }

    /// Each recovery key's place and fingerprint.
    pub(crate) fn recovery_keys(&self) -> impl Iterator<Item = (usize, &Fingerprint)> + Clone {
        let places = self.fingerprints.iter().enumerate();
        places.filter(|(_, it)| **it != NO_RECOVERY_KEY)
    }

    pub(super) fn uses_place(&self, place: usize) -> bool {
        self.recovery_keys().any(|it| it.0 == place)
    }

    /// The place of this recovery key, which gets a free one if it is new.
    pub(crate) fn place_recovery_key(&mut self, fingerprint: &Fingerprint) -> Result<usize> {
        let find = |wanted| self.fingerprints.iter().position(|it| it == wanted);
        if let Some(place) = find(fingerprint) {
            return Ok(place);
        }
        let place = find(&NO_RECOVERY_KEY).ok_or(Error::OutOfRange)?;
        self.fingerprints[place] = *fingerprint;
        self.mark(Mark::KeysAreCovered, false);
        Ok(place)
    }

    /// Drops every other recovery key. Whoever holds one of those may have the active master key, so
    /// that is retired.
    pub(crate) fn keep_recovery_keys(&mut self, kept: &[Fingerprint]) {
        for fingerprint in &mut self.fingerprints {
            if *fingerprint != NO_RECOVERY_KEY && !kept.contains(fingerprint) {
                (*fingerprint, self.active) = (NO_RECOVERY_KEY, 0);
            }
        }
    }
}
