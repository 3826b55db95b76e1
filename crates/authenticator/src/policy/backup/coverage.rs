//! What the owner's backups hold, and what exists only on this key.

use super::recovery_keys::is_stored;
use crate::vault::backup::{Backup, Mark, Moment};
use crate::vault::fields::Attribute;
use crate::vault::passkey::Head;
use crate::vault::{Vault, blob, search};
use crate::wire::status::Result;

#[derive(Default)]
pub(crate) struct Coverage {
    pub(crate) passkeys_covered: u16,
    /// Eligible, but in no backup that counts.
    pub(crate) passkeys_waiting: u16,
    pub(crate) passkeys_bound: u16,
    /// Those of the last backup that the key still has.
    pub(crate) passkeys_in_last: u16,
    /// Whether names or large blobs have changed since the last backup.
    pub(crate) is_edited: bool,
    pub(crate) recovery_keys: u8,
    /// Whether backup is on, and a new one would differ from the last.
    pub(crate) is_out_of_date: bool,
    pub(crate) lacks_a_recovery_key: bool,
    pub(super) now: Moment,
}

impl Coverage {
    #[inline(never)]
    pub(crate) fn of(vault: &mut Vault, backup: &Backup) -> Result<Self> {
        let mut it = Self::default();
        let (mut renames, mut has_large_blobs) = (0, false);
        let mut has_changed = !backup.has(Mark::KeysAreCovered);
        search::scan(vault, None, &mut |_, head: &Head, ()| {
            if !head.attributes.has(Attribute::BackupEligible) {
                it.passkeys_bound += 1;
                return;
            }
            match backup.covers_passkey(head) {
                true => it.passkeys_covered += 1,
                false => it.passkeys_waiting += 1,
            }
            // One that was restored is in some backup, but not yet in this key's own.
            match backup.last_holds(head) {
                true => it.passkeys_in_last += 1,
                false => has_changed = true,
            }
            renames += u32::from(head.renames.get());
            has_large_blobs |= head.attributes.has(Attribute::LargeBlobKey);
        })?;
        // The array ends in its checksum.
        let mut large_blobs = [0; 4];
        if has_large_blobs && let Some(len) = blob::len(vault)? {
            blob::read(
                vault,
                len.saturating_sub(large_blobs.len()),
                &mut large_blobs,
            )?;
        }
        it.now = Moment {
            counter: vault.counter()?.into(),
            changes: (u32::from_le_bytes(large_blobs) ^ renames).into(),
        };
        it.is_edited = it.now.changes != backup.last.changes;
        it.is_out_of_date = (has_changed || it.is_edited) && backup.active().is_some();
        for (place, fingerprint) in backup.recovery_keys() {
            it.recovery_keys += 1;
            it.lacks_a_recovery_key |= !is_stored(vault, place, fingerprint)?;
        }
        Ok(it)
    }
}
