//! What one command leaves for the next: an assertion or a listing that has more to give
//! (section 6, "stateful commands").
//!
//! A session can hold hmac-secret's salts and shared secret, so commands work on it in place. Moving
//! a value leaves its bytes behind, and a value with padding or with an unused variant brings along
//! whatever lay on the stack. Deriving `IntoBytes` proves that it has neither.

use zerocopy::IntoBytes;
use zerocopy::little_endian::{U32, U64};

use super::extension::Authentication;
use crate::platform::Transport;
use crate::policy::credential::Cursor;
use crate::wire::auth_data::Flags;
use crate::wire::status::{Result, Status, require};

const TIMEOUT_MS: u64 = 30_000;

/// Where a request came from.
#[derive(Clone, Copy, PartialEq, Eq, IntoBytes)]
#[repr(C)]
pub(crate) struct Origin {
    transport: u8,
    channel: U32,
}

impl Origin {
    pub(crate) const fn new(transport: Transport, channel: u32) -> Self {
        Self {
            transport: transport as u8,
            channel: U32::new(channel),
        }
    }

    pub(crate) fn channel(self) -> u32 {
        self.channel.get()
    }

    pub(crate) fn is_nfc(self) -> bool {
        self.transport == Transport::Nfc as u8
    }
}

/// What there is more of.
#[derive(Clone, Copy, PartialEq, Eq, IntoBytes)]
#[repr(u8)]
pub(crate) enum Pending {
    Nothing,
    Assertions,
    RelyingParties,
    Passkeys,
}

#[derive(IntoBytes)]
#[repr(C)]
pub(crate) struct Session {
    /// The passkey or the relying party that was given last.
    pub(crate) cursor: Cursor,
    /// The rest of a getAssertion request, as each of its assertions needs it.
    pub(crate) client_data_hash: [u8; 32],
    pub(crate) flags: Flags,
    /// Whether the client named the credential, in an allowList.
    pub(crate) named: bool,
    pub(crate) extensions: Authentication,
    /// What the last command left for this one.
    resumable: Pending,
    /// What this command leaves for the next.
    kept: Pending,
    origin: Origin,
    deadline_ms: U64,
    /// No later command moves the deadline past this.
    limit_ms: U64,
}

impl Session {
    pub(crate) const NONE: Self = Self {
        cursor: Cursor::new(&[0; 32], false),
        client_data_hash: [0; 32],
        flags: Flags::NONE,
        named: false,
        extensions: Authentication::NONE,
        resumable: Pending::Nothing,
        kept: Pending::Nothing,
        origin: Origin::new(Transport::Usb, 0),
        deadline_ms: U64::ZERO,
        limit_ms: U64::MAX_VALUE,
    };

    /// Comes before each command. Only the channel that began a session may go on with it.
    pub(crate) fn begin_command(&mut self, origin: Origin) {
        if origin != self.origin {
            self.end();
        }
    }

    /// Lets a channel that was allocated just now go on with the assertions, since Safari allocates
    /// one for every command. A listing stays with its channel.
    pub(crate) fn hand_over(&mut self, origin: Origin) {
        if self.resumable == Pending::Assertions && origin.transport == self.origin.transport {
            self.origin = origin;
        }
    }

    /// Comes after each command, however it ended, and wipes a session that it did not keep.
    pub(crate) fn end_command(&mut self, origin: Origin, now_ms: u64) {
        self.resumable = core::mem::replace(&mut self.kept, Pending::Nothing);
        self.origin = origin;
        self.deadline_ms
            .set(self.limit_ms.get().min(now_ms + TIMEOUT_MS));
        if self.resumable == Pending::Nothing {
            self.end();
        }
    }

    /// Fails unless the last command left this.
    pub(crate) fn resume(&self, wanted: Pending) -> Result<()> {
        require(self.resumable == wanted, Status::NotAllowed)
    }

    /// The commands that go on with a session show no token, so it ends when the one that began it
    /// expires. Replacing that token takes another command, which ends the session too.
    pub(crate) fn limit(&mut self, token_expires_ms: u64) {
        self.limit_ms.set(token_expires_ms);
    }

    pub(crate) fn keep(&mut self, pending: Pending) {
        self.kept = pending;
    }

    #[inline(never)]
    pub(crate) fn end(&mut self) {
        *self = Self::NONE;
        zeroize::optimization_barrier(self);
    }

    pub(crate) fn end_tap(&mut self) {
        if self.origin.is_nfc() {
            self.end();
        }
    }

    pub(crate) fn expire(&mut self, now_ms: u64) {
        if self.resumable != Pending::Nothing && now_ms > self.deadline_ms.get() {
            self.end();
        }
    }
}
