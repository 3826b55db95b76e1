//! authenticatorCredentialManagement (section 6.8).

use zerocopy::FromZeros;

use super::shared::pin_uv_auth::require_auth_param;
use super::shared::session::{Pending, Session};
use super::shared::{Exchange, entities, extension};
use crate::keys::pin_protocol::AuthParam;
use crate::policy::credential::{Cursor, find_passkey};
use crate::policy::pin::token::{Permissions, Token};
use crate::policy::prompt::Prompt;
use crate::vault::fields::Attribute;
use crate::vault::passkey::{self, Passkey, Slot, User};
use crate::vault::pin::Pin;
use crate::vault::{Vault, search};
use crate::wire::RpIdHash;
use crate::wire::cbor::{Member, Raw, Value, Writer, count};
use crate::wire::status::{Result, Status, require};

const SUBCOMMAND: i32 = 0x01;
const SUBCOMMAND_PARAMS: i32 = 0x02;
const PIN_UV_AUTH_PROTOCOL: i32 = 0x03;
const PIN_UV_AUTH_PARAM: i32 = 0x04;

const GET_CREDS_METADATA: u8 = 0x01;
const ENUMERATE_RPS_BEGIN: u8 = 0x02;
const ENUMERATE_RPS_NEXT: u8 = 0x03;
const ENUMERATE_CREDENTIALS_BEGIN: u8 = 0x04;
const ENUMERATE_CREDENTIALS_NEXT: u8 = 0x05;
const DELETE_CREDENTIAL: u8 = 0x06;
const UPDATE_USER_INFORMATION: u8 = 0x07;

const RP_ID_HASH: i32 = 0x01;
const CREDENTIAL_ID: i32 = 0x02;
const USER: i32 = 0x03;

mod response {
    pub(super) const EXISTING_COUNT: i32 = 0x01;
    pub(super) const REMAINING_COUNT: i32 = 0x02;
    pub(super) const RP: i32 = 0x03;
    pub(super) const RP_ID_HASH: i32 = 0x04;
    pub(super) const TOTAL_RPS: i32 = 0x05;
    pub(super) const USER: i32 = 0x06;
    pub(super) const CREDENTIAL_ID: i32 = 0x07;
    pub(super) const PUBLIC_KEY: i32 = 0x08;
    pub(super) const TOTAL_CREDENTIALS: i32 = 0x09;
    pub(super) const CRED_PROTECT: i32 = 0x0A;
    pub(super) const LARGE_BLOB_KEY: i32 = 0x0B;
    pub(super) const THIRD_PARTY_PAYMENT: i32 = 0x0C;
}

/// A subcommand that needs a token.
struct Guarded<'a> {
    subcommand: u8,
    params: Member<'a>,
    param: AuthParam<'a>,
}

#[inline(never)]
pub(crate) fn run(
    vault: &mut Vault,
    prompt: &mut Prompt,
    token: &mut Token,
    session: &mut Session,
    exchange: Exchange,
) -> Result<usize> {
    let [subcommand, params, protocol, param] = exchange.request()?.members([
        SUBCOMMAND,
        SUBCOMMAND_PARAMS,
        PIN_UV_AUTH_PROTOCOL,
        PIN_UV_AUTH_PARAM,
    ])?;
    let subcommand =
        u8::try_from(subcommand.required()?.uint()?).or(Err(Status::InvalidSubcommand))?;
    let [rp_id_hash, descriptor, user] = params.members([RP_ID_HASH, CREDENTIAL_ID, USER])?;
    if !matches!(subcommand, ENUMERATE_RPS_NEXT | ENUMERATE_CREDENTIALS_NEXT) {
        session.end();
    }
    let guarded = || -> Result<_> {
        Ok(Guarded {
            subcommand,
            params,
            param: require_auth_param(param, protocol)?,
        })
    };
    let passkey = &mut Passkey::new_zeroed();
    match subcommand {
        GET_CREDS_METADATA => {
            guarded()?.authorize_reading(vault, token, None)?;
            let (existing, mut out) = (passkey::count(vault), exchange.respond());
            out.map(2)?
                .i32(response::EXISTING_COUNT)?
                .encode(existing)?;
            out.i32(response::REMAINING_COUNT)?
                .encode(passkey::CAPACITY - existing)?;
            Ok(out.len())
        }
        ENUMERATE_RPS_BEGIN => {
            session.limit(guarded()?.authorize_reading(vault, token, None)?);
            list_relying_party(vault, prompt, session, true, passkey, exchange.respond())
        }
        ENUMERATE_RPS_NEXT => {
            session.resume(Pending::RelyingParties)?;
            list_relying_party(vault, prompt, session, false, passkey, exchange.respond())
        }
        ENUMERATE_CREDENTIALS_BEGIN => {
            let (guarded, rp_id_hash) = (guarded()?, rp_id_hash.required()?.array()?);
            session.limit(guarded.authorize_reading(vault, token, Some(rp_id_hash))?);
            session.cursor = Cursor::new(rp_id_hash, true);
            list_passkey(vault, prompt, session, true, passkey, exchange.respond())
        }
        ENUMERATE_CREDENTIALS_NEXT => {
            session.resume(Pending::Passkeys)?;
            list_passkey(vault, prompt, session, false, passkey, exchange.respond())
        }
        DELETE_CREDENTIAL => {
            let slot = guarded()?.find_to_change(vault, token, descriptor.required()?, passkey)?;
            passkey::delete(vault, slot)?;
            Ok(0)
        }
        UPDATE_USER_INFORMATION => {
            let (guarded, mut renamed) = (guarded()?, User::new_zeroed());
            entities::read_user(user.required()?, &mut renamed)?;
            let slot = guarded.find_to_change(vault, token, descriptor.required()?, passkey)?;
            let same_user = renamed.id.get() == passkey.user.id.get();
            require(same_user, Status::InvalidParameter)?;
            passkey.rename(renamed);
            prompt.throttle(1)?;
            passkey.save(vault, slot)?;
            Ok(0)
        }
        _ => Err(Status::InvalidSubcommand),
    }
}

