//! CTAPHID, the USB transport of CTAP, as a state machine with no I/O and no clock.
//!
//! A runner moves 64-byte reports in and out of a [`Transport`] and tells it the time. The
//! transport answers INIT, PING, WINK, LOCK and CANCEL itself, and hands CBOR and U2F messages to
//! the runner as a [`Request`].
//!
//! There is one message buffer, and it has one owner. A `Request` takes it out of the transport,
//! and only [`Transport::respond`] puts it back. CANCEL, INIT and a bus reset merely ask the command
//! to stop, so nothing that a host sends can reach the buffer while a command has secrets in it.
//! Between messages, another transport can [borrow](Transport::lend_buffer) it.
//!
//! ```
#![doc = include_str!("../examples/exchange.rs")]
//! ```

#![no_std]
#![forbid(unsafe_code)]

mod channels;
mod packet;
mod request;
mod transport;
mod wait;

pub use packet::{MESSAGE_LEN, REPORT_DESCRIPTOR, REPORT_LEN, Report, channel_of};
pub use request::{Protocol, Request};
pub use transport::{Keepalive, Transport};
