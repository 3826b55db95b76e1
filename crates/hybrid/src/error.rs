//! Why an operation failed.

use core::fmt;

/// Why a signature was not made, or not accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The COSE key is not one CBOR map with key type AKP, an algorithm and a public key.
    MalformedCoseKey,
    /// The COSE key's algorithm is not a hybrid.
    UnknownAlgorithm,
    /// The public key's length is not that of its level.
    KeyLength,
    /// The P-256 half of the public key is not an uncompressed point on the curve.
    InvalidPoint,
    /// The ML-DSA half of the signature does not have the length of the key's level.
    SignatureLength,
    /// The ECDSA half is not the strict DER encoding of two integers in range.
    MalformedEcdsa,
    /// The ECDSA half does not verify.
    BadEcdsa,
    /// The ML-DSA half does not verify.
    BadMlDsa,
    /// The P-256 scalar is zero, or not below the group order.
    InvalidSecret,
    /// The output buffer is shorter than the key or signature.
    BufferTooSmall,
    /// The workspace has fewer words than the operation needs, which [`Level`](crate::Level) says.
    WorkspaceTooSmall,
    /// The workspace's checkpoint asked to stop.
    Cancelled,
}

impl From<nestkey_ecc::Error> for Error {
    fn from(error: nestkey_ecc::Error) -> Self {
        match error {
            nestkey_ecc::Error::InvalidSecret => Self::InvalidSecret,
            nestkey_ecc::Error::InvalidPoint => Self::InvalidPoint,
            nestkey_ecc::Error::MalformedSignature => Self::MalformedEcdsa,
            _ => Self::BadEcdsa,
        }
    }
}

impl From<nestkey_mldsa::Error> for Error {
    fn from(error: nestkey_mldsa::Error) -> Self {
        use nestkey_mldsa::Error as MlDsa;
        match error {
            MlDsa::BufferTooSmall => Self::BufferTooSmall,
            MlDsa::WorkspaceTooSmall => Self::WorkspaceTooSmall,
            MlDsa::Cancelled => Self::Cancelled,
            _ => Self::BadMlDsa,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::MalformedCoseKey => "not a COSE key of type AKP with an algorithm and a key",
            Self::UnknownAlgorithm => "the COSE key's algorithm is not a hybrid",
            Self::KeyLength => "the public key's length is not that of its level",
            Self::InvalidPoint => "the P-256 key is not an uncompressed point on the curve",
            Self::SignatureLength => "the signature's length is not that of the key's level",
            Self::MalformedEcdsa => "the ECDSA half is not strict DER of two integers in range",
            Self::BadEcdsa => "the ECDSA half does not verify",
            Self::BadMlDsa => "the ML-DSA half does not verify",
            Self::InvalidSecret => "the P-256 scalar is out of range",
            Self::BufferTooSmall => "the output buffer is too small",
            Self::WorkspaceTooSmall => "the workspace is too small for this level",
            Self::Cancelled => "the operation was cancelled",
        })
    }
}

impl core::error::Error for Error {}
