//! authenticatorMakeCredential (section 6.1).

use zerocopy::FromZeros;

use super::shared::ceremony::{self, CredentialList, Options};
use super::shared::extension::{self, LARGE_BLOB_KEY_MEMBER_LEN, Registration};
use super::shared::{Exchange, entities};
use crate::keys::algorithm::{self, Algorithm, ES256};
use crate::keys::random::Rng;
use crate::keys::signer::sign_es256;
use crate::platform::Config;
use crate::policy::attestation::{Attestation, write_certificate};
use crate::policy::credential::Credential;
use crate::policy::pin::PinUvAuth;
use crate::policy::pin::token::Permissions;
use crate::policy::prompt::Prompt;
use crate::vault::backup::Backup;
use crate::vault::certificate::Certificate;
use crate::vault::fields::Attribute;
use crate::vault::passkey::Passkey;
use crate::vault::pin::Pin;
use crate::vault::settings::{Settings, Switch};
use crate::vault::{Vault, search};
use crate::wire::auth_data::Flags;
use crate::wire::cbor::{self, Items, Member, Raw, Value, Writer, count};
use crate::wire::names::PUBLIC_KEY_TYPE;
use crate::wire::names::format::{NONE, PACKED};
use crate::wire::status::{Result, Status, require};
use crate::wire::{RpIdHash, hash_rp_id, x509};

const CLIENT_DATA_HASH: i32 = 0x01;
const RP: i32 = 0x02;
const USER: i32 = 0x03;
const PUB_KEY_CRED_PARAMS: i32 = 0x04;
const EXCLUDE_LIST: i32 = 0x05;
const EXTENSIONS: i32 = 0x06;
const OPTIONS: i32 = 0x07;
const PIN_UV_AUTH_PARAM: i32 = 0x08;
const PIN_UV_AUTH_PROTOCOL: i32 = 0x09;
const ENTERPRISE_ATTESTATION: i32 = 0x0A;
const ATTESTATION_FORMATS_PREFERENCE: i32 = 0x0B;

mod response {
    pub(super) const FMT: i32 = 0x01;
    pub(super) const AUTH_DATA: i32 = 0x02;
    pub(super) const ATT_STMT: i32 = 0x03;
    pub(super) const EP_ATT: i32 = 0x04;
    pub(super) const LARGE_BLOB_KEY: i32 = 0x05;
}

/// enterpriseAttestation's two kinds.
const VENDOR_FACILITATED: u64 = 1;
const PLATFORM_MANAGED: u64 = 2;

/// The most that comes before the authenticator data, and between it and a signature.
const MAX_HEAD_LEN: usize = b"\xa5\x01\x66packed\x02\x59..".len();
const MAX_STATEMENT_HEAD_LEN: usize = b"\x03\xa2\x63alg\x3a....\x63sig\x59..".len();
/// Where a certificate is made, counted from the start of the signature before it.
const CERTIFICATE_OFFSET: usize = ES256.max_signature_len + b"\x63x5c\x81\x59..".len();

/// A new passkey's record, and the store's list of records.
const PASSKEY_WRITES: usize = 2;

/// All that is left of the request once it has been approved.
struct Job {
    client_data_hash: [u8; 32],
    verified: bool,
    attestation: Attestation,
    extensions: Registration,
    credential: Credential,
}

#[inline(never)]
pub(crate) fn run(
    vault: &mut Vault,
    rng: &mut Rng,
    prompt: &mut Prompt,
    auth: &mut PinUvAuth,
    config: &Config,
    exchange: Exchange,
) -> Result<usize> {
    let passkey = &mut Passkey::new_zeroed();
    let prepared = prepare(vault, rng, prompt, auth, exchange.request()?, passkey);
    let job = prepared.as_ref().map_err(|&status| status)?;

    // Step 14 is put off: all the work is done while the user reaches for the button.
    prompt.begin()?;
    let (buffer, rp_id_hash) = (exchange.buffer, &passkey.head.rp_id_hash);
    let out = &mut cbor::writer(&mut buffer[MAX_HEAD_LEN..]);
    let auth_data_len = write_auth_data(vault, rng, prompt, config, job, rp_id_hash, out)?;
    let len = attest(vault, rng, prompt, job, auth_data_len, buffer)?;
    ceremony::await_presence(prompt, Status::OperationDenied)?;
    auth.token.use_up();

    // Step 17.
    if job.credential.slot.is_some() {
        prompt.count_unless_pressed(PASSKEY_WRITES);
    }
    passkey.head.created.set(vault.increment_counter()?);
    if let Some(slot) = job.credential.slot {
        passkey.save(vault, slot)?;
    }
    Ok(len)
}

