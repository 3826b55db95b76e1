//! Clears what commands leave behind in the stack and the registers, and all of RAM after a fault.
//!
//! The crates wipe the secrets that they name. This takes care of the copies that the compiler
//! and the interrupts make.

use core::arch::{asm, naked_asm};

use cortex_m::peripheral::SCB;
use nestkey_layout::RAM;

use crate::{link, panel};

/// How far below the main loop an interrupt can reach between commands, several times over.
const INTERRUPT_REACH: usize = 3072;

/// Zeroes the FPU's scratch registers, and the whole stack below the caller.
///
/// The other FPU registers are callee-saved, so they are back to what they held before the command.
pub fn dead_stack() {
    below_the_caller(RAM.len());
}

/// Once a transaction is over, zeroes the stack on which the tasks have copied reports and frames.
#[inline(never)]
pub fn after_traffic() {
    if link::has_fallen_quiet() {
        below_the_caller(INTERRUPT_REACH);
    }
}

/// Zeroes at least `depth` bytes, or as many as the stack has left.
#[inline(never)]
fn below_the_caller(depth: usize) {
    // SAFETY: nothing below the stack pointer is live, and an interrupt that uses that space is
    // over before this goes on. The stack's end is the start of RAM, so it is aligned to a block.
    unsafe {
        asm!(
            "movs r2, #0",
            "movs r3, #0",
            ".irp pair, d0, d1, d2, d3, d4, d5, d6, d7",
            "vmov \\pair, r2, r3",
            ".endr",
            "mov r1, sp",
            "subs r0, r1, r0",
            "bic r0, r0, #255",
            "ldr r12, =_stack_end",
            "cmp r0, r12",
            "it lo",
            "movlo r0, r12",
            "bic r12, r1, #255",
            // Blocks of 256 bytes, then words.
            "b 3f",
            "2:",
            ".rept 4",
            "vstmia r0!, {{d0-d7}}",
            ".endr",
            "3: cmp r0, r12",
            "blo 2b",
            "b 5f",
            "4: str r2, [r0], #4",
            "5: cmp r0, r1",
            "blo 4b",
            inout("r0") depth => _, out("r1") _, out("r2") _, out("r3") _, out("r12") _,
            out("d0") _, out("d1") _, out("d2") _, out("d3") _,
            out("d4") _, out("d5") _, out("d6") _, out("d7") _,
        );
    }
}

/// Where every fault, stray interrupt and panic ends: RAM is zeroed, the LED flickers, and the chip
/// resets. It needs no stack, since the fault may be that there is none left.
#[unsafe(naked)]
#[unsafe(export_name = "HardFault")]
#[unsafe(link_section = ".HardFault.user")]
extern "C" fn fault() -> ! {
    naked_asm!(
        "cpsid i",
        "ldr r0, ={start}",
        "ldr r1, ={end}",
        "movs r2, #0",
        "2: stmia r0!, {{r2}}",
        "cmp r0, r1",
        "bne 2b",
        // No register may carry a secret back onto the stack.
        ".irp register, r3, r4, r5, r6, r7, r8, r9, r10, r11, r12",
        "mov \\register, r2",
        ".endr",
        "ldr r0, =_stack_start",
        "mov sp, r0",
        "bl {finish}",
        start = const RAM.start,
        end = const RAM.end,
        finish = sym flicker_and_reset,
    )
}

/// Runs with every static zeroed, so it must use none.
extern "C" fn flicker_and_reset() -> ! {
    panel::flicker_without_ram();
    SCB::sys_reset()
}

#[cortex_m_rt::exception]
unsafe fn DefaultHandler(_irq: i16) -> ! {
    fault()
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    fault()
}
