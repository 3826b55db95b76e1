//! The seam between the authenticator and whatever runs it.
//!
//! The authenticator is blocking, straight-line code. A runner lends it five capabilities for the
//! length of each command, and keeps them in between.

mod config;
mod link;

pub use config::Config;
pub(crate) use link::SharedLink;
pub use link::{Activity, Cancelled, Link, Transport};
use nestkey_store::Records;

/// What a runner lends to one command.
pub struct Platform<'a> {
    /// The transport that the request came in on.
    pub link: &'a mut dyn Link,
    /// Persistent storage.
    pub records: &'a mut dyn Records,
    /// The noise source.
    pub entropy: &'a mut dyn Entropy,
    /// The time.
    pub clock: &'a mut dyn Clock,
    /// The button and its light.
    pub user: &'a mut dyn User,
}

/// The noise source did not deliver. The request fails, and the next one tries the source again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EntropyUnavailable;

/// A raw noise source. The authenticator tests its health and conditions it.
pub trait Entropy {
    /// Fills `bytes` with noise that holds at least four bits of min-entropy a byte.
    fn fill(&mut self, bytes: &mut [u8]) -> Result<(), EntropyUnavailable>;
}

/// A monotonic clock.
pub trait Clock {
    /// Milliseconds since power-up.
    fn now_ms(&mut self) -> u64;

    /// Idles for at most `ms` milliseconds.
    ///
    /// A wait is a loop of checkpoints and sleeps of a few milliseconds, so nothing has to cut a
    /// sleep short, though anything may.
    fn sleep(&mut self, ms: u32);
}

/// The person at the key.
pub trait User {
    /// Starts to ask for a press, and forgets any earlier one.
    fn begin_prompt(&mut self);

    /// Whether the button has gone from released to pressed since [`User::begin_prompt`].
    ///
    /// The answer is latched, so a press during a computation counts. This is also called at every
    /// checkpoint of a prompt, which lets a runner with no interrupts sample its button and blink
    /// its light here.
    fn pressed(&mut self) -> bool;

    /// Stops asking.
    fn end_prompt(&mut self);

    /// As [`User::begin_prompt`], for a long press. The light should show the difference.
    fn begin_long_prompt(&mut self) {
        self.begin_prompt();
    }

    /// For how many milliseconds the button has been down, without a break, in a press that began
    /// during this prompt. Turning backup on takes 3,000, so a runner without this has no backup.
    fn held_ms(&mut self) -> u32 {
        0
    }
}

/// What the runner knows about itself, and the owner's tool shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Firmware {
    /// The version as getInfo reports it: `major << 16 | minor << 8 | patch`.
    pub version: u32,
    /// The board's name, such as `nrf52840dk`.
    pub board: &'static str,
    /// How well the secrets are kept from someone who holds the key.
    pub tier: Tier,
}

/// How well a key's secrets are kept from someone who holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tier {
    /// A program on a host: its secrets are in a file.
    Virtual,
    /// A factory bootloader is present, or the debug port is open.
    Evaluation,
    /// The debug port is closed, and only signed updates are taken.
    Locked,
}
