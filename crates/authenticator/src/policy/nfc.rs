//! Whether the key answers over NFC. A tap counts as presence and a stranger can tap a pocket, so it
//! does not until its owner says so.

use zerocopy::FromZeros;

use crate::platform::Config;
use crate::vault::Vault;
use crate::vault::pin::Pin;
use crate::vault::settings::{Settings, Switch};
use crate::wire::status::{Result, Status, require};

/// What the key offers over NFC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nfc {
    /// Nothing. The radio should be off.
    Off,
    /// CTAP2, while alwaysUv keeps U2F off.
    Ctap2Only,
    /// CTAP2 and U2F.
    WithU2f,
}

/// A store that cannot be read counts as one with no PIN and no settings.
#[inline(never)]
pub(crate) fn offer(vault: &mut Vault, config: &Config) -> Nfc {
    if !config.has_antenna() {
        return Nfc::Off;
    }
    let settings = Settings::load(vault).unwrap_or_else(|_| Settings::new_zeroed());
    // A stranger could set the PIN of a key that has none.
    let chosen = settings.is_on(Switch::Nfc) && Pin::exists(vault) == Ok(true);
    if !chosen && !config.nfc_always_on {
        Nfc::Off
    } else if settings.is_on(Switch::AlwaysUv) {
        Nfc::Ctap2Only
    } else {
        Nfc::WithU2f
    }
}

/// Fails unless the owner can turn NFC on, or off.
pub(crate) fn require_choice(vault: &mut Vault, config: &Config, on: bool) -> Result<()> {
    if !on {
        return require(!config.nfc_always_on, Status::UnsupportedOption);
    }
    require(config.has_antenna(), Status::UnsupportedOption)?;
    require(Pin::exists(vault)?, Status::PinNotSet)
}
