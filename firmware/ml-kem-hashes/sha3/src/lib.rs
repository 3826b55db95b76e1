//! Stands in for RustCrypto's `sha3` in the images. A backup hashes only a few blocks with SHA-3,
//! so this is FIPS 202 with its loops left rolled and its constants computed.
//!
//! No branch and no address depends on the input.

#![no_std]
#![forbid(unsafe_code)]

use core::marker::PhantomData;

use digest::array::ArraySize;
use digest::consts::{U32, U64};
pub use digest::{self, Digest};
use digest::{FixedOutput, HashMarker, Output, OutputSizeUser, Update};
use zerocopy::IntoBytes;
use zeroize::Zeroize;

const STATE_LEN: usize = 200;
const ROUNDS: usize = 24;
/// SHA-3's domain bits and the first bit of the padding, and then its last.
const SUFFIX: u8 = 0x06;
const LAST_BIT: u8 = 0x80;

/// SHA3-256.
pub type Sha3_256 = Sha3<U32>;
/// SHA3-512.
pub type Sha3_512 = Sha3<U64>;

/// SHA-3 with a digest of `Len` bytes.
#[derive(Default)]
pub struct Sha3<Len>(Sponge, PhantomData<Len>);

impl<Len> HashMarker for Sha3<Len> {}

impl<Len: ArraySize> OutputSizeUser for Sha3<Len> {
    type OutputSize = Len;
}

impl<Len: ArraySize> Update for Sha3<Len> {
    fn update(&mut self, data: &[u8]) {
        self.0.absorb(rate(Len::USIZE), data);
    }
}

impl<Len: ArraySize> FixedOutput for Sha3<Len> {
    fn finalize_into(mut self, out: &mut Output<Self>) {
        self.0.finish(out);
    }
}

const fn rate(digest_len: usize) -> usize {
    STATE_LEN - 2 * digest_len
}

#[derive(Default)]
struct Sponge {
    lanes: [u64; 25],
    position: usize,
}

impl Drop for Sponge {
    #[inline(never)]
    fn drop(&mut self) {
        self.lanes.as_mut_bytes().zeroize();
    }
}

const _: () = assert!(cfg!(target_endian = "little"), "lanes are read as bytes");

impl Sponge {
    #[inline(never)]
    fn absorb(&mut self, rate: usize, data: &[u8]) {
        for byte in data {
            self.lanes.as_mut_bytes()[self.position] ^= byte;
            self.position += 1;
            if self.position == rate {
                permute(&mut self.lanes);
                self.position = 0;
            }
        }
    }

    #[inline(never)]
    fn finish(&mut self, digest: &mut [u8]) {
        let state = self.lanes.as_mut_bytes();
        state[self.position] ^= SUFFIX;
        state[rate(digest.len()) - 1] ^= LAST_BIT;
        permute(&mut self.lanes);
        digest.copy_from_slice(&self.lanes.as_bytes()[..digest.len()]);
    }
}

/// Keccak-f\[1600\], by section 3.2. Lane (x, y) is at x + 5y.
#[inline(never)]
fn permute(lanes: &mut [u64; 25]) {
    let mut register = 1u8;
    for _ in 0..ROUNDS {
        // θ
        let mut columns = [0; 5];
        for (place, lane) in lanes.iter().enumerate() {
            columns[place % 5] ^= lane;
        }
        for (place, lane) in lanes.iter_mut().enumerate() {
            *lane ^= columns[(place + 4) % 5] ^ columns[(place + 1) % 5].rotate_left(1);
        }
        // ρ and π follow one walk.
        let (mut x, mut y, mut offset, mut carried) = (1, 0, 0, lanes[1]);
        for step in 1..25 {
            (x, y, offset) = (y, (2 * x + 3 * y) % 5, offset + step);
            carried = core::mem::replace(&mut lanes[x + 5 * y], carried.rotate_left(offset));
        }
        // χ
        for row in lanes.as_chunks_mut::<5>().0 {
            columns = *row;
            for (x, lane) in row.iter_mut().enumerate() {
                *lane ^= !columns[(x + 1) % 5] & columns[(x + 2) % 5];
            }
        }
        // ι, whose bits come from a shift register with the polynomial x⁸ + x⁶ + x⁵ + x⁴ + 1.
        for j in 0..7 {
            let bit = (1 << j) - 1;
            lanes.as_mut_bytes()[bit / 8] ^= (register & 1) << (bit % 8);
            register = (register << 1) ^ (0x71 * (register >> 7));
        }
    }
}