/// Steps 1 to 16. `passkey` gets the RP ID's hash, and all else if it is to be stored.
#[inline(never)]
fn prepare(
    vault: &mut Vault,
    rng: &mut Rng,
    prompt: &mut Prompt,
    auth: &mut PinUvAuth,
    request: Value,
    passkey: &mut Passkey,
) -> Result<Job> {
    let [
        client_data_hash,
        rp,
        user,
        algorithms,
        exclude_list,
        extensions,
        options,
        param,
        protocol,
        enterprise,
        formats,
    ] = request.members([
        CLIENT_DATA_HASH,
        RP,
        USER,
        PUB_KEY_CRED_PARAMS,
        EXCLUDE_LIST,
        EXTENSIONS,
        OPTIONS,
        PIN_UV_AUTH_PARAM,
        PIN_UV_AUTH_PROTOCOL,
        ENTERPRISE_ATTESTATION,
        ATTESTATION_FORMATS_PREFERENCE,
    ])?;
    let client_data_hash = *client_data_hash.required()?.array()?;
    let [rp_id, rp_name] = rp.required()?.members(["id", "name"])?;
    let rp_id = rp_id.field()?.text()?;
    rp_name.optional(Value::text)?;
    let rp_id_hash = &hash_rp_id(rp_id);
    passkey.head.rp_id_hash = *rp_id_hash;
    entities::read_user(user.required()?, &mut passkey.user)?;
    let algorithms = algorithms.required()?.items()?;
    let exclude_list = CredentialList::read(exclude_list)?;
    let options = Options::read(options)?;
    let discoverable = options.rk == Some(true);

    // Steps 1 to 5.
    let param = ceremony::auth_param(vault, prompt, param, protocol)?;
    let verified = param.is_some();
    let settings = &Settings::load(vault)?;
    let algorithm = choose_algorithm(algorithms, settings)?;
    require(
        options.up && (verified || !options.uv),
        Status::InvalidOption,
    )?;

    // Steps 6 to 11.
    let exempt = !discoverable && settings.registers_without_pin();
    let needs_pin = settings.is_on(Switch::AlwaysUv) || (!exempt && Pin::exists(vault)?);
    require(verified || !needs_pin, Status::PuatRequired)?;
    let formats = formats.items()?;
    let attestation = choose_attestation(vault, settings, rp_id_hash, enterprise, formats)?;
    if let Some(param) = &param {
        let (token, permission) = (&mut auth.token, Permissions::MAKE_CREDENTIAL);
        token.verify_user(vault, param, &client_data_hash, permission, rp_id_hash)?;
    }

    // Step 12. The wait lets the user see which key it is that is registered already.
    let excluded = exclude_list.find(vault, prompt, rp_id_hash, verified)?;
    if excluded.is_some() {
        ceremony::await_presence(prompt, Status::CredentialExcluded)?;
        return Err(Status::CredentialExcluded);
    }

    // Steps 15 and 16.
    let (ours, record) = (
        &mut auth.key_agreement,
        discoverable.then_some(&mut *passkey),
    );
    let extensions = Registration::read(vault, ours, rng, prompt, extensions, rp_id_hash, record)?;
    let attributes = extensions
        .attributes
        .with(Attribute::BackupEligible, Backup::is_on(vault)?);
    let credential = if discoverable {
        let Some(slot) = search::slot_for(vault, passkey)? else {
            ceremony::await_presence(prompt, Status::OperationDenied)?;
            auth.token.use_up();
            return Err(Status::KeyStoreFull);
        };
        passkey.set_rp_id(rp_id);
        Credential::new_passkey(rng, passkey, slot, algorithm, attributes)?
    } else {
        Credential::derive_new(vault, rng, rp_id_hash, algorithm, attributes)?
    };
    Ok(Job {
        client_data_hash,
        verified,
        attestation,
        extensions,
        credential,
    })
}

/// Step 3: the relying party's first choice among those on offer. Every entry is checked.
fn choose_algorithm(parameters: Items, settings: &Settings) -> Result<Algorithm> {
    let mut chosen = None;
    for entry in parameters {
        let [algorithm, kind] = entry.members(["alg", "type"])?;
        let algorithm = algorithm::by_cose(algorithm.field()?.int()?);
        if kind.field()?.text()? == PUBLIC_KEY_TYPE {
            chosen = chosen.or(algorithm.filter(|&it| settings.offers(it)));
        }
    }
    chosen.ok_or(Status::UnsupportedAlgorithm)
}

/// Step 9, and the relying party's preference among formats.
fn choose_attestation(
    vault: &mut Vault,
    settings: &Settings,
    rp_id_hash: &RpIdHash,
    enterprise: Member,
    formats: Items,
) -> Result<Attestation> {
    let mut preferred = None;
    for format in formats {
        preferred = preferred.or(Some(format.text()?).filter(|&it| it == PACKED || it == NONE));
    }
    let mut attestation = Attestation::configured(vault, settings)?;
    if let Some(kind) = enterprise.optional(Value::uint)? {
        let certificate = Certificate::ENTERPRISE;
        let enabled =
            settings.is_on(Switch::EnterpriseAttestation) && certificate.is_installed(vault)?;
        require(enabled, Status::InvalidParameter)?;
        require(
            matches!(kind, VENDOR_FACILITATED | PLATFORM_MANAGED),
            Status::InvalidOption,
        )?;
        if kind == PLATFORM_MANAGED || certificate.names(vault, rp_id_hash)? {
            attestation = Attestation::Certified(certificate);
        }
    }
    Ok(if preferred == Some(NONE) {
        Attestation::None
    } else {
        attestation
    })
}

