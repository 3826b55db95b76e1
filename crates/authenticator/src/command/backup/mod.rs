//! Our own command 0x55, for backups. Its requests have the shape of authenticatorConfig's, and
//! docs/protocol.md lists its subcommands.

mod create;
mod restore;
mod status;

use nestkey_backup::{MAX_RECOVERY_KEYS, PUBLIC_KEY_LEN};

use super::shared::Exchange;
use super::shared::pin_uv_auth::require_auth_param;
use super::shared::session::Origin;
use super::shared::transfer::{Step, Transfer};
use super::shared::upload::Upload;
use crate::keys::random::Rng;
use crate::policy::backup::recovery_keys;
use crate::policy::backup::restore::Pass;
use crate::policy::pin::token::{Permissions, Token};
use crate::policy::prompt::Prompt;
use crate::vault::Vault;
use crate::vault::pin::Pin;
use crate::wire::cbor::{Items, Raw, Value, Writer};
use crate::wire::names::{AUTH_PARAM_PREFIX, command};
use crate::wire::status::{Result, Status, require};

const SUBCOMMAND: i32 = 0x01;
const SUBCOMMAND_PARAMS: i32 = 0x02;
const PIN_UV_AUTH_PROTOCOL: i32 = 0x03;
const PIN_UV_AUTH_PARAM: i32 = 0x04;

const STATUS: u8 = 0x01;
const LIST_PASSKEYS: u8 = 0x02;
const RECOVERY_KEY: u8 = 0x03;
const ENABLE: u8 = 0x04;
const DISABLE: u8 = 0x05;
const CREATE_BEGIN: u8 = 0x06;
const CREATE_NEXT: u8 = 0x07;
const CREATE_CONFIRM: u8 = 0x08;
const RESTORE_BEGIN: u8 = 0x09;
const RESTORE_CHECK: u8 = 0x0A;
const RESTORE_APPROVE: u8 = 0x0B;
const RESTORE_WRITE: u8 = 0x0C;

/// A subcommand's one parameter, or its response's one member.
const VALUE: i32 = 0x01;
const IS_LAST: i32 = 0x02;

/// Returns the subcommand, if the request has the right to it.
#[inline(never)]
fn authorize(vault: &mut Vault, token: &mut Token, request: Value) -> Result<u8> {
    let [subcommand, params, protocol, param] = request.members([
        SUBCOMMAND,
        SUBCOMMAND_PARAMS,
        PIN_UV_AUTH_PROTOCOL,
        PIN_UV_AUTH_PARAM,
    ])?;
    let subcommand =
        u8::try_from(subcommand.required()?.uint()?).or(Err(Status::InvalidSubcommand))?;
    let permission = match subcommand {
        STATUS => return Ok(STATUS),
        LIST_PASSKEYS => Permissions::CREDENTIAL_MANAGEMENT,
        RECOVERY_KEY..=RESTORE_WRITE => Permissions::CONFIG,
        _ => return Err(Status::InvalidSubcommand),
    };
    require(Pin::exists(vault)?, Status::PinNotSet)?;
    let message = [
        AUTH_PARAM_PREFIX,
        &[command::BACKUP, subcommand],
        params.value().map_or(&[], Value::encoded),
    ];
    token.verify(&require_auth_param(param, protocol)?, &message, permission)?;
    if subcommand == LIST_PASSKEYS {
        token.require_scope(None)?;
    }
    Ok(subcommand)
}

