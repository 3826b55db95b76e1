//! authenticatorGetInfo (section 6.4).

use aes::Aes128;
use aes::cipher::{BlockModeEncrypt, KeyIvInit};
use nestkey_keccak::Shake256;
use zerocopy::{FromZeros, IntoBytes};

use super::shared::{Exchange, extension};
use crate::keys::algorithm;
use crate::keys::kdf::{self, Purpose};
use crate::keys::pin_protocol::{Protocol, hkdf};
use crate::keys::random::Rng;
use crate::platform::{Config, Firmware, Transport};
use crate::policy::credential::{MAX_ID_LEN, master_key};
use crate::policy::nfc::{self, Nfc};
use crate::policy::pin;
use crate::vault::backup::Backup;
use crate::vault::certificate::Certificate;
use crate::vault::fields::RelyingParties;
use crate::vault::passkey::{self, MAX_CRED_BLOB_LEN};
use crate::vault::pin::Pin;
use crate::vault::settings::{Settings, Switch};
use crate::vault::{Vault, blob};
use crate::wire::MESSAGE_LEN;
use crate::wire::cbor::{Raw, Writer, count};
use crate::wire::names::{self, PUBLIC_KEY_TYPE, format, setting};
use crate::wire::status::Result;

mod response {
    pub(super) const VERSIONS: i32 = 0x01;
    pub(super) const EXTENSIONS: i32 = 0x02;
    pub(super) const AAGUID: i32 = 0x03;
    pub(super) const OPTIONS: i32 = 0x04;
    pub(super) const MAX_MSG_SIZE: i32 = 0x05;
    pub(super) const PIN_UV_AUTH_PROTOCOLS: i32 = 0x06;
    pub(super) const MAX_CREDENTIAL_COUNT_IN_LIST: i32 = 0x07;
    pub(super) const MAX_CREDENTIAL_ID_LENGTH: i32 = 0x08;
    pub(super) const TRANSPORTS: i32 = 0x09;
    pub(super) const ALGORITHMS: i32 = 0x0A;
    pub(super) const MAX_SERIALIZED_LARGE_BLOB_ARRAY: i32 = 0x0B;
    pub(super) const FORCE_PIN_CHANGE: i32 = 0x0C;
    pub(super) const MIN_PIN_LENGTH: i32 = 0x0D;
    pub(super) const FIRMWARE_VERSION: i32 = 0x0E;
    pub(super) const MAX_CRED_BLOB_LENGTH: i32 = 0x0F;
    pub(super) const MAX_RP_IDS_FOR_SET_MIN_PIN_LENGTH: i32 = 0x10;
    pub(super) const REMAINING_DISCOVERABLE_CREDENTIALS: i32 = 0x14;
    pub(super) const VENDOR_PROTOTYPE_CONFIG_COMMANDS: i32 = 0x15;
    pub(super) const ATTESTATION_FORMATS: i32 = 0x16;
    pub(super) const ENC_IDENTIFIER: i32 = 0x19;
    pub(super) const TRANSPORTS_FOR_RESET: i32 = 0x1A;
    pub(super) const MAX_PIN_LENGTH: i32 = 0x1D;
    pub(super) const ENC_CRED_STORE_STATE: i32 = 0x1E;
    pub(super) const AUTHENTICATOR_CONFIG_COMMANDS: i32 = 0x1F;
    /// All but the vendor's commands and the two that are encrypted.
    pub(super) const CONSTANT_MEMBERS: u64 = 21;
}

/// Compatibility drops the first, and the last goes where clients should not use U2F.
const VERSIONS: [&str; 4] = ["FIDO_2_3", "FIDO_2_1", "FIDO_2_0", "U2F_V2"];
/// Advice for clients that send lists in batches. A list is bounded only by the message's size.
const CREDENTIALS_IN_LIST: usize = 64;

/// An IV, and one encrypted block.
type Sealed = [[u8; 16]; 2];

