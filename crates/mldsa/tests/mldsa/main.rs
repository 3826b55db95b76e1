//! The crate through its public functions, and against other implementations.

mod common;
mod contract;
mod der;
mod ml_dsa_crate;
mod mu;
mod pqcrypto;
#[cfg(feature = "round3")]
mod round3;
mod traits;
