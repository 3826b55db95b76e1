//! Polynomials and hints as bytes (FIPS 204, sections 7.1 and 7.2).

use crate::params::{Params, T1_BITS, encoded_len};
use crate::poly::Poly;
use crate::ring::{D, N};

/// Eight coefficients fill a whole number of bytes.
const GROUP: usize = 8;
/// The words in a group of the widest coefficients, which have 20 bits.
const GROUP_WORDS: usize = 5;

/// One polynomial of t0, encoded.
pub(crate) type EncodedT0 = [u8; encoded_len(D)];
/// One polynomial of t1, encoded.
pub(crate) type EncodedT1 = [u8; encoded_len(T1_BITS)];
/// One polynomial of the hint h, as a bit to a coefficient.
pub(crate) type HintBits = [u32; N / 32];

/// SimpleBitPack (algorithm 16) of `field` of each coefficient, which must fit in `BITS`.
#[inline(always)]
fn pack<const BITS: usize>(poly: &Poly, out: &mut [u8], field: impl Fn(i32) -> i32) {
    let groups = poly.0.as_chunks::<GROUP>().0;
    for (bytes, group) in out.as_chunks_mut::<BITS>().0.iter_mut().zip(groups) {
        let mut words = [0; GROUP_WORDS];
        for (index, &coefficient) in group.iter().enumerate() {
            let (word, shift) = (index * BITS / 32, index * BITS % 32);
            let value = field(coefficient) as u32;
            words[word] |= value << shift;
            if shift + BITS > 32 {
                words[word + 1] = value >> (32 - shift);
            }
        }
        for (bytes, word) in bytes.chunks_mut(4).zip(words) {
            bytes.copy_from_slice(&word.to_le_bytes()[..bytes.len()]);
        }
    }
}

/// SimpleBitUnpack (algorithm 18), with `coefficient` applied to each field.
#[inline(always)]
fn unpack<const BITS: usize>(bytes: &[u8], poly: &mut Poly, coefficient: impl Fn(i32) -> i32) {
    let groups = poly.0.as_chunks_mut::<GROUP>().0;
    for (bytes, group) in bytes.as_chunks::<BITS>().0.iter().zip(groups) {
        let mut words = [0; GROUP_WORDS];
        for (bytes, word) in bytes.chunks(4).zip(&mut words) {
            let mut padded = [0; 4];
            padded[..bytes.len()].copy_from_slice(bytes);
            *word = u32::from_le_bytes(padded);
        }
        for (index, out) in group.iter_mut().enumerate() {
            let (word, shift) = (index * BITS / 32, index * BITS % 32);
            let mut value = words[word] >> shift;
            if shift + BITS > 32 {
                value |= words[word + 1] << (32 - shift);
            }
            *out = coefficient((value & ((1 << BITS) - 1)) as i32);
        }
    }
}

pub(crate) fn pack_t1(t1: &Poly, out: &mut EncodedT1) {
    pack::<T1_BITS>(t1, out, |t1| t1);
}

/// Gives t1·2^d, which is below q.
pub(crate) fn unpack_scaled_t1(bytes: &EncodedT1, t1: &mut Poly) {
    unpack::<T1_BITS>(bytes, t1, |field| field << D);
}

pub(crate) fn pack_t0(t0: &Poly, out: &mut EncodedT0) {
    pack::<D>(t0, out, |t0| (1 << (D - 1)) - t0);
}

pub(crate) fn unpack_t0(bytes: &EncodedT0, t0: &mut Poly) {
    unpack::<D>(bytes, t0, |field| (1 << (D - 1)) - field);
}

/// BitPack (algorithm 17) of a polynomial with coefficients in (−γ1, γ1].
pub(crate) fn pack_z(p: &Params, z: &Poly, out: &mut [u8]) {
    let gamma1 = p.gamma1;
    if p.z_len() == encoded_len(18) {
        pack::<18>(z, out, |z| gamma1 - z);
    } else {
        pack::<20>(z, out, |z| gamma1 - z);
    }
}

/// BitUnpack (algorithm 19) of a polynomial of y or z.
#[inline(never)]
pub(crate) fn unpack_z(p: &Params, bytes: &[u8], z: &mut Poly) {
    let gamma1 = p.gamma1;
    if p.z_len() == encoded_len(18) {
        unpack::<18>(bytes, z, |field| gamma1 - field);
    } else {
        unpack::<20>(bytes, z, |field| gamma1 - field);
    }
}

/// w1Encode (algorithm 28) of one polynomial. Returns the part of `out` that it fills.
pub(crate) fn pack_w1<'a>(p: &Params, w1: &Poly, out: &'a mut [u8]) -> &'a [u8] {
    if p.rounding.m == 1 << 4 {
        pack::<4>(w1, out, |w1| w1);
        &out[..encoded_len(4)]
    } else {
        pack::<6>(w1, out, |w1| w1);
        &out[..encoded_len(6)]
    }
}

/// HintBitPack (algorithm 20) of a hint with at most ω ones, into zeroed bytes. It branches on
/// the hint, so it is for accepted signatures only.
#[inline(never)]
pub(crate) fn pack_hint(p: &Params, h: &[HintBits], out: &mut [u8]) {
    let (positions, ends) = out.split_at_mut(p.omega);
    let mut index = 0;
    for (bits, end) in h.iter().zip(ends) {
        for (word, mut ones) in bits.iter().copied().enumerate() {
            while ones != 0 {
                positions[index] = (32 * word as u32 + ones.trailing_zeros()) as u8;
                index += 1;
                ones &= ones - 1;
            }
        }
        *end = index as u8;
    }
}

/// HintBitUnpack (algorithm 21): the positions of the ones in each polynomial, or `None` unless
/// the ω + k `bytes` are the one encoding of a hint.
pub(crate) fn unpack_hint<'a>(
    p: &Params,
    bytes: &'a [u8],
) -> Option<impl Iterator<Item = &'a [u8]>> {
    let (positions, ends) = bytes.split_at(p.omega);
    let starts = [&0].into_iter().chain(ends);
    let polynomials = starts
        .zip(ends)
        .map(|(&start, &end)| positions.get(start.into()..end.into()));
    for ones in polynomials.clone() {
        if !ones?.is_sorted_by(|a, b| a < b) {
            return None;
        }
    }
    let unused = &positions[usize::from(*ends.last()?)..];
    let padded_with_zeros = unused.iter().all(|&byte| byte == 0);
    padded_with_zeros.then_some(polynomials.flatten())
}
