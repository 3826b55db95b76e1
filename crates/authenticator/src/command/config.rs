//! authenticatorConfig (section 6.11), and the owner's settings as its vendor subcommands.

use zerocopy::FromZeros;

use super::shared::Exchange;
use super::shared::pin_uv_auth::require_auth_param;
use super::shared::upload::Upload;
use crate::keys::algorithm;
use crate::keys::random::Rng;
use crate::platform::Config;
use crate::policy::attestation::check_certificate;
use crate::policy::pin::token::{Permissions, Token};
use crate::policy::prompt::Prompt;
use crate::policy::{nfc, pin};
use crate::vault::Vault;
use crate::vault::certificate::{Certificate, Head};
use crate::vault::fields::RelyingParties;
use crate::vault::pin::Pin;
use crate::vault::settings::{Settings, Switch};
use crate::wire::cbor::{Items, Member, Value};
use crate::wire::names::config::*;
use crate::wire::names::{AUTH_PARAM_PREFIX, attestation, command, setting};
use crate::wire::status::{Result, Status, require};

const SUBCOMMAND: i32 = 0x01;
const SUBCOMMAND_PARAMS: i32 = 0x02;
const PIN_UV_AUTH_PROTOCOL: i32 = 0x03;
const PIN_UV_AUTH_PARAM: i32 = 0x04;

const NEW_MIN_PIN_LENGTH: i32 = 0x01;
const MIN_PIN_LENGTH_RP_IDS: i32 = 0x02;
const FORCE_CHANGE_PIN: i32 = 0x03;
const PIN_COMPLEXITY_POLICY: i32 = 0x04;

const VENDOR_COMMAND_ID: i32 = 0x01;
const VALUE: i32 = 0x02;
const CERTIFICATE: i32 = 0x03;
const PRIVATE_KEY: i32 = 0x04;
const RP_IDS: i32 = 0x05;

#[inline(never)]
pub(crate) fn run(
    vault: &mut Vault,
    rng: &mut Rng,
    prompt: &mut Prompt,
    token: &mut Token,
    upload: &mut Upload,
    config: &Config,
    exchange: Exchange,
) -> Result<()> {
    let [subcommand, params, protocol, param] = exchange.request()?.members([
        SUBCOMMAND,
        SUBCOMMAND_PARAMS,
        PIN_UV_AUTH_PROTOCOL,
        PIN_UV_AUTH_PARAM,
    ])?;
    let subcommand =
        u8::try_from(subcommand.required()?.uint()?).or(Err(Status::InvalidParameter))?;
    let enterprise = Certificate::ENTERPRISE.is_installed(vault)?;
    require(
        subcommands(enterprise).contains(&subcommand),
        Status::InvalidParameter,
    )?;

    let pin = &mut Pin::new_zeroed();
    pin.load(vault)?;
    let settings = &mut Settings::load(vault)?;
    let always_uv = settings.is_on(Switch::AlwaysUv);
    // With no PIN there can be no token, so alwaysUv must not lock itself on.
    if pin.is_set() || (always_uv && subcommand != TOGGLE_ALWAYS_UV) {
        let param = require_auth_param(param, protocol)?;
        let message = [
            AUTH_PARAM_PREFIX,
            &[command::CONFIG, subcommand],
            params.value().map_or(&[], Value::encoded),
        ];
        token.verify(&param, &message, Permissions::CONFIG)?;
    }
    if subcommand == VENDOR_PROTOTYPE {
        return owner_setting(vault, prompt, upload, config, settings, params);
    }
    prompt.throttle(1)?;
    match subcommand {
        ENABLE_ENTERPRISE_ATTESTATION => settings.turn(Switch::EnterpriseAttestation, true),
        TOGGLE_ALWAYS_UV => settings.turn(Switch::AlwaysUv, !always_uv),
        _ => return set_min_pin_length(vault, rng, token, pin, params),
    };
    Ok(settings.save(vault)?)
}

/// Section 6.11.4. A PIN that is now too short must be changed.
fn set_min_pin_length(
    vault: &mut Vault,
    rng: &mut Rng,
    token: &mut Token,
    pin: &mut Pin,
    params: Member,
) -> Result<()> {
    let [length, rp_ids, force_change, complexity] = params.members([
        NEW_MIN_PIN_LENGTH,
        MIN_PIN_LENGTH_RP_IDS,
        FORCE_CHANGE_PIN,
        PIN_COMPLEXITY_POLICY,
    ])?;
    let length = length
        .optional(Value::uint)?
        .unwrap_or(pin.min_length().into());
    let allowed = u64::from(pin.min_length())..=pin::MAX_LENGTH.into();
    require(allowed.contains(&length), Status::PinPolicyViolation)?;
    require(!complexity.flag()?, Status::InvalidParameter)?;
    let force_change = force_change.flag()?;
    require(pin.is_set() || !force_change, Status::PinNotSet)?;
    if !rp_ids.items()?.is_empty() {
        read_rp_ids(rp_ids.items()?, &mut pin.relying_parties)?;
    }
    pin.set_min_length(length as u8);
    if pin.is_set() && (force_change || pin.length < pin.min_length()) {
        pin.set_must_change(true);
        pin::revoke_tokens(pin, token, rng)?;
    }
    Ok(pin.save(vault)?)
}

