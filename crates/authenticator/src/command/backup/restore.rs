//! A piece of a backup that is being restored, and the response that says what became of it.

use core::ops::Range;

use nestkey_backup::contents::Padded;
use nestkey_backup::{MAX_PLAINTEXT_LEN, TAG_LEN};
use zeroize::Zeroizing;

use super::members;
use crate::command::shared::Exchange;
use crate::command::shared::transfer::Transfer;
use crate::policy::backup::restore::{Pass, Tally, algorithm_of};
use crate::policy::prompt::Prompt;
use crate::vault::Vault;
use crate::vault::backup::Backup;
use crate::wire::cbor::{self, Raw};
use crate::wire::status::{Result, Status};

/// The first of two counts.
const ADDED: i32 = 0x01;
const SKIPPED: i32 = 0x03;
/// The first of three.
const MASTER_KEYS: i32 = 0x04;

pub(super) struct Piece {
    pub(super) pass: Pass,
    pub(super) is_last: bool,
    /// Where it is in the request.
    pub(super) sealed: Range<usize>,
}

impl Piece {
    /// It is opened in a copy, so its secrets are never in the message buffer.
    #[inline(never)]
    pub(super) fn take(
        self,
        vault: &mut Vault,
        backup: &mut Backup,
        prompt: &mut Prompt,
        transfer: &mut Transfer,
        exchange: Exchange,
    ) -> Result<usize> {
        let (room, sealed) = (
            &mut Zeroizing::new([0; MAX_PLAINTEXT_LEN + TAG_LEN]),
            &exchange.buffer[self.sealed],
        );
        let copy = room
            .get_mut(..sealed.len())
            .ok_or(Status::IntegrityFailure)?;
        copy.copy_from_slice(sealed);
        let plaintext = transfer
            .restore
            .open(&transfer.file_key, self.is_last, copy)?;
        let tally = &mut Tally::default();
        transfer
            .restore
            .take(vault, backup, prompt, self.pass, plaintext, tally)?;
        write_tally(tally, exchange.buffer)
    }
}

#[inline(never)]
fn write_tally(tally: &Tally, buffer: &mut [u8]) -> Result<usize> {
    let out = &mut cbor::writer(buffer);
    members::numbers(out.map(6)?, ADDED, &[tally.added, tally.already_here])?;
    let skipped = tally.skipped();
    out.i32(SKIPPED)?.array(skipped.len() as u64)?;
    for passkey in skipped.iter().flatten() {
        let reason = match algorithm_of(passkey) {
            None => "algorithm",
            Some(_) => "conflict",
        };
        out.array(3)?;
        for text in [text(&passkey.rp_id), text(&passkey.user_name), reason] {
            out.str(text)?;
        }
    }
    let counts = [tally.master_keys, tally.entries, tally.entries_skipped];
    members::numbers(out, MASTER_KEYS, &counts)?;
    Ok(out.len())
}

fn text(field: &Padded<64>) -> &str {
    str::from_utf8(field.get()).unwrap_or_default()
}
