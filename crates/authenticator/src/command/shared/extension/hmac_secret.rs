//! hmac-secret and hmac-secret-mc (sections 12.7 and 12.8), which WebAuthn's PRF is built on.

use zerocopy::IntoBytes;
use zeroize::{Zeroize, Zeroizing};

use crate::command::shared::pin_uv_auth::{agree, write_encrypted};
use crate::keys::kdf::{self, Purpose};
use crate::keys::pin_protocol::{KeyAgreement, Protocol, SharedSecret, hmac};
use crate::keys::random::Rng;
use crate::policy::credential::Credential;
use crate::policy::prompt::Prompt;
use crate::wire::cbor::{Value, Writer};
use crate::wire::status::{Result, Status};

const KEY_AGREEMENT: i32 = 0x01;
const SALT_ENC: i32 = 0x02;
const SALT_AUTH: i32 = 0x03;
const PROTOCOL: i32 = 0x04;

const SALT_LEN: usize = 32;

/// One or two salts from the host, and the secret that their outputs go back under.
#[derive(IntoBytes)]
#[repr(C)]
pub(super) struct Salts {
    secret: SharedSecret,
    salts: [u8; 2 * SALT_LEN],
    /// Zero if the host sent none.
    len: u8,
}

impl Drop for Salts {
    fn drop(&mut self) {
        self.salts.zeroize();
    }
}

impl Salts {
    pub(super) const NONE: Self = Self {
        secret: SharedSecret::NONE,
        salts: [0; 2 * SALT_LEN],
        len: 0,
    };

    pub(super) fn are_given(&self) -> bool {
        self.len > 0
    }

    #[inline(never)]
    pub(super) fn read(
        &mut self,
        key_agreement: &mut KeyAgreement,
        rng: &mut Rng,
        prompt: &mut Prompt,
        input: Value,
    ) -> Result<()> {
        let [peer, salt_enc, salt_auth, protocol] =
            input.members([KEY_AGREEMENT, SALT_ENC, SALT_AUTH, PROTOCOL])?;
        let (salt_enc, salt_auth) = (
            salt_enc.required()?.bytes()?,
            salt_auth.required()?.bytes()?,
        );
        let protocol = Protocol::new(protocol.optional(Value::uint)?.unwrap_or(1))?;
        self.secret = agree(key_agreement, rng, prompt, (protocol, peer.required()?))?;
        self.secret.verify(&[salt_enc], salt_auth)?;
        let len = self.secret.decrypt(salt_enc, &mut self.salts);
        let len = len.filter(|&len| len == SALT_LEN || len == 2 * SALT_LEN);
        self.len = len.ok_or(Status::InvalidParameter)? as u8;
        Ok(())
    }

    /// A verified user gets other secrets than an unverified one.
    #[inline(never)]
    pub(super) fn write_secrets(
        &self,
        rng: &mut Rng,
        credential: &Credential,
        verified: bool,
        out: &mut Writer,
    ) -> Result<()> {
        let purpose = if verified {
            Purpose::HmacSecretVerified
        } else {
            Purpose::HmacSecret
        };
        let mut cred_random = Zeroizing::new([0; 32]);
        kdf::derive(&credential.seed, purpose, &mut *cred_random);
        let mut secrets = Zeroizing::new(self.salts);
        let secrets = &mut secrets[..self.len.into()];
        for salt in secrets.as_chunks_mut().0 {
            *salt = *hmac(&cred_random, &[salt]);
        }
        write_encrypted(rng, &self.secret, secrets, out)
    }
}
