//! The keys layer: algorithms, signatures, derived secrets and random bytes. It knows nothing of
//! the store.

pub(crate) mod algorithm;
pub(crate) mod kdf;
pub(crate) mod pin_protocol;
pub(crate) mod random;
pub(crate) mod self_test;
pub(crate) mod signer;