fn read_rp_ids(rp_ids: Items, list: &mut RelyingParties) -> Result<()> {
    list.clear();
    for rp_id in rp_ids {
        require(list.push(rp_id.text()?), Status::KeyStoreFull)?;
    }
    Ok(())
}

/// Each is checked, then takes a press, and only then changes anything.
fn owner_setting(
    vault: &mut Vault,
    prompt: &mut Prompt,
    upload: &mut Upload,
    config: &Config,
    settings: &mut Settings,
    params: Member,
) -> Result<()> {
    let [id, value, certificate, private_key, rp_ids] =
        params.members([VENDOR_COMMAND_ID, VALUE, CERTIFICATE, PRIVATE_KEY, RP_IDS])?;
    let head = &mut Head::new_zeroed();
    let der = certificate.optional(Value::bytes)?;
    if let Some(der) = der {
        head.scalar = *private_key.required()?.array()?;
        let rp_ids = rp_ids.items()?;
        check_certificate(der, &head.scalar)?;
        read_rp_ids(rp_ids, &mut head.relying_parties)?;
    }
    let replaced = match id.required()?.uint()? {
        setting::ALGORITHMS => choose_algorithms(settings, value).map(|()| None)?,
        setting::ATTESTATION => {
            choose_attestation(settings, value, der.is_some())?;
            Some(Certificate::OWNER)
        }
        setting::ENTERPRISE => {
            // A new certificate identifies its holder only once it has been enabled.
            settings.turn(Switch::EnterpriseAttestation, false);
            Some(Certificate::ENTERPRISE)
        }
        setting::COMPATIBILITY => {
            settings.turn(Switch::Compatibility, value.required()?.bool()?);
            None
        }
        setting::NFC => {
            let on = value.required()?.bool()?;
            nfc::require_choice(vault, config, on)?;
            settings.turn(Switch::Nfc, on);
            None
        }
        setting::DISMISS_DAMAGE => {
            prompt.await_press()?;
            return dismiss_damage(vault, upload, settings);
        }
        _ => return Err(Status::InvalidSubcommand),
    };
    prompt.await_press()?;

    // The owner's certificate overrides the switches, so in this order only one write shows.
    if replaced != Some(Certificate::OWNER) || der.is_none() {
        settings.save(vault)?;
    }
    if let Some(certificate) = replaced {
        // The store has one place to stage a long value in.
        upload.end();
        certificate.install(vault, der.map(|der| (&*head, der)))?;
    }
    Ok(())
}

/// The key goes on as it has since the damage, so what stood in for a loss becomes a setting.
fn dismiss_damage(vault: &mut Vault, upload: &mut Upload, settings: &mut Settings) -> Result<()> {
    if Certificate::OWNER.is_lost(vault) {
        settings.turn(Switch::NoAttestation, true);
        settings.turn(Switch::GeneratedAttestation, false);
    }
    settings.save(vault)?;
    // Clearing away what is left of a long value also ends one that is staged.
    upload.end();
    Ok(vault.dismiss_damage()?)
}

fn choose_algorithms(settings: &mut Settings, value: Member) -> Result<()> {
    let listed = value.required()?.items()?;
    require(!listed.is_empty(), Status::InvalidParameter)?;
    settings.choose_none();
    for cose in listed {
        settings.choose(algorithm::by_cose(cose.int()?).ok_or(Status::UnsupportedAlgorithm)?);
    }
    Ok(())
}

fn choose_attestation(settings: &mut Settings, value: Member, has_certificate: bool) -> Result<()> {
    let mode = value.required()?.text()?;
    let known = match mode {
        attestation::SELF | attestation::NONE | attestation::GENERATED => !has_certificate,
        _ => mode == attestation::CERTIFICATE && has_certificate,
    };
    settings.turn(Switch::NoAttestation, mode == attestation::NONE);
    settings.turn(Switch::GeneratedAttestation, mode == attestation::GENERATED);
    require(known, Status::InvalidParameter)
}
