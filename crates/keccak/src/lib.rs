//! SHAKE128 and SHAKE256 (FIPS 202), with Keccak-f\[1600\] in Cortex-M4 assembly.
//!
//! ```
//! use nestkey_keccak::Shake256;
//!
//! let mut out = [0; 4];
//! Shake256::new().absorb(b"a").absorb(b"bc").squeeze(&mut out);
//! assert_eq!(out, [0x48, 0x33, 0x66, 0x60]);
//! ```
//!
//! Time and memory accesses depend on lengths only. A sponge is wiped when it is dropped, and its
//! work leaves nothing on the stack. Moving a sponge leaves a copy, so borrow it instead.

#![no_std]
#![cfg_attr(not(cortex_m4), forbid(unsafe_code))]

#[cfg(cortex_m4)]
mod cortex_m4;
#[cfg(not(cortex_m4))]
mod portable;
#[cfg(feature = "unstable-sha3")]
mod sha3;
mod sponge;

#[cfg(feature = "unstable-sha3")]
pub use sha3::Sha3;
use sponge::Sponge;

/// SHAKE128, whose blocks have 42 words (168 bytes).
pub type Shake128 = Shake<42>;
/// SHAKE256, whose blocks have 34 words (136 bytes).
pub type Shake256 = Shake<34>;

/// A sponge with blocks of `WORDS` 32-bit words: use it as [`Shake128`] or [`Shake256`].
#[derive(Clone)]
pub struct Shake<const WORDS: usize>(Sponge);

impl<const WORDS: usize> Shake<WORDS> {
    /// The bytes in a block.
    pub const RATE: usize = 4 * WORDS;
    /// The words in a block.
    pub const RATE_WORDS: usize = WORDS;

    /// A sponge that has absorbed nothing.
    #[inline]
    pub const fn new() -> Self {
        const { assert!(WORDS == 42 || WORDS == 34, "not a rate of SHAKE") };
        Self(Sponge::new())
    }

    /// Appends `input` to the message. After a squeeze, it begins a new message.
    #[inline]
    pub fn absorb(&mut self, input: &[u8]) -> &mut Self {
        self.0.absorb(Self::RATE, input);
        self
    }

    /// Fills `out` with the next bytes of output.
    #[inline]
    pub fn squeeze(&mut self, out: &mut [u8]) {
        #[cfg(cortex_m4)]
        self.0.squeeze(Self::RATE, out);
        // The last byte would stay in a register, which on x86-64 the next call pushes as padding.
        #[cfg(not(cortex_m4))]
        nestkey_wipe::stack_after::<32, _>(|| self.0.squeeze(Self::RATE, out));
    }

    /// Fills `out` with the next whole block of output, as little-endian words. Whatever
    /// [`squeeze`](Self::squeeze) has left of the current block is skipped.
    #[inline]
    pub fn squeeze_block(&mut self, out: &mut [u32; WORDS]) {
        self.0.squeeze_block(Self::RATE, out);
    }
}

impl<const WORDS: usize> Default for Shake<WORDS> {
    fn default() -> Self {
        Self::new()
    }
}
