//! The hashes of fixed length.

use crate::sponge::Sponge;

const STATE_LEN: usize = 200;

/// SHA-3 with a digest of `LEN` bytes: 32, 48 or 64.
pub struct Sha3<const LEN: usize>(Sponge);

impl<const LEN: usize> Sha3<LEN> {
    const RATE: usize = {
        assert!(matches!(LEN, 32 | 48 | 64), "not a digest of whole lanes");
        STATE_LEN - 2 * LEN
    };

    /// Appends `input` to the message.
    #[inline]
    pub fn absorb(&mut self, input: &[u8]) {
        self.0.absorb(Self::RATE, input);
    }

    /// Writes the message's digest. Call it once for each message.
    #[inline]
    pub fn finish(&mut self, digest: &mut [u8; LEN]) {
        self.0.digest(Self::RATE, digest);
    }
}

impl<const LEN: usize> Default for Sha3<LEN> {
    #[inline]
    fn default() -> Self {
        Self(Sponge::new())
    }
}
