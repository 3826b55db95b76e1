//! The responses that say what backups cover.

use nestkey_backup::contents::MAX_MASTER_KEYS;

use super::members;
use crate::policy::backup::coverage::Coverage;
use crate::policy::credential::{PASSKEY_ID_LEN, passkey_id};
use crate::vault::backup::{Backup, Mark};
use crate::vault::fields::Attribute;
use crate::vault::{Vault, passkey, search};
use crate::wire::MESSAGE_LEN;
use crate::wire::cbor::{Raw, Writer, count};
use crate::wire::status::Result;

const RECOVERY_KEYS: i32 = 0x01;
const IS_SPARE: i32 = 0x02;
/// The first of six counts.
const PASSKEYS_COVERED: i32 = 0x03;
const IS_OUT_OF_DATE: i32 = 0x09;
const LACKS_A_RECOVERY_KEY: i32 = 0x0A;
/// It is followed by how many of that file's passkeys the key still has.
const LAST_FILE: i32 = 0x0B;
const IS_EDITED: i32 = 0x0D;

const LISTED: i32 = 0x01;
const NEXT_START: i32 = 0x02;
const SLOTS_PER_LIST: usize = 250;
const ROW_LEN: usize = PASSKEY_ID_LEN + 1;
/// Where the rows are made, clear of what precedes them in the response.
const ROWS_START: usize = b"\xa2\x01\x59..".len();
const _: () = assert!(ROWS_START + SLOTS_PER_LIST * ROW_LEN < MESSAGE_LEN);

#[inline(never)]
pub(super) fn summarize(vault: &mut Vault, backup: &Backup, out: &mut Writer) -> Result<()> {
    let it = Coverage::of(vault, backup)?;
    out.map(13)?.i32(RECOVERY_KEYS)?;
    out.array(it.recovery_keys.into())?;
    for (_, fingerprint) in backup.recovery_keys() {
        out.bytes(fingerprint)?;
    }
    members::flag(out, IS_SPARE, backup.has(Mark::Spare))?;
    let counts = [
        it.passkeys_covered,
        it.passkeys_waiting,
        it.passkeys_bound,
        backup.master_keys().len() as u16,
        MAX_MASTER_KEYS as u16,
        backup.master_keys_waiting(),
    ];
    members::numbers(out, PASSKEYS_COVERED, &counts)?;
    members::flag(out, IS_OUT_OF_DATE, it.is_out_of_date)?;
    members::flag(out, LACKS_A_RECOVERY_KEY, it.lacks_a_recovery_key)?;
    let last = [u16::from_be_bytes(backup.last_file), it.passkeys_in_last];
    members::numbers(out, LAST_FILE, &last)?;
    members::flag(out, IS_EDITED, it.is_edited)
}

/// Each eligible passkey's ID, and whether a backup covers it, for the slots from `start`.
#[inline(never)]
pub(super) fn list_passkeys(
    vault: &mut Vault,
    backup: &Backup,
    start: usize,
    out: &mut Writer,
) -> Result<()> {
    let slots = start..start.saturating_add(SLOTS_PER_LIST);
    let (rows, mut len) = (out.rest()[ROWS_START..].as_chunks_mut::<ROW_LEN>().0, 0);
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
    out.i32(LISTED)?
        .bytes_from(ROWS_START..ROWS_START + len * ROW_LEN)?;
    if has_more {
        members::numbers(out, NEXT_START, &[slots.end as u16])?;
    }
    Ok(())
}
