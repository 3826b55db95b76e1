//! Polynomials from seeds (FIPS 204, section 7.3).
//!
//! A sampler shows which of SHAKE's outputs it discards. Those are independent of the outputs that
//! it keeps, and nothing here branches on a kept secret or uses one as an address.

use bytemuck::cast_slice_mut;
use nestkey_keccak::{Shake128, Shake256};
use zeroize::Zeroizing;

use crate::arithmetic::{count_clear, exchange};
use crate::params::{Params, RHO_LEN};
use crate::poly::{Bitmaps, Entry, Poly, Quad, Small, unpack_entry};
use crate::ring::{N, Q};

/// The quads in a block of SHAKE128, which is the fastest part of an entry to sample at a time.
pub(crate) const BLOCK: usize = Shake128::RATE / size_of::<Quad>();

/// RejNTTPoly (algorithm 30) for Â\[r, s\], as ExpandA (algorithm 32) seeds it. All is public.
#[inline(never)]
pub(crate) fn rej_ntt_poly(rho: &[u8; RHO_LEN], r: usize, s: usize, entry: &mut Entry) {
    let mut g = Shake128::new();
    g.absorb(rho).absorb(&[s as u8, r as u8]);
    keep_triples_below_q(&mut g, &mut entry.0);
}

/// The same with no room for the entry: `each` is given `PART` quads at a time, and the number of
/// the first.
#[inline(never)]
pub(crate) fn rej_ntt_poly_in_parts<const PART: usize>(
    rho: &[u8; RHO_LEN],
    r: usize,
    s: usize,
    mut each: impl FnMut(usize, &[Quad]),
) {
    let (mut g, mut block) = (Shake128::new(), [[0; 3]; PART]);
    g.absorb(rho).absorb(&[s as u8, r as u8]);
    for first in (0..N / 4).step_by(PART) {
        let part = &mut block[..PART.min(N / 4 - first)];
        keep_triples_below_q(&mut g, part);
        each(first, part);
    }
}

/// SHAKE's output already has an entry's form, and only one candidate in a thousand is too large.
/// So it is squeezed in place, and the rare gap is closed afterwards.
#[inline(never)]
fn keep_triples_below_q(g: &mut Shake128, quads: &mut [Quad]) {
    g.squeeze(cast_slice_mut(quads));
    let mut unchecked = quads;
    loop {
        let clear = count_clear(unchecked);
        unchecked = &mut unchecked[clear..];
        let Some(suspect) = unchecked.first() else {
            return;
        };
        if let Some(index) = unpack_entry(suspect).iter().position(|&z| z >= Q) {
            remove_triple(unchecked.as_flattened_mut(), 3 * index);
            let bytes = cast_slice_mut::<_, u8>(unchecked);
            g.squeeze(bytes.last_chunk_mut::<3>().expect("a quad is longer"));
        } else {
            unchecked = &mut unchecked[1..];
        }
    }
}

/// Moves the bytes that follow the three at `offset` down over them, a word at a time.
#[inline(always)]
fn remove_triple(words: &mut [u32], offset: usize) {
    let words = &mut words[offset / 4..];
    let (before, stay) = (words[0], ((1u32 << (offset % 4 * 8)) - 1).to_le());
    let mut next = 0;
    for word in words.iter_mut().rev() {
        let old = u32::from_le(*word);
        (*word, next) = (((old >> 24) | (next << 8)).to_le(), old);
    }
    words[0] = (before & stay) | (words[0] & !stay);
}

/// RejBoundedPoly (algorithm 31), as ExpandS (algorithm 33) seeds it: s1\[r\], or s2\[r − l\].
#[inline(never)]
pub(crate) fn rej_bounded_poly(p: &Params, rho_prime: &[u8; 64], r: usize, s: &mut Small) {
    const EACH_BYTE: u32 = 0x0101_0101;
    let mut h = Shake256::new();
    h.absorb(rho_prime).absorb(&(r as u16).to_le_bytes());
    let (limit, modulus) = if p.eta == 2 { (15, 5) } else { (9, 0) };
    keep_half_bytes_below(limit, &mut h, s);
    // The rest of CoeffFromHalfByte (algorithm 15), four at a time. Below 15, b·13/64 is b/5.
    let coefficients = |half_bytes: u32| {
        let b = half_bytes & (0xf * EACH_BYTE);
        let b = b - modulus * (((b * 13) >> 6) & (3 * EACH_BYTE));
        ((16 + p.eta as u32) * EACH_BYTE - b) & (0xf * EACH_BYTE)
    };
    for word in &mut s.0 {
        *word = coefficients(*word) | (coefficients(*word >> 4) << 4);
    }
}

#[inline(never)]
fn keep_half_bytes_below(limit: u32, h: &mut Shake256, out: &mut Small) {
    let mut block = [0; Shake256::RATE_WORDS];
    // Those that are kept wait in `pending`, which has `bits` of them.
    let (mut words, mut pending, mut bits) = (out.0.iter_mut(), 0, 0);
    loop {
        h.squeeze_block(&mut block);
        for &candidates in &block {
            let (mut kept, mut count) = (0, 0);
            for shift in [28, 24, 20, 16, 12, 8, 4, 0] {
                let b = (candidates >> shift) & 0xf;
                if b < limit {
                    (kept, count) = ((kept << 4) | b, count + 4);
                }
            }
            let joined = pending | (kept << bits);
            if bits + count < 32 {
                pending = joined;
            } else {
                *words.next().expect("the last one ends the loop") = joined;
                if words.len() == 0 {
                    return;
                }
                pending = (kept >> 1) >> (31 - bits);
            }
            bits = (bits + count) % 32;
        }
    }
}

/// SampleInBall (algorithm 29).
///
/// The challenge of a rejected attempt is never published, so the shuffle works on two bitmaps and
/// visits all of their words at every step.
#[inline(never)]
pub(crate) fn sample_in_ball(p: &Params, c_tilde: &[u8], c: &mut Poly) {
    let mut h = Shake256::new();
    let mut bytes = Lookahead::default();
    h.absorb(c_tilde).squeeze(&mut bytes.lane);
    let mut signs = u64::from_le_bytes(bytes.lane);
    let mut bitmaps = Zeroizing::new(Bitmaps::default());
    for i in N - p.tau..N {
        let j = next_byte_up_to(i, &mut bytes, &mut h);
        // c[j] takes the sign, and its old value moves to c[i], which was zero.
        let old = exchange(&mut bitmaps, j, signs as u32 & 1);
        signs >>= 1;
        let [nonzero, negative] = &mut bitmaps[i / 32];
        *nonzero |= (old & 1) << (i % 32);
        *negative |= (old >> 1) << (i % 32);
    }
    for (run, [nonzero, negative]) in c.0.as_chunks_mut::<32>().0.iter_mut().zip(bitmaps.iter()) {
        for (bit, coefficient) in run.iter_mut().enumerate() {
            *coefficient = ((nonzero >> bit) & 1) as i32 - 2 * ((negative >> bit) & 1) as i32;
        }
    }
}

/// SHAKE's next bytes: eight cost no more to squeeze than one.
#[derive(Default)]
struct Lookahead {
    lane: [u8; 8],
    taken: usize,
}

#[inline(never)]
fn next_byte_up_to(limit: usize, bytes: &mut Lookahead, h: &mut Shake256) -> u32 {
    loop {
        let index = bytes.taken % bytes.lane.len();
        if index == 0 {
            h.squeeze(&mut bytes.lane);
        }
        bytes.taken += 1;
        if usize::from(bytes.lane[index]) <= limit {
            return bytes.lane[index].into();
        }
    }
}
