//! How a new credential is vouched for.

use nestkey_ecc::p256;

use crate::keys::random::Rng;
use crate::keys::signer::sign_es256;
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
    /// With a key that is used once, and a self-signed certificate for it.
    Generated,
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
        } else if settings.is_on(Switch::GeneratedAttestation) {
            Self::Generated
        } else {
            Self::Own
        })
    }
}

/// Writes the installed certificate or, with `None`, a new one that names `subject` and that links
/// this registration to no other. Returns its key and its length.
#[inline(never)]
pub(crate) fn write_certificate(
    vault: &mut Vault,
    rng: &mut Rng,
    installed: Option<Certificate>,
    subject: &[u8],
    out: &mut [u8],
) -> Result<(p256::SecretKey, usize)> {
    if let Some(certificate) = installed {
        let len = certificate.len(vault)?;
        certificate.read(vault, out.get_mut(..len).ok_or(Status::Other)?)?;
        return Ok((certificate.key(vault)?, len));
    }
    let key = rng.p256_key()?;
    let sign = |message: &[&[u8]]| sign_es256(rng, &key, message);
    let len = x509::write_self_signed(subject, &key.public_key(), sign, out)?;
    Ok((key, len))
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
