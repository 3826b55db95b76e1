//! SHAKE.

use nestkey_keccak::Shake;

use crate::arguments::Buffer;

/// Absorbs and squeezes `piece` bytes at a time.
#[unsafe(no_mangle)]
extern "C" fn bench_shake(bits: u32, piece: usize, input: Buffer<u8>, out: Buffer<u8>) {
    match bits {
        128 => shake::<42>(piece, input.get(), out.get()),
        _ => shake::<34>(piece, input.get(), out.get()),
    }
}

fn shake<const WORDS: usize>(piece: usize, input: &[u8], out: &mut [u8]) {
    let mut sponge = Shake::<WORDS>::new();
    input
        .chunks(piece)
        .for_each(|piece| _ = sponge.absorb(piece));
    out.chunks_mut(piece)
        .for_each(|piece| sponge.squeeze(piece));
}
