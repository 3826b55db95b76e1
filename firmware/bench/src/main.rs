//! Routines for `nestkey.emulator.routine` to call, with one module for each crate that they test.
//!
//! A routine is a `#[unsafe(no_mangle)] extern "C"` function whose name starts with `bench_`. Its
//! arguments are 32-bit integers, and pointers or references to the caller's buffers.

#![no_std]
#![no_main]

mod dead_stack;
mod ecc;
mod frame;
mod keccak;
mod mldsa;

/// A buffer argument: the emulator passes its address, and then its length in elements.
#[repr(C)]
struct Buffer<T>(*mut T, usize);

impl<T> Buffer<T> {
    fn get(self) -> &'static mut [T] {
        // SAFETY: the emulator gives each argument memory of its own, for the length of the call.
        unsafe { core::slice::from_raw_parts_mut(self.0, self.1) }
    }
}
