//! Why a key or a signature was refused.

/// Why a key or a signature was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The secret scalar is zero, or not below the group order.
    InvalidSecret,
    /// The public key is not an uncompressed point on the curve or, for X25519, has a small order.
    InvalidPoint,
    /// The signature is not the strict DER encoding of two integers in range.
    MalformedSignature,
    /// The signature was not made over this message with this key.
    BadSignature,
}

impl core::fmt::Display for Error {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.write_str(match self {
            Self::InvalidSecret => "the secret scalar is out of range",
            Self::InvalidPoint => "the public key is not a valid point of the curve",
            Self::MalformedSignature => "the signature is not strict DER of two integers in range",
            Self::BadSignature => "the signature does not match the message and the key",
        })
    }
}

impl core::error::Error for Error {}
