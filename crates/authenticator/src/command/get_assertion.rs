//! authenticatorGetAssertion and authenticatorGetNextAssertion (sections 6.2 and 6.3).

use zerocopy::FromZeros;

use super::shared::ceremony::{self, CredentialList, Options};
use super::shared::session::{Pending, Session};
use super::shared::{Exchange, entities, extension};
use crate::keys::random::Rng;
use crate::policy::credential::{Credential, Cursor};
use crate::policy::pin::PinUvAuth;
use crate::policy::pin::token::Permissions;
use crate::policy::prompt::Prompt;
use crate::vault::Vault;
use crate::vault::fields::Attribute;
use crate::vault::passkey::Passkey;
use crate::vault::settings::{Settings, Switch};
use crate::wire::auth_data::Flags;
use crate::wire::cbor::{self, Raw, Value, count};
use crate::wire::hash_rp_id;
use crate::wire::status::{Result, Status, require};

const RP_ID: i32 = 0x01;
const CLIENT_DATA_HASH: i32 = 0x02;
const ALLOW_LIST: i32 = 0x03;
const EXTENSIONS: i32 = 0x04;
const OPTIONS: i32 = 0x05;
const PIN_UV_AUTH_PARAM: i32 = 0x06;
const PIN_UV_AUTH_PROTOCOL: i32 = 0x07;

mod response {
    pub(super) const CREDENTIAL: i32 = 0x01;
    pub(super) const AUTH_DATA: i32 = 0x02;
    pub(super) const SIGNATURE: i32 = 0x03;
    pub(super) const USER: i32 = 0x04;
    pub(super) const NUMBER_OF_CREDENTIALS: i32 = 0x05;
    pub(super) const LARGE_BLOB_KEY: i32 = 0x07;
}

/// Where the signed message and then the signature are made, clear of all that precedes them in a
/// response. The signer's scratch is the rest of the buffer.
const MESSAGE_START: usize = 80;

#[inline(never)]
pub(crate) fn run(
    vault: &mut Vault,
    rng: &mut Rng,
    prompt: &mut Prompt,
    auth: &mut PinUvAuth,
    session: &mut Session,
    exchange: Exchange,
) -> Result<usize> {
    let (request, passkey) = (exchange.request()?, &mut Passkey::new_zeroed());
    let credential = &prepare(vault, rng, prompt, auth, session, request, passkey)?;
    let total = Some(session.cursor.remaining() + 1).filter(|&total| total > 1);

    // Step 9 is put off: the signature is made while the user reaches for the button.
    if session.flags.present {
        prompt.begin()?;
    }
    let assertion = Assertion {
        session,
        credential,
        passkey,
        total,
    };
    let len = assertion.write(vault, rng, prompt, exchange.buffer)?;
    if session.flags.present {
        ceremony::await_presence(prompt, Status::OperationDenied)?;
        auth.token.use_up();
    }
    release(vault, session, credential).map(|()| len)
}

/// The press for the first assertion covers the others too.
#[inline(never)]
pub(crate) fn next(
    vault: &mut Vault,
    rng: &mut Rng,
    prompt: &mut Prompt,
    session: &mut Session,
    exchange: Exchange,
) -> Result<usize> {
    session.resume(Pending::Assertions)?;
    let passkey = &mut Passkey::new_zeroed();
    let credential = &session.cursor.next(vault, prompt, passkey)?;
    let assertion = Assertion {
        session,
        credential,
        passkey,
        total: None,
    };
    let len = assertion.write(vault, rng, prompt, exchange.buffer)?;
    if session.flags.present {
        prompt.throttle_signature()?;
    }
    release(vault, session, credential).map(|()| len)
}

/// Commits the count that the signature covers, and keeps the session if it has more to give.
fn release(vault: &mut Vault, session: &mut Session, credential: &Credential) -> Result<()> {
    if session.flags.present && credential.has_counter() {
        vault.increment_counter()?;
    }
    if session.cursor.remaining() > 0 {
        session.keep(Pending::Assertions);
    }
    Ok(())
}

