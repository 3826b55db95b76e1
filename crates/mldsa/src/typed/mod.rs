//! Keys and signatures as types, for the traits of RustCrypto's `signature` crate.

mod encoded;
#[cfg(feature = "pkcs8")]
mod from_der;
mod parameter_set;
mod signing_key;
mod verifying_key;

pub use encoded::Signature;
pub use parameter_set::{MlDsa44, MlDsa65, MlDsa87, ParameterSet};
pub use signing_key::SigningKey;
pub use verifying_key::VerifyingKey;

use crate::error::Error;
use crate::mu::MuHasher;

impl signature::digest::Update for MuHasher {
    fn update(&mut self, piece: &[u8]) {
        MuHasher::update(self, piece);
    }
}

impl From<Error> for signature::Error {
    fn from(_: Error) -> Self {
        Self::new()
    }
}
