//! U2F (CTAP1): register, authenticate and version, on the ES256 credentials that CTAP2 uses.

use nestkey_ecc::p256;
use zeroize::Zeroize;

use crate::keys::algorithm::ES256;
use crate::keys::random::Rng;
use crate::keys::signer::sign_es256;
use crate::policy::attestation::write_certificate;
use crate::policy::credential::Credential;
use crate::policy::prompt::Prompt;
use crate::vault::certificate::Certificate;
use crate::vault::fields::{Attributes, Protection};
use crate::vault::settings::{Settings, Switch};
use crate::vault::{self, Vault};
use crate::wire::auth_data::{self, Flags};
use crate::wire::cbor::{self, Raw, Writer};
use crate::wire::status::{self, Status};
use crate::wire::{MESSAGE_LEN, RpIdHash, sha256, x509};

const REGISTER: u8 = 0x01;
const AUTHENTICATE: u8 = 0x02;
const VERSION: u8 = 0x03;

const ENFORCE_PRESENCE: u8 = 0x03;
const CHECK_ONLY: u8 = 0x07;
const SIGN_SILENTLY: u8 = 0x08;

const REGISTER_SIGNED_PREFIX: u8 = 0x00;
const REGISTER_RESPONSE_PREFIX: u8 = 0x05;

/// ISO 7816's status words.
#[derive(Clone, Copy)]
enum StatusWord {
    NoError = 0x9000,
    ConditionsNotSatisfied = 0x6985,
    CommandNotAllowed = 0x6986,
    WrongData = 0x6A80,
    WrongLength = 0x6700,
    InsNotSupported = 0x6D00,
    ClaNotSupported = 0x6E00,
    Unknown = 0x6F00,
}

impl From<Status> for StatusWord {
    fn from(_: Status) -> Self {
        Self::Unknown
    }
}

impl From<vault::Error> for StatusWord {
    fn from(_: vault::Error) -> Self {
        Self::Unknown
    }
}

type Result<T> = core::result::Result<T, StatusWord>;

#[inline(never)]
pub(crate) fn run(
    vault: &mut Vault,
    rng: &mut Rng,
    prompt: &mut Prompt,
    buffer: &mut [u8; MESSAGE_LEN],
    len: usize,
) -> usize {
    let outcome = dispatch(vault, rng, prompt, buffer, len);
    conclude(buffer, outcome)
}

/// The response to a request that came by a transport that is off.
pub(crate) fn refuse(buffer: &mut [u8; MESSAGE_LEN]) -> usize {
    conclude(buffer, Err(StatusWord::CommandNotAllowed))
}

fn conclude(buffer: &mut [u8; MESSAGE_LEN], outcome: Result<usize>) -> usize {
    let (len, word) = match outcome {
        Ok(len) => (len, StatusWord::NoError),
        Err(word) => {
            buffer.zeroize();
            (0, word)
        }
    };
    buffer[len..len + 2].copy_from_slice(&(word as u16).to_be_bytes());
    len + 2
}

fn dispatch(
    vault: &mut Vault,
    rng: &mut Rng,
    prompt: &mut Prompt,
    buffer: &mut [u8],
    len: usize,
) -> Result<usize> {
    let Some(&[class, instruction, control, _, ref body @ ..]) = buffer.get(..len) else {
        return Err(StatusWord::WrongLength);
    };
    if class != 0 {
        return Err(StatusWord::ClaNotSupported);
    }
    let data = data_of(body).ok_or(StatusWord::WrongLength)?;
    let settings = Settings::load(vault)?;
    if settings.is_on(Switch::AlwaysUv) {
        return Err(StatusWord::CommandNotAllowed);
    }
    let parameters = data.split_first_chunk().and_then(|(challenge, rest)| {
        let (rp_id_hash, rest) = rest.split_first_chunk()?;
        Some((*challenge, *rp_id_hash, rest))
    });
    match (instruction, parameters) {
        (VERSION, _) if data.is_empty() => Ok(cbor::writer(buffer).raw(b"U2F_V2")?.len()),
        (REGISTER, Some((challenge, rp_id_hash, []))) => {
            if !settings.offers(ES256) {
                return Err(StatusWord::CommandNotAllowed);
            }
            take_presence(prompt, data)?;
            Ok(register(
                vault,
                rng,
                &challenge,
                &rp_id_hash,
                cbor::writer(buffer),
            )?)
        }
        (AUTHENTICATE, Some((challenge, rp_id_hash, [len, id @ ..])))
            if id.len() == usize::from(*len) =>
        {
            let found = Credential::find(vault, &rp_id_hash, id, false)?;
            let found = found.filter(|found| found.algorithm.number == ES256.number);
            let credential = found.ok_or(StatusWord::WrongData)?;
            match control {
                ENFORCE_PRESENCE => take_presence(prompt, data)?,
                SIGN_SILENTLY => {}
                CHECK_ONLY => return Err(StatusWord::ConditionsNotSatisfied),
                _ => return Err(StatusWord::WrongData),
            }
            let present = control == ENFORCE_PRESENCE;
            Ok(authenticate(
                vault,
                rng,
                &credential,
                &challenge,
                &rp_id_hash,
                present,
                cbor::writer(buffer),
            )?)
        }
        (VERSION | REGISTER | AUTHENTICATE, _) => Err(StatusWord::WrongLength),
        _ => Err(StatusWord::InsNotSupported),
    }
}

