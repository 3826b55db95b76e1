//! How a new credential is vouched for.

use nestkey_ecc::p256;

use crate::vault::Vault;
use crate::vault::certificate::{self, Certificate};
use crate::vault::settings::{Settings, Switch};
use crate::wire::status::{Result, Status, require};
use crate::wire::x509;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Attestation {
    None,
    /// Self-attestation, with the credential's own key.
    Own,
    /// With a certificate that the owner has installed.
    Certified(Certificate),
}

impl Attestation {
    /// What the owner has chosen for ordinary registrations. If their certificate is lost the key
    /// attests to nothing, since they did not choose any other way.
    pub(crate) fn configured(vault: &mut Vault, settings: &Settings) -> Result<Self> {
        Ok(if Certificate::OWNER.is_installed(vault)? {
            Self::Certified(Certificate::OWNER)
        } else if settings.is_on(Switch::NoAttestation) || Certificate::OWNER.is_lost(vault) {
            Self::None
        } else {
            Self::Own
        })
    }
}

/// Fails unless a certificate that the owner offers fits, and is for this private key.
pub(crate) fn check_certificate(der: &[u8], scalar: &[u8; 32]) -> Result<()> {
    require(der.len() <= certificate::MAX_LEN, Status::LimitExceeded)?;
    let point = p256::SecretKey::from_bytes(scalar)?.public_key();
    let names_the_key = der.windows(point.len()).any(|window| window == point);
    require(
        names_the_key && der[0] == x509::SEQUENCE,
        Status::InvalidParameter,
    )
}