/// Steps 18 and 19. No part is ever copied out of the buffer, so they are made where there is
/// room, and moved into place afterwards:
///
/// ```text
/// | room for the head | authData | clientDataHash | signature, then scratch or a certificate |
/// ```
fn attest(
    vault: &mut Vault,
    rng: &mut Rng,
    prompt: &mut Prompt,
    job: &Job,
    auth_data_len: usize,
    buffer: &mut [u8],
) -> Result<usize> {
    let credential = &job.credential;
    let auth_data = MAX_HEAD_LEN..MAX_HEAD_LEN + auth_data_len;
    let large_blob_key = credential.attributes.has(Attribute::LargeBlobKey);

    let tail_len = MAX_STATEMENT_HEAD_LEN + usize::from(large_blob_key) * LARGE_BLOB_KEY_MEMBER_LEN;
    let room_needed =
        tail_len.max(job.client_data_hash.len()) + credential.algorithm.max_signature_len;
    let attestation = match job.attestation {
        Attestation::Own if auth_data.end + room_needed > buffer.len() => Attestation::None,
        other => other,
    };
    let enterprise = attestation == Attestation::Certified(Certificate::ENTERPRISE);

    let signature_start = auth_data.end + job.client_data_hash.len();
    buffer[auth_data.end..signature_start].copy_from_slice(&job.client_data_hash);
    let (signed, scratch) = buffer.split_at_mut(signature_start);
    let signed = &signed[auth_data.start..];
    let (algorithm, (signature_len, certificate_len)) = match attestation {
        Attestation::None => (credential.algorithm, (0, 0)),
        Attestation::Own => {
            let len = credential.sign(rng, prompt, signed, scratch)?;
            (credential.algorithm, (len, 0))
        }
        Attestation::Generated => (ES256, certify(vault, rng, None, signed, scratch)?),
        Attestation::Certified(it) => (ES256, certify(vault, rng, Some(it), signed, scratch)?),
    };

    let mut out = cbor::writer(buffer);
    out.map(count(3, [enterprise, large_blob_key]))?;
    let format = if attestation == Attestation::None {
        NONE
    } else {
        PACKED
    };
    out.i32(response::FMT)?.str(format)?;
    out.i32(response::AUTH_DATA)?.bytes_from(auth_data)?;
    out.i32(response::ATT_STMT)?;
    if attestation == Attestation::None {
        out.map(0)?;
    } else {
        out.map(count(2, [certificate_len > 0]))?;
        out.str("alg")?.i32(algorithm.cose)?;
        out.str("sig")?
            .bytes_from(signature_start..signature_start + signature_len)?;
    }
    if certificate_len > 0 {
        let start = signature_start + CERTIFICATE_OFFSET;
        out.str("x5c")?
            .array(1)?
            .bytes_from(start..start + certificate_len)?;
    }
    if enterprise {
        out.i32(response::EP_ATT)?.bool(true)?;
    }
    if large_blob_key {
        extension::write_large_blob_key(credential, response::LARGE_BLOB_KEY, &mut out)?;
    }
    Ok(out.len())
}

/// Writes a signature and the certificate of the key that made it, and returns their lengths.
#[inline(never)]
fn certify(
    vault: &mut Vault,
    rng: &mut Rng,
    installed: Option<Certificate>,
    message: &[u8],
    out: &mut [u8],
) -> Result<(usize, usize)> {
    let (out, der) = out
        .split_at_mut_checked(CERTIFICATE_OFFSET)
        .ok_or(Status::Other)?;
    let (key, der_len) = write_certificate(vault, rng, installed, x509::PACKED_SUBJECT, der)?;
    let signature = sign_es256(rng, &key, &[message]);
    Ok((cbor::writer(out).raw(signature.as_bytes())?.len(), der_len))
}

#[inline(never)]
fn write_auth_data(
    vault: &Vault,
    rng: &mut Rng,
    prompt: &mut Prompt,
    config: &Config,
    job: &Job,
    rp_id_hash: &RpIdHash,
    out: &mut Writer,
) -> Result<usize> {
    let flags = Flags {
        present: true,
        verified: job.verified,
        attested: true,
        extensions: job.extensions.outputs() > 0,
        ..Flags::NONE
    };
    let id = job.credential.id.get();
    out.raw(
        &job.credential
            .auth_data_head(rp_id_hash, flags, vault.next_counter()?),
    )?;
    out.raw(&config.aaguid)?
        .raw(&(id.len() as u16).to_be_bytes())?
        .raw(id)?;
    entities::write_public_key(prompt, &job.credential, out)?;
    job.extensions
        .write(rng, &job.credential, job.verified, out)?;
    Ok(out.len())
}