impl Guarded<'_> {
    /// What the pinUvAuthParam covers.
    fn message(&self) -> [&[u8]; 2] {
        let params = self.params.value().map_or(&[][..], Value::encoded);
        [core::slice::from_ref(&self.subcommand), params]
    }

    fn verify(&self, token: &mut Token) -> Result<()> {
        let permission = Permissions::CREDENTIAL_MANAGEMENT;
        token.verify(&self.param, &self.message(), permission)
    }

    /// Either token may read: the persistent one everything, and the other what it is bound to.
    /// Returns when that token expires.
    #[inline(never)]
    fn authorize_reading(
        &self,
        vault: &mut Vault,
        token: &mut Token,
        rp_id_hash: Option<&RpIdHash>,
    ) -> Result<u64> {
        let (pin, message) = (&mut Pin::new_zeroed(), &self.message());
        pin.load(vault)?;
        if pin.is_set() && self.param.verify(&pin.persistent_token, message).is_ok() {
            return Ok(u64::MAX);
        }
        self.verify(token)?;
        token.require_scope(rp_id_hash)?;
        Ok(token.expires_ms())
    }

    fn find_to_change(
        &self,
        vault: &mut Vault,
        token: &mut Token,
        descriptor: Value,
        passkey: &mut Passkey,
    ) -> Result<Slot> {
        let id = entities::read_descriptor(descriptor)?.unwrap_or_default();
        self.verify(token)?;
        let slot = find_passkey(vault, None, id, passkey)?;
        token.require_scope(slot.map(|_| &passkey.head.rp_id_hash))?;
        slot.ok_or(Status::NoCredentials)
    }
}

fn list_relying_party(
    vault: &mut Vault,
    prompt: &mut Prompt,
    session: &mut Session,
    first: bool,
    passkey: &mut Passkey,
    mut out: Writer,
) -> Result<usize> {
    let mut load_next = |after, passkey: &mut Passkey| -> Result<bool> {
        prompt.checkpoint()?;
        Ok(search::next_relying_party(vault, after, passkey)?)
    };
    let mut total = 0;
    if first {
        while load_next((total > 0).then_some(passkey.head.rp_id_hash), passkey)? {
            total += 1;
        }
        require(total > 0, Status::NoCredentials)?;
    }
    let last = &mut session.cursor.rp_id_hash;
    require(
        load_next((!first).then_some(*last), passkey)?,
        Status::NotAllowed,
    )?;
    *last = passkey.head.rp_id_hash;
    out.map(count(2, [first]))?;
    out.i32(response::RP)?
        .map(1)?
        .str("id")?
        .str(passkey.rp_id.text())?;
    out.i32(response::RP_ID_HASH)?.bytes(last)?;
    if first {
        out.i32(response::TOTAL_RPS)?.u32(total)?;
    }
    session.keep(Pending::RelyingParties);
    Ok(out.len())
}

fn list_passkey(
    vault: &mut Vault,
    prompt: &mut Prompt,
    session: &mut Session,
    first: bool,
    passkey: &mut Passkey,
    mut out: Writer,
) -> Result<usize> {
    let credential = &session.cursor.next(vault, prompt, passkey)?;
    let (attributes, remaining) = (credential.attributes, session.cursor.remaining());
    let large_blob_key = attributes.has(Attribute::LargeBlobKey);
    out.map(count(5, [first, large_blob_key]))?;
    entities::write_user(&passkey.user, true, out.i32(response::USER)?)?;
    entities::write_descriptor(credential, out.i32(response::CREDENTIAL_ID)?)?;
    entities::write_public_key(prompt, credential, out.i32(response::PUBLIC_KEY)?)?;
    if first {
        out.i32(response::TOTAL_CREDENTIALS)?
            .u32(u32::from(remaining) + 1)?;
    }
    out.i32(response::CRED_PROTECT)?
        .u8(attributes.protection() as u8)?;
    if large_blob_key {
        extension::write_large_blob_key(credential, response::LARGE_BLOB_KEY, &mut out)?;
    }
    out.i32(response::THIRD_PARTY_PAYMENT)?
        .bool(attributes.has(Attribute::ThirdPartyPayment))?;
    if remaining > 0 {
        session.keep(Pending::Passkeys);
    }
    Ok(out.len())
}
