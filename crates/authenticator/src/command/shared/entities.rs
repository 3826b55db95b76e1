//! Users, credential descriptors and public keys, as requests and responses carry them.

use crate::policy::credential::Credential;
use crate::policy::prompt::Prompt;
use crate::vault::passkey::User;
use crate::wire::cbor::{Value, Writer, count};
use crate::wire::cose;
use crate::wire::names::PUBLIC_KEY_TYPE;
use crate::wire::status::{Result, Status, require};

/// Reads a PublicKeyCredentialUserEntity. Long names are cut, as WebAuthn allows.
pub(crate) fn read_user(entity: Value, user: &mut User) -> Result<()> {
    let [id, name, display_name] = entity.members(["id", "name", "displayName"])?;
    require(user.id.set(id.field()?.bytes()?), Status::InvalidLength)?;
    user.name
        .set_text(name.optional(Value::text)?.unwrap_or_default());
    user.display_name
        .set_text(display_name.optional(Value::text)?.unwrap_or_default());
    Ok(())
}

/// The names are for a verified user only.
pub(crate) fn write_user(user: &User, verified: bool, out: &mut Writer) -> Result<()> {
    let names = [
        ("name", user.name.text()),
        ("displayName", user.display_name.text()),
    ];
    let shown = names.map(|(_, name)| verified && !name.is_empty());
    out.map(count(1, shown))?.str("id")?.bytes(user.id.get())?;
    for ((label, name), _) in names.into_iter().zip(shown).filter(|(_, shown)| *shown) {
        out.str(label)?.str(name)?;
    }
    Ok(())
}

/// The ID in a PublicKeyCredentialDescriptor, unless that is of an unknown type.
pub(crate) fn read_descriptor(descriptor: Value<'_>) -> Result<Option<&[u8]>> {
    let [id, kind] = descriptor.members(["id", "type"])?;
    let id = id.field()?.bytes()?;
    Ok((kind.field()?.text()? == PUBLIC_KEY_TYPE).then_some(id))
}

pub(crate) fn write_descriptor(credential: &Credential, out: &mut Writer) -> Result<()> {
    out.map(2)?.str("id")?.bytes(credential.id.get())?;
    out.str("type")?.str(PUBLIC_KEY_TYPE)?;
    Ok(())
}

#[inline(never)]
pub(crate) fn write_public_key(
    prompt: &mut Prompt,
    credential: &Credential,
    out: &mut Writer,
) -> Result<()> {
    let it = credential.algorithm;
    let fill = &mut |key: &mut [u8]| credential.public_key(prompt, key);
    cose::write_key(it.key_type, it.cose, it.public_key_len, fill, out)
}