/// A key whose store is out of service still answers, so that a client can reset it.
#[inline(never)]
pub(crate) fn run(
    vault: &mut Vault,
    rng: &mut Rng,
    firmware: &Firmware,
    config: &Config,
    exchange: Exchange,
) -> Result<usize> {
    let settings = Settings::load(vault).unwrap_or_else(|_| Settings::new_zeroed());
    let mut pin = Pin::new_zeroed();
    let _ = pin.load(vault);
    let enterprise = Certificate::ENTERPRISE.is_installed(vault) == Ok(true);
    let sealed = seal_state(vault, rng, &pin).ok();
    let remaining = match vault.status() {
        Ok(()) => passkey::CAPACITY - passkey::count(vault),
        Err(_) => 0,
    };
    let nfc_is_on = nfc::offer(vault, config) != Nfc::Off;
    let compatible = settings.is_on(Switch::Compatibility);
    // Without makeCredUvNotRqd, Chromium registers by U2F if it can, and no backup holds that.
    let hides_u2f =
        settings.is_on(Switch::AlwaysUv) || (compatible && Backup::is_on(vault) == Ok(true));
    let end = VERSIONS.len() - usize::from(hides_u2f);
    let versions = &VERSIONS[usize::from(compatible)..end];

    let mut out = exchange.respond();
    let optional = [!compatible, sealed.is_some(), sealed.is_some()];
    out.map(count(response::CONSTANT_MEMBERS, optional))?;
    out.i32(response::VERSIONS)?.encode(versions)?;
    out.i32(response::EXTENSIONS)?.encode(extension::NAMES)?;
    out.i32(response::AAGUID)?.bytes(&config.aaguid)?;
    write_options(out.i32(response::OPTIONS)?, &settings, &pin, enterprise)?;
    out.i32(response::MAX_MSG_SIZE)?.encode(MESSAGE_LEN)?;
    out.i32(response::PIN_UV_AUTH_PROTOCOLS)?
        .encode([Protocol::Two as u8, Protocol::One as u8])?;
    out.i32(response::MAX_CREDENTIAL_COUNT_IN_LIST)?
        .encode(CREDENTIALS_IN_LIST)?;
    out.i32(response::MAX_CREDENTIAL_ID_LENGTH)?
        .encode(MAX_ID_LEN)?;
    write_transports(out.i32(response::TRANSPORTS)?, config, nfc_is_on)?;
    write_algorithms(out.i32(response::ALGORITHMS)?, &settings)?;
    out.i32(response::MAX_SERIALIZED_LARGE_BLOB_ARRAY)?
        .encode(blob::CAPACITY)?;
    out.i32(response::FORCE_PIN_CHANGE)?
        .bool(pin.must_change())?;
    out.i32(response::MIN_PIN_LENGTH)?.u8(pin.min_length())?;
    out.i32(response::FIRMWARE_VERSION)?.u32(firmware.version)?;
    out.i32(response::MAX_CRED_BLOB_LENGTH)?
        .encode(MAX_CRED_BLOB_LEN)?;
    out.i32(response::MAX_RP_IDS_FOR_SET_MIN_PIN_LENGTH)?
        .encode(RelyingParties::CAPACITY)?;
    out.i32(response::REMAINING_DISCOVERABLE_CREDENTIALS)?
        .encode(remaining)?;
    if !compatible {
        // Android apps drop a getInfo that has 64-bit numbers. The first release's tool knows the
        // key by these numbers or by a hybrid, so they are sent only where it needs them.
        let lists_hybrid = algorithm::all().any(|it| it.is_hybrid() && settings.offers(it));
        out.i32(response::VENDOR_PROTOTYPE_CONFIG_COMMANDS)?
            .encode(if lists_hybrid { &[] } else { setting::ALL })?;
    }
    out.i32(response::ATTESTATION_FORMATS)?
        .encode(&[format::PACKED][..])?;
    if let Some([identifier, _]) = &sealed {
        out.i32(response::ENC_IDENTIFIER)?
            .bytes(identifier.as_flattened())?;
    }
    out.i32(response::TRANSPORTS_FOR_RESET)?;
    write_transports(&mut out, config, false)?;
    out.i32(response::MAX_PIN_LENGTH)?.u8(pin::MAX_LENGTH)?;
    if let Some([_, state]) = &sealed {
        out.i32(response::ENC_CRED_STORE_STATE)?
            .bytes(state.as_flattened())?;
    }
    out.i32(response::AUTHENTICATOR_CONFIG_COMMANDS)?
        .encode(names::config::subcommands(enterprise))?;
    Ok(out.len())
}

