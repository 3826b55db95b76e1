//! The PIN/UV auth protocols' members of requests and responses.

use crate::keys::pin_protocol::{AuthParam, KeyAgreement, Protocol, SharedSecret};
use crate::keys::random::Rng;
use crate::policy::prompt::Prompt;
use crate::wire::cbor::{Member, Raw, Value, Writer};
use crate::wire::cose;
use crate::wire::status::{Result, Status};

/// `None` if the request has no pinUvAuthParam.
pub(crate) fn read_auth_param<'a>(
    param: Member<'a>,
    protocol: Member,
) -> Result<Option<AuthParam<'a>>> {
    let protocol = protocol.optional(Value::uint)?;
    param.optional(|param| {
        let mac = param.bytes()?;
        AuthParam::new(protocol.ok_or(Status::MissingParameter)?, mac)
    })
}

/// For a request that cannot do without a token.
pub(crate) fn require_auth_param<'a>(param: Member<'a>, protocol: Member) -> Result<AuthParam<'a>> {
    read_auth_param(param, protocol)?.ok_or(Status::PuatRequired)
}

/// Agrees on a secret with the host's COSE key.
#[inline(never)]
pub(crate) fn agree(
    ours: &mut KeyAgreement,
    rng: &mut Rng,
    prompt: &mut Prompt,
    (protocol, theirs): (Protocol, Value),
) -> Result<SharedSecret> {
    let point = cose::read_point(theirs)?;
    prompt.checkpoint()?;
    let secret = ours.decapsulate(rng, protocol, &point)?;
    prompt.checkpoint()?;
    Ok(secret)
}

/// Writes whole blocks of `plaintext`, encrypted, as a byte string.
pub(crate) fn write_encrypted(
    rng: &mut Rng,
    secret: &SharedSecret,
    plaintext: &[u8],
    out: &mut Writer,
) -> Result<()> {
    let ciphertext = out.reserve_bytes(secret.ciphertext_len(plaintext))?;
    secret.encrypt(rng, plaintext, ciphertext)
}