/// The data in an APDU's body, in the extended or the short encoding.
fn data_of(body: &[u8]) -> Option<&[u8]> {
    let (len, rest, le_len) = match body {
        [] | [_] | [0, _, _] => return Some(&[]),
        [0, high, low, rest @ ..] => (u16::from_be_bytes([*high, *low]), rest, 2),
        [len, rest @ ..] => ((*len).into(), rest, 1),
    };
    let (data, le) = rest.split_at_checked(len.into())?;
    (le.is_empty() || le.len() == le_len).then_some(data)
}

/// Succeeds once the user has shown presence since this very request first came.
fn take_presence(prompt: &mut Prompt, data: &[u8]) -> Result<()> {
    let present = prompt.poll_presence(&sha256(&[data]));
    present
        .then_some(())
        .ok_or(StatusWord::ConditionsNotSatisfied)
}

/// U2F cannot do without a certificate. Unless the owner has installed one, each registration gets
/// a new key and a certificate of its own, which links it to no other.
fn register(
    vault: &mut Vault,
    rng: &mut Rng,
    challenge: &[u8; 32],
    rp_id_hash: &RpIdHash,
    mut out: Writer,
) -> status::Result<usize> {
    let attributes = Attributes::new(Protection::Open);
    let credential = Credential::derive_new(vault, rng, rp_id_hash, ES256, attributes)?;
    let (id, point) = (
        credential.id.get(),
        p256::SecretKey::from_seed(&credential.seed).public_key(),
    );
    out.raw(&[REGISTER_RESPONSE_PREFIX])?
        .raw(&point)?
        .raw(&[id.len() as u8])?
        .raw(id)?;
    let installed = Certificate::OWNER
        .is_installed(vault)?
        .then_some(Certificate::OWNER);
    let (key, len) = write_certificate(vault, rng, installed, x509::U2F_SUBJECT, out.rest())?;
    out.reserve(len)?;
    let signature = sign_es256(
        rng,
        &key,
        &[&[REGISTER_SIGNED_PREFIX], rp_id_hash, challenge, id, &point],
    );
    Ok(out.raw(signature.as_bytes())?.len())
}

fn authenticate(
    vault: &mut Vault,
    rng: &mut Rng,
    credential: &Credential,
    challenge: &[u8; 32],
    rp_id_hash: &RpIdHash,
    present: bool,
    mut out: Writer,
) -> status::Result<usize> {
    let counter = match (credential.has_counter(), present) {
        (true, true) => vault.increment_counter()?,
        (true, false) => vault.counter()?,
        (false, _) => 0,
    };
    // U2F has no backup flags, and its clients would drop them from what is signed.
    let flags = Flags {
        present,
        ..Flags::NONE
    };
    let head = auth_data::head(rp_id_hash, flags, counter);
    let signature = sign_es256(
        rng,
        &p256::SecretKey::from_seed(&credential.seed),
        &[&head, challenge],
    );
    Ok(out
        .raw(&head[rp_id_hash.len()..])?
        .raw(signature.as_bytes())?
        .len())
}
