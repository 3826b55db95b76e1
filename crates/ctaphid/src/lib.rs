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
//! use nestkey_ctaphid::{MESSAGE_LEN, Protocol, REPORT_LEN, Transport};
//!
//! fn report(bytes: &[u8]) -> [u8; REPORT_LEN] {
//!     let mut report = [0; REPORT_LEN];
//!     report[..bytes.len()].copy_from_slice(bytes);
//!     report
//! }
//!
//! let mut buffer = [0; MESSAGE_LEN];
//! let mut transport = Transport::new(&mut buffer, [0, 1, 0]);
//!
//! // INIT on the broadcast channel allocates a channel.
//! let init = report(b"\xff\xff\xff\xff\x86\x00\x08a nonce!");
//! let reply = transport.receive(&init, 0).unwrap();
//! let channel = &reply[15..19];
//!
//! // A one-byte CBOR message on that channel becomes a request.
//! assert_eq!(transport.receive(&report(&[channel, b"\x90\x00\x01\x04"].concat()), 1), None);
//! let mut request = transport.take_request().unwrap();
//! assert_eq!((request.protocol(), request.message()), (Protocol::Ctap2, &[0x04][..]));
//!
//! // The response is written over it.
//! request.buffer()[0] = 0x00;
//! transport.respond(request, 1);
//! assert_eq!(transport.transmit(2), Some(report(&[channel, b"\x90\x00\x01\x00"].concat())));
//! assert_eq!(transport.transmit(2), None);
//! ```

#![no_std]
#![forbid(unsafe_code)]

mod channels;
mod packet;
mod request;
mod transport;

pub use packet::{MESSAGE_LEN, REPORT_DESCRIPTOR, REPORT_LEN, Report, channel_of};
pub use request::{Protocol, Request};
pub use transport::{Keepalive, Transport};
