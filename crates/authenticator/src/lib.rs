//! A CTAP 2.3 and U2F authenticator that knows nothing of its platform.
//!
//! A runner keeps one [`Authenticator`], and hands it each message together with a [`Platform`].
//! The response is written over the request. A command needs about 53 kB of stack, and no heap.
//! It leaves secrets on that stack, so the runner must zero it after each command.
//!
//! A maker's choices go in a [`Config`], and a runner's own commands in a [`Vendor`].
//! `examples/port.rs` is a whole port to a new platform.
//!
//! ```
//! use nestkey_authenticator::{Authenticator, Platform};
//! use nestkey_ctaphid::{Request, Transport};
//!
//! fn serve(key: &mut Authenticator, platform: &mut Platform, transport: &mut Transport) {
//!     key.idle(platform);
//!     if let Some(mut request) = transport.take_request() {
//!         let len = key.answer(platform, &mut request);
//!         transport.respond(request, len);
//!     }
//! }
//! ```

#![no_std]
#![forbid(unsafe_code)]

// The layers, from the top. Each uses only those after it.
mod dispatch;

mod command;

mod policy;

mod vault;

mod keys;

mod wire;

mod platform;

pub use dispatch::{Authenticator, Consent, Vendor, VendorRequest};
pub use keys::self_test::self_test;
#[doc(hidden)] // For the benchmark.
pub use keys::signer::WORKSPACE_WORDS;
pub use platform::{
    Activity, Cancelled, Clock, Config, Entropy, EntropyUnavailable, Firmware, Link, Platform,
    Tier, Transport, User,
};
pub use policy::nfc::Nfc;
