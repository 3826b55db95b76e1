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

#[cfg(cortex_m4)]
use cortex_m4::State;
#[cfg(not(cortex_m4))]
use portable::State;
use zeroize::Zeroize;

const LANE_LEN: usize = 8;
/// SHAKE's domain bits and the first bit of the padding.
const SUFFIX: u8 = 0x1f;
/// The last bit of the padding, in the block's last lane.
const LAST_BIT: [u8; LANE_LEN] = [0, 0, 0, 0, 0, 0, 0, 0x80];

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
        Self(Sponge {
            state: State::new(),
            // A compiler that sees zeros here extends them over the state, which is slow.
            lane: core::hint::black_box([0; LANE_LEN]),
            position: 0,
            phase: Phase::Unused,
        })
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
        self.0.next_block(Self::RATE);
        self.0.state.read_words(out.as_chunks_mut().0);
        self.0.position = Self::RATE;
    }
}

impl<const WORDS: usize> Default for Shake<WORDS> {
    fn default() -> Self {
        Self::new()
    }
}

/// The sponge of either rate, so that the firmware holds its code once.
///
/// The state is only ever touched in whole lanes, since a back end may store their bits in any
/// order.
#[derive(Clone)]
struct Sponge {
    state: State,
    /// The lane that `position` is inside: input that the state has not taken yet (zero beyond
    /// it), or output.
    lane: [u8; LANE_LEN],
    /// The bytes of the current block that have been absorbed or squeezed.
    position: usize,
    phase: Phase,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// The state has yet to be cleared, which a back end does faster than a constructor can.
    Unused,
    Absorbing,
    Squeezing,
}

impl Sponge {
    fn absorb(&mut self, rate: usize, mut input: &[u8]) {
        if self.phase != Phase::Absorbing {
            self.begin();
        }
        while let Some(&byte) = input.first() {
            let (index, offset) = (self.position / LANE_LEN, self.position % LANE_LEN);
            let taken = if offset == 0 && input.len() >= LANE_LEN {
                let (lanes, _) = input[..input.len().min(rate - self.position)].as_chunks();
                self.state.xor(index, lanes);
                lanes.len() * LANE_LEN
            } else {
                self.lane[offset] = byte;
                if offset == LANE_LEN - 1 {
                    self.flush_lane(index);
                }
                1
            };
            input = &input[taken..];
            self.position += taken;
            if self.position == rate {
                self.state.permute(false);
                self.position = 0;
            }
        }
    }

    fn squeeze(&mut self, rate: usize, mut out: &mut [u8]) {
        while !out.is_empty() {
            if self.phase != Phase::Squeezing || self.position == rate {
                self.next_block(rate);
            }
            let (index, offset) = (self.position / LANE_LEN, self.position % LANE_LEN);
            let given = if offset == 0 && out.len() >= LANE_LEN {
                let len = out.len().min(rate - self.position);
                let (lanes, _) = out[..len].as_chunks_mut();
                self.state.read(index, lanes);
                lanes.len() * LANE_LEN
            } else {
                if offset == 0 {
                    self.state
                        .read(index, core::slice::from_mut(&mut self.lane));
                }
                out[0] = self.lane[offset];
                1
            };
            out = &mut out[given..];
            self.position += given;
        }
    }

    /// Computes the next block of output, first padding the message if it is still open.
    fn next_block(&mut self, rate: usize) {
        if self.phase == Phase::Unused {
            self.begin();
        }
        let again = self.phase == Phase::Squeezing;
        if !again {
            self.lane[self.position % LANE_LEN] = SUFFIX;
            self.flush_lane(self.position / LANE_LEN);
            self.state.xor(rate / LANE_LEN - 1, &[LAST_BIT]);
            self.phase = Phase::Squeezing;
        }
        self.state.permute(again);
        self.position = 0;
    }

    fn flush_lane(&mut self, index: usize) {
        self.state.xor(index, core::slice::from_ref(&self.lane));
        self.lane = [0; LANE_LEN];
    }

    #[inline(never)]
    fn begin(&mut self) {
        self.state.clear();
        self.lane = [0; LANE_LEN];
        self.position = 0;
        self.phase = Phase::Absorbing;
    }
}

impl Drop for Sponge {
    #[inline(never)]
    fn drop(&mut self) {
        self.state.wipe();
        self.lane.zeroize();
    }
}
