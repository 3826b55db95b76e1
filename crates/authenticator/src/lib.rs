//! A CTAP 2.3 and U2F authenticator that knows nothing of its platform.
//!
//! A runner keeps one [`Authenticator`], and hands it each message together with a [`Platform`].
//! The response is written over the request. A command needs about 53 kB of stack, and no heap.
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

mod algorithm;
mod attestation;
mod auth_data;
mod cbor;
mod command;
mod context;
mod credential;
mod extension;
mod kdf;
mod passkey;
mod pin;
mod platform;
mod random;
mod session;
mod settings;
mod signer;
mod status;
mod stored;
mod throttle;
mod u2f;

use nestkey_ctaphid::{MESSAGE_LEN, Protocol, Request};
pub use platform::{
    Activity, Cancelled, Clock, Entropy, EntropyUnavailable, Firmware, Link, Platform, Tier, User,
};
#[doc(hidden)] // For the benchmark.
pub use signer::WORKSPACE_WORDS;
use zeroize::Zeroize;

use crate::context::{Context, State};
use crate::pin::token::Permissions;

/// The model of key that getInfo and attestations name. Change it if you change what the key does.
const AAGUID: [u8; 16] = *b"\x6e\x65\x73\x74\x6b\x65\x49\x79\x9c\x41\x7d\x0b\xe2\x58\xa6\x13";

/// All that the key remembers between commands and forgets when it is unplugged.
pub struct Authenticator(State);

impl Authenticator {
    /// A key that has just been plugged in.
    pub const fn new(firmware: Firmware) -> Self {
        Self(State::new(firmware))
    }

    /// Runs a request, writes the response over it, and returns the response's length.
    pub fn answer(&mut self, platform: &mut Platform, request: &mut Request) -> usize {
        let (channel, len) = (request.channel(), request.message().len());
        match request.protocol() {
            Protocol::Ctap2 => self.ctap2(platform, channel, request.buffer(), len),
            Protocol::U2f => self.u2f(platform, channel, request.buffer(), len),
        }
    }

    /// As [`Self::answer`], for a CTAP2 request of `len` bytes that came by another transport.
    pub fn ctap2(
        &mut self,
        platform: &mut Platform,
        channel: u32,
        buffer: &mut [u8; MESSAGE_LEN],
        len: usize,
    ) -> usize {
        let mut context = Context::new(platform, &mut self.0, channel);
        let (status, len) = match command::run(&mut context, buffer, len) {
            Ok(len) => (0, len),
            Err(status) => {
                buffer.zeroize();
                (status as u8, 0)
            }
        };
        buffer[0] = status;
        1 + len
    }

    /// As [`Self::answer`], for a U2F request of `len` bytes that came by another transport.
    pub fn u2f(
        &mut self,
        platform: &mut Platform,
        channel: u32,
        buffer: &mut [u8; MESSAGE_LEN],
        len: usize,
    ) -> usize {
        u2f::run(
            &mut Context::new(platform, &mut self.0, channel),
            buffer,
            len,
        )
    }

    /// Call once at power-up, and then several times a second between commands. It makes a new
    /// key's secrets, and wipes tokens and ends prompts whose time is up.
    pub fn idle(&mut self, platform: &mut Platform) {
        let mut context = Context::new(platform, &mut self.0, 0);
        if !core::mem::replace(&mut context.state.started, true) {
            // A failure is met again by the first command that needs a secret.
            let _ = context.random(&mut []);
            let _ = credential::MasterKey::load(&mut context);
        }
    }

    /// Whether the key has stopped making credentials because its noise source is unsound.
    pub fn entropy_has_failed(&self) -> bool {
        self.0.random.has_failed()
    }

    /// Gets the owner's consent to a command of the runner's own: a press and, if a PIN is set,
    /// `proof` over `message` by a token with the authenticatorConfig permission.
    ///
    /// `proof` is a PIN protocol's number and a pinUvAuthParam.
    ///
    /// # Errors
    /// The CTAP status to answer with.
    pub fn approve(
        &mut self,
        platform: &mut Platform,
        message: &[&[u8]],
        proof: Option<(u8, &[u8])>,
    ) -> Result<(), u8> {
        let context = &mut Context::new(platform, &mut self.0, 0);
        context.state.session.end();
        let mut approve = || {
            if pin::Pin::load(context)?.is_set() {
                let (protocol, proof) = proof.ok_or(status::Status::PuatRequired)?;
                let proof = pin::protocol::Proof::new(protocol.into(), proof)?;
                context.check_token(&proof, message, Permissions::CONFIG)?;
            }
            context.await_press()
        };
        approve().map_err(|status| status as u8)
    }
}
