//! The sponge of any rate, so that the firmware holds its code once.

use zeroize::Zeroize;

#[cfg(cortex_m4)]
use crate::cortex_m4::State;
#[cfg(not(cortex_m4))]
use crate::portable::State;

const LANE_LEN: usize = 8;
/// SHAKE's domain bits and the first bit of the padding.
const SHAKE_SUFFIX: u8 = 0x1f;
/// The last bit of the padding, in the block's last lane.
const LAST_BIT: [u8; LANE_LEN] = [0, 0, 0, 0, 0, 0, 0, 0x80];

/// The state is only ever touched in whole lanes, since a back end may store their bits in any
/// order.
#[derive(Clone)]
pub(crate) struct Sponge {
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
    #[inline(always)]
    pub(crate) const fn new() -> Self {
        Self {
            state: State::new(),
            // A compiler that sees zeros here extends them over the state, which is slow.
            lane: core::hint::black_box([0; LANE_LEN]),
            position: 0,
            phase: Phase::Unused,
        }
    }

    pub(crate) fn absorb(&mut self, rate: usize, mut input: &[u8]) {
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

    pub(crate) fn squeeze(&mut self, rate: usize, mut out: &mut [u8]) {
        while !out.is_empty() {
            if self.phase != Phase::Squeezing || self.position == rate {
                self.next_block(rate, SHAKE_SUFFIX);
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

    /// Gives a whole block, and skips what is left of the current one.
    #[inline]
    pub(crate) fn squeeze_block(&mut self, rate: usize, out: &mut [u32]) {
        self.next_block(rate, SHAKE_SUFFIX);
        self.state.read_words(out.as_chunks_mut().0);
        self.position = rate;
    }

    /// Ends the message as SHA-3 does. A digest is whole lanes, and shorter than a block.
    #[cfg(feature = "unstable-sha3")]
    pub(crate) fn digest(&mut self, rate: usize, out: &mut [u8]) {
        const SHA3_SUFFIX: u8 = 0x06;
        self.next_block(rate, SHA3_SUFFIX);
        self.state.read(0, out.as_chunks_mut().0);
    }

    /// Computes the next block of output, first padding the message if it is still open.
    fn next_block(&mut self, rate: usize, suffix: u8) {
        if self.phase == Phase::Unused {
            self.begin();
        }
        let again = self.phase == Phase::Squeezing;
        if !again {
            self.lane[self.position % LANE_LEN] = suffix;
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
