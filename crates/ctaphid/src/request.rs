//! A whole message, on loan to the authenticator.

use crate::packet::MESSAGE_LEN;

/// What a request speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// CTAPHID_CBOR: a command byte and CBOR.
    Ctap2,
    /// CTAPHID_MSG: an APDU.
    U2f,
}

/// A message for the authenticator, and the message buffer with it.
///
/// The transport is busy until this comes back through [`respond`](crate::Transport::respond).
#[must_use = "the transport is busy until the request is given back"]
pub struct Request<'b> {
    pub(crate) channel: u32,
    pub(crate) new_channel: bool,
    pub(crate) protocol: Protocol,
    pub(crate) len: usize,
    pub(crate) buffer: &'b mut [u8; MESSAGE_LEN],
}

impl<'b> Request<'b> {
    /// A message of `len` bytes that another transport has put in the buffer that it
    /// [borrowed](crate::Transport::lend_buffer). Its channel is zero, which no USB host has.
    pub fn new(protocol: Protocol, buffer: &'b mut [u8; MESSAGE_LEN], len: usize) -> Self {
        Self {
            channel: 0,
            new_channel: false,
            protocol,
            len: len.clamp(1, MESSAGE_LEN),
            buffer,
        }
    }

    /// The buffer, for the transport that called [`new`](Self::new).
    pub fn into_buffer(self) -> &'b mut [u8; MESSAGE_LEN] {
        self.buffer
    }

    /// The channel that asked.
    pub fn channel(&self) -> u32 {
        self.channel
    }

    /// Whether the channel was allocated after the last response, with nothing but INIT since.
    ///
    /// That is how a client looks that allocates a channel for every command, as Safari does.
    pub fn is_on_new_channel(&self) -> bool {
        self.new_channel
    }

    /// What the message speaks.
    pub fn protocol(&self) -> Protocol {
        self.protocol
    }

    /// The message, which is never empty, until the response is written over it.
    pub fn message(&self) -> &[u8] {
        &self.buffer[..self.len]
    }

    /// The whole buffer. It starts with the message, and the rest is zero.
    pub fn buffer(&mut self) -> &mut [u8; MESSAGE_LEN] {
        self.buffer
    }
}
