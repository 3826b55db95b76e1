//! A backup or a restore that is under way. Other clients' commands may come in between.
//!
//! It holds the file key, so it is changed in place and has no padding, as a session has none.

use nestkey_backup::FileKey;
use zerocopy::IntoBytes;
use zerocopy::little_endian::U64;

use super::session::Origin;
use crate::platform::Transport;
use crate::policy::backup::export::Export;
use crate::policy::backup::restore::Restore;
use crate::wire::status::{Result, Status, require};

const TIMEOUT_MS: u64 = 60_000;

/// What may come next.
#[derive(Clone, Copy, PartialEq, Eq, IntoBytes)]
#[repr(u8)]
pub(crate) enum Step {
    Nothing,
    Export,
    Confirm,
    Check,
    Approve,
    Write,
}

#[derive(IntoBytes)]
#[repr(C)]
pub(crate) struct Transfer {
    pub(crate) file_key: FileKey,
    pub(crate) export: Export,
    pub(crate) restore: Restore,
    step: Step,
    origin: Origin,
    deadline_ms: U64,
}

impl Transfer {
    pub(crate) const NONE: Self = Self {
        file_key: FileKey([0; 32]),
        export: Export::NONE,
        restore: Restore::NONE,
        step: Step::Nothing,
        origin: Origin::new(Transport::Usb, 0),
        deadline_ms: U64::ZERO,
    };

    /// Fails unless this is due from this channel.
    pub(crate) fn require(&self, step: Step, origin: Origin) -> Result<()> {
        require(
            (self.step, self.origin) == (step, origin),
            Status::InvalidSeq,
        )
    }

    pub(crate) fn go_on(&mut self, step: Step, origin: Origin, now_ms: u64) {
        (self.step, self.origin) = (step, origin);
        self.deadline_ms.set(now_ms + TIMEOUT_MS);
        if step == Step::Nothing {
            self.end();
        }
    }

    #[inline(never)]
    pub(crate) fn end(&mut self) {
        *self = Self::NONE;
        zeroize::optimization_barrier(self);
    }

    pub(crate) fn expire(&mut self, now_ms: u64) {
        if self.step != Step::Nothing && now_ms > self.deadline_ms.get() {
            self.end();
        }
    }
}
