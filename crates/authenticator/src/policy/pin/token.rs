//! The pinUvAuthToken: what it permits, for which relying party, and for how long (section 6.5.2.1).

use zeroize::Zeroize;

use crate::keys::pin_protocol::{AuthParam, Protocol};
use crate::platform::Transport;
use crate::vault::Vault;
use crate::vault::pin::Pin;
use crate::wire::RpIdHash;
use crate::wire::status::{Result, Status, require};

/// A token must first be used within this, and then lasts until the second limit.
const FIRST_USE_MS: u64 = 30_000;
const LIFETIME_MS: u64 = 600_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Permissions(u8);

impl Permissions {
    pub(crate) const MAKE_CREDENTIAL: Self = Self(0x01);
    pub(crate) const GET_ASSERTION: Self = Self(0x02);
    pub(crate) const CREDENTIAL_MANAGEMENT: Self = Self(0x04);
    pub(crate) const BIO_ENROLLMENT: Self = Self(0x08);
    pub(crate) const LARGE_BLOB_WRITE: Self = Self(0x10);
    pub(crate) const CONFIG: Self = Self(0x20);
    pub(crate) const PERSISTENT_LISTING: Self = Self(0x40);
    /// What a client gets that predates permissions.
    pub(crate) const DEFAULT: Self = Self(Self::MAKE_CREDENTIAL.0 | Self::GET_ASSERTION.0);

    /// Ignores the bits that CTAP has not defined.
    pub(crate) fn from_bits(bits: u64) -> Self {
        const DEFINED: u8 = 0x7F;
        Self(bits as u8 & DEFINED)
    }

    pub(crate) fn include(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

pub(crate) struct Token {
    key: [u8; 32],
    protocol: Protocol,
    /// None at all once the token is revoked.
    permissions: Permissions,
    /// The only relying party that the token is good for, if it is `bound`.
    rp_id_hash: RpIdHash,
    bound: bool,
    issued_ms: u64,
    used: bool,
    /// A token is good only over the transport that fetched it.
    issued_over: Transport,
    asked_over: Transport,
}

impl Token {
    pub(crate) const fn new() -> Self {
        Self {
            key: [0; 32],
            protocol: Protocol::One,
            permissions: Permissions(0),
            rp_id_hash: [0; 32],
            bound: false,
            issued_ms: 0,
            used: false,
            issued_over: Transport::Usb,
            asked_over: Transport::Usb,
        }
    }

    pub(super) fn serve(&mut self, transport: Transport) {
        self.asked_over = transport;
    }

    pub(super) fn end_tap(&mut self) {
        if self.issued_over == Transport::Nfc {
            self.revoke();
        }
    }

    pub(crate) fn issue(
        &mut self,
        key: &[u8; 32],
        protocol: Protocol,
        permissions: Permissions,
        rp_id_hash: Option<&RpIdHash>,
        now_ms: u64,
    ) {
        self.key.copy_from_slice(key);
        (self.protocol, self.permissions) = (protocol, permissions);
        (self.rp_id_hash, self.bound) = (*rp_id_hash.unwrap_or(&[0; 32]), rp_id_hash.is_some());
        (self.issued_ms, self.used) = (now_ms, false);
        self.issued_over = self.asked_over;
        if permissions.0 == 0 {
            self.revoke();
        }
    }

    pub(crate) fn revoke(&mut self) {
        self.key.zeroize();
        self.permissions = Permissions(0);
    }

    /// The last moment at which the token is good.
    pub(crate) fn expires_ms(&self) -> u64 {
        self.issued_ms + if self.used { LIFETIME_MS } else { FIRST_USE_MS }
    }

    pub(crate) fn expire(&mut self, now_ms: u64) {
        if self.permissions.0 != 0 && now_ms > self.expires_ms() {
            self.revoke();
        }
    }

    /// One PIN entry is good for one ceremony. Only the large blob may be written after it.
    ///
    /// A ceremony over the other transport cannot have used the token, and may be a stranger's.
    pub(crate) fn use_up(&mut self) {
        if self.issued_over != self.asked_over {
            return;
        }
        self.permissions.0 &= Permissions::LARGE_BLOB_WRITE.0;
        if self.permissions.0 == 0 {
            self.revoke();
        }
    }

    /// Fails unless the token reaches this relying party, or with `None` all of them.
    pub(crate) fn require_scope(&self, rp_id_hash: Option<&RpIdHash>) -> Result<()> {
        let covered = !self.bound || rp_id_hash == Some(&self.rp_id_hash);
        require(covered, Status::PinAuthInvalid)
    }

    /// Fails unless the token has `permission`, and made `param` over `message`.
    pub(crate) fn verify(
        &mut self,
        param: &AuthParam,
        message: &[&[u8]],
        permission: Permissions,
    ) -> Result<()> {
        let fits = self.permissions.include(permission) && self.protocol == param.protocol;
        require(fits, Status::PinAuthInvalid)?;
        require(self.issued_over == self.asked_over, Status::PinAuthInvalid)?;
        param.verify(&self.key, message)?;
        self.used = true;
        Ok(())
    }

    /// Verifies the user for a ceremony, to whose relying party the token is bound from then on.
    pub(crate) fn verify_user(
        &mut self,
        vault: &mut Vault,
        param: &AuthParam,
        client_data_hash: &[u8; 32],
        permission: Permissions,
        rp_id_hash: &RpIdHash,
    ) -> Result<()> {
        require(Pin::exists(vault)?, Status::PinNotSet)?;
        self.verify(param, &[client_data_hash], permission)?;
        self.require_scope(Some(rp_id_hash))?;
        (self.rp_id_hash, self.bound) = (*rp_id_hash, true);
        Ok(())
    }
}
