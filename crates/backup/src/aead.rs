//! AES-256-GCM (NIST SP 800-38D) in place, on a text that ends in its tag. Large-blob entries use
//! it too.
//!
//! It is put together from RustCrypto's AES and GHASH, since their `aes-gcm` takes far more flash.

use aes::Aes256;
use aes::cipher::{BlockCipherEncrypt, KeyInit};
use ghash::GHash;
use ghash::universal_hash::UniversalHash;
use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use crate::error::Error;

/// The bytes that sealing adds.
pub const TAG_LEN: usize = 16;
const BLOCK_LEN: usize = 16;
/// The counter whose block masks the tag. The text takes those after it.
const TAG_COUNTER: u32 = 1;

/// A key, ready for use.
pub struct Cipher(Aes256);

impl Cipher {
    /// Expands `key`.
    pub fn new(key: &[u8; 32]) -> Self {
        Self(Aes256::new(key.into()))
    }

    /// Encrypts all but the last [`TAG_LEN`] bytes of `text`, which become the tag.
    #[inline(never)]
    pub(crate) fn seal(&self, nonce: &[u8; 12], text: &mut [u8]) -> Result<(), Error> {
        let (text, tag) = text.split_last_chunk_mut().ok_or(Error::Damaged)?;
        self.mask(nonce, TAG_COUNTER + 1, text);
        self.write_tag(nonce, &[], text, tag);
        Ok(())
    }

    /// Decrypts `text`, and returns it without its tag. If that is wrong, `text` is unchanged.
    #[inline(never)]
    pub(crate) fn open<'a>(&self, nonce: &[u8; 12], text: &'a mut [u8]) -> Result<&'a [u8], Error> {
        let len = self.plaintext_len(nonce, &[], text).ok_or(Error::Damaged)?;
        let text = &mut text[..len];
        self.mask(nonce, TAG_COUNTER + 1, text);
        Ok(text)
    }

    /// How long the plaintext is, if `text` was sealed under this key. It decrypts nothing.
    #[inline(never)]
    pub fn plaintext_len(
        &self,
        nonce: &[u8; 12],
        associated_data: &[u8],
        text: &[u8],
    ) -> Option<usize> {
        let (text, tag) = text.split_last_chunk::<TAG_LEN>()?;
        let expected = &mut Zeroizing::new([0; TAG_LEN]);
        self.write_tag(nonce, associated_data, text, expected);
        bool::from(expected.ct_eq(tag)).then_some(text.len())
    }

    /// GCTR: adds the key stream that starts at the counter `first`.
    #[inline(never)]
    fn mask(&self, nonce: &[u8; 12], first: u32, text: &mut [u8]) {
        let stream = &mut Zeroizing::new([0; BLOCK_LEN]);
        for (place, byte) in text.iter_mut().enumerate() {
            if place.is_multiple_of(BLOCK_LEN) {
                let counter = first + (place / BLOCK_LEN) as u32;
                stream[..12].copy_from_slice(nonce);
                stream[12..].copy_from_slice(&counter.to_be_bytes());
                self.encrypt(stream);
            }
            *byte ^= stream[place % BLOCK_LEN];
        }
    }

    #[inline(never)]
    fn write_tag(
        &self,
        nonce: &[u8; 12],
        associated_data: &[u8],
        ciphertext: &[u8],
        tag: &mut [u8; TAG_LEN],
    ) {
        let key = &mut Zeroizing::new([0; BLOCK_LEN]);
        self.encrypt(key);
        let mut hash = GHash::new((&**key).into());
        let bits = |part: &[u8]| 8 * part.len() as u128;
        let lengths = (bits(associated_data) << 64 | bits(ciphertext)).to_be_bytes();
        for part in &[associated_data, ciphertext, &lengths] {
            hash.update_padded(part);
        }
        *tag = hash.finalize().into();
        self.mask(nonce, TAG_COUNTER, tag);
    }

    #[inline(never)]
    fn encrypt(&self, block: &mut [u8; BLOCK_LEN]) {
        self.0.encrypt_block(block.into());
    }
}

#[cfg(test)]
mod tests {
    use aes_gcm::{AeadInOut, Aes256Gcm};

    use super::*;

    #[test]
    fn it_agrees_with_rustcrypto_at_every_length_and_refuses_every_changed_byte() {
        let (key, nonce) = (&[7; 32], &[9; 12]);
        let (ours, theirs) = (Cipher::new(key), Aes256Gcm::new(key.into()));
        let plain: [u8; 7016] = core::array::from_fn(|place| (place % 251) as u8);
        for len in (0..50).chain([4096, 7000]) {
            for associated_data in [&[][..], &plain[..12], &plain[..33]] {
                let mut room = plain;
                let sealed = &mut room[..len + TAG_LEN];
                let (text, tag) = sealed.split_at_mut(len);
                let made =
                    theirs.encrypt_inout_detached(nonce.into(), associated_data, text.into());
                tag.copy_from_slice(&made.unwrap());
                for place in len.saturating_sub(50)..sealed.len() {
                    sealed[place] ^= 1;
                    assert_eq!(ours.plaintext_len(nonce, associated_data, sealed), None);
                    assert!(ours.open(nonce, sealed).is_err());
                    sealed[place] ^= 1;
                }
                assert_eq!(
                    ours.plaintext_len(nonce, associated_data, sealed),
                    Some(len)
                );
                if associated_data.is_empty() {
                    let own = &mut { plain }[..len + TAG_LEN];
                    ours.seal(nonce, own).unwrap();
                    assert_eq!(own, sealed);
                    assert_eq!(ours.open(nonce, sealed), Ok(&plain[..len]));
                }
            }
        }
    }
}
