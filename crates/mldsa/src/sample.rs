//! Polynomials from seeds (FIPS 204, section 7.3).
//!
//! A sampler shows which of SHAKE's outputs it discards. Those are independent of the outputs that
//! it keeps, and nothing here branches on a kept secret or uses one as an address.

use core::hint::black_box;

use bytemuck::must_cast_mut;
use nestkey_keccak::{Shake128, Shake256};
use zeroize::Zeroizing;

use crate::params::{Params, RHO_LEN};
use crate::poly::{Entry, Poly, unpack_entry};
use crate::ring::{N, Q};

/// RejNTTPoly (algorithm 30) for Â\[r, s\], as ExpandA (algorithm 32) seeds it. All is public.
///
/// SHAKE's output already has an entry's form, and only one candidate in a thousand is too large.
/// So the entry is squeezed in place, and the rare gap is closed afterwards.
#[inline(never)]
pub(crate) fn rej_ntt_poly(rho: &[u8; RHO_LEN], r: usize, s: usize, entry: &mut Entry) {
    const LEN: usize = size_of::<Entry>();
    let mut g = Shake128::new();
    g.absorb(rho).absorb(&[s as u8, r as u8]);
    g.squeeze(must_cast_mut::<_, [u8; LEN]>(entry));
    let mut checked = 0;
    while let Some(index) = first_too_large(entry, checked) {
        let bytes: &mut [u8; LEN] = must_cast_mut(entry);
        bytes.copy_within(3 * (index + 1).., 3 * index);
        g.squeeze(&mut bytes[LEN - 3..]);
        checked = index;
    }
}

/// The first coefficient that is not below q, given that none before `checked` is.
fn first_too_large(entry: &Entry, checked: usize) -> Option<usize> {
    let mut quads = entry.0.iter().enumerate().skip(checked / 4);
    quads.find_map(|(index, quad)| {
        let offset = unpack_entry(quad).iter().position(|&z| z >= Q)?;
        Some(4 * index + offset)
    })
}

/// RejBoundedPoly (algorithm 31), as ExpandS (algorithm 33) seeds it: s1\[r\], or s2\[r − l\].
#[inline(never)]
pub(crate) fn rej_bounded_poly(
    p: &Params,
    rho_prime: &[u8],
    r: usize,
    s: &mut Poly,
    scratch: &mut Poly,
) {
    let mut h = Shake256::new();
    h.absorb(rho_prime).absorb(&(r as u16).to_le_bytes());
    keep_half_bytes_below(if p.eta == 2 { 15 } else { 9 }, &mut h, s, scratch);
    // The rest of CoeffFromHalfByte (algorithm 15). Below 15, b·13/64 is b/5.
    if p.eta == 2 {
        s.0.iter_mut()
            .for_each(|b| *b = 2 - (*b - 5 * ((*b * 13) >> 6)));
    } else {
        s.0.iter_mut().for_each(|b| *b = 4 - *b);
    }
}

#[inline(never)]
fn keep_half_bytes_below(limit: u32, h: &mut Shake256, out: &mut Poly, scratch: &mut Poly) {
    let block = &mut must_cast_mut::<_, [u32; N]>(scratch).as_chunks_mut().0[0];
    let mut kept = 0;
    while kept < N {
        h.squeeze_block(block);
        for word in block.iter() {
            for shift in [0, 4, 8, 12, 16, 20, 24, 28] {
                let Some(slot) = out.0.get_mut(kept) else {
                    return;
                };
                let b = (word >> shift) & 0xf;
                *slot = b as i32;
                kept += usize::from(b < limit);
            }
        }
    }
}

/// Polynomial `r` of ExpandMask (algorithm 34), still encoded.
#[inline(never)]
pub(crate) fn expand_mask(rho_double_prime: &[u8; 64], kappa: u16, r: usize, y: &mut [u8]) {
    Shake256::new()
        .absorb(rho_double_prime)
        .absorb(&kappa.wrapping_add(r as u16).to_le_bytes())
        .squeeze(y);
}

/// SampleInBall (algorithm 29).
///
/// The challenge of a rejected attempt is never published, so the shuffle works on two bitmaps and
/// visits all of their words at every step.
#[inline(never)]
pub(crate) fn sample_in_ball(p: &Params, c_tilde: &[u8], c: &mut Poly) {
    let mut h = Shake256::new();
    let mut signs = [0; 8];
    h.absorb(c_tilde).squeeze(&mut signs);
    let mut signs = u64::from_le_bytes(signs);
    let mut bitmaps = Zeroizing::new([[0u32; 2]; N / 32]);
    for i in N - p.tau..N {
        let j = next_byte_up_to(i, &mut h);
        // A compiler that can see that a value is a mask or a single bit branches on it.
        let sign = black_box((signs as u32 & 1).wrapping_neg());
        signs >>= 1;
        // c[j] takes the sign, and its old value moves to c[i], which was zero.
        let (mut was_nonzero, mut was_negative) = (0, 0);
        let word_of_j = 1u32 << (j / 32);
        for (word, [nonzero, negative]) in bitmaps.iter_mut().enumerate() {
            let bit = black_box((word_of_j >> word) & 1) << (j % 32);
            was_nonzero |= *nonzero & bit;
            was_negative |= *negative & bit;
            *nonzero |= bit;
            *negative = (*negative & !bit) | (sign & bit);
        }
        let [nonzero, negative] = &mut bitmaps[i / 32];
        *nonzero |= (was_nonzero >> (j % 32)) << (i % 32);
        *negative |= (was_negative >> (j % 32)) << (i % 32);
    }
    for (run, [nonzero, negative]) in c.0.as_chunks_mut::<32>().0.iter_mut().zip(bitmaps.iter()) {
        for (bit, coefficient) in run.iter_mut().enumerate() {
            *coefficient = ((nonzero >> bit) & 1) as i32 - 2 * ((negative >> bit) & 1) as i32;
        }
    }
}

#[inline(never)]
fn next_byte_up_to(limit: usize, h: &mut Shake256) -> u32 {
    let mut byte = [0];
    loop {
        h.squeeze(&mut byte);
        if usize::from(byte[0]) <= limit {
            return byte[0].into();
        }
    }
}
