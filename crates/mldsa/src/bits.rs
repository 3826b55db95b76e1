//! Fields of a fixed width as bytes, from the lowest bit up.

use crate::poly::Poly;

/// Eight coefficients fill a whole number of bytes.
pub(crate) const GROUP: usize = 8;
/// The words in a group of the widest coefficients, which have 20 bits.
const GROUP_WORDS: usize = 5;

/// SimpleBitPack (algorithm 16) of a group of fields, each of which must fit in `BITS`.
#[inline(always)]
pub(crate) fn pack_group<const BITS: usize>(fields: [i32; GROUP], bytes: &mut [u8; BITS]) {
    let mut words = [0; GROUP_WORDS];
    for (index, field) in fields.into_iter().enumerate() {
        let (word, shift) = (index * BITS / 32, index * BITS % 32);
        words[word] |= (field as u32) << shift;
        if shift + BITS > 32 {
            words[word + 1] = field as u32 >> (32 - shift);
        }
    }
    for (bytes, word) in bytes.chunks_mut(4).zip(words) {
        bytes.copy_from_slice(&word.to_le_bytes()[..bytes.len()]);
    }
}

/// SimpleBitUnpack (algorithm 18) of a group.
#[inline(always)]
pub(crate) fn unpack_group<const BITS: usize>(bytes: &[u8; BITS]) -> [i32; GROUP] {
    let mut words = [0; GROUP_WORDS];
    for (bytes, word) in bytes.chunks(4).zip(&mut words) {
        let mut padded = [0; 4];
        padded[..bytes.len()].copy_from_slice(bytes);
        *word = u32::from_le_bytes(padded);
    }
    let mut fields = [0; GROUP];
    for (index, field) in fields.iter_mut().enumerate() {
        let (word, shift) = (index * BITS / 32, index * BITS % 32);
        let mut value = words[word] >> shift;
        if shift + BITS > 32 {
            value |= words[word + 1] << (32 - shift);
        }
        *field = (value & ((1 << BITS) - 1)) as i32;
    }
    fields
}

/// Packs `field` of each coefficient.
#[inline(always)]
pub(crate) fn pack<const BITS: usize>(poly: &Poly, out: &mut [u8], field: impl Fn(i32) -> i32) {
    let groups = poly.0.as_chunks::<GROUP>().0;
    for (bytes, group) in out.as_chunks_mut::<BITS>().0.iter_mut().zip(groups) {
        let mut fields = *group;
        fields.iter_mut().for_each(|it| *it = field(*it));
        pack_group(fields, bytes);
    }
}

/// Unpacks whole groups, with `coefficient` applied to each field.
#[inline(always)]
pub(crate) fn unpack<const BITS: usize>(
    bytes: &[u8],
    out: &mut [i32],
    coefficient: impl Fn(i32) -> i32,
) {
    let groups = out.as_chunks_mut::<GROUP>().0;
    for (bytes, group) in bytes.as_chunks::<BITS>().0.iter().zip(groups) {
        for (out, field) in group.iter_mut().zip(unpack_group(bytes)) {
            *out = coefficient(field);
        }
    }
}