fn write_options(out: &mut Writer, settings: &Settings, pin: &Pin, enterprise: bool) -> Result<()> {
    let always_uv = settings.is_on(Switch::AlwaysUv);
    let options = [
        ("ep", settings.is_on(Switch::EnterpriseAttestation)),
        ("rk", true),
        ("up", true),
        ("plat", false),
        ("alwaysUv", always_uv),
        ("credMgmt", true),
        ("authnrCfg", true),
        ("clientPin", pin.is_set()),
        ("largeBlobs", true),
        ("perCredMgmtRO", true),
        ("pinUvAuthToken", true),
        ("setMinPINLength", true),
        ("makeCredUvNotRqd", settings.registers_without_pin()),
    ];
    // The first is only for a key with an enterprise certificate. Compatibility drops the last.
    let end = options.len() - usize::from(settings.is_on(Switch::Compatibility));
    let options = &options[usize::from(!enterprise)..end];
    out.map(options.len() as u64)?;
    for (name, value) in options {
        out.str(name)?.bool(*value)?;
    }
    Ok(())
}

fn write_transports(out: &mut Writer, config: &Config, with_nfc: bool) -> Result<()> {
    let listed = config
        .transports
        .iter()
        .filter(|&&it| with_nfc || it != Transport::Nfc);
    out.array(listed.clone().count() as u64)?;
    for transport in listed {
        out.str(transport.name())?;
    }
    Ok(())
}

/// The strongest first.
fn write_algorithms(out: &mut Writer, settings: &Settings) -> Result<()> {
    let offered = algorithm::all().rev().filter(|&it| settings.offers(it));
    out.array(offered.clone().count() as u64)?;
    for algorithm in offered {
        out.map(2)?.str("alg")?.i32(algorithm.cose)?;
        out.str("type")?.str(PUBLIC_KEY_TYPE)?;
    }
    Ok(())
}

/// encIdentifier and encCredStoreState, which only the holder of the persistent token can read.
/// The state is a digest of which passkeys there are, so it costs no write and never lags.
#[inline(never)]
fn seal_state(vault: &mut Vault, rng: &mut Rng, pin: &Pin) -> Result<[Sealed; 2]> {
    let master = master_key(vault, rng)?;
    let mut sealed = [[[0; 16]; 2]; 2];
    rng.fill(sealed.as_mut_bytes())?;
    let [[_, identifier], [_, state]] = &mut sealed;
    kdf::derive(&master.0, Purpose::Identifier, identifier);
    let mut sponge = Shake256::new();
    kdf::keyed(&mut sponge, &master.0, Purpose::StoreState);
    sponge.absorb(&vault.passkeys_checksum()?.to_le_bytes());
    sponge.squeeze(state);

    // Until there is a PIN there is no token, and nobody can read either.
    let token = if pin.is_set() {
        &pin.persistent_token
    } else {
        &*master.0
    };
    for ([iv, block], info) in sealed
        .iter_mut()
        .zip(["encIdentifier", "encCredStoreState"])
    {
        let key = hkdf::<16>(token, info.as_bytes());
        cbc::Encryptor::<Aes128>::new((&*key).into(), (&*iv).into()).encrypt_block(block.into());
    }
    Ok(sealed)
}
