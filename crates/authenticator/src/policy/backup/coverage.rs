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
    /// Eligible, but in no backup yet.
    pub(crate) passkeys_waiting: u16,
    pub(crate) passkeys_bound: u16,
    pub(crate) master_keys_waiting: usize,
    /// Whether backup is on, and a new one would hold more than the last.
    pub(crate) is_out_of_date: bool,
    pub(crate) lacks_a_recovery_key: bool,
}

impl Coverage {
    pub(crate) fn of(vault: &mut Vault, backup: &Backup) -> Result<Self> {
        let mut it = Self::default();
        let blobs_changed = now(vault)?.large_blobs != backup.last.large_blobs;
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
            has_changed |= head.created > backup.last.counter
                || (blobs_changed && head.attributes.has(Attribute::LargeBlobKey));
        })?;
        it.is_out_of_date = has_changed && backup.active().is_some();
        let master_keys = 0..backup.master_keys().len();
        it.master_keys_waiting = master_keys
            .filter(|&it| !backup.covers_master_key(it))
            .count();
        for (place, fingerprint) in backup.recovery_keys() {
            it.lacks_a_recovery_key |= !is_stored(vault, place, fingerprint)?;
        }
        Ok(it)
    }
}

pub(super) fn now(vault: &mut Vault) -> Result<Moment> {
    let mut large_blobs = [0; 4];
    if let Some(len) = blob::len(vault)? {
        blob::read(
            vault,
            len.saturating_sub(large_blobs.len()),
            &mut large_blobs,
        )?;
    }
    Ok(Moment {
        counter: vault.counter()?.into(),
        large_blobs,
    })
}
