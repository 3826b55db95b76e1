//! Extensions (section 12): their inputs, and their outputs in canonical order.

mod hmac_secret;

use zerocopy::{FromZeros, IntoBytes};
use zeroize::Zeroizing;

use self::hmac_secret::Salts;
use crate::keys::kdf::{self, Purpose};
use crate::keys::pin_protocol::KeyAgreement;
use crate::keys::random::Rng;
use crate::policy::credential::Credential;
use crate::policy::prompt::Prompt;
use crate::vault::Vault;
use crate::vault::fields::{Attribute, Attributes, Protection};
use crate::vault::passkey::Passkey;
use crate::vault::pin::Pin;
use crate::wire::RpIdHash;
use crate::wire::cbor::{Member, Value, Writer, count};
use crate::wire::status::{Result, Status, require};

const CRED_BLOB: &str = "credBlob";
const CRED_PROTECT: &str = "credProtect";
const HMAC_SECRET: &str = "hmac-secret";
const LARGE_BLOB_KEY: &str = "largeBlobKey";
const MIN_PIN_LENGTH: &str = "minPinLength";
const HMAC_SECRET_MC: &str = "hmac-secret-mc";
const THIRD_PARTY_PAYMENT: &str = "thirdPartyPayment";

/// What getInfo lists.
pub(crate) const NAMES: &[&str] = &[
    CRED_BLOB,
    CRED_PROTECT,
    HMAC_SECRET,
    LARGE_BLOB_KEY,
    MIN_PIN_LENGTH,
    HMAC_SECRET_MC,
    THIRD_PARTY_PAYMENT,
];

/// What makeCredential was asked for.
pub(crate) struct Registration {
    pub(crate) attributes: Attributes,
    /// Whether the blob was kept.
    cred_blob: Option<bool>,
    cred_protect: bool,
    hmac_secret: bool,
    min_pin_length: Option<u8>,
    salts: Salts,
}

impl Registration {
    /// `passkey` is the record in the making, if the credential is to be discoverable.
    pub(crate) fn read(
        vault: &mut Vault,
        key_agreement: &mut KeyAgreement,
        rng: &mut Rng,
        prompt: &mut Prompt,
        inputs: Member,
        rp_id_hash: &RpIdHash,
        passkey: Option<&mut Passkey>,
    ) -> Result<Self> {
        let [cred_blob, cred_protect, hmac_secret, large_blob_key] =
            inputs.members([CRED_BLOB, CRED_PROTECT, HMAC_SECRET, LARGE_BLOB_KEY])?;
        let [min_pin_length, salts, payment] =
            inputs.members([MIN_PIN_LENGTH, HMAC_SECRET_MC, THIRD_PARTY_PAYMENT])?;
        let level = cred_protect.optional(Value::uint)?;
        let protection = match level {
            None | Some(1) => Protection::Open,
            Some(2) => Protection::ByIdOrVerified,
            Some(3) => Protection::Verified,
            Some(_) => return Err(Status::InvalidParameter),
        };
        let large_blob_key = wants_large_blob_key(large_blob_key)?;
        require(!large_blob_key || passkey.is_some(), Status::InvalidOption)?;
        let hmac_secret = hmac_secret.flag()?;
        require(
            hmac_secret || salts.value().is_none(),
            Status::MissingParameter,
        )?;
        let pin = &mut Pin::new_zeroed();
        if min_pin_length.flag()? {
            pin.load(vault)?;
        }
        let cred_blob = cred_blob.optional(Value::bytes)?;
        let mut asked = Self {
            attributes: Attributes::new(protection)
                .with(Attribute::ThirdPartyPayment, payment.flag()?)
                .with(Attribute::LargeBlobKey, large_blob_key),
            cred_blob: cred_blob.map(|blob| passkey.is_some_and(|it| it.cred_blob.set(blob))),
            cred_protect: level.is_some(),
            hmac_secret,
            min_pin_length: (pin.relying_parties.contains(rp_id_hash)).then(|| pin.min_length()),
            salts: Salts::NONE,
        };
        salts.optional(|input| asked.salts.read(key_agreement, rng, prompt, input))?;
        Ok(asked)
    }

    /// How many members [`Self::write`] writes.
    pub(crate) fn outputs(&self) -> u64 {
        count(
            0,
            [
                self.cred_blob.is_some(),
                self.cred_protect,
                self.hmac_secret,
                self.min_pin_length.is_some(),
                self.salts.are_given(),
            ],
        )
    }

