//! authenticatorClientPIN (section 6.5.5).

use zerocopy::FromZeros;
use zeroize::Zeroizing;

use super::shared::Exchange;
use super::shared::pin_uv_auth::{agree, write_encrypted};
use crate::keys::pin_protocol::{Protocol, SharedSecret};
use crate::keys::random::Rng;
use crate::policy::pin::token::Permissions;
use crate::policy::pin::{self, PinUvAuth};
use crate::policy::prompt::Prompt;
use crate::vault::Vault;
use crate::vault::pin::Pin;
use crate::wire::cbor::{Member, Raw, Value};
use crate::wire::status::{Result, Status, require};
use crate::wire::{cose, hash_rp_id};

const PIN_UV_AUTH_PROTOCOL: i32 = 0x01;
const SUBCOMMAND: i32 = 0x02;
const KEY_AGREEMENT: i32 = 0x03;
const PIN_UV_AUTH_PARAM: i32 = 0x04;
const NEW_PIN_ENC: i32 = 0x05;
const PIN_HASH_ENC: i32 = 0x06;
const PERMISSIONS: i32 = 0x09;
const RP_ID: i32 = 0x0A;

const GET_PIN_RETRIES: u64 = 0x01;
const GET_KEY_AGREEMENT: u64 = 0x02;
const SET_PIN: u64 = 0x03;
const CHANGE_PIN: u64 = 0x04;
const GET_PIN_TOKEN: u64 = 0x05;
const GET_TOKEN_WITH_PERMISSIONS: u64 = 0x09;

/// What CTAP labels a key-agreement key with, though it is not what is done with it.
const ECDH_ES_HKDF_256: i32 = -25;

mod response {
    pub(super) const KEY_AGREEMENT: i32 = 0x01;
    pub(super) const PIN_UV_AUTH_TOKEN: i32 = 0x02;
    pub(super) const PIN_RETRIES: i32 = 0x03;
    pub(super) const POWER_CYCLE_STATE: i32 = 0x04;
}

struct Request<'a> {
    subcommand: u64,
    protocol: Member<'a>,
    key_agreement: Member<'a>,
    param: Member<'a>,
    new_pin_enc: Member<'a>,
    pin_hash_enc: Member<'a>,
    permissions: Member<'a>,
    rp_id: Member<'a>,
}

impl<'a> Request<'a> {
    /// The protocol, and the host's key.
    fn peer(&self) -> Result<(Protocol, Value<'a>)> {
        let key = self.key_agreement.required()?;
        Ok((self.protocol()?, key))
    }

    fn protocol(&self) -> Result<Protocol> {
        Protocol::new(self.protocol.required()?.uint()?)
    }
}

#[inline(never)]
pub(crate) fn run(
    vault: &mut Vault,
    rng: &mut Rng,
    prompt: &mut Prompt,
    auth: &mut PinUvAuth,
    exchange: Exchange,
) -> Result<usize> {
    let [
        protocol,
        subcommand,
        key_agreement,
        param,
        new_pin_enc,
        pin_hash_enc,
        permissions,
        rp_id,
    ] = exchange.request()?.members([
        PIN_UV_AUTH_PROTOCOL,
        SUBCOMMAND,
        KEY_AGREEMENT,
        PIN_UV_AUTH_PARAM,
        NEW_PIN_ENC,
        PIN_HASH_ENC,
        PERMISSIONS,
        RP_ID,
    ])?;
    let pin = &mut Pin::new_zeroed();
    pin.load(vault)?;
    let request = &Request {
        subcommand: subcommand.required()?.uint()?,
        protocol,
        key_agreement,
        param,
        new_pin_enc,
        pin_hash_enc,
        permissions,
        rp_id,
    };
    match request.subcommand {
        GET_PIN_RETRIES => {
            let mut out = exchange.respond();
            out.map(2)?.i32(response::PIN_RETRIES)?.u8(pin.retries())?;
            out.i32(response::POWER_CYCLE_STATE)?
                .bool(auth.needs_plugging_in(pin))?;
            Ok(out.len())
        }
        GET_KEY_AGREEMENT => {
            request.protocol()?;
            let mut out = exchange.respond();
            out.map(1)?.i32(response::KEY_AGREEMENT)?;
            let point = auth.key_agreement.public_key(rng)?;
            cose::write_point(&point, ECDH_ES_HKDF_256, &mut out)?;
            Ok(out.len())
        }
        SET_PIN | CHANGE_PIN => set_pin(vault, rng, prompt, auth, pin, request).map(|()| 0),
        GET_PIN_TOKEN | GET_TOKEN_WITH_PERMISSIONS => {
            let mut token = Zeroizing::new([0; 32]);
            let secret = get_token(vault, rng, prompt, auth, pin, request, &mut token)?;
            let mut out = exchange.respond();
            out.map(1)?.i32(response::PIN_UV_AUTH_TOKEN)?;
            write_encrypted(rng, &secret, &*token, &mut out)?;
            Ok(out.len())
        }
        _ => Err(Status::InvalidSubcommand),
    }
}

