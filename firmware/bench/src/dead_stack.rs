//! The operations of tests/dead-stack, by number.

use nestkey_dead_stack::{Inputs, OPERATIONS};

use crate::arguments::{self, Buffer};

/// Writes an operation's name, and returns its length, or 0 past the last one.
#[unsafe(no_mangle)]
extern "C" fn bench_operation_name(number: usize, out: Buffer<u8>) -> usize {
    let name = OPERATIONS.get(number).map_or("", |operation| operation.0);
    out.get()[..name.len()].copy_from_slice(name.as_bytes());
    name.len()
}

#[unsafe(no_mangle)]
extern "C" fn bench_operation(
    number: usize,
    level: u32,
    seed: &[u8; 32],
    peer: &[u8; 65],
    out: Buffer<u8>,
    words: Buffer<u32>,
) {
    OPERATIONS[number].1(&mut Inputs {
        level: arguments::level(level),
        seed,
        peer,
        out: out.get(),
        words: words.get(),
    });
}
