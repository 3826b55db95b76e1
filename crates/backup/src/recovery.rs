//! Recovery keys, and sealing a file key to one.
//!
//! This is HPKE's base mode with MLKEM768-X25519, HKDF-SHA256 and AES-256-GCM, for one message. A
//! recovery key's private half is a seed of 32 bytes.

use hkdf::{Hkdf, HkdfExtract};
use sha2::Sha256;
use zeroize::Zeroizing;

use crate::aead::{Cipher, TAG_LEN};
use crate::error::Error;
use crate::file::{FileKey, sha256};
use crate::x_wing::{self, CIPHERTEXT_LEN, Checkpoint, PUBLIC_KEY_LEN};

/// The bytes in a sealed file key.
pub const SEALED_KEY_LEN: usize = CIPHERTEXT_LEN + WRAPPED_LEN;
const WRAPPED_LEN: usize = size_of::<FileKey>() + TAG_LEN;

const INFO: &[u8] = b"nestkey-backup-v1";
/// What starts each labelled input: HPKE's version, and then the suite's three identifiers.
const SUITE: &[u8] = b"HPKE-v1HPKE\x64\x7a\x00\x01\x00\x02";
const BASE_MODE: &[u8] = &[0];

/// What names a recovery key in a file, and to its owner.
pub type Fingerprint = [u8; 16];

/// Writes the public half of the recovery key `seed`.
pub fn public_key(seed: &[u8; 32], out: &mut [u8; PUBLIC_KEY_LEN], checkpoint: Checkpoint) {
    x_wing::public_key(seed, out, checkpoint);
}

/// The start of the key's SHA-256.
pub fn fingerprint(public_key: &[u8; PUBLIC_KEY_LEN]) -> Fingerprint {
    let digest = sha256(&[], public_key);
    digest.as_chunks().0[0]
}

/// Seals `file_key` to a recovery key. `randomness` must be secret, and never used again.
///
/// # Errors
/// [`Error::InvalidKey`] if either half of the public key is not valid.
pub fn seal(
    public_key: &[u8; PUBLIC_KEY_LEN],
    file_key: &FileKey,
    randomness: &[u8; 64],
    out: &mut [u8; SEALED_KEY_LEN],
    checkpoint: Checkpoint,
) -> Result<(), Error> {
    let (ciphertext, wrapped) = out.split_first_chunk_mut().ok_or(Error::Damaged)?;
    let shared = &mut Zeroizing::new([0; 32]);
    x_wing::encapsulate(public_key, randomness, ciphertext, shared, checkpoint)?;
    wrapped[..size_of::<FileKey>()].copy_from_slice(&file_key.0);
    with_context(shared, &mut |cipher, nonce| cipher.seal(nonce, wrapped))
}

/// Opens what [`seal`] wrote.
///
/// # Errors
/// [`Error::Damaged`] unless it was sealed to the recovery key `seed`.
pub fn open(
    seed: &[u8; 32],
    sealed: &[u8; SEALED_KEY_LEN],
    file_key: &mut FileKey,
    checkpoint: Checkpoint,
) -> Result<(), Error> {
    let (ciphertext, wrapped) = sealed.split_first_chunk().ok_or(Error::Damaged)?;
    let shared = &mut Zeroizing::new([0; 32]);
    x_wing::decapsulate(seed, ciphertext, shared, checkpoint)?;
    with_context(shared, &mut |cipher, nonce| {
        let text = &mut Zeroizing::new([0; WRAPPED_LEN]);
        text.copy_from_slice(wrapped);
        file_key.0.copy_from_slice(cipher.open(nonce, &mut **text)?);
        Ok(())
    })
}

type Use<'a> = &'a mut dyn FnMut(&Cipher, &[u8; 12]) -> Result<(), Error>;

/// RFC 9180, section 5.1: the key schedule, which gives `work` the key and the first nonce.
#[inline(never)]
fn with_context(shared: &[u8; 32], work: Use) -> Result<(), Error> {
    let (psk_id_hash, _) = extract(&[], b"psk_id_hash", &[]);
    let (info_hash, _) = extract(&[], b"info_hash", INFO);
    let (_, secret) = extract(shared, b"secret", &[]);
    let expand = |label: &[u8], out: &mut [u8]| {
        let len = (out.len() as u16).to_be_bytes();
        let info = [&len, SUITE, label, BASE_MODE, &*psk_id_hash, &*info_hash];
        secret.expand_multi_info(&info, out).or(Err(Error::Damaged))
    };
    let (mut key, mut nonce) = (Zeroizing::new([0; 32]), [0; 12]);
    expand(b"key", &mut *key)?;
    expand(b"base_nonce", &mut nonce)?;
    work(&Cipher::new(&key), &nonce)
}

/// Section 4: LabeledExtract, as bytes and as a key to expand.
#[inline(never)]
fn extract(salt: &[u8], label: &[u8], input: &[u8]) -> (Zeroizing<[u8; 32]>, Hkdf<Sha256>) {
    let mut extract = HkdfExtract::<Sha256>::new(Some(salt));
    for part in [SUITE, label, input] {
        extract.input_ikm(part);
    }
    let (bytes, key) = extract.finalize();
    (Zeroizing::new(bytes.into()), key)
}
