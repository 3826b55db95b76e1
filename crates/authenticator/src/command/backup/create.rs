//! The responses that carry a backup. The host joins their data, and adds the checksum.

use crate::command::shared::transfer::{Step, Transfer};
use crate::keys::random::Rng;
use crate::policy::prompt::Prompt;
use crate::vault::Vault;
use crate::wire::cbor::{self, Raw};
use crate::wire::status::Result;

const DATA: i32 = 0x01;
const PASSKEYS: i32 = 0x02;
const IS_LAST: i32 = 0x03;

/// Where the data is made, clear of what precedes it in the response.
const DATA_START: usize = b"\xa3\x01\x59..".len();

pub(super) fn begin(
    vault: &mut Vault,
    rng: &mut Rng,
    prompt: &mut Prompt,
    transfer: &mut Transfer,
    buffer: &mut [u8],
) -> Result<(usize, Step)> {
    let (file_key, room) = (&mut transfer.file_key, &mut buffer[DATA_START..]);
    let (len, passkeys) = transfer.export.begin(vault, rng, prompt, file_key, room)?;
    let mut out = cbor::writer(buffer);
    out.map(2)?
        .i32(DATA)?
        .bytes_from(DATA_START..DATA_START + len)?;
    out.i32(PASSKEYS)?.encode(passkeys)?;
    Ok((out.len(), Step::Export))
}

pub(super) fn next(
    vault: &mut Vault,
    prompt: &mut Prompt,
    transfer: &mut Transfer,
    buffer: &mut [u8],
) -> Result<(usize, Step)> {
    let (file_key, room) = (&transfer.file_key, &mut buffer[DATA_START..]);
    let piece = transfer.export.next(vault, prompt, file_key, room)?;
    let mut out = cbor::writer(buffer);
    out.map(3)?
        .i32(DATA)?
        .bytes_from(DATA_START..DATA_START + piece.len)?;
    out.i32(PASSKEYS)?.u16(piece.passkeys)?;
    out.i32(IS_LAST)?.bool(piece.is_last)?;
    let step = if piece.is_last {
        Step::Confirm
    } else {
        Step::Export
    };
    Ok((out.len(), step))
}
