//! The traits for verifying.

use signature::{DigestVerifier, MultipartVerifier, Verifier};

use super::encoded::Signature;
use super::parameter_set::{Bytes, ParameterSet};
use crate::error::Error;
use crate::mu::MuHasher;
use crate::workspace::Workspace;

/// A public key. It verifies with an empty context, in `WORDS` words of workspace on the stack.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VerifyingKey<P: ParameterSet, const WORDS: usize = 4096>(pub(super) P::PublicKey);

impl<P: ParameterSet, const WORDS: usize> VerifyingKey<P, WORDS> {
    fn in_workspace<T>(operation: impl FnOnce(&mut Workspace) -> T) -> T {
        const { assert!(WORDS >= P::LEVEL.min_verify_workspace(), "too few words") };
        operation(&mut Workspace::new(&mut [0; WORDS]))
    }
}

impl<P: ParameterSet, const WORDS: usize> AsRef<[u8]> for VerifyingKey<P, WORDS> {
    fn as_ref(&self) -> &[u8] {
        self.0.as_ref()
    }
}

impl<P: ParameterSet, const WORDS: usize> TryFrom<&[u8]> for VerifyingKey<P, WORDS> {
    type Error = Error;

    fn try_from(bytes: &[u8]) -> Result<Self, Error> {
        Bytes::from_slice(bytes).map(Self).ok_or(Error::InvalidKey)
    }
}

impl<P: ParameterSet, const WORDS: usize> Verifier<Signature<P>> for VerifyingKey<P, WORDS> {
    fn verify(&self, message: &[u8], signature: &Signature<P>) -> signature::Result<()> {
        self.multipart_verify(&[message], signature)
    }
}

impl<P: ParameterSet, const WORDS: usize> MultipartVerifier<Signature<P>>
    for VerifyingKey<P, WORDS>
{
    fn multipart_verify(&self, parts: &[&[u8]], signature: &Signature<P>) -> signature::Result<()> {
        let (key, signature) = (self.as_ref(), signature.as_ref());
        Ok(Self::in_workspace(|workspace| {
            crate::verify(P::LEVEL, key, parts, b"", signature, workspace)
        })?)
    }
}

impl<P: ParameterSet, const WORDS: usize> DigestVerifier<MuHasher, Signature<P>>
    for VerifyingKey<P, WORDS>
{
    fn verify_digest<F: Fn(&mut MuHasher) -> signature::Result<()>>(
        &self,
        feed: F,
        signature: &Signature<P>,
    ) -> signature::Result<()> {
        let (key, signature) = (self.as_ref(), signature.as_ref());
        let mu = mu_of(key, feed)?;
        Ok(Self::in_workspace(|workspace| {
            crate::verify_mu(P::LEVEL, key, &mu, signature, workspace)
        })?)
    }
}

/// μ for the message that `feed` writes.
pub(super) fn mu_of(
    public_key: &[u8],
    feed: impl Fn(&mut MuHasher) -> signature::Result<()>,
) -> signature::Result<[u8; 64]> {
    let mut hasher = MuHasher::new(public_key, b"")?;
    feed(&mut hasher)?;
    Ok(hasher.finish())
}
