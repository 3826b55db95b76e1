//! Wiping for any processor.

use core::hint::black_box;

use zeroize::optimization_barrier;

use crate::{EXTRA, FACTOR};

/// The top of [`zero_stack`]'s frame holds saved registers and padding, which it does not zero. So
/// `operation` starts this far down.
const GAP: usize = 128;

#[inline(never)]
pub(crate) fn below_the_caller<T>(operation: impl FnOnce() -> T) -> T {
    let mut gap = [0u8; GAP];
    black_box(&mut gap);
    in_own_frame(operation)
}

#[inline(never)]
fn in_own_frame<T>(operation: impl FnOnce() -> T) -> T {
    operation()
}

#[inline(never)]
pub(crate) fn zero_stack<const BYTES: usize>() {
    // It must be a variable. A borrowed literal would become a constant, which is not on the stack.
    let frame = ([0u8; GAP + EXTRA], [[0u8; BYTES]; FACTOR]);
    optimization_barrier(&frame);
}

pub(crate) fn zero(words: &mut [u32]) {
    words.fill(0);
}
