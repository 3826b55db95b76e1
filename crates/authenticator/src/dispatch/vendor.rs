//! The hook through which a runner adds commands of its own.

use crate::keys::pin_protocol::AuthParam;
use crate::keys::random::Rng;
use crate::policy::pin::token::{Permissions, Token};
use crate::policy::prompt::Prompt;
use crate::vault::pin::Pin;
use crate::vault::{Error, Vault};
use crate::wire::MESSAGE_LEN;
use crate::wire::status::{self, Status};

/// Commands that a runner adds, for [`Authenticator::answer_with`](crate::Authenticator::answer_with).
///
/// It is offered each CTAP2 request whose command byte is in the range for vendors, 0x40 to 0xBF,
/// but for the core's own 0x41, 0x50 and 0x55. That is so even when the store is out of service.
/// It is offered nothing that came over NFC.
pub trait Vendor {
    /// Runs a command, or gives `None` if it is not one of this vendor's.
    ///
    /// It gives the length of what it has written to [`VendorRequest::response`], or else the
    /// CTAP status to answer with. CTAP leaves 0xF0 to 0xFF to vendors.
    fn run(
        &mut self,
        consent: &mut Consent,
        request: &mut VendorRequest,
    ) -> Option<Result<usize, u8>>;
}

/// No commands.
impl Vendor for () {
    fn run(&mut self, _: &mut Consent, _: &mut VendorRequest) -> Option<Result<usize, u8>> {
        None
    }
}

/// The commands of both. The first is asked first.
impl<A: Vendor, B: Vendor> Vendor for (&mut A, &mut B) {
    fn run(
        &mut self,
        consent: &mut Consent,
        request: &mut VendorRequest,
    ) -> Option<Result<usize, u8>> {
        let first = self.0.run(consent, request);
        first.or_else(|| self.1.run(consent, request))
    }
}

/// A vendor command's request, and the room for its response.
pub struct VendorRequest<'a> {
    pub(super) buffer: &'a mut [u8; MESSAGE_LEN],
    pub(super) len: usize,
    pub(super) channel: u32,
}

impl VendorRequest<'_> {
    /// The command byte and all that follows it.
    pub fn message(&self) -> &[u8] {
        &self.buffer[..self.len]
    }

    /// The channel that asked.
    pub fn channel(&self) -> u32 {
        self.channel
    }

    /// Where the response goes, after its status byte. Writing here overwrites the message.
    pub fn response(&mut self) -> &mut [u8] {
        &mut self.buffer[1..]
    }
}

/// The core's checks of the PIN and the button, on offer to a vendor command.
///
/// Each fails with the CTAP status to answer with. `param` is the number of a PIN/UV auth protocol
/// and a pinUvAuthParam, if the request has them.
pub struct Consent<'c, 'a> {
    pub(super) vault: &'c mut Vault<'a>,
    pub(super) rng: &'c mut Rng<'a>,
    pub(super) prompt: &'c mut Prompt<'a>,
    pub(super) token: &'c mut Token,
}

impl Consent<'_, '_> {
    /// If a PIN is set, demands that a token with the authenticatorConfig permission made `param`
    /// over the concatenation of `message`.
    ///
    /// Start `message` with 32 bytes of 0xFF and the command byte, as CTAP does, so that no other
    /// command's pinUvAuthParam can pass for this one's.
    pub fn verify_pin(&mut self, message: &[&[u8]], param: Option<(u8, &[u8])>) -> Result<(), u8> {
        let mut verify = || -> status::Result<()> {
            if !Pin::exists(self.vault)? {
                return Ok(());
            }
            let (protocol, mac) = param.ok_or(Status::PuatRequired)?;
            let param = AuthParam::new(protocol.into(), mac)?;
            self.token.verify(&param, message, Permissions::CONFIG)
        };
        Ok(verify()?)
    }

    /// Waits for a press of the button.
    pub fn await_press(&mut self) -> Result<(), u8> {
        Ok(self.prompt.await_press()?)
    }

    /// [`Self::verify_pin`], and then [`Self::await_press`].
    pub fn approve(&mut self, message: &[&[u8]], param: Option<(u8, &[u8])>) -> Result<(), u8> {
        self.verify_pin(message, param)?;
        self.await_press()
    }

    /// As [`Self::approve`], for a command that may be the only way to mend a key, such as an
    /// update. Where the key cannot check a PIN, a press alone does, within 10 s of plugging in.
    /// Later than that, the status is 0x30.
    ///
    /// That is so when the store is closed, worn out or from a later release, and when there is no
    /// noise to make a token from. A PIN that is blocked does not count, since a host can block it.
    pub fn approve_or_rescue(
        &mut self,
        message: &[&[u8]],
        param: Option<(u8, &[u8])>,
    ) -> Result<(), u8> {
        let cannot_check = match Pin::exists(self.vault) {
            Ok(exists) => exists && param.is_none() && self.rng.fill(&mut []).is_err(),
            Err(error) => matches!(error, Error::Damaged | Error::Newer | Error::Flash),
        };
        match cannot_check {
            true => self.prompt.require_replug()?,
            false => self.verify_pin(message, param)?,
        }
        self.await_press()
    }

    /// Lets a keepalive out, and fails if the host has cancelled. Call it every few milliseconds.
    pub fn checkpoint(&mut self) -> Result<(), u8> {
        Ok(self.prompt.checkpoint()?)
    }
}