#[inline(never)]
#[expect(
    clippy::too_many_arguments,
    reason = "a command is lent each part that it uses"
)]
pub(crate) fn run(
    vault: &mut Vault,
    rng: &mut Rng,
    prompt: &mut Prompt,
    token: &mut Token,
    transfer: &mut Transfer,
    upload: &mut Upload,
    origin: Origin,
    exchange: Exchange,
) -> Result<usize> {
    let subcommand = authorize(vault, token, exchange.request()?)?;
    let [params] = exchange.request()?.members([SUBCOMMAND_PARAMS])?;
    let [value] = params.members([VALUE])?;
    match subcommand {
        STATUS => return status::summarize(vault, exchange.respond()),
        LIST_PASSKEYS => {
            let start = value.optional(Value::size)?.unwrap_or(0);
            return status::list_passkeys(vault, start, exchange.respond());
        }
        RECOVERY_KEY => return write_own_key(vault, rng, value.flag()?, exchange.respond()),
        CREATE_NEXT => transfer.require(Step::Export, origin)?,
        CREATE_CONFIRM => transfer.require(Step::Confirm, origin)?,
        RESTORE_CHECK => transfer.require(Step::Check, origin)?,
        RESTORE_APPROVE => transfer.require(Step::Approve, origin)?,
        RESTORE_WRITE => {
            transfer.require(Step::Write, origin)?;
            // The store has one place to stage a long value in.
            upload.end();
        }
        _ => transfer.end(),
    }
    let outcome = advance(vault, rng, prompt, transfer, subcommand, exchange);
    let step = outcome.map_or(Step::Nothing, |(_, step)| step);
    transfer.go_on(step, origin, prompt.now_ms());
    outcome.map(|(len, _)| len)
}

/// The subcommands that begin, continue or end a transfer. Returns the response's length, and what
/// may come next.
fn advance(
    vault: &mut Vault,
    rng: &mut Rng,
    prompt: &mut Prompt,
    transfer: &mut Transfer,
    subcommand: u8,
    exchange: Exchange,
) -> Result<(usize, Step)> {
    let [params] = exchange.request()?.members([SUBCOMMAND_PARAMS])?;
    let [value, is_last] = params.members([VALUE, IS_LAST])?;
    let (outcome, step) = match subcommand {
        ENABLE => (enable(vault, rng, prompt, value.items()?), Step::Nothing),
        DISABLE => (recovery_keys::disable(vault, prompt), Step::Nothing),
        CREATE_BEGIN => return create::begin(vault, rng, prompt, transfer, exchange.buffer),
        CREATE_NEXT => return create::next(vault, prompt, transfer, exchange.buffer),
        CREATE_CONFIRM => {
            let checksum = value.required()?.array()?;
            (transfer.export.confirm(vault, checksum), Step::Nothing)
        }
        RESTORE_BEGIN => {
            let (sealed, file_key) = (value.required()?.array()?, &mut transfer.file_key);
            (
                transfer.restore.begin(vault, rng, sealed, file_key),
                Step::Check,
            )
        }
        RESTORE_APPROVE => (transfer.restore.approve(vault, prompt), Step::Write),
        _ => {
            let (pass, more, done) = match subcommand {
                RESTORE_WRITE => (Pass::Write, Step::Write, Step::Nothing),
                _ => (Pass::Check, Step::Check, Step::Approve),
            };
            let is_last = is_last.flag()?;
            let piece = exchange.place_of(value.required()?.bytes()?);
            let len = restore::piece(vault, prompt, transfer, pass, is_last, piece, exchange)?;
            return Ok((len, if is_last { done } else { more }));
        }
    };
    outcome.map(|()| (0, step))
}

fn enable(vault: &mut Vault, rng: &mut Rng, prompt: &mut Prompt, mut listed: Items) -> Result<()> {
    let first = listed.next().ok_or(Status::MissingParameter)?.array()?;
    let (mut keys, mut count) = ([first; MAX_RECOVERY_KEYS], 1);
    for key in listed {
        *keys.get_mut(count).ok_or(Status::InvalidParameter)? = key.array()?;
        count += 1;
    }
    recovery_keys::enable(vault, rng, prompt, &keys[..count])
}

fn write_own_key(vault: &mut Vault, rng: &mut Rng, spare: bool, mut out: Writer) -> Result<usize> {
    let room = out.map(1)?.i32(VALUE)?.reserve_bytes(PUBLIC_KEY_LEN)?;
    let room = room.first_chunk_mut().ok_or(Status::Other)?;
    recovery_keys::own_public_key(vault, rng, spare, room)?;
    Ok(out.len())
}
