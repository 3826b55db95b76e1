//! A piece of a backup that is being restored, and the response that says what became of it.

use core::ops::Range;

use nestkey_backup::contents::Padded;
use nestkey_backup::{MAX_PLAINTEXT_LEN, TAG_LEN};
use zeroize::Zeroizing;

use crate::command::shared::Exchange;
use crate::command::shared::transfer::Transfer;
use crate::policy::backup::restore::{Fate, Pass, Tally};
use crate::policy::prompt::Prompt;
use crate::vault::Vault;
use crate::wire::cbor::{Raw, Writer};
use crate::wire::status::{Result, Status};

const ADDED: i32 = 0x01;
const ALREADY_HERE: i32 = 0x02;
const SKIPPED: i32 = 0x03;
const MASTER_KEYS: i32 = 0x04;
const ENTRIES: i32 = 0x05;
const ENTRIES_SKIPPED: i32 = 0x06;

/// The piece is opened in a copy, so its secrets are never in the message buffer.
#[inline(never)]
pub(super) fn piece(
    vault: &mut Vault,
    prompt: &mut Prompt,
    transfer: &mut Transfer,
    pass: Pass,
    is_last: bool,
    sealed: Range<usize>,
    exchange: Exchange,
) -> Result<usize> {
    let room = &mut Zeroizing::new([0; MAX_PLAINTEXT_LEN + TAG_LEN]);
    let copy = room
        .get_mut(..sealed.len())
        .ok_or(Status::IntegrityFailure)?;
    copy.copy_from_slice(&exchange.buffer[sealed]);
    let plaintext = transfer.restore.open(&transfer.file_key, is_last, copy)?;
    let tally = &mut Tally::default();
    transfer
        .restore
        .take(vault, prompt, pass, plaintext, tally)?;
    write_tally(tally, exchange.respond())
}

fn write_tally(tally: &Tally, mut out: Writer) -> Result<usize> {
    out.map(6)?.i32(ADDED)?.u16(tally.count(Fate::Added))?;
    out.i32(ALREADY_HERE)?.u16(tally.count(Fate::AlreadyHere))?;
    let skipped = tally.count(Fate::Conflict) + tally.count(Fate::UnknownAlgorithm);
    out.i32(SKIPPED)?.array(skipped.into())?;
    for (passkey, fate) in tally.passkeys.iter().flatten() {
        let reason = match fate {
            Fate::Added | Fate::AlreadyHere => continue,
            Fate::Conflict => "conflict",
            Fate::UnknownAlgorithm => "algorithm",
        };
        out.array(3)?.str(text(&passkey.rp_id))?;
        out.str(text(&passkey.user_name))?.str(reason)?;
    }
    out.i32(MASTER_KEYS)?.u16(tally.master_keys)?;
    out.i32(ENTRIES)?.u16(tally.entries)?;
    out.i32(ENTRIES_SKIPPED)?.u16(tally.entries_skipped)?;
    Ok(out.len())
}

fn text(field: &Padded<64>) -> &str {
    str::from_utf8(field.get()).unwrap_or_default()
}
