//! Our own command 0x55, for backups. Its requests have the shape of authenticatorConfig's, and
//! docs/protocol.md lists its subcommands.

mod create;
mod members;
mod restore;
mod status;

use nestkey_backup::{MAX_RECOVERY_KEYS, PUBLIC_KEY_LEN};
use zerocopy::FromZeros;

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
use crate::vault::backup::Backup;
use crate::vault::pin::Pin;
use crate::wire::cbor::{Items, Member, Raw, Value, Writer};
use crate::wire::names::{AUTH_PARAM_PREFIX, command};
use crate::wire::status::{Result, Status, require};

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

const PUBLIC_KEY: i32 = 0x01;

/// What a subcommand leaves behind.
#[derive(Default)]
struct Served {
    response_len: usize,
    /// What may follow, if it began, continued or ended a transfer.
    next: Option<Step>,
}

/// Returns the subcommand, if the request has the right to it.
#[inline(never)]
fn authorize(vault: &mut Vault, token: &mut Token, request: &[Member; 4]) -> Result<u8> {
    let [subcommand, params, protocol, param] = *request;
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
    let served = &mut Served::default();
    let outcome = serve(
        vault, rng, prompt, token, transfer, upload, origin, exchange, served,
    );
    if let Some(step) = served.next {
        let step = outcome.map_or(Step::Nothing, |()| step);
        transfer.go_on(step, origin, prompt.now_ms());
    }
    outcome.map(|()| served.response_len)
}

#[expect(clippy::too_many_arguments, reason = "as for its caller")]
fn serve(
    vault: &mut Vault,
    rng: &mut Rng,
    prompt: &mut Prompt,
    token: &mut Token,
    transfer: &mut Transfer,
    upload: &mut Upload,
    origin: Origin,
    exchange: Exchange,
    served: &mut Served,
) -> Result<()> {
    let request @ [_, params, ..] = &exchange.request()?.first_members()?;
    let subcommand = authorize(vault, token, request)?;
    let params = params.value().unwrap_or(Value::EMPTY_MAP);
    let [value, is_last, ..] = params.first_members()?;
    if let Some((due, following)) = place_in_transfer(subcommand) {
        match due {
            Step::Nothing => transfer.end(),
            due => transfer.require(due, origin)?,
        }
        served.next = Some(following);
    }
    if matches!(subcommand, CREATE_BEGIN | RESTORE_BEGIN) {
        // Searches skip the checksums, and a flipped bit must not hide a passkey from either.
        vault.check();
    }
    let backup = &mut Backup::new_zeroed();
    backup.load(vault)?;
    let Transfer {
        file_key,
        export,
        restore,
        ..
    } = transfer;
    let len = &mut served.response_len;
    match subcommand {
        STATUS | LIST_PASSKEYS | RECOVERY_KEY => {
            let start = match subcommand {
                LIST_PASSKEYS => value.optional(Value::size)?.unwrap_or(0),
                _ => 0,
            };
            let as_spare = subcommand == RECOVERY_KEY && value.flag()?;
            let out = &mut exchange.respond();
            match subcommand {
                STATUS => status::summarize(vault, backup, out),
                LIST_PASSKEYS => status::list_passkeys(vault, backup, start, out),
                _ => write_own_key(vault, backup, rng, as_spare, out),
            }?;
            *len = out.len();
            Ok(())
        }
        ENABLE => enable(vault, backup, rng, prompt, value.items()?),
        DISABLE => recovery_keys::disable(vault, backup, prompt),
        CREATE_BEGIN | CREATE_NEXT => {
            let room = create::room(exchange.buffer);
            let part = match subcommand {
                CREATE_BEGIN => export.begin(vault, backup, rng, prompt, file_key, room),
                _ => export.next(vault, backup, prompt, file_key, room),
            }?;
            if part.is_last {
                served.next = Some(Step::Confirm);
            }
            create::respond(&part, exchange.respond()).map(|it| *len = it)
        }
        CREATE_CONFIRM => export.confirm(vault, backup, value.required()?.array()?),
        RESTORE_BEGIN => restore.begin(vault, rng, value.required()?.array()?, file_key),
        RESTORE_APPROVE => restore.approve(vault, backup, prompt),
        _ => {
            let is_last = is_last.flag()?;
            let (pass, done) = match subcommand {
                RESTORE_CHECK => (Pass::Check, Step::Approve),
                _ => {
                    // The store has one place to stage a long value in.
                    upload.end();
                    (Pass::Write, Step::Nothing)
                }
            };
            if is_last {
                served.next = Some(done);
            }
            let sealed = exchange.place_of(value.required()?.bytes()?);
            let piece = restore::Piece {
                pass,
                is_last,
                sealed,
            };
            piece
                .take(vault, backup, prompt, transfer, exchange)
                .map(|it| *len = it)
        }
    }
}

/// The step that must be due, and the one that follows unless this is the last piece. A subcommand
/// for which nothing need be due ends any transfer.
fn place_in_transfer(subcommand: u8) -> Option<(Step, Step)> {
    Some(match subcommand {
        ENABLE | DISABLE => (Step::Nothing, Step::Nothing),
        CREATE_BEGIN => (Step::Nothing, Step::Export),
        CREATE_NEXT => (Step::Export, Step::Export),
        CREATE_CONFIRM => (Step::Confirm, Step::Nothing),
        RESTORE_BEGIN => (Step::Nothing, Step::Check),
        RESTORE_CHECK => (Step::Check, Step::Check),
        RESTORE_APPROVE => (Step::Approve, Step::Write),
        RESTORE_WRITE => (Step::Write, Step::Write),
        _ => return None,
    })
}

fn enable(
    vault: &mut Vault,
    backup: &mut Backup,
    rng: &mut Rng,
    prompt: &mut Prompt,
    mut listed: Items,
) -> Result<()> {
    let first = listed.next().ok_or(Status::MissingParameter)?.array()?;
    let (mut keys, mut count) = ([first; MAX_RECOVERY_KEYS], 1);
    for key in listed {
        *keys.get_mut(count).ok_or(Status::InvalidParameter)? = key.array()?;
        count += 1;
    }
    recovery_keys::enable(vault, backup, rng, prompt, &keys[..count])
}

fn write_own_key(
    vault: &mut Vault,
    backup: &mut Backup,
    rng: &mut Rng,
    as_spare: bool,
    out: &mut Writer,
) -> Result<()> {
    let room = out.map(1)?.i32(PUBLIC_KEY)?.reserve_bytes(PUBLIC_KEY_LEN)?;
    let room = room.first_chunk_mut().ok_or(Status::Other)?;
    recovery_keys::own_public_key(vault, backup, rng, as_spare, room)
}
