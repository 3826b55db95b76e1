//! The operations as routines for the emulator, with none of the firmware's code or settings.
//!
//! `tests/onchip/test_dead_stack.py` builds it as the crates' users would build their programs.

#![cfg_attr(target_os = "none", no_std, no_main)]

#[cfg(target_os = "none")]
#[path = "../../../firmware/bench/src/arguments.rs"]
mod arguments;
#[cfg(target_os = "none")]
#[path = "../../../firmware/bench/src/dead_stack.rs"]
mod dead_stack;
#[cfg(target_os = "none")]
#[path = "../../../firmware/bench/src/frame.rs"]
mod frame;

#[cfg(not(target_os = "none"))]
fn main() {}
