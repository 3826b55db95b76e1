//! An ECDSA signature as a DER sequence of two integers. All of it is public.
//!
//! A general DER library takes 7 kB of flash for this.

use crate::integer::{self, Limbs};

/// The bytes in the longest signature.
pub const MAX_SIGNATURE_LEN: usize = 72;

const SEQUENCE: u8 = 0x30;
const INTEGER: u8 = 0x02;
/// A tag, and a length that is below 128.
const HEADER_LEN: usize = 2;

/// An ECDSA signature in DER.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature([u8; MAX_SIGNATURE_LEN]);

impl Signature {
    /// Takes an r and an s that are not zero.
    #[inline(never)]
    pub(crate) fn encode(integers: [&Limbs; 2]) -> Self {
        let (mut der, mut end) = ([0; MAX_SIGNATURE_LEN], HEADER_LEN);
        for value in integers {
            let bytes = integer::to_be_bytes(value);
            let digits = &bytes[bytes.iter().take_while(|&&byte| byte == 0).count()..];
            // A zero goes before a top bit that would read as a sign.
            let len = digits.len() + usize::from(digits[0] >> 7);
            [der[end], der[end + 1]] = [INTEGER, len as u8];
            end += HEADER_LEN + len;
            der[end - digits.len()..end].copy_from_slice(digits);
        }
        [der[0], der[1]] = [SEQUENCE, (end - HEADER_LEN) as u8];
        Self(der)
    }

    /// The encoding, of at most [`MAX_SIGNATURE_LEN`] bytes.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0[..HEADER_LEN + usize::from(self.0[1])]
    }
}

/// r and s, if `der` is the one encoding of two integers above zero and below 2²⁵⁶.
pub(crate) fn decode(der: &[u8]) -> Option<[Limbs; 2]> {
    let mut rest = der.get(HEADER_LEN..)?;
    let (r, s) = (take_integer(&mut rest)?, take_integer(&mut rest)?);
    // Whatever is lax about the input makes it differ from this.
    (Signature::encode([&r, &s]).as_bytes() == der).then_some([r, s])
}

fn take_integer(rest: &mut &[u8]) -> Option<Limbs> {
    let len = rest.split_off(..HEADER_LEN)?[1];
    let digits = rest.split_off(..usize::from(len))?;
    let mut bytes = [0; 32];
    for (byte, digit) in bytes.iter_mut().rev().zip(digits.iter().rev()) {
        *byte = *digit;
    }
    (bytes != [0; 32]).then(|| integer::from_be_bytes(&bytes))
}
