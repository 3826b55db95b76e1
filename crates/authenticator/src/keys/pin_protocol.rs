//! PIN/UV auth protocols one and two (sections 6.5.6 and 6.5.7).

use aes::Aes256;
use aes::cipher::{BlockModeDecrypt, BlockModeEncrypt, KeyIvInit};
use hkdf::Hkdf;
use hmac::{Hmac, KeyInit, Mac};
use nestkey_ecc::p256;
use sha2::Sha256;
use subtle::ConstantTimeEq;
use zerocopy::IntoBytes;
use zeroize::{Zeroize, Zeroizing};

use super::random::Rng;
use crate::platform::Transport;
use crate::wire::cose::Point;
use crate::wire::sha256;
use crate::wire::status::{Result, Status, require};

const BLOCK_LEN: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, IntoBytes)]
#[repr(u8)]
pub(crate) enum Protocol {
    One = 1,
    Two = 2,
}

impl Protocol {
    pub(crate) fn new(number: u64) -> Result<Self> {
        match number {
            1 => Ok(Self::One),
            2 => Ok(Self::Two),
            _ => Err(Status::InvalidParameter),
        }
    }

    fn iv_len(self) -> usize {
        match self {
            Self::One => 0,
            Self::Two => BLOCK_LEN,
        }
    }

    fn mac_len(self) -> usize {
        match self {
            Self::One => 16,
            Self::Two => 32,
        }
    }
}

/// A pinUvAuthParam, which is a request's MAC, and the protocol that made it.
pub(crate) struct AuthParam<'a> {
    pub(crate) protocol: Protocol,
    mac: &'a [u8],
}

impl<'a> AuthParam<'a> {
    pub(crate) fn new(protocol: u64, mac: &'a [u8]) -> Result<Self> {
        let protocol = Protocol::new(protocol)?;
        Ok(Self { protocol, mac })
    }

    /// Fails unless this was made with `key` over the concatenation of `message`.
    pub(crate) fn verify(&self, key: &[u8; 32], message: &[&[u8]]) -> Result<()> {
        let expected = hmac(key, message);
        let matches = expected[..self.protocol.mac_len()].ct_eq(self.mac);
        require(matches.into(), Status::PinAuthInvalid)
    }
}

#[inline(never)]
pub(crate) fn hmac(key: &[u8; 32], message: &[&[u8]]) -> Zeroizing<[u8; 32]> {
    let mut mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    message.iter().for_each(|part| mac.update(part));
    Zeroizing::new(mac.finalize().into_bytes().into())
}

/// HKDF-SHA-256 as CTAP always uses it, with a salt of zeros.
#[inline(never)]
pub(crate) fn hkdf<const N: usize>(secret: &[u8], info: &[u8]) -> Zeroizing<[u8; N]> {
    let mut key = Zeroizing::new([0; N]);
    let expanded = Hkdf::<Sha256>::new(None, secret).expand(info, &mut *key);
    expanded.expect("a key is far shorter than HKDF's limit");
    key
}

/// The key with which hosts agree on a secret. It is made when it is first needed.
///
/// Each transport has its own. NFC's lasts for one tap, so that readers cannot follow the key by
/// it, and its end must not spoil a PIN that is being typed for USB.
pub(crate) struct KeyAgreement {
    usb: Option<p256::SecretKey>,
    nfc: Option<p256::SecretKey>,
    in_use: Transport,
}

impl KeyAgreement {
    pub(crate) const fn new() -> Self {
        Self {
            usb: None,
            nfc: None,
            in_use: Transport::Usb,
        }
    }

    /// Chooses the key that the other methods work on.
    pub(crate) fn serve(&mut self, transport: Transport) -> &mut Self {
        self.in_use = transport;
        self
    }

    /// The key is wiped as it is dropped where it lies. Taking it out would leave a copy.
    #[inline(never)]
    pub(crate) fn regenerate(&mut self) {
        *self.slot() = None;
    }

    pub(crate) fn public_key(&mut self, rng: &mut Rng) -> Result<Point> {
        Ok(self.key(rng)?.public_key())
    }

