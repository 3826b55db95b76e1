//! All the waiting that a command does: for the user's presence, and for the throttle. The host
//! gets keepalives meanwhile, and can cancel.

use super::throttle::Throttle;
use crate::platform::{Activity, Clock, Config, SharedLink, User};
use crate::wire::status::{Result, Status, require};

/// How often a wait looks at the button and the link.
const POLL_MS: u32 = 2;
/// A U2F prompt ends when its host has not asked again for this long.
const U2F_TIMEOUT_MS: u64 = 2_000;
/// What takes a hand on the plug must be asked for this soon after plugging in.
const PLUG_WINDOW_MS: u64 = 10_000;

/// Far longer than anyone presses to log in.
const LONG_PRESS_MS: u32 = 3_000;

/// What prompts remember from one command to the next.
pub(crate) struct Presence {
    throttle: Throttle,
    /// For the signatures that taps approve, each of which may write the counter. It is apart from
    /// the other, so that a stranger's taps cannot make the owner's PIN wait.
    tap_throttle: Throttle,
    /// The first moment at which the key no longer counts as just plugged in.
    window_ends_ms: u64,
    /// A digest of the U2F request that is waiting for a press, so that no other one can use it.
    u2f_request: [u8; 32],
    /// Zero unless there is such a request.
    u2f_deadline_ms: u64,
}

impl Presence {
    /// For a key that was plugged in at time zero.
    pub(crate) const fn new() -> Self {
        Self {
            throttle: Throttle::new(),
            tap_throttle: Throttle::new(),
            window_ends_ms: PLUG_WINDOW_MS + 1,
            u2f_request: [0; 32],
            u2f_deadline_ms: 0,
        }
    }

    /// Notes when the key was plugged in, or with `None` that it was long ago.
    pub(crate) fn set_plugged_in(&mut self, at_ms: Option<u64>) {
        self.window_ends_ms = at_ms.map_or(0, |at_ms| at_ms + PLUG_WINDOW_MS + 1);
    }

    /// Gives both limits on writes a whole burst, as power-up does.
    pub(crate) fn renew_throttles(&mut self) {
        (self.throttle, self.tap_throttle) = (Throttle::new(), Throttle::new());
    }

    /// Ends a U2F prompt whose host has stopped asking.
    pub(crate) fn expire(&mut self, user: &mut dyn User, now_ms: u64) {
        if (1..now_ms).contains(&self.u2f_deadline_ms) {
            self.u2f_deadline_ms = 0;
            user.end_prompt();
        }
    }
}

/// The user, the clock and the link, for the length of one command.
pub(crate) struct Prompt<'a> {
    presence: &'a mut Presence,
    link: &'a SharedLink<'a>,
    user: &'a mut dyn User,
    clock: &'a mut dyn Clock,
    config: &'a Config,
    /// When the wait for a press times out. Zero unless this command is asking for one.
    deadline_ms: u64,
}

impl<'a> Prompt<'a> {
    pub(crate) fn new(
        presence: &'a mut Presence,
        link: &'a SharedLink<'a>,
        user: &'a mut dyn User,
        clock: &'a mut dyn Clock,
        config: &'a Config,
    ) -> Self {
        Self {
            presence,
            link,
            user,
            clock,
            config,
            deadline_ms: 0,
        }
    }

    pub(crate) fn now_ms(&mut self) -> u64 {
        self.clock.now_ms()
    }

    /// Fails unless the key was plugged in just now, which no program can arrange.
    pub(crate) fn require_replug(&mut self) -> Result<()> {
        let in_time = self.now_ms() < self.presence.window_ends_ms;
        require(in_time, Status::NotAllowed)
    }

    /// Where a cancel ends the command, and where keepalives learn what to say.
    pub(crate) fn checkpoint(&mut self) -> Result<()> {
        let waiting = self.deadline_ms != 0 && !self.user.pressed();
        Ok(self.link.checkpoint(if waiting {
            Activity::UserPresenceNeeded
        } else {
            Activity::Processing
        })?)
    }

    /// Starts to ask for a press, which then counts even if it comes during a computation.
    pub(crate) fn begin(&mut self) -> Result<()> {
        if self.deadline_ms == 0 && self.has_button() {
            self.presence.u2f_deadline_ms = 0;
            self.deadline_ms = self.now_ms() + u64::from(self.config.press_timeout_ms.max(1));
            self.user.begin_prompt();
        }
        self.checkpoint()
    }

    /// Returns once the user is present for a registration or a login: by a press or, over a
    /// transport with no button, by a tap.
    pub(crate) fn await_presence(&mut self) -> Result<()> {
        if self.has_button() {
            self.await_press()
        } else {
            self.checkpoint()?;
            require(self.take_tap(), Status::UpRequired)
        }
    }

