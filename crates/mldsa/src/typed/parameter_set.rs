//! The levels as types, which give keys and signatures their sizes.

use core::fmt::Debug;

use crate::level::Level;

/// [`MlDsa44`], [`MlDsa65`] or [`MlDsa87`].
pub trait ParameterSet: Sizes + Copy + Debug + Eq + 'static {
    /// The same, for the functions that take it as a value.
    const LEVEL: Level;
}

/// Users cannot name this, so they cannot add a parameter set.
#[allow(unreachable_pub)]
pub trait Sizes {
    type PublicKey: Bytes;
    type Signature: Bytes;
}

#[allow(unreachable_pub)]
pub trait Bytes: AsRef<[u8]> + AsMut<[u8]> + Clone + Debug + Eq + Send + Sync + 'static {
    const ZERO: Self;

    fn from_slice(bytes: &[u8]) -> Option<Self>;
}

impl<const LEN: usize> Bytes for [u8; LEN] {
    const ZERO: Self = [0; LEN];

    fn from_slice(bytes: &[u8]) -> Option<Self> {
        bytes.try_into().ok()
    }
}

macro_rules! parameter_set {
    ($name:ident, $doc:literal) => {
        #[doc = $doc]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct $name;

        impl ParameterSet for $name {
            const LEVEL: Level = Level::$name;
        }

        impl Sizes for $name {
            type PublicKey = [u8; Level::$name.public_key_len()];
            type Signature = [u8; Level::$name.signature_len()];
        }
    };
}

parameter_set!(MlDsa44, "ML-DSA-44, as a type.");
parameter_set!(MlDsa65, "ML-DSA-65, as a type.");
parameter_set!(MlDsa87, "ML-DSA-87, as a type.");
