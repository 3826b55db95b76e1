//! What can go wrong.

use core::fmt;

/// Why something could not be sealed or opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// These bytes are not a public recovery key.
    InvalidKey,
    /// This was not sealed under this key, has changed since, or does not follow the format.
    Damaged,
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::InvalidKey => "the recovery key is not valid",
            Self::Damaged => "the backup is damaged, or is for another recovery key",
        })
    }
}

impl core::error::Error for Error {}
