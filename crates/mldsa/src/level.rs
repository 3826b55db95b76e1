//! The three parameter sets as a caller sees them.

use crate::layout;
use crate::params::{ML_DSA_44, ML_DSA_65, ML_DSA_87, Params};

/// A parameter set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// ML-DSA-44, security category 2.
    MlDsa44,
    /// ML-DSA-65, security category 3.
    MlDsa65,
    /// ML-DSA-87, security category 5.
    MlDsa87,
}

impl Level {
    pub(crate) const ALL: [Self; 3] = [Self::MlDsa44, Self::MlDsa65, Self::MlDsa87];

    /// The bytes in a public key.
    pub const fn public_key_len(self) -> usize {
        self.params().public_key_len()
    }

    /// The bytes in a signature.
    pub const fn signature_len(self) -> usize {
        self.params().signature_len()
    }

    /// The fewest words of workspace that verify a signature.
    pub const fn min_verify_workspace(self) -> usize {
        layout::WORDS_FOR_ONE_POLY
    }

    /// The fewest words of workspace that compute a public key. Verification works in them too.
    pub const fn min_public_key_workspace(self) -> usize {
        layout::MIN_WORDS_FOR_ONE_PRODUCT
    }

    /// The fewest words of workspace that sign. The other operations work in them too.
    pub const fn min_sign_workspace(self) -> usize {
        layout::min_words_for_signing(self.params())
    }

    /// A small workspace for every operation, and the one to choose unless RAM is very short.
    ///
    /// Only signing gets faster with more. With fewer words, down to its own least, an operation
    /// computes again what it has no room to keep, and takes up to about 70% longer.
    pub const fn min_workspace(self) -> usize {
        match self {
            Self::MlDsa44 => 1792,
            Self::MlDsa65 => 2304,
            Self::MlDsa87 => 2816,
        }
    }

    /// The words of workspace beyond which nothing gets faster.
    pub const fn max_workspace(self) -> usize {
        layout::max_words(self.params())
    }

    pub(crate) const fn params(self) -> &'static Params {
        match self {
            Self::MlDsa44 => &ML_DSA_44,
            Self::MlDsa65 => &ML_DSA_65,
            Self::MlDsa87 => &ML_DSA_87,
        }
    }
}
