//! Polynomials and hints as bytes (FIPS 204, sections 7.1 and 7.2).

use crate::arithmetic::{decompose, unpack_fields};
use crate::bits::{pack, unpack};
use crate::params::{Params, T1_BITS, encoded_len};
use crate::poly::{EncodedW1, HintBits, Poly, Row};
use crate::ring::{D, Q};
use crate::rounding::power2round;

/// One polynomial of t0, encoded.
pub(crate) type EncodedT0 = [u8; encoded_len(D)];
/// One polynomial of t1, encoded.
pub(crate) type EncodedT1 = [u8; encoded_len(T1_BITS)];

/// Encodes the high bits of t, whose |coefficients| are below q.
#[inline(never)]
pub(crate) fn pack_t1(t: &Poly, out: &mut EncodedT1) {
    pack::<T1_BITS>(t, out, |t| power2round(t).0);
}

/// Gives `LEN` coefficients of −t1·2^d from `first` on. They are above −q.
#[inline(never)]
pub(crate) fn unpack_minus_scaled_t1<const LEN: usize>(
    bytes: &EncodedT1,
    first: usize,
    out: &mut [i32; LEN],
) {
    const { assert!(((1 << T1_BITS) - 1) << D < Q) };
    unpack::<T1_BITS>(&bytes[first * T1_BITS / 8..], out, |field| -(field << D));
}

/// Encodes the low bits of t, whose |coefficients| are below q.
#[inline(never)]
pub(crate) fn pack_t0(t: &Poly, out: &mut EncodedT0) {
    pack::<D>(t, out, |t| (1 << (D - 1)) - power2round(t).1);
}

#[inline(never)]
pub(crate) fn unpack_t0(bytes: &EncodedT0, t0: &mut Poly) {
    unpack::<D>(bytes, &mut t0.0, |field| (1 << (D - 1)) - field);
}

/// BitUnpack (algorithm 19) of a polynomial of y or z, or of a part of one.
pub(crate) fn unpack_z(p: &Params, bytes: &[u8], z: &mut [i32]) {
    unpack_fields(p.z_bits(), bytes, z);
}

/// w1Encode (algorithm 28) of the high bits of `w`, whose |coefficients| are below q − γ2. Returns
/// the part of `out` that it fills, and leaves in `low` the remainders that stand for the low bits.
pub(crate) fn pack_w1<'a>(p: &Params, w: &Poly, low: &mut Row, out: &'a mut EncodedW1) -> &'a [u8] {
    decompose(p.rounding, w, low, out);
    &out[..encoded_len(p.rounding.bits())]
}

/// The same, more slowly, where there is no room for the low bits.
#[inline(always)]
pub(crate) fn pack_w1_alone<'a>(p: &Params, w: &Poly, out: &'a mut EncodedW1) -> &'a [u8] {
    let high_bits = |w| p.rounding.decompose(w).0;
    match p.rounding.bits() {
        4 => pack::<4>(w, out, high_bits),
        _ => pack::<6>(w, out, high_bits),
    }
    &out[..encoded_len(p.rounding.bits())]
}

/// HintBitPack (algorithm 20) of a hint with at most ω ones. It branches on the hint, so it is for
/// accepted signatures only.
#[inline(never)]
pub(crate) fn pack_hint(p: &Params, h: &mut dyn Iterator<Item = HintBits>, out: &mut [u8]) {
    let (positions, ends) = out.split_at_mut(p.omega);
    positions.fill(0);
    let mut index = 0;
    for (bits, end) in h.zip(ends) {
        for (word, mut ones) in bits.into_iter().enumerate() {
            while ones != 0 {
                positions[index] = (32 * word as u32 + ones.trailing_zeros()) as u8;
                index += 1;
                ones &= ones - 1;
            }
        }
        *end = index as u8;
    }
}

/// The checks of HintBitUnpack (algorithm 21): whether the ω + k `bytes` are the one encoding of a
/// hint.
#[inline(never)]
pub(crate) fn is_hint(p: &Params, bytes: &[u8]) -> bool {
    let is_sorted = |i| ones_of_hint(p, bytes, i).is_some_and(|it| it.is_sorted_by(|a, b| a < b));
    if !(0..p.k).all(is_sorted) {
        return false;
    }
    let unused = &bytes[bytes[p.omega + p.k - 1].into()..p.omega];
    unused.iter().all(|&byte| byte == 0)
}

/// The positions of the ones in polynomial `i` of an encoded hint, if they are within it.
pub(crate) fn ones_of_hint<'a>(p: &Params, bytes: &'a [u8], i: usize) -> Option<&'a [u8]> {
    let (positions, ends) = bytes.split_at(p.omega);
    let start = i.checked_sub(1).map_or(0, |previous| ends[previous]);
    positions.get(start.into()..ends[i].into())
}
