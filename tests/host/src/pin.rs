//! The platform's side of PIN protocols one and two.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::LazyLock;

use aes::Aes256;
use aes::cipher::{BlockModeDecrypt, BlockModeEncrypt, KeyInit, KeyIvInit};
use hmac::{Hmac, Mac};
use p256::elliptic_curve::sec1::ToSec1Point;
use p256::{PublicKey, SecretKey};
use sha2::Sha256;

use crate::map;
use crate::wire::{Value, bytes, sha256};

static SECRET: LazyLock<SecretKey> = LazyLock::new(|| SecretKey::from_slice(&[7; 32]).unwrap());
static PUBLIC: LazyLock<PublicKey> = LazyLock::new(|| SECRET.public_key());

/// Tests replay a key from the same seed thousands of times, so each point is multiplied only once.
fn diffie_hellman(point: Vec<u8>) -> Vec<u8> {
    thread_local!(static KNOWN: RefCell<HashMap<Vec<u8>, Vec<u8>>> = RefCell::default());
    KNOWN.with_borrow_mut(|known| {
        let z = known.entry(point).or_insert_with_key(|point| {
            let theirs = PublicKey::from_sec1_bytes(point).unwrap();
            SECRET.diffie_hellman(&theirs).raw_secret_bytes().to_vec()
        });
        z.clone()
    })
}

/// A pinUvAuthToken, or the authenticating half of a shared secret.
#[derive(Clone, Debug, PartialEq)]
pub struct Token {
    pub protocol: u8,
    pub key: Vec<u8>,
}

impl Token {
    pub const MAKE_CREDENTIAL: u8 = 0x01;
    pub const GET_ASSERTION: u8 = 0x02;
    pub const MANAGE: u8 = 0x04;
    pub const WRITE_BLOB: u8 = 0x10;
    pub const CONFIG: u8 = 0x20;
    pub const PERSISTENT: u8 = 0x40;

    pub fn authenticate(&self, parts: &[&[u8]]) -> Vec<u8> {
        let mac = Hmac::<Sha256>::new_from_slice(&self.key).unwrap();
        let tag = mac.chain_update(parts.concat()).finalize().into_bytes();
        tag[..16 * usize::from(self.protocol)].to_vec()
    }
}

pub struct Shared {
    /// The platform's key, as COSE.
    pub public: Value,
    pub mac: Token,
    cipher: Vec<u8>,
}

impl Shared {
    pub fn agree(protocol: u8, theirs: &Value) -> Self {
        let z = diffie_hellman([vec![4], bytes(theirs, -2), bytes(theirs, -3)].concat());
        let derive = |info: &[u8]| {
            let mut key = sha256(&z);
            if protocol == 2 {
                let hkdf = hkdf::Hkdf::<Sha256>::new(Some(&[0; 32]), &z);
                hkdf.expand(info, &mut key).unwrap();
            }
            key
        };
        let ours = PUBLIC.to_sec1_point(false);
        let (x, y) = ours.as_bytes()[1..].split_at(32);
        Self {
            public: map! { 1 => 2, 3 => -25, -1 => 1, -2 => x, -3 => y },
            mac: Token {
                protocol,
                key: derive(b"CTAP2 HMAC key"),
            },
            cipher: derive(b"CTAP2 AES key"),
        }
    }

    pub fn encrypt(&self, plain: &[u8]) -> Vec<u8> {
        let mut data = [&[0; 16], plain].concat();
        let mut cbc = cbc::Encryptor::<Aes256>::new_from_slices(&self.cipher, &[0; 16]).unwrap();
        for block in data[16..].as_chunks_mut::<16>().0 {
            cbc.encrypt_block(block.into());
        }
        data.split_off(if self.mac.protocol == 1 { 16 } else { 0 })
    }

    pub fn decrypt(&self, data: &[u8]) -> Vec<u8> {
        let (iv, data) = match self.mac.protocol {
            1 => (&[0; 16][..], data),
            _ => data.split_at(16),
        };
        let mut plain = data.to_vec();
        let mut cbc = cbc::Decryptor::<Aes256>::new_from_slices(&self.cipher, iv).unwrap();
        for block in plain.as_chunks_mut::<16>().0 {
            cbc.decrypt_block(block.into());
        }
        plain
    }

    pub fn new_pin(&self, pin: &str) -> Vec<u8> {
        let mut padded = pin.as_bytes().to_vec();
        padded.resize(64, 0);
        self.encrypt(&padded)
    }

    pub fn pin_hash(&self, pin: &str) -> Vec<u8> {
        self.encrypt(&sha256(pin)[..16])
    }
}
