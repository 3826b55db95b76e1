//! Wiping for a Cortex-M4, where every byte of stack and every cycle counts.

use core::arch::asm;

use crate::{EXTRA, FACTOR};

/// The bytes that one turn of [`zero_stack`]'s loop pushes.
const STEP: usize = 32;

#[inline(never)]
pub(crate) fn below_the_caller<T>(operation: impl FnOnce() -> T) -> T {
    operation()
}

/// It has no frame of its own, so it begins exactly where [`below_the_caller`] did.
#[inline(always)]
pub(crate) fn zero_stack<const BYTES: usize>() {
    const { assert!(BYTES > 0 && BYTES.is_multiple_of(STEP)) };
    // SAFETY: it only pushes, and then puts the stack pointer back.
    unsafe {
        asm!(
            "2: push {{r1-r3, r12}}",
            "push {{r1-r3, r12}}",
            "subs r0, #1",
            "bne 2b",
            "movw r0, #{bytes}",
            "add sp, r0",
            bytes = const BYTES * FACTOR + EXTRA,
            inout("r0") (BYTES * FACTOR + EXTRA) / STEP => _,
            in("r1") 0, in("r2") 0, in("r3") 0, in("r12") 0,
        );
    }
}

/// Twice as fast as the standard library's loop.
#[inline(never)]
pub(crate) fn zero(words: &mut [u32]) {
    let (blocks, rest) = words.as_chunks_mut::<32>();
    for block in blocks {
        // SAFETY: it writes the block's 32 words.
        unsafe {
            asm!(
                ".rept 8",
                "stmia {next}!, {{r2-r5}}",
                ".endr",
                next = inout(reg) block.as_mut_ptr() => _,
                in("r2") 0, in("r3") 0, in("r4") 0, in("r5") 0,
                options(nostack, preserves_flags),
            );
        }
    }
    rest.fill(0);
}