    pub(crate) fn write(
        &self,
        rng: &mut Rng,
        credential: &Credential,
        verified: bool,
        out: &mut Writer,
    ) -> Result<()> {
        if self.outputs() > 0 {
            out.map(self.outputs())?;
        }
        if let Some(kept) = self.cred_blob {
            out.str(CRED_BLOB)?.bool(kept)?;
        }
        if self.cred_protect {
            out.str(CRED_PROTECT)?
                .u8(self.attributes.protection() as u8)?;
        }
        if self.hmac_secret {
            out.str(HMAC_SECRET)?.bool(true)?;
        }
        if let Some(length) = self.min_pin_length {
            out.str(MIN_PIN_LENGTH)?.u8(length)?;
        }
        if self.salts.are_given() {
            let out = out.str(HMAC_SECRET_MC)?;
            self.salts.write_secrets(rng, credential, verified, out)?;
        }
        Ok(())
    }
}

/// What getAssertion was asked for. It is part of the session, so its fields are plain: `bool`s,
/// bytes and arrays of them.
#[derive(IntoBytes)]
#[repr(C)]
pub(crate) struct Authentication {
    cred_blob: bool,
    salts: Salts,
    third_party_payment: bool,
    pub(crate) large_blob_key: bool,
}

impl Authentication {
    pub(crate) const NONE: Self = Self {
        cred_blob: false,
        salts: Salts::NONE,
        third_party_payment: false,
        large_blob_key: false,
    };

    /// Fills in [`Self::NONE`]. `present` is whether the user's presence will be checked.
    pub(crate) fn read(
        &mut self,
        key_agreement: &mut KeyAgreement,
        rng: &mut Rng,
        prompt: &mut Prompt,
        inputs: Member,
        present: bool,
    ) -> Result<()> {
        let [cred_blob, salts, large_blob_key, payment] =
            inputs.members([CRED_BLOB, HMAC_SECRET, LARGE_BLOB_KEY, THIRD_PARTY_PAYMENT])?;
        let salts = salts.value().filter(|input| input.bool() != Ok(false));
        require(present || salts.is_none(), Status::UnsupportedOption)?;
        self.cred_blob = cred_blob.flag()?;
        self.large_blob_key = wants_large_blob_key(large_blob_key)?;
        self.third_party_payment = payment.flag()?;
        if let Some(input) = salts {
            self.salts.read(key_agreement, rng, prompt, input)?;
        }
        Ok(())
    }

    /// How many members [`Self::write`] writes.
    pub(crate) fn outputs(&self) -> u64 {
        count(
            0,
            [
                self.cred_blob,
                self.salts.are_given(),
                self.third_party_payment,
            ],
        )
    }

    /// `passkey` is the credential's record, or zeros if it has none.
    pub(crate) fn write(
        &self,
        rng: &mut Rng,
        credential: &Credential,
        passkey: &Passkey,
        verified: bool,
        out: &mut Writer,
    ) -> Result<()> {
        if self.outputs() > 0 {
            out.map(self.outputs())?;
        }
        if self.cred_blob {
            out.str(CRED_BLOB)?.bytes(passkey.cred_blob.get())?;
        }
        if self.salts.are_given() {
            let out = out.str(HMAC_SECRET)?;
            self.salts.write_secrets(rng, credential, verified, out)?;
        }
        if self.third_party_payment {
            out.str(THIRD_PARTY_PAYMENT)?
                .bool(credential.attributes.has(Attribute::ThirdPartyPayment))?;
        }
        Ok(())
    }
}

/// Unlike the other extensions, this one must be `true` if it is there at all.
fn wants_large_blob_key(input: Member) -> Result<bool> {
    require(
        input.optional(Value::bool)? != Some(false),
        Status::InvalidOption,
    )?;
    input.flag()
}

/// The bytes that [`write_large_blob_key`] writes.
pub(crate) const LARGE_BLOB_KEY_MEMBER_LEN: usize = 1 + 2 + 32;

/// Writes the credential's largeBlobKey as member `label` of a response.
pub(crate) fn write_large_blob_key(
    credential: &Credential,
    label: i32,
    out: &mut Writer,
) -> Result<()> {
    let mut key = Zeroizing::new([0; 32]);
    kdf::derive(&credential.seed, Purpose::LargeBlobKey, &mut *key);
    out.i32(label)?.bytes(&*key)?;
    Ok(())
}
