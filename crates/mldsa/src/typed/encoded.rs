//! A signature that owns its bytes.

use signature::SignatureEncoding;

use super::parameter_set::{Bytes, ParameterSet};

/// A signature, as FIPS 204 encodes it. Only its length is checked before it is verified.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature<P: ParameterSet>(pub(super) P::Signature);

impl<P: ParameterSet> AsRef<[u8]> for Signature<P> {
    fn as_ref(&self) -> &[u8] {
        self.0.as_ref()
    }
}

impl<P: ParameterSet> TryFrom<&[u8]> for Signature<P> {
    type Error = signature::Error;

    fn try_from(bytes: &[u8]) -> signature::Result<Self> {
        (Bytes::from_slice(bytes).map(Self)).ok_or_else(signature::Error::new)
    }
}

impl<P: ParameterSet<Signature = [u8; LEN]>, const LEN: usize> From<Signature<P>> for [u8; LEN] {
    fn from(signature: Signature<P>) -> Self {
        signature.0
    }
}

impl<P: ParameterSet> SignatureEncoding for Signature<P>
where
    Self: TryInto<P::Signature>,
{
    type Repr = P::Signature;
}
