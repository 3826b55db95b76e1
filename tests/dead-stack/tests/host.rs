//! On the host, the stack below the caller is the same after an operation whatever the seed.

use std::hint::black_box;

use nestkey_dead_stack::{Inputs, OPERATIONS};
use nestkey_ecc::p256;
use nestkey_mldsa::Level;

/// Deeper than any operation goes, even unoptimised.
const DEPTH: usize = 256 * 1024;

/// All that differs from one run to the next is in here, so no register that is saved holds it.
struct Runs {
    operation: fn(&mut Inputs),
    level: Level,
    seed: [u8; 32],
    peer: [u8; p256::PUBLIC_KEY_LEN],
    out: Vec<u8>,
    words: Vec<u32>,
    latest: Vec<u8>,
    stacks: Vec<Vec<u8>>,
}

/// Fills the stack below the caller, and gives the lowest address of that.
#[inline(never)]
fn paint() -> *const u8 {
    let mut frame = [0xa5u8; DEPTH];
    black_box(&mut frame).as_ptr()
}

/// Puts the operation's frames well inside what `paint` covers.
#[inline(never)]
fn operate(runs: &mut Runs) {
    black_box(&mut [0u8; 1024]);
    (runs.operation)(&mut Inputs {
        level: runs.level,
        seed: &runs.seed,
        peer: &runs.peer,
        out: &mut runs.out,
        words: &mut runs.words,
    });
}

#[inline(never)]
fn run(runs: &mut Runs) {
    let bottom = paint();
    operate(black_box(runs));
    for (offset, byte) in runs.latest.iter_mut().enumerate() {
        // SAFETY: Rust gives dead stack no meaning, but it is mapped, and this only reads it.
        *byte = unsafe { bottom.wrapping_add(offset).read_volatile() };
    }
}

#[inline(never)]
fn keep_and_change_seed(runs: &mut Runs) {
    runs.stacks.push(runs.latest.clone());
    runs.seed = runs.seed.map(|byte| byte.wrapping_mul(5).wrapping_add(17));
}

/// How many bytes of the dead stack depend on the seed.
fn residue(operation: fn(&mut Inputs), level: Level, words: usize) -> usize {
    let runs = &mut Runs {
        operation,
        level,
        seed: std::array::from_fn(|index| index as u8 + 1),
        peer: p256::SecretKey::from_seed(&[0; 32]).public_key(),
        out: vec![0; 5000],
        words: vec![0; words],
        latest: vec![0; DEPTH - 512],
        stacks: Vec::new(),
    };
    while black_box(&*runs).stacks.len() < 6 {
        run(runs);
        keep_and_change_seed(runs);
    }
    // The first run also detects the processor's features.
    let [_, first, others @ ..] = &runs.stacks[..] else {
        unreachable!()
    };
    assert!(first[..1024] == [0xa5; 1024], "it went deeper than DEPTH");
    let differs = |&at: &usize| others.iter().any(|other| other[at] != first[at]);
    (0..first.len()).filter(differs).count()
}

#[test]
fn the_dead_stack_is_the_same_whatever_the_seed() {
    let mut found = Vec::new();
    for level in [Level::MlDsa44, Level::MlDsa65, Level::MlDsa87] {
        for words in [
            level.min_sign_workspace(),
            level.min_workspace(),
            level.max_workspace(),
        ] {
            for &(name, operation) in &OPERATIONS[1..] {
                match residue(operation, level, words) {
                    0 => {}
                    bytes => found.push(format!("{name}, {level:?}, {words}: {bytes} bytes")),
                }
            }
        }
    }
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn a_copy_of_the_seed_is_seen() {
    assert!(residue(OPERATIONS[0].1, Level::MlDsa44, 0) >= 32);
}
