//! The Keccak state for any processor, on the `keccak` crate's permutation.

use zeroize::Zeroize;

/// The bytes of stack that the permutation takes on a 32-bit core, and wipes.
const PERMUTE_STACK: usize = 384;

/// Twenty-five lanes, in the order of FIPS 202.
#[derive(Clone)]
pub(crate) struct State([u64; 25]);

impl State {
    pub(crate) const fn new() -> Self {
        Self([0; 25])
    }

    /// Applies Keccak-f\[1600\].
    pub(crate) fn permute(&mut self, _again: bool) {
        nestkey_wipe::stack_after::<PERMUTE_STACK, _>(|| {
            keccak::Keccak::new().with_f1600(|f1600| f1600(&mut self.0));
        });
    }

    /// XORs `input` into the lanes from `first` on.
    pub(crate) fn xor(&mut self, first: usize, input: &[[u8; 8]]) {
        for (lane, bytes) in self.0[first..].iter_mut().zip(input) {
            *lane ^= u64::from_le_bytes(*bytes);
        }
    }

    /// Copies out the lanes from `first` on.
    pub(crate) fn read(&self, first: usize, out: &mut [[u8; 8]]) {
        for (lane, bytes) in self.0[first..].iter().zip(out) {
            *bytes = lane.to_le_bytes();
        }
    }

    /// Copies out the first lanes, each as its low word and its high word.
    pub(crate) fn read_words(&self, out: &mut [[u32; 2]]) {
        for (&lane, words) in self.0.iter().zip(out) {
            *words = [lane as u32, (lane >> 32) as u32];
        }
    }

    pub(crate) fn clear(&mut self) {
        self.0 = [0; 25];
    }

    pub(crate) fn wipe(&mut self) {
        self.0.zeroize();
    }
}
