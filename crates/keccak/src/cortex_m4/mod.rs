//! The Keccak state for a Cortex-M4, in assembly. `layout.s` says how its bits are stored.

use core::mem::MaybeUninit;

use zeroize::Zeroize;

const LANES: usize = 25;

#[cfg(target_abi = "eabihf")]
macro_rules! fpu {
    () => {
        ".set KECCAK_FPU, 1"
    };
}
#[cfg(not(target_abi = "eabihf"))]
macro_rules! fpu {
    () => {
        ".set KECCAK_FPU, 0"
    };
}

core::arch::global_asm!(
    env!("CPU_DIRECTIVE"),
    fpu!(),
    include_str!("layout.s"),
    include_str!("permute.s"),
    include_str!("lanes.s"),
    options(raw),
);

/// Only the assembly reads them, so they need no value until a sponge clears them.
type Words = [MaybeUninit<u32>; 2 * LANES];

unsafe extern "C" {
    safe fn nestkey_keccak_permute(state: &mut Words, spare: &mut Words, again: bool);
    fn nestkey_keccak_xor(state: &mut Words, first: usize, input: *const [u8; 8], count: usize);
    fn nestkey_keccak_read(state: &Words, first: usize, out: *mut [u8; 8], count: usize);
}

/// Twenty-five lanes, and the room that a round writes to. That room lives here, not on the
/// permutation's stack, so that it is wiped once for a sponge and not once for each block.
#[derive(Clone)]
pub(crate) struct State {
    words: Words,
    spare: Words,
}

impl State {
    /// A state that must be cleared before it is used.
    #[inline]
    pub(crate) const fn new() -> Self {
        Self {
            words: [MaybeUninit::uninit(); _],
            spare: [MaybeUninit::uninit(); _],
        }
    }

    /// Applies Keccak-f\[1600\]. `again` says that nothing was XORed in since it last did.
    #[inline]
    pub(crate) fn permute(&mut self, again: bool) {
        nestkey_keccak_permute(&mut self.words, &mut self.spare, again);
    }

    /// XORs `input` into the lanes from `first` on.
    #[inline]
    pub(crate) fn xor(&mut self, first: usize, input: &[[u8; 8]]) {
        let count = input.len().min(LANES.saturating_sub(first));
        if count > 0 {
            // SAFETY: the state has `count` lanes from `first` on, and so has `input`.
            unsafe { nestkey_keccak_xor(&mut self.words, first, input.as_ptr(), count) }
        }
    }

    /// Copies out the lanes from `first` on.
    #[inline]
    pub(crate) fn read(&self, first: usize, out: &mut [[u8; 8]]) {
        let count = out.len().min(LANES.saturating_sub(first));
        if count > 0 {
            // SAFETY: the state has `count` lanes from `first` on, and `out` has room for them.
            unsafe { nestkey_keccak_read(&self.words, first, out.as_mut_ptr(), count) }
        }
    }

    /// Copies out the first lanes, each as its low word and its high word.
    #[inline]
    pub(crate) fn read_words(&self, out: &mut [[u32; 2]]) {
        // SAFETY: two words are eight bytes, of which any value is valid. The chip is
        // little-endian, so the words are the ones wanted.
        let bytes = unsafe { core::slice::from_raw_parts_mut(out.as_mut_ptr().cast(), out.len()) };
        self.read(0, bytes);
    }

    /// These stores are volatile, so they do not become a call to `memset`, which is slower.
    #[inline]
    pub(crate) fn clear(&mut self) {
        self.words.zeroize();
    }

    pub(crate) fn wipe(&mut self) {
        self.words.zeroize();
        self.spare.zeroize();
    }
}
