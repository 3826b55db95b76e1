//! The responses that carry a backup. The host joins their data, and adds the checksum.

use super::members;
use crate::policy::backup::export::Part;
use crate::wire::cbor::{Raw, Writer};
use crate::wire::status::Result;

const DATA: i32 = 0x01;
const PASSKEYS: i32 = 0x02;
const IS_LAST: i32 = 0x03;

/// Where the data is made, clear of what precedes it in the response.
const DATA_START: usize = b"\xa3\x01\x59..".len();

pub(super) fn room(buffer: &mut [u8]) -> &mut [u8] {
    &mut buffer[DATA_START..]
}

/// Puts the response around the part that lies in [`room`].
pub(super) fn respond(part: &Part, mut out: Writer) -> Result<usize> {
    let data = DATA_START..DATA_START + part.len;
    out.map(3)?.i32(DATA)?.bytes_from(data)?;
    members::numbers(&mut out, PASSKEYS, &[part.passkeys])?;
    members::flag(&mut out, IS_LAST, part.is_last)?;
    Ok(out.len())
}
