//! Zeroes the stack that a computation on secrets has used.
//!
//! A value that wipes itself when it is dropped is not enough: the compiler copies and spills it,
//! and those copies stay below the stack pointer after the function has returned.
//!
//! ```
//! let secret = [7u8; 32];
//! let sum = nestkey_wipe::stack_after::<256, _>(|| secret.iter().fold(0, |sum, it| sum ^ it));
//! assert_eq!(sum, 0);
//! ```

#![no_std]
#![cfg_attr(not(cortex_m4), forbid(unsafe_code))]

#[cfg(cortex_m4)]
mod cortex_m4;
#[cfg(not(cortex_m4))]
mod portable;

#[cfg(cortex_m4)]
use cortex_m4 as back_end;
#[cfg(not(cortex_m4))]
use portable as back_end;

const DEPTH: (usize, usize) = include!(concat!(env!("OUT_DIR"), "/depth.rs"));
/// How many times deeper this build wipes than one for a Cortex-M4 at `opt-level = 3`.
const FACTOR: usize = DEPTH.0;
/// The bytes that it wipes beyond that.
const EXTRA: usize = DEPTH.1;

/// Runs `operation`, and then zeroes the stack that it ran on, even if it unwinds.
///
/// `BYTES` is the most stack that it takes on a Cortex-M4 at `opt-level = 3`, with link-time
/// optimisation or without. Other builds have larger frames, and wipe at least twice that.
#[inline(always)]
pub fn stack_after<const BYTES: usize, T>(operation: impl FnOnce() -> T) -> T {
    // With a guard, the result goes straight to the caller, and leaves no copy in this frame.
    let _guard = WipeOnDrop::<BYTES>;
    back_end::below_the_caller(operation)
}

/// Zeroes `words` in a way that the optimiser cannot remove.
#[inline]
pub fn words(words: &mut [u32]) {
    back_end::zero(words);
    zeroize::optimization_barrier(words);
}

struct WipeOnDrop<const BYTES: usize>;

impl<const BYTES: usize> Drop for WipeOnDrop<BYTES> {
    #[inline(always)]
    fn drop(&mut self) {
        back_end::zero_stack::<BYTES>();
    }
}
