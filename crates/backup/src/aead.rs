//! AES-256-GCM in place, on a text that ends in its tag. Large-blob entries use it too.

use aes_gcm::{AeadInOut, Aes256Gcm, KeyInit};

use crate::error::Error;

/// The bytes that sealing adds.
pub const TAG_LEN: usize = 16;

/// A key, ready for use.
pub struct Cipher(Aes256Gcm);

impl Cipher {
    /// Expands `key`.
    #[inline(never)]
    pub fn new(key: &[u8; 32]) -> Self {
        Self(Aes256Gcm::new(key.into()))
    }

    /// Encrypts all but the last [`TAG_LEN`] bytes of `text`, which become the tag.
    #[inline(never)]
    pub(crate) fn seal(&self, nonce: &[u8; 12], text: &mut [u8]) -> Result<(), Error> {
        let (text, room) = text
            .split_last_chunk_mut::<TAG_LEN>()
            .ok_or(Error::Damaged)?;
        let tag = self
            .0
            .encrypt_inout_detached(nonce.into(), &[], text.into());
        *room = tag.or(Err(Error::Damaged))?.into();
        Ok(())
    }

    /// Decrypts `text`, and returns it without its tag.
    ///
    /// # Errors
    /// [`Error::Damaged`] unless the tag is right. `text` is then unchanged.
    #[inline(never)]
    pub fn open<'a>(
        &self,
        nonce: &[u8; 12],
        associated_data: &[u8],
        text: &'a mut [u8],
    ) -> Result<&'a [u8], Error> {
        let (text, tag) = text
            .split_last_chunk_mut::<TAG_LEN>()
            .ok_or(Error::Damaged)?;
        self.0
            .decrypt_inout_detached(nonce.into(), associated_data, text.into(), (&*tag).into())
            .or(Err(Error::Damaged))?;
        Ok(text)
    }
}