    /// Returns once the user has picked this key from among several. That approves nothing, so a
    /// tap is left for the ceremony that follows.
    pub(crate) fn await_selection(&mut self) -> Result<()> {
        match self.has_button() {
            true => self.await_press(),
            false => require(self.link.has_tap(), Status::UpRequired),
        }
    }

    /// Returns once the button has been pressed for this command. Whatever changes the key itself
    /// takes this, since a stranger can tap a pocket.
    pub(crate) fn await_press(&mut self) -> Result<()> {
        require(self.has_button(), Status::NotAllowed)?;
        self.begin()?;
        while !self.user.pressed() {
            require(self.now_ms() < self.deadline_ms, Status::UserActionTimeout)?;
            self.clock.sleep(POLL_MS);
            self.checkpoint()?;
        }
        self.end();
        self.presence.throttle.note_press();
        self.checkpoint()
    }

    /// As [`Self::await_press`], for a press that no login could be mistaken for.
    pub(crate) fn await_long_press(&mut self) -> Result<()> {
        require(self.has_button(), Status::NotAllowed)?;
        self.presence.u2f_deadline_ms = 0;
        let timeout_ms = u64::from(self.config.press_timeout_ms) + u64::from(LONG_PRESS_MS);
        self.deadline_ms = self.now_ms() + timeout_ms;
        self.user.begin_long_prompt();
        while self.user.held_ms() < LONG_PRESS_MS {
            require(self.now_ms() < self.deadline_ms, Status::UserActionTimeout)?;
            self.link.checkpoint(Activity::UserPresenceNeeded)?;
            self.clock.sleep(POLL_MS);
        }
        self.end();
        self.presence.throttle.note_press();
        self.checkpoint()
    }

    /// A U2F host does not wait for the press: it repeats its request until there has been one.
    /// This says whether there has, since the request with this digest first came.
    pub(crate) fn poll_presence(&mut self, request: &[u8; 32]) -> bool {
        if !self.has_button() {
            return self.take_tap();
        }
        let presence = &mut *self.presence;
        if presence.u2f_deadline_ms == 0 || presence.u2f_request != *request {
            self.user.begin_prompt();
        }
        if self.user.pressed() {
            self.user.end_prompt();
            presence.throttle.note_press();
            presence.u2f_deadline_ms = 0;
            return true;
        }
        presence.u2f_request = *request;
        presence.u2f_deadline_ms = self.clock.now_ms() + U2F_TIMEOUT_MS;
        false
    }

    /// Waits, if need be, until that many writes may be made with no press. A reader is refused
    /// instead, since USB would wait with it.
    pub(crate) fn throttle(&mut self, writes: usize) -> Result<()> {
        while self.now_ms() < self.presence.throttle.due_ms(writes) {
            require(self.is_by_hand(), Status::ChannelBusy)?;
            self.checkpoint()?;
            self.clock.sleep(POLL_MS);
        }
        let now_ms = self.now_ms();
        self.presence.throttle.spend(writes, now_ms);
        Ok(())
    }

    /// Counts writes that the user's presence has approved. A press pays for them. A tap does not,
    /// since software can switch a reader's field, so the next writes wait for these too.
    pub(crate) fn count_unless_pressed(&mut self, writes: usize) {
        if !self.is_by_hand() {
            let now_ms = self.now_ms();
            self.presence.throttle.spend(writes, now_ms);
        }
    }

    /// Comes before each further signature that one press or tap approves. A tap's are never
    /// refused, or each retry would fail at the same account. The next tap waits for them instead.
    pub(crate) fn throttle_signature(&mut self) -> Result<()> {
        if self.is_by_hand() {
            return self.throttle(1);
        }
        let now_ms = self.now_ms();
        self.presence.tap_throttle.spend(1, now_ms);
        Ok(())
    }

    fn has_button(&self) -> bool {
        self.link.transport().has_button()
    }

    /// Whether presence takes a hand. A test key's taps pass for that, as its presses do.
    fn is_by_hand(&self) -> bool {
        self.has_button() || self.config.nfc_always_on
    }

    fn spend_signature(&mut self) -> bool {
        let now_ms = self.now_ms();
        self.presence.tap_throttle.try_spend(now_ms)
    }

    /// A tap that the throttle refuses is not spent, so the reader can ask again.
    fn take_tap(&mut self) -> bool {
        if !self.is_by_hand() {
            return self.link.has_tap() && self.spend_signature() && self.link.take_tap();
        }
        let tapped = self.link.take_tap();
        if tapped {
            self.presence.throttle.note_press();
        }
        tapped
    }

    fn end(&mut self) {
        if core::mem::take(&mut self.deadline_ms) != 0 {
            self.user.end_prompt();
        }
    }
}

/// However a command ends, its prompt ends with it, and no later command can use its press.
impl Drop for Prompt<'_> {
    fn drop(&mut self) {
        self.end();
    }
}
