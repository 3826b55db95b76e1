//! The steps that makeCredential and getAssertion share. WebAuthn calls both ceremonies.

use super::entities::read_descriptor;
use super::pin_uv_auth::read_auth_param;
use crate::keys::pin_protocol::AuthParam;
use crate::policy::credential::Credential;
use crate::policy::prompt::Prompt;
use crate::vault::Vault;
use crate::vault::pin::Pin;
use crate::wire::RpIdHash;
use crate::wire::cbor::{Items, Member, Value};
use crate::wire::status::{Result, Status, require};

pub(crate) struct Options {
    pub(crate) rk: Option<bool>,
    pub(crate) up: bool,
    pub(crate) uv: bool,
}

impl Options {
    pub(crate) fn read(options: Member) -> Result<Self> {
        let [rk, up, uv] = options.members(["rk", "up", "uv"])?;
        Ok(Self {
            rk: rk.optional(Value::bool)?,
            up: up.optional(Value::bool)?.unwrap_or(true),
            uv: uv.flag()?,
        })
    }
}

/// Unlike other commands, a ceremony does not say that the wait timed out, but gives `otherwise`.
pub(crate) fn await_presence(prompt: &mut Prompt, otherwise: Status) -> Result<()> {
    on_timeout(prompt.await_presence(), otherwise)
}

fn on_timeout(outcome: Result<()>, otherwise: Status) -> Result<()> {
    match outcome {
        Err(Status::UserActionTimeout) => Err(otherwise),
        outcome => outcome,
    }
}

/// Steps 1 and 2. An empty pinUvAuthParam asks for presence and nothing else, which is how older
/// clients let the user pick a key.
pub(crate) fn auth_param<'a>(
    vault: &mut Vault,
    prompt: &mut Prompt,
    param: Member<'a>,
    protocol: Member,
) -> Result<Option<AuthParam<'a>>> {
    if param.optional(Value::bytes)? == Some(&[]) {
        on_timeout(prompt.await_selection(), Status::OperationDenied)?;
        require(Pin::exists(vault)?, Status::PinNotSet)?;
        return Err(Status::PinInvalid);
    }
    read_auth_param(param, protocol)
}

/// An allowList or an excludeList, each of whose descriptors is well formed.
pub(crate) struct CredentialList<'a>(Items<'a>);

impl<'a> CredentialList<'a> {
    pub(crate) fn read(list: Member<'a>) -> Result<Self> {
        let items = list.items()?;
        items
            .clone()
            .try_for_each(|it| read_descriptor(it).map(drop))?;
        Ok(Self(items))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The first that [`Credential::find`] finds.
    pub(crate) fn find(
        self,
        vault: &mut Vault,
        prompt: &mut Prompt,
        rp_id_hash: &RpIdHash,
        verified: bool,
    ) -> Result<Option<Credential>> {
        for descriptor in self.0 {
            prompt.checkpoint()?;
            if let Some(id) = read_descriptor(descriptor)?
                && let Some(found) = Credential::find(vault, rp_id_hash, id, verified)?
            {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }
}
