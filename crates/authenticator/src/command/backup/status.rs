//! The responses that say what backups cover.

use nestkey_backup::contents::MAX_MASTER_KEYS;
use zerocopy::FromZeros;

use crate::policy::backup::coverage::Coverage;
use crate::policy::credential::{PASSKEY_ID_LEN, passkey_id};
use crate::vault::backup::{Backup, Mark};
use crate::vault::fields::Attribute;
use crate::vault::{Vault, passkey, search};
use crate::wire::cbor::{Raw, Writer, count};
use crate::wire::status::Result;

const RECOVERY_KEYS: i32 = 0x01;
const IS_SPARE: i32 = 0x02;
const PASSKEYS_COVERED: i32 = 0x03;
const PASSKEYS_WAITING: i32 = 0x04;
const PASSKEYS_BOUND: i32 = 0x05;
const MASTER_KEYS: i32 = 0x06;
const MASTER_KEY_CAPACITY: i32 = 0x07;
const MASTER_KEYS_WAITING: i32 = 0x08;
const IS_OUT_OF_DATE: i32 = 0x09;
const LACKS_A_RECOVERY_KEY: i32 = 0x0A;

const LISTED: i32 = 0x01;
const NEXT_START: i32 = 0x02;
const SLOTS_PER_LIST: usize = 250;

#[inline(never)]
pub(super) fn summarize(vault: &mut Vault, mut out: Writer) -> Result<usize> {
    let backup = &mut Backup::new_zeroed();
    backup.load(vault)?;
    let it = Coverage::of(vault, backup)?;
    out.map(10)?.i32(RECOVERY_KEYS)?;
    out.array(backup.recovery_keys().count() as u64)?;
    for (_, fingerprint) in backup.recovery_keys() {
        out.bytes(fingerprint)?;
    }
    out.i32(IS_SPARE)?.bool(backup.has(Mark::Spare))?;
    for (label, number) in [
        (PASSKEYS_COVERED, it.passkeys_covered.into()),
        (PASSKEYS_WAITING, it.passkeys_waiting.into()),
        (PASSKEYS_BOUND, it.passkeys_bound.into()),
        (MASTER_KEYS, backup.master_keys().len()),
        (MASTER_KEY_CAPACITY, MAX_MASTER_KEYS),
        (MASTER_KEYS_WAITING, it.master_keys_waiting),
    ] {
        out.i32(label)?.encode(number)?;
    }
    out.i32(IS_OUT_OF_DATE)?.bool(it.is_out_of_date)?;
    out.i32(LACKS_A_RECOVERY_KEY)?
        .bool(it.lacks_a_recovery_key)?;
    Ok(out.len())
}

/// Each eligible passkey's ID, and whether a backup covers it, for the slots from `start`.
#[inline(never)]
pub(super) fn list_passkeys(vault: &mut Vault, start: usize, mut out: Writer) -> Result<usize> {
    let slots = start..start.saturating_add(SLOTS_PER_LIST);
    let (mut rows, mut len) = ([[0; PASSKEY_ID_LEN + 1]; SLOTS_PER_LIST], 0);
    let backup = &mut Backup::new_zeroed();
    backup.load(vault)?;
    search::scan(vault, None, &mut |slot, head, ()| {
        let is_due = slot.slot().is_some_and(|it| slots.contains(&it.into()));
        if is_due && head.attributes.has(Attribute::BackupEligible) {
            let [id @ .., is_covered] = &mut rows[len];
            (*id, *is_covered) = (passkey_id(head), backup.covers_passkey(head).into());
            len += 1;
        }
    })?;
    let has_more = slots.end < passkey::CAPACITY;
    out.map(count(1, [has_more]))?;
    out.i32(LISTED)?.bytes(rows[..len].as_flattened())?;
    if has_more {
        out.i32(NEXT_START)?.encode(slots.end)?;
    }
    Ok(out.len())
}
