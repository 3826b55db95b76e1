//! The commands, a file for each. Section numbers are those of CTAP 2.3.
//!
//! There is one buffer. A command first takes from the request all that it needs, and then writes
//! its response over it. No command uses another: what they have in common is in [`shared`].

pub(crate) mod backup;
pub(crate) mod client_pin;
pub(crate) mod config;
pub(crate) mod credential_management;
pub(crate) mod describe;
pub(crate) mod get_assertion;
pub(crate) mod get_info;
pub(crate) mod large_blobs;
pub(crate) mod make_credential;
pub(crate) mod reset;
pub(crate) mod shared;
pub(crate) mod u2f;
