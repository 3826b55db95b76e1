//! What tests and fuzz targets of the whole authenticator share.

#![forbid(unsafe_code)]

pub mod backup;
pub mod client;
pub mod hid;
pub mod key;
pub mod nfc;
pub mod pin;
pub mod wire;
