//! Why an operation did not finish.

use core::fmt;

use crate::checkpoint::Cancelled;

/// Why an operation did not finish.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The output buffer is shorter than the key or signature.
    BufferTooSmall,
    /// The workspace has fewer words than the operation needs, which [`Level`](crate::Level) says.
    WorkspaceTooSmall,
    /// The context is longer than 255 bytes.
    ContextTooLong,
    /// The signature is not one that this key made on this message and context.
    InvalidSignature,
    /// The workspace's checkpoint asked to stop.
    Cancelled,
    /// The bytes are not an ML-DSA key in the form that the function takes.
    InvalidKey,
    /// The private key is an expanded one, from which the seed cannot be recovered.
    KeyHasNoSeed,
}

impl From<Cancelled> for Error {
    fn from(_: Cancelled) -> Self {
        Self::Cancelled
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::BufferTooSmall => "the output buffer is too small",
            Self::WorkspaceTooSmall => "the workspace is too small for this level",
            Self::ContextTooLong => "the context is longer than 255 bytes",
            Self::InvalidSignature => "the signature is not valid",
            Self::Cancelled => "the operation was cancelled",
            Self::InvalidKey => "the bytes are not an ML-DSA key in the expected form",
            Self::KeyHasNoSeed => "the private key was saved without its seed",
        })
    }
}

impl core::error::Error for Error {}
