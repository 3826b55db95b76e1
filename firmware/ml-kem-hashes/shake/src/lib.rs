//! Stands in for RustCrypto's `shake` in the images, so that ML-KEM samples with the Keccak that
//! is there already.

#![no_std]
#![forbid(unsafe_code)]

pub use digest::{ExtendableOutput, Update, XofReader};

/// SHAKE128.
pub type Shake128 = Shake<{ nestkey_keccak::Shake128::RATE_WORDS }>;
/// SHAKE256.
pub type Shake256 = Shake<{ nestkey_keccak::Shake256::RATE_WORDS }>;

/// A sponge, which is also its own reader.
#[derive(Default)]
pub struct Shake<const WORDS: usize>(nestkey_keccak::Shake<WORDS>);

impl<const WORDS: usize> Update for Shake<WORDS> {
    fn update(&mut self, data: &[u8]) {
        self.0.absorb(data);
    }
}

impl<const WORDS: usize> ExtendableOutput for Shake<WORDS> {
    type Reader = Self;

    fn finalize_xof(self) -> Self {
        self
    }
}

impl<const WORDS: usize> XofReader for Shake<WORDS> {
    fn read(&mut self, buffer: &mut [u8]) {
        self.0.squeeze(buffer);
    }
}
