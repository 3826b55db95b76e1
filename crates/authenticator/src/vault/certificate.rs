//! The attestation certificates that the owner installs, each with its ES256 key.

use nestkey_ecc::p256;
use nestkey_store::Large;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};
use zeroize::Zeroize;

use super::fields::RelyingParties;
use super::{Error, Result, Vault};
use crate::wire::RpIdHash;

pub(crate) const MAX_LEN: usize = 2048;

/// What is stored before a certificate. It has no version byte. Instead, a count of relying
/// parties beyond their capacity marks a later layout.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Head {
    pub(crate) scalar: [u8; 32],
    /// Those that get enterprise attestation with no policy in the browser.
    pub(crate) relying_parties: RelyingParties,
}

impl Drop for Head {
    fn drop(&mut self) {
        self.scalar.zeroize();
    }
}

const HEAD_LEN: usize = size_of::<Head>();
const _: () = assert!(HEAD_LEN + MAX_LEN <= Large::Attestation.capacity());

/// A place for a certificate and its key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Certificate(Large);

impl Certificate {
    pub(crate) const OWNER: Self = Self(Large::Attestation);
    pub(crate) const ENTERPRISE: Self = Self(Large::EnterpriseAttestation);

    /// One that is lost is not.
    pub(crate) fn is_installed(self, vault: &mut Vault) -> Result<bool> {
        match self.0.len(vault.records) {
            Err(nestkey_store::Error::Lost) => Ok(false),
            len => Ok(len? > 0),
        }
    }

    /// Whether damage has taken it, and the owner has not yet replaced it or dismissed that.
    pub(crate) fn is_lost(self, vault: &mut Vault) -> bool {
        self.0.len(vault.records) == Err(nestkey_store::Error::Lost)
    }

    /// The bytes in the certificate itself.
    pub(crate) fn len(self, vault: &mut Vault) -> Result<usize> {
        Ok(self.0.len(vault.records)?.saturating_sub(HEAD_LEN))
    }

    pub(crate) fn read(self, vault: &mut Vault, der: &mut [u8]) -> Result<()> {
        self.0.read(vault.records, HEAD_LEN, der)?;
        Ok(())
    }

    #[inline(never)]
    pub(crate) fn key(self, vault: &mut Vault) -> Result<p256::SecretKey> {
        let head = &mut Head::new_zeroed();
        self.load_head(vault, head)?;
        p256::SecretKey::from_bytes(&head.scalar).or(Err(Error::Damaged))
    }

    #[inline(never)]
    pub(crate) fn names(self, vault: &mut Vault, rp_id_hash: &RpIdHash) -> Result<bool> {
        let head = &mut Head::new_zeroed();
        self.load_head(vault, head)?;
        Ok(head.relying_parties.contains(rp_id_hash))
    }

    /// Replaces what is installed, in one step. `None` removes it.
    pub(crate) fn install(self, vault: &mut Vault, new: Option<(&Head, &[u8])>) -> Result<()> {
        vault.change(|records, checkpoint| {
            let Some((head, der)) = new else {
                return self.0.commit(records, 0, checkpoint);
            };
            self.0.stage(records, 0, head.as_bytes(), checkpoint)?;
            self.0.stage(records, HEAD_LEN, der, checkpoint)?;
            self.0.commit(records, HEAD_LEN + der.len(), checkpoint)
        })
    }

    fn load_head(self, vault: &mut Vault, head: &mut Head) -> Result<()> {
        self.0.read(vault.records, 0, head.as_mut_bytes())?;
        if head.relying_parties.len() > RelyingParties::CAPACITY {
            return Err(Error::Newer);
        }
        Ok(())
    }
}