    /// Fails unless the host's point is on the curve.
    #[inline(never)]
    pub(crate) fn decapsulate(
        &mut self,
        rng: &mut Rng,
        protocol: Protocol,
        peer: &Point,
    ) -> Result<SharedSecret> {
        let z = self.key(rng)?.ecdh(peer)?;
        let key = |info: &[u8]| match protocol {
            Protocol::One => Zeroizing::new(sha256(&[&*z])),
            Protocol::Two => hkdf(&*z, info),
        };
        Ok(SharedSecret {
            protocol,
            hmac_key: *key(b"CTAP2 HMAC key"),
            aes_key: *key(b"CTAP2 AES key"),
        })
    }

    fn key(&mut self, rng: &mut Rng) -> Result<&p256::SecretKey> {
        match self.slot() {
            Some(key) => Ok(key),
            none => Ok(none.insert(rng.p256_key()?)),
        }
    }

    fn slot(&mut self) -> &mut Option<p256::SecretKey> {
        match self.in_use {
            Transport::Usb => &mut self.usb,
            Transport::Nfc => &mut self.nfc,
        }
    }
}

#[derive(IntoBytes)]
#[repr(C)]
pub(crate) struct SharedSecret {
    pub(crate) protocol: Protocol,
    hmac_key: [u8; 32],
    aes_key: [u8; 32],
}

impl Drop for SharedSecret {
    #[inline(never)]
    fn drop(&mut self) {
        self.hmac_key.zeroize();
        self.aes_key.zeroize();
    }
}

impl SharedSecret {
    /// What fills a secret's place while there is none.
    pub(crate) const NONE: Self = Self {
        protocol: Protocol::One,
        hmac_key: [0; 32],
        aes_key: [0; 32],
    };

    pub(crate) fn verify(&self, message: &[&[u8]], mac: &[u8]) -> Result<()> {
        let protocol = self.protocol;
        AuthParam { protocol, mac }.verify(&self.hmac_key, message)
    }

    /// The length of what `ciphertext` decrypts to, or `None` if it does not decrypt.
    pub(crate) fn plaintext_len(&self, ciphertext: &[u8]) -> Option<usize> {
        let len = ciphertext.len().checked_sub(self.protocol.iv_len());
        len.filter(|len| len.is_multiple_of(BLOCK_LEN))
    }

    /// Returns the plaintext's length, or `None` unless it is whole blocks and fits `out`.
    #[inline(never)]
    pub(crate) fn decrypt(&self, ciphertext: &[u8], out: &mut [u8]) -> Option<usize> {
        let (sent_iv, ciphertext) = ciphertext.split_at_checked(self.protocol.iv_len())?;
        let iv = sent_iv.try_into().unwrap_or([0; BLOCK_LEN]);
        let out = out.get_mut(..ciphertext.len())?;
        out.copy_from_slice(ciphertext);
        let (blocks, []) = out.as_chunks_mut::<BLOCK_LEN>() else {
            return None;
        };
        let mut cipher = cbc::Decryptor::<Aes256>::new((&self.aes_key).into(), &iv.into());
        blocks
            .iter_mut()
            .for_each(|block| cipher.decrypt_block(block.into()));
        Some(ciphertext.len())
    }

    pub(crate) fn ciphertext_len(&self, plaintext: &[u8]) -> usize {
        self.protocol.iv_len() + plaintext.len()
    }

    /// Encrypts whole blocks into `out`, which must have [`Self::ciphertext_len`] bytes.
    #[inline(never)]
    pub(crate) fn encrypt(&self, rng: &mut Rng, plaintext: &[u8], out: &mut [u8]) -> Result<()> {
        let (sent_iv, blocks) = out.split_at_mut(self.protocol.iv_len());
        if !sent_iv.is_empty() {
            rng.fill(sent_iv)?;
        }
        let iv = (&*sent_iv).try_into().unwrap_or([0; BLOCK_LEN]);
        blocks.copy_from_slice(plaintext);
        let mut cipher = cbc::Encryptor::<Aes256>::new((&self.aes_key).into(), &iv.into());
        for block in blocks.as_chunks_mut::<BLOCK_LEN>().0 {
            cipher.encrypt_block(block.into());
        }
        Ok(())
    }
}
