//! The dispatch layer. It owns all that outlives a command, and lends each command only the parts
//! that the command uses.

mod ctap2;
#[cfg(feature = "unstable-test-key")]
mod test_key;
mod vendor;

use nestkey_ctaphid::{Protocol, Request};
pub use vendor::{Consent, Vendor, VendorRequest};
use zeroize::Zeroize;

use crate::command::shared::session::{Origin, Session};
use crate::command::shared::transfer::Transfer;
use crate::command::shared::upload::Upload;
use crate::command::u2f;
use crate::keys::random::{Drbg, Rng};
use crate::platform::{Activity, Config, Firmware, Platform, SharedLink, Transport};
use crate::policy::credential::master_key;
use crate::policy::nfc::{self, Nfc};
use crate::policy::pin::PinUvAuth;
use crate::policy::prompt::{Presence, Prompt};
use crate::vault::Vault;
use crate::wire::MESSAGE_LEN;
use crate::wire::status::Status;

/// All that the key remembers between commands and forgets when it is unplugged.
pub struct Authenticator {
    firmware: Firmware,
    config: &'static Config,
    started: bool,
    drbg: Drbg,
    presence: Presence,
    auth: PinUvAuth,
    session: Session,
    upload: Upload,
    transfer: Transfer,
}

/// The platform and the key's memory, in the parts that commands take. It never leaves this layer.
struct Loan<'a> {
    vault: Vault<'a>,
    rng: Rng<'a>,
    prompt: Prompt<'a>,
    auth: &'a mut PinUvAuth,
    session: &'a mut Session,
    upload: &'a mut Upload,
    transfer: &'a mut Transfer,
    firmware: &'a Firmware,
    config: &'a Config,
}

impl<'a> Loan<'a> {
    fn consent(&mut self) -> Consent<'_, 'a> {
        Consent {
            vault: &mut self.vault,
            rng: &mut self.rng,
            prompt: &mut self.prompt,
            token: &mut self.auth.token,
        }
    }
}

impl Authenticator {
    /// A key that has just been plugged in.
    pub const fn new(firmware: Firmware) -> Self {
        Self::with_config(firmware, &Config::DEFAULT)
    }

    /// As [`Self::new`], with a maker's own choices.
    pub const fn with_config(firmware: Firmware, config: &'static Config) -> Self {
        Self {
            firmware,
            config,
            started: false,
            drbg: Drbg::new(),
            presence: Presence::new(),
            auth: PinUvAuth::new(),
            session: Session::NONE,
            upload: Upload::NONE,
            transfer: Transfer::NONE,
        }
    }

    /// Runs a request, writes the response over it, and returns the response's length.
    pub fn answer(&mut self, platform: &mut Platform, request: &mut Request) -> usize {
        self.answer_with(platform, request, &mut ())
    }

    /// As [`Self::answer`], for a runner that has commands of its own.
    pub fn answer_with(
        &mut self,
        platform: &mut Platform,
        request: &mut Request,
        vendor: &mut dyn Vendor,
    ) -> usize {
        let (channel, len) = (request.channel(), request.message().len());
        if request.is_on_new_channel() {
            self.session
                .hand_over(Origin::new(platform.link.transport(), channel));
        }
        match request.protocol() {
            Protocol::Ctap2 => self.ctap2_with(platform, channel, request.buffer(), len, vendor),
            Protocol::U2f => self.u2f(platform, channel, request.buffer(), len),
        }
    }

    /// As [`Self::answer`], for a CTAP2 request of `len` bytes that came by another transport.
    ///
    /// `channel` tells that transport's clients apart. One that has no channels always gives zero.
    pub fn ctap2(
        &mut self,
        platform: &mut Platform,
        channel: u32,
        buffer: &mut [u8; MESSAGE_LEN],
        len: usize,
    ) -> usize {
        self.ctap2_with(platform, channel, buffer, len, &mut ())
    }

    /// As [`Self::ctap2`], for a runner that has commands of its own.
    pub fn ctap2_with(
        &mut self,
        platform: &mut Platform,
        channel: u32,
        buffer: &mut [u8; MESSAGE_LEN],
        len: usize,
        vendor: &mut dyn Vendor,
    ) -> usize {
        let origin = Origin::new(platform.link.transport(), channel);
        let mut outcome = match self.is_open(platform) {
            true => self.lend(platform, |it| ctap2::run(it, vendor, origin, buffer, len)),
            false => Err(Status::NotAllowed as u8),
        };
        // A runner stops waiting for noise when the host cancels, which is no fault of the source.
        if outcome == Err(Status::EntropyFailed as u8)
            && platform.link.checkpoint(Activity::Processing).is_err()
            && self.drbg.take_starvation()
        {
            outcome = Err(Status::KeepaliveCancel as u8);
        }
        self.session.end_command(origin, platform.clock.now_ms());
        if outcome.is_err() {
            buffer.zeroize();
        }
        buffer[0] = outcome.err().unwrap_or(0);
        1 + outcome.unwrap_or(0)
    }