/// Sections 6.5.5.5 and 6.5.5.6. Changing a PIN is setting one, but for the check of the old one.
fn set_pin(
    vault: &mut Vault,
    rng: &mut Rng,
    prompt: &mut Prompt,
    auth: &mut PinUvAuth,
    pin: &mut Pin,
    request: &Request,
) -> Result<()> {
    let new_pin_enc = request.new_pin_enc.required()?.bytes()?;
    let pin_hash_enc = match request.subcommand {
        CHANGE_PIN => Some(request.pin_hash_enc.required()?.bytes()?),
        _ => None,
    };
    let param = request.param.required()?.bytes()?;
    let peer = request.peer()?;
    match pin_hash_enc {
        Some(_) => auth.require_unblocked(pin)?,
        None => require(!pin.is_set(), Status::PinAuthInvalid)?,
    }
    let secret = agree(&mut auth.key_agreement, rng, prompt, peer)?;
    secret.verify(&[new_pin_enc, pin_hash_enc.unwrap_or_default()], param)?;
    if let Some(pin_hash_enc) = pin_hash_enc {
        prompt.throttle(2)?;
        auth.check_guess(vault, pin, &secret, pin_hash_enc)?;
    }
    pin::replace(pin, &secret, new_pin_enc)?;
    prompt.throttle(1)?;
    pin::revoke_tokens(pin, &mut auth.token, rng)?;
    Ok(pin.save(vault)?)
}

/// Section 6.5.5.7.
fn get_token(
    vault: &mut Vault,
    rng: &mut Rng,
    prompt: &mut Prompt,
    auth: &mut PinUvAuth,
    pin: &mut Pin,
    request: &Request,
    token: &mut [u8; 32],
) -> Result<SharedSecret> {
    let pin_hash_enc = request.pin_hash_enc.required()?.bytes()?;
    let rp_id_hash = request.rp_id.optional(Value::text)?.map(hash_rp_id);
    // This subcommand predates permissions.
    let legacy = request.subcommand == GET_PIN_TOKEN;
    let peer = request.peer()?;
    let permissions = if legacy {
        require(
            request.permissions.value().is_none() && rp_id_hash.is_none(),
            Status::InvalidParameter,
        )?;
        Permissions::DEFAULT
    } else {
        let bits = request.permissions.required()?.uint()?;
        require(bits != 0, Status::InvalidParameter)?;
        Permissions::from_bits(bits)
    };
    let persistent = permissions.include(Permissions::PERSISTENT_LISTING);
    let mixed = persistent && permissions != Permissions::PERSISTENT_LISTING;
    require(
        !mixed && !permissions.include(Permissions::BIO_ENROLLMENT),
        Status::UnauthorizedPermission,
    )?;

    auth.require_unblocked(pin)?;
    let secret = agree(&mut auth.key_agreement, rng, prompt, peer)?;
    prompt.throttle(2)?;
    auth.check_guess(vault, pin, &secret, pin_hash_enc)?;
    let refusal = if legacy {
        Status::PinInvalid
    } else {
        Status::PinPolicyViolation
    };
    require(!pin.must_change(), refusal)?;

    if persistent {
        *token = pin.persistent_token;
    } else {
        rng.fill(token)?;
        let (rp_id_hash, now_ms) = (rp_id_hash.as_ref(), prompt.now_ms());
        auth.token
            .issue(token, secret.protocol, permissions, rp_id_hash, now_ms);
    }
    Ok(secret)
}
