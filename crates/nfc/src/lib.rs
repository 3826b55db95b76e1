//! NFC, the contactless transport of CTAP, as state machines with no I/O and no clock.
//!
//! There are two layers. An [`Applet`] speaks APDUs, the commands and responses of a smart card. A
//! [`Card`] carries them in the frames of ISO-DEP (ISO 14443-4), and asks the reader for more time
//! while a command runs. A runner with a radio keeps a `Card`. One that is handed whole APDUs needs
//! only an `Applet`.
//!
//! Neither has a buffer of its own. The one message buffer lives in the USB
//! [`Transport`](nestkey_ctaphid::Transport), which lends it for the length of a message and wipes
//! it when it comes back. Whichever transport asks while the other has it is told that the key is
//! busy.
//!
//! ```
#![doc = include_str!("../examples/tap.rs")]
//! ```

#![no_std]
#![forbid(unsafe_code)]

mod apdu;
mod applet;
mod block;
mod card;
mod message;

pub use applet::Applet;
pub use block::FRAME_LEN;
pub use card::{Card, Step};
