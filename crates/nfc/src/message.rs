//! One CTAP2 or U2F message in the borrowed buffer: it comes in, runs, and goes out.

use core::ops::Range;

use nestkey_ctaphid::{MESSAGE_LEN, Protocol, Request, Transport};

use crate::apdu::{Command, EXTENDED_HEAD_LEN, status};

/// Why a request was taken to its end and then not run. The values are CTAP's statuses.
#[derive(Clone, Copy)]
pub(crate) enum Refusal {
    Timeout = 0x05,
    Busy = 0x06,
}

#[derive(Clone, Copy)]
enum State {
    None,
    /// The request fills the buffer up to `len`.
    Receiving {
        len: usize,
    },
    /// The rest of the request is thrown away, so that it cannot pass for a new one.
    Refusing(Refusal),
    /// The request is whole. It is running once the buffer has been taken.
    Running {
        len: usize,
        cancelled: bool,
    },
    /// The response has `len` bytes, of which `sent` have been handed out.
    Sending {
        len: usize,
        sent: usize,
        status: u16,
    },
}

/// The request is longer than the buffer.
pub(crate) struct TooLong;

pub(crate) struct Message<'b> {
    /// `None` while USB or a [`Request`] has it.
    buffer: Option<&'b mut [u8; MESSAGE_LEN]>,
    protocol: Protocol,
    state: State,
}

impl<'b> Message<'b> {
    pub(crate) const fn new() -> Self {
        Self {
            buffer: None,
            protocol: Protocol::Ctap2,
            state: State::None,
        }
    }

    /// Goes on with the request that is coming in or, if there is none, starts one.
    pub(crate) fn open(&mut self, protocol: Protocol, usb: &mut Transport<'b>, now_ms: u64) {
        let is_open = matches!(self.state, State::Receiving { .. } | State::Refusing(_));
        if is_open && protocol == self.protocol {
            return;
        }
        self.end(usb);
        self.protocol = protocol;
        self.buffer = usb.lend_buffer(now_ms);
        self.state = match (&self.buffer, protocol) {
            (None, _) => State::Refusing(Refusal::Busy),
            (_, Protocol::Ctap2) => State::Receiving { len: 0 },
            (_, Protocol::U2f) => State::Receiving {
                len: EXTENDED_HEAD_LEN,
            },
        };
    }

    pub(crate) fn append(&mut self, data: &[u8]) -> Result<(), TooLong> {
        if let (State::Receiving { len }, Some(buffer)) = (&mut self.state, &mut self.buffer) {
            let room = buffer[*len..].get_mut(..data.len()).ok_or(TooLong)?;
            room.copy_from_slice(data);
            *len += data.len();
        }
        Ok(())
    }

    pub(crate) fn refusal(&self) -> Option<Refusal> {
        match self.state {
            State::Refusing(refusal) => Some(refusal),
            _ => None,
        }
    }

    /// Makes the request ready to run, now that `last` has ended it. False if it is empty.
    pub(crate) fn close(&mut self, last: &Command) -> bool {
        let (State::Receiving { len: len @ 1.. }, Some(buffer)) = (self.state, &mut self.buffer)
        else {
            return false;
        };
        if self.protocol == Protocol::U2f {
            let head = last.u2f_head((len - EXTENDED_HEAD_LEN) as u16);
            buffer[..EXTENDED_HEAD_LEN].copy_from_slice(&head);
        }
        self.state = State::Running {
            len,
            cancelled: false,
        };
        true
    }

    pub(crate) fn take_request(&mut self) -> Option<Request<'b>> {
        let State::Running { len, .. } = self.state else {
            return None;
        };
        Some(Request::new(self.protocol, self.buffer.take()?, len))
    }

    pub(crate) fn is_running(&self) -> bool {
        matches!(self.state, State::Running { .. })
    }

    pub(crate) fn cancel(&mut self) {
        if let State::Running { cancelled, .. } = &mut self.state {
            *cancelled = true;
        }
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        match self.state {
            State::Running { cancelled, .. } => cancelled,
            _ => true,
        }
    }

    pub(crate) fn respond(&mut self, request: Request<'b>, len: usize, usb: &mut Transport<'b>) {
        let buffer = request.into_buffer();
        if !self.is_running() {
            return usb.return_buffer(buffer);
        }
        let (len, status) = match (self.protocol, &buffer[..len.min(MESSAGE_LEN)]) {
            (Protocol::U2f, [data @ .., high, low]) => {
                (data.len(), u16::from_be_bytes([*high, *low]))
            }
            (_, data) => (data.len(), status::OK),
        };
        self.buffer = Some(buffer);
        self.state = State::Sending {
            len,
            sent: 0,
            status,
        };
    }

    /// Whether there is a response, and none of it has been handed out.
    pub(crate) fn is_answered(&self) -> bool {
        matches!(self.state, State::Sending { sent: 0, .. })
    }

    /// Whether there is a response, and some of it has not been handed out.
    pub(crate) fn has_more(&self) -> bool {
        matches!(self.state, State::Sending { len, sent, .. } if sent < len)
    }

    pub(crate) fn is_sent(&self) -> bool {
        matches!(self.state, State::Sending { len, sent, .. } if sent == len)
    }

    /// Hands out at most `limit` more bytes of the response, with the status that follows them.
    pub(crate) fn next_piece(&mut self, limit: usize) -> Option<(Range<usize>, u16)> {
        let State::Sending { len, sent, status } = &mut self.state else {
            return None;
        };
        let start = *sent;
        *sent += limit.min(*len - start);
        let status = match *len - *sent {
            0 => *status,
            left => status::MORE | u16::from(u8::try_from(left).unwrap_or(0)),
        };
        Some((start..*sent, status))
    }

    pub(crate) fn bytes(&self, range: Range<usize>) -> &[u8] {
        let bytes = self.buffer.as_deref().and_then(|buffer| buffer.get(range));
        bytes.unwrap_or_default()
    }

    /// Whether the buffer is being kept from USB for the sake of the reader's next move.
    pub(crate) fn awaits_reader(&self) -> bool {
        matches!(self.state, State::Receiving { .. } | State::Sending { .. })
    }

    /// Gives up on a reader that has not made that move.
    pub(crate) fn time_out(&mut self, usb: &mut Transport<'b>) {
        let was_receiving = matches!(self.state, State::Receiving { .. });
        self.end(usb);
        if was_receiving {
            self.state = State::Refusing(Refusal::Timeout);
        }
    }

    /// Drops the message. A command that is running keeps the buffer until it responds.
    pub(crate) fn end(&mut self, usb: &mut Transport<'b>) {
        self.state = State::None;
        if let Some(buffer) = self.buffer.take() {
            usb.return_buffer(buffer);
        }
    }
}