    /// As [`Self::answer`], for a U2F request of `len` bytes that came by another transport.
    #[inline(never)]
    pub fn u2f(
        &mut self,
        platform: &mut Platform,
        _channel: u32,
        buffer: &mut [u8; MESSAGE_LEN],
        len: usize,
    ) -> usize {
        self.session.end();
        if !self.is_open(platform) {
            return u2f::refuse(buffer);
        }
        self.lend(platform, |it| {
            u2f::run(&mut it.vault, &mut it.rng, &mut it.prompt, buffer, len)
        })
    }

    /// Call once at power-up, and then several times a second between commands. It makes a new
    /// key's secrets, and wipes tokens and ends prompts whose time is up.
    #[inline(never)]
    pub fn idle(&mut self, platform: &mut Platform) {
        if core::mem::replace(&mut self.started, true) {
            return self.expire(platform);
        }
        self.lend(platform, |it| {
            // A failure is met again by the first command that needs a secret.
            let _ = it.rng.fill(&mut []);
            let _ = master_key(&mut it.vault, &mut it.rng);
        });
    }

    /// Whether the key has stopped making credentials because of its noise source: for good if that
    /// has failed its health tests, or else until it delivers again.
    pub fn entropy_has_failed(&self) -> bool {
        self.drbg.lacks_noise()
    }

    /// How many wrong PINs have come in a row. After three, the key must be plugged in anew.
    ///
    /// A runner that can restart without being unplugged keeps this after each command, before it
    /// responds, somewhere that outlasts the restart. It gives it back to [`Self::resume`].
    pub fn wrong_pins(&self) -> u8 {
        self.auth.mismatches
    }

    /// Says, before the first command, that this start was a restart and not a plugging in. It
    /// then allows neither a reset nor three more guesses at the PIN.
    pub fn resume(&mut self, wrong_pins: u8) {
        self.auth.mismatches = wrong_pins;
        self.presence.set_plugged_in(None);
    }

    /// Says, between commands, that a key with power of its own has just been plugged in anew. It
    /// forgets its tokens and all unfinished work, takes PINs again, and allows a reset for 10 s.
    pub fn replug(&mut self, platform: &mut Platform) {
        self.auth.forget_hosts();
        self.auth.mismatches = 0;
        self.session.end();
        self.upload.end();
        self.transfer.end();
        self.presence.expire(platform.user, u64::MAX);
        self.presence.renew_throttles();
        self.presence.set_plugged_in(Some(platform.clock.now_ms()));
    }

    /// What the key offers over NFC. This reads the store, so a runner with a radio asks only at
    /// power-up, after it mounts the store anew, and after each command.
    #[inline(never)]
    pub fn nfc(&self, platform: &mut Platform) -> Nfc {
        nfc::offer(&mut Vault::new(platform.records, &|| {}), self.config)
    }

    /// Says, between commands, that an NFC reader has let go of the key. The key forgets that
    /// reader's token, its key agreement and its unfinished work, and nothing of USB's.
    #[inline(never)]
    pub fn end_tap(&mut self) {
        self.auth.end_tap();
        self.session.end_tap();
        self.upload.end_tap();
    }

    /// [`Consent::approve`], for a command that a runner serves without the [`Vendor`] hook.
    ///
    /// # Errors
    /// The CTAP status to answer with.
    pub fn approve(
        &mut self,
        platform: &mut Platform,
        message: &[&[u8]],
        param: Option<(u8, &[u8])>,
    ) -> Result<(), u8> {
        self.with_consent(platform, |consent| consent.approve(message, param))
    }

    /// Lends the core's checks to a command that a runner serves without the [`Vendor`] hook.
    pub fn with_consent<T>(
        &mut self,
        platform: &mut Platform,
        command: impl FnOnce(&mut Consent) -> T,
    ) -> T {
        self.session.end();
        self.lend(platform, |it| command(&mut it.consent()))
    }

    /// False over NFC while that is off, even if the runner's radio is not.
    fn is_open(&self, platform: &mut Platform) -> bool {
        platform.link.transport() != Transport::Nfc || self.nfc(platform) != Nfc::Off
    }

    /// Drops whatever has timed out, so that no command can see it.
    #[inline(never)]
    fn expire(&mut self, platform: &mut Platform) {
        let now_ms = platform.clock.now_ms();
        self.auth.token.expire(now_ms);
        self.session.expire(now_ms);
        self.transfer.expire(now_ms);
        self.presence.expire(platform.user, now_ms);
    }

    fn lend<T>(&mut self, platform: &mut Platform, work: impl FnOnce(&mut Loan) -> T) -> T {
        self.expire(platform);
        self.auth.serve(platform.link.transport());
        let link = &SharedLink::new(platform.link);
        let keepalive = &|| _ = link.checkpoint(Activity::Processing);
        let (user, clock) = (&mut *platform.user, &mut *platform.clock);
        work(&mut Loan {
            vault: Vault::new(platform.records, keepalive),
            rng: Rng::new(&mut self.drbg, platform.entropy),
            prompt: Prompt::new(&mut self.presence, link, user, clock, self.config),
            auth: &mut self.auth,
            session: &mut self.session,
            upload: &mut self.upload,
            transfer: &mut self.transfer,
            firmware: &self.firmware,
            config: self.config,
        })
    }
}
