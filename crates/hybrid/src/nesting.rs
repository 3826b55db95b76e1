//! The strong nesting itself (Ghinea et al., section 4), for any label and outer scheme.

use nestkey_ecc::p256;
use nestkey_mldsa::Level;
use sha2::{Digest, Sha256};

use crate::error::Error;

const DER_SEQUENCE: u8 = 0x30;
const DER_HEADER_LEN: usize = 2;

type Outcome<T> = Result<T, nestkey_mldsa::Error>;

pub(crate) fn sign(
    ecdsa: &p256::SecretKey,
    label: &[u8; 32],
    message: &[u8],
    hedge: Option<&[u8; 32]>,
    out: &mut [u8],
    sign_outer: impl FnOnce(&[&[u8]], &mut [u8]) -> Outcome<usize>,
) -> Result<usize, Error> {
    let inner = ecdsa.sign(&digest(label, message), hedge);
    let inner = inner.as_bytes();
    let halves = out.split_at_mut_checked(inner.len());
    let (inner_out, outer_out) = halves.ok_or(Error::BufferTooSmall)?;
    let outer_len = sign_outer(&[label, message, inner], outer_out)?;
    inner_out.copy_from_slice(inner);
    Ok(inner.len() + outer_len)
}

/// A public key and a signature, each cut into halves of the right lengths.
pub(crate) struct Signed<'a> {
    point: &'a [u8; p256::PUBLIC_KEY_LEN],
    outer_key: &'a [u8],
    inner: &'a [u8],
    outer: &'a [u8],
}

impl<'a> Signed<'a> {
    pub(crate) fn split(
        level: Level,
        outer_len: usize,
        public_key: &'a [u8],
        signature: &'a [u8],
    ) -> Result<Self, Error> {
        let (point, outer_key) = public_key
            .split_first_chunk()
            .filter(|(_, rest)| rest.len() == level.public_key_len())
            .ok_or(Error::KeyLength)?;
        let &[DER_SEQUENCE, content_len @ 0..0x80, ..] = signature else {
            return Err(Error::MalformedEcdsa);
        };
        let (inner, outer) = signature
            .split_at_checked(DER_HEADER_LEN + usize::from(content_len))
            .filter(|(_, outer)| outer.len() == outer_len)
            .ok_or(Error::SignatureLength)?;
        Ok(Self {
            point,
            outer_key,
            inner,
            outer,
        })
    }

    pub(crate) fn verify(
        &self,
        label: &[u8; 32],
        message: &[u8],
        verify_outer: impl FnOnce(&[u8], &[&[u8]], &[u8]) -> Outcome<()>,
    ) -> Result<(), Error> {
        p256::verify(self.point, &digest(label, message), self.inner)?;
        verify_outer(self.outer_key, &[label, message, self.inner], self.outer)?;
        Ok(())
    }
}

fn digest(label: &[u8; 32], message: &[u8]) -> [u8; 32] {
    let hash = Sha256::new_with_prefix(label).chain_update(message);
    hash.finalize().into()
}
