//! Our own command 0x50, which tells the owner's tool what getInfo has no member for.

use super::shared::Exchange;
use crate::keys::algorithm;
use crate::platform::{Config, Firmware, Tier};
use crate::policy::attestation::Attestation;
use crate::policy::nfc::{self, Nfc};
use crate::vault::certificate::Certificate;
use crate::vault::settings::{Settings, Switch};
use crate::vault::{Damage, Error, Loss, Vault, passkey};
use crate::wire::cbor::{Raw, Writer, count};
use crate::wire::names::attestation;
use crate::wire::status::Result;

const VERSION: i32 = 0x01;
const BOARD: i32 = 0x02;
const TIER: i32 = 0x03;
const STORE: i32 = 0x04;
const ATTESTATION: i32 = 0x05;
const ENTERPRISE: i32 = 0x06;
const CAPACITY: i32 = 0x07;
const COMPATIBILITY: i32 = 0x08;
const CHOSEN_ALGORITHMS: i32 = 0x09;
const LOSSES: i32 = 0x0A;
const PASSKEYS_LOST: i32 = 0x0B;
const NFC: i32 = 0x0C;

const LOSS_NAMES: [(Loss, &str); 9] = [
    (Loss::Passkeys, "passkeys"),
    (Loss::MasterKey, "master-key"),
    (Loss::Settings, "settings"),
    (Loss::Attestation, "attestation"),
    (Loss::EnterpriseAttestation, "enterprise-attestation"),
    (Loss::Blob, "large-blobs"),
    (Loss::BackupKeys, "backup-keys"),
    (Loss::RecoveryKeys, "recovery-keys"),
    (Loss::Unidentified, "unidentified"),
];

#[inline(never)]
pub(crate) fn run(
    vault: &mut Vault,
    firmware: &Firmware,
    config: &Config,
    exchange: Exchange,
) -> Result<usize> {
    vault.check();
    let settings = Settings::load(vault).ok();
    let mut out = exchange.respond();
    out.map(count(
        4 + u64::from(config.has_antenna()),
        [settings.is_some(); 7],
    ))?;
    out.i32(VERSION)?.u32(firmware.version)?;
    out.i32(BOARD)?.str(firmware.board)?;
    out.i32(TIER)?.str(match firmware.tier {
        Tier::Virtual => "virtual",
        Tier::Evaluation => "evaluation",
        Tier::Locked => "locked",
    })?;
    out.i32(STORE)?.str(match vault.status() {
        Ok(()) => "ok",
        Err(Error::Newer) => "newer",
        Err(Error::Flash) => "failed",
        Err(_) => "damaged",
    })?;
    if let Some(settings) = settings {
        out.i32(ATTESTATION)?
            .str(match Attestation::configured(vault, &settings)? {
                Attestation::None => attestation::NONE,
                Attestation::Own => attestation::SELF,
                Attestation::Generated => attestation::GENERATED,
                Attestation::Certified(_) => attestation::CERTIFICATE,
            })?;
        out.i32(ENTERPRISE)?
            .bool(Certificate::ENTERPRISE.is_installed(vault)?)?;
        out.i32(CAPACITY)?.encode(passkey::CAPACITY)?;
        out.i32(COMPATIBILITY)?
            .bool(settings.is_on(Switch::Compatibility))?;
        let chosen = algorithm::all().rev().filter(|&it| settings.is_chosen(it));
        out.i32(CHOSEN_ALGORITHMS)?
            .array(chosen.clone().count() as u64)?;
        for algorithm in chosen {
            out.i32(algorithm.cose)?;
        }
        write_damage(vault.damage(), &mut out)?;
    }
    if config.has_antenna() {
        out.i32(NFC)?.bool(nfc::offer(vault, config) != Nfc::Off)?;
    }
    Ok(out.len())
}

fn write_damage(damage: Damage, out: &mut Writer) -> Result<()> {
    let losses = LOSS_NAMES.iter().filter(|(loss, _)| damage.includes(*loss));
    out.i32(LOSSES)?.array(losses.clone().count() as u64)?;
    for (_, name) in losses {
        out.str(name)?;
    }
    out.i32(PASSKEYS_LOST)?.u16(damage.passkeys())?;
    Ok(())
}