/// Steps 1 to 7. `session` gets what is needed of the request, and `passkey` the credential's
/// record, if it has one.
#[inline(never)]
fn prepare(
    vault: &mut Vault,
    rng: &mut Rng,
    prompt: &mut Prompt,
    auth: &mut PinUvAuth,
    session: &mut Session,
    request: Value,
    passkey: &mut Passkey,
) -> Result<Credential> {
    let [
        rp_id,
        client_data_hash,
        allow_list,
        extensions,
        options,
        param,
        protocol,
    ] = request.members([
        RP_ID,
        CLIENT_DATA_HASH,
        ALLOW_LIST,
        EXTENSIONS,
        OPTIONS,
        PIN_UV_AUTH_PARAM,
        PIN_UV_AUTH_PROTOCOL,
    ])?;
    let rp_id_hash = &hash_rp_id(rp_id.required()?.text()?);
    let client_data_hash = client_data_hash.required()?.array()?;
    let allow_list = CredentialList::read(allow_list)?;
    let options = Options::read(options)?;

    // Steps 1 to 6.
    let param = ceremony::auth_param(vault, prompt, param, protocol)?;
    let verified = param.is_some();
    require(verified || !options.uv, Status::InvalidOption)?;
    require(options.rk.is_none(), Status::UnsupportedOption)?;
    let needs_pin = options.up && Settings::load(vault)?.is_on(Switch::AlwaysUv);
    require(verified || !needs_pin, Status::PuatRequired)?;
    if let Some(param) = &param {
        let (token, permission) = (&mut auth.token, Permissions::GET_ASSERTION);
        token.verify_user(vault, param, client_data_hash, permission, rp_id_hash)?;
        session.limit(token.expires_ms());
    }
    let asked = &mut session.extensions;
    asked.read(&mut auth.key_agreement, rng, prompt, extensions, options.up)?;
    session.client_data_hash = *client_data_hash;
    session.flags = Flags {
        present: options.up,
        verified,
        extensions: asked.outputs() > 0,
        ..Flags::NONE
    };

    // Step 7.
    session.cursor = Cursor::new(rp_id_hash, verified);
    session.named = !allow_list.is_empty();
    if !session.named {
        return session.cursor.next(vault, prompt, passkey);
    }
    let found = allow_list.find(vault, prompt, rp_id_hash, verified)?;
    let found = found.ok_or(Status::NoCredentials)?;
    if let Some(slot) = found.slot {
        passkey.load(vault, slot)?;
    }
    Ok(found)
}

/// What one response is made from.
struct Assertion<'a> {
    session: &'a Session,
    credential: &'a Credential,
    passkey: &'a Passkey,
    /// numberOfCredentials, which only the first of several has.
    total: Option<u16>,
}

impl Assertion<'_> {
    /// Steps 10 to 13.
    fn write(
        &self,
        vault: &Vault,
        rng: &mut Rng,
        prompt: &mut Prompt,
        buffer: &mut [u8],
    ) -> Result<usize> {
        let (session, credential, passkey) = (self.session, self.credential, self.passkey);
        let (flags, extensions) = (session.flags, &session.extensions);
        let counter = if flags.present {
            vault.next_counter()?
        } else {
            vault.counter()?
        };
        let mut message = cbor::writer(&mut buffer[MESSAGE_START..]);
        message.raw(&credential.auth_data_head(&session.cursor.rp_id_hash, flags, counter))?;
        extensions.write(rng, credential, passkey, flags.verified, &mut message)?;
        let auth_data = MESSAGE_START..MESSAGE_START + message.len();
        let signature_start = MESSAGE_START + message.raw(&session.client_data_hash)?.len();
        let (message, scratch) = buffer.split_at_mut(signature_start);
        let signature_len = credential.sign(rng, prompt, &message[MESSAGE_START..], scratch)?;

        // Windows 10 fails on an empty user ID. A client that named the credential needs no user.
        let spared = session.named && passkey.user.id.get().is_empty();
        let with_user = credential.slot.is_some() && !spared;
        let large_blob_key =
            extensions.large_blob_key && credential.attributes.has(Attribute::LargeBlobKey);
        let mut out = cbor::writer(buffer);
        out.map(count(3, [with_user, self.total.is_some(), large_blob_key]))?;
        entities::write_descriptor(credential, out.i32(response::CREDENTIAL)?)?;
        out.i32(response::AUTH_DATA)?.bytes_from(auth_data)?;
        out.i32(response::SIGNATURE)?
            .bytes_from(signature_start..signature_start + signature_len)?;
        if with_user {
            entities::write_user(&passkey.user, flags.verified, out.i32(response::USER)?)?;
        }
        if let Some(total) = self.total {
            out.i32(response::NUMBER_OF_CREDENTIALS)?
                .u32(total.into())?;
        }
        if large_blob_key {
            extension::write_large_blob_key(credential, response::LARGE_BLOB_KEY, &mut out)?;
        }
        Ok(out.len())
    }
}
