//! Routines for `nestkey.emulator.routine` to call, with one module for each crate that they test.
//!
//! A routine is a `#[unsafe(no_mangle)] extern "C"` function whose name starts with `bench_`. Its
//! arguments are 32-bit integers, and pointers or references to the caller's buffers.

#![no_std]
#![no_main]

mod arguments;
mod dead_stack;
mod ecc;
mod frame;
mod keccak;
mod mldsa;
