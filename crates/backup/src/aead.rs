//! AES-256-GCM in place, on a text that ends in its tag. Large-blob entries use it too.

use aes_gcm::aes::Aes256;
use aes_gcm::aes::cipher::consts::{U1, U12, U16};
use aes_gcm::aes::cipher::{
    Block, BlockCipherEncBackend, BlockCipherEncClosure, BlockCipherEncrypt, BlockSizeUser, InOut,
    ParBlocksSizeUser,
};
use aes_gcm::{AeadInOut, AesGcm, KeyInit};

use crate::error::Error;

/// The bytes that sealing adds.
pub const TAG_LEN: usize = 16;

/// A key, ready for use.
pub struct Cipher(AesGcm<BlockByBlock, U12>);

impl Cipher {
    /// Expands `key`.
    #[inline(never)]
    pub fn new(key: &[u8; 32]) -> Self {
        Self(BlockByBlock(Aes256::new(key.into())).into())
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

/// AES without its code for two blocks at once, which would take another 3 kB of flash.
struct BlockByBlock(Aes256);

impl BlockSizeUser for BlockByBlock {
    type BlockSize = U16;
}

impl ParBlocksSizeUser for BlockByBlock {
    type ParBlocksSize = U1;
}

impl BlockCipherEncBackend for BlockByBlock {
    #[inline(never)]
    fn encrypt_block(&self, block: InOut<Block<Self>>) {
        self.0.encrypt_block_inout(block);
    }
}

impl BlockCipherEncrypt for BlockByBlock {
    fn encrypt_with_backend(&self, work: impl BlockCipherEncClosure<BlockSize = U16>) {
        work.call(self);
    }
}
