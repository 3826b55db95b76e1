//! authenticatorReset (section 6.6).

use super::shared::transfer::Transfer;
use super::shared::upload::Upload;
use crate::keys::random::Rng;
use crate::policy::credential::master_key;
use crate::policy::pin::PinUvAuth;
use crate::policy::prompt::Prompt;
use crate::vault::Vault;
use crate::wire::status::Result;

#[inline(never)]
pub(crate) fn run(
    vault: &mut Vault,
    rng: &mut Rng,
    prompt: &mut Prompt,
    auth: &mut PinUvAuth,
    upload: &mut Upload,
    transfer: &mut Transfer,
) -> Result<()> {
    prompt.require_replug()?;
    prompt.await_press()?;
    auth.forget_hosts();
    upload.end();
    transfer.end();
    vault.reset()?;
    auth.mismatches = 0;
    // The reset is done even if no new key can be made yet.
    let _ = master_key(vault, rng);
    Ok(())
}
