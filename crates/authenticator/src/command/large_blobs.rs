//! authenticatorLargeBlobs (section 6.10).

use super::shared::Exchange;
use super::shared::pin_uv_auth::require_auth_param;
use super::shared::session::Origin;
use super::shared::upload::Upload;
use crate::policy::pin::token::{Permissions, Token};
use crate::policy::prompt::Prompt;
use crate::vault::pin::Pin;
use crate::vault::settings::{Settings, Switch};
use crate::vault::{Vault, blob};
use crate::wire::cbor::{Raw, Value, Writer};
use crate::wire::names::{AUTH_PARAM_PREFIX, command};
use crate::wire::status::{Result, Status, require};
use crate::wire::{MESSAGE_LEN, sha256};

const GET: i32 = 0x01;
const SET: i32 = 0x02;
const OFFSET: i32 = 0x03;
const LENGTH: i32 = 0x04;
const PIN_UV_AUTH_PARAM: i32 = 0x05;
const PIN_UV_AUTH_PROTOCOL: i32 = 0x06;
const RESPONSE_CONFIG: i32 = 0x01;

const MAX_FRAGMENT_LEN: usize = MESSAGE_LEN - 64;
/// An empty array, and its checksum.
const INITIAL: &[u8] = b"\x80\x76\xbe\x8b\x52\x8d\x00\x75\xf7\xaa\xe9\x8d\x6f\xa5\x7a\x6d\x3c";

#[inline(never)]
pub(crate) fn run(
    vault: &mut Vault,
    prompt: &mut Prompt,
    token: &mut Token,
    upload: &mut Upload,
    origin: Origin,
    exchange: Exchange,
) -> Result<usize> {
    let [get, set, offset, length, param, protocol] = exchange.request()?.members([
        GET,
        SET,
        OFFSET,
        LENGTH,
        PIN_UV_AUTH_PARAM,
        PIN_UV_AUTH_PROTOCOL,
    ])?;
    let offset = offset
        .optional(Value::size)?
        .ok_or(Status::InvalidParameter)?;
    let length = length.optional(Value::size)?;
    match (get.optional(Value::size)?, set.optional(Value::bytes)?) {
        (Some(count), None) => {
            let bare = length.is_none() && param.value().is_none() && protocol.value().is_none();
            require(bare, Status::InvalidParameter)?;
            require(count <= MAX_FRAGMENT_LEN, Status::InvalidLength)?;
            read(vault, offset, count, exchange.respond())
        }
        (None, Some(fragment)) => {
            require(fragment.len() <= MAX_FRAGMENT_LEN, Status::InvalidLength)?;
            let len = match (offset, length) {
                (0, Some(len)) if len > blob::CAPACITY => Err(Status::LargeBlobStorageFull),
                (0, Some(len)) if len >= INITIAL.len() => Ok(len),
                (1.., None) => upload.expects(origin, offset),
                _ => Err(Status::InvalidParameter),
            }?;
            if Pin::exists(vault)? || Settings::load(vault)?.is_on(Switch::AlwaysUv) {
                let param = require_auth_param(param, protocol)?;
                let (position, digest) = ((offset as u32).to_le_bytes(), sha256(&[fragment]));
                let message = [
                    AUTH_PARAM_PREFIX,
                    &[command::LARGE_BLOBS, 0],
                    &position,
                    &digest,
                ];
                token.verify(&param, &message, Permissions::LARGE_BLOB_WRITE)?;
            }
            require(offset + fragment.len() <= len, Status::InvalidParameter)?;
            prompt.throttle(blob::writes_for(fragment.len()))?;
            if offset == 0 {
                upload.begin(origin, len);
            }
            let is_whole = write(vault, upload, offset, fragment);
            if is_whole != Ok(false) {
                upload.end();
            }
            is_whole.map(|_| 0)
        }
        _ => Err(Status::InvalidParameter),
    }
}

/// An array that is damaged reads as the initial one, which is how clients treat a bad checksum.
fn read(vault: &mut Vault, offset: usize, count: usize, mut out: Writer) -> Result<usize> {
    let stored = blob::len(vault)?;
    let left = stored.unwrap_or(INITIAL.len()).checked_sub(offset);
    let count = count.min(left.ok_or(Status::InvalidParameter)?);
    let fragment = out.map(1)?.i32(RESPONSE_CONFIG)?.reserve_bytes(count)?;
    match stored {
        Some(_) => blob::read(vault, offset, fragment)?,
        None => fragment.copy_from_slice(&INITIAL[offset..][..count]),
    }
    Ok(out.len())
}

/// Says whether that was the last fragment.
fn write(vault: &mut Vault, upload: &mut Upload, offset: usize, fragment: &[u8]) -> Result<bool> {
    let is_whole = upload.add(fragment)?;
    blob::stage(vault, offset, fragment)?;
    if is_whole {
        blob::commit(vault, offset + fragment.len())?;
    }
    Ok(is_whole)
}
