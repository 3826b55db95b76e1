//! One transaction at a time: receive, run, send. CTAP 2.3, sections 11.2.5 and 11.2.9.

use crate::channels::{BROADCAST, Channels};
use crate::packet::{self, Error, MESSAGE_LEN, Packet, REPORT_LEN, Report, channel_of, command};
use crate::request::{Protocol, Request};
use crate::wait::Wait;

/// The longest pause between the packets of a request.
const PACKET_TIMEOUT_MS: u64 = 500;
/// Half of the 100 ms that hosts are promised. The rest is for a runner that is held up.
const KEEPALIVE_INTERVAL_MS: u64 = 50;
/// How long the answer to an INIT waits for the command that it aborted.
const RESYNC_WAIT_MS: u64 = 50;
const MAX_LOCK_SECONDS: u8 = 10;

const PROTOCOL_VERSION: u8 = 2;
const CAPABILITY_WINK: u8 = 0x01;
const CAPABILITY_CBOR: u8 = 0x04;

type Nonce = [u8; 8];

/// What a keepalive tells the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keepalive {
    /// The key is working.
    Processing = 1,
    /// The key needs a press.
    UserPresenceNeeded = 2,
}

#[derive(Clone, Copy)]
enum State {
    Idle,
    /// `filled` bytes of the request have come.
    Receiving {
        filled: usize,
    },
    /// The request is whole. It is running once the buffer has been taken.
    Running {
        status: Keepalive,
        cancelled: bool,
    },
    /// The buffer is away, and no host waits for it: another transport has it, or a command whose
    /// response nobody wants.
    Away,
    /// `sent` bytes of the response have gone.
    Sending {
        sent: usize,
    },
}

/// The key's end of CTAPHID.
///
/// Times are milliseconds on any clock that does not go back.
pub struct Transport<'b> {
    /// `None` while a [`Request`] or another transport has it. All zero while the state is `Idle`.
    buffer: Option<&'b mut [u8; MESSAGE_LEN]>,
    state: State,
    /// The transaction's channel, command and message length.
    channel: u32,
    command: u8,
    len: usize,
    /// When the state's timer fires: the packet timeout, a keepalive, or the end of `resync`'s wait.
    due_ms: u64,
    /// An INIT on `channel` that aborted a running command. Its answer waits for the buffer, since
    /// the host's next request would otherwise find the key busy.
    resync: Option<Nonce>,
    channels: Channels,
    wait: Wait,
    wink: bool,
    version: [u8; 3],
}

impl<'b> Transport<'b> {
    /// An idle transport. INIT reports `version` as the device's major, minor and build number.
    pub fn new(buffer: &'b mut [u8; MESSAGE_LEN], version: [u8; 3]) -> Self {
        buffer.fill(0);
        Self {
            buffer: Some(buffer),
            state: State::Idle,
            channel: 0,
            command: 0,
            len: 0,
            due_ms: 0,
            resync: None,
            channels: Channels::new(),
            wait: Wait::NONE,
            wink: false,
            version,
        }
    }

    /// Takes a report from the host. What it returns goes straight back to the sender.
    #[must_use = "the host waits for this reply"]
    pub fn receive(&mut self, report: &Report, now_ms: u64) -> Option<Report> {
        let channel = channel_of(report);
        match Packet::parse(report) {
            Packet::First {
                command,
                len,
                payload,
            } => self.first(channel, command, len, payload, now_ms),
            Packet::Next { offset, payload } => self.next(channel, offset, payload, now_ms),
        }
        .unwrap_or_else(|error| Some(error.report(channel)))
    }

    /// The next report for the host, if one is due: part of a response, a keepalive or a timeout.
    ///
    /// Call it whenever a report can be sent, until it yields `None`. Call it again after any other
    /// method, and at [`deadline_ms`](Self::deadline_ms).
    #[must_use = "the report is not offered again"]
    pub fn transmit(&mut self, now_ms: u64) -> Option<Report> {
        let mut report = [0; REPORT_LEN];
        self.transmit_into(&mut report, now_ms).then_some(report)
    }

    /// As [`transmit`](Self::transmit), but it writes over `report`, and says whether it has. That
    /// spares a microcontroller several copies of each report.
    #[must_use = "the report is not offered again"]
    pub fn transmit_into(&mut self, report: &mut Report, now_ms: u64) -> bool {
        let (State::Sending { sent }, None, Some(buffer)) = (self.state, self.resync, &self.buffer)
        else {
            return self.notice(now_ms).map(|it| *report = it).is_some();
        };
        let sent = packet::encode(
            report,
            self.channel,
            self.command,
            &buffer[..self.len],
            sent,
        );
        self.state = State::Sending { sent };
        if sent == self.len {
            self.finish();
        }
        true
    }

    /// The report that is due, if it is no part of a response.
    fn notice(&mut self, now_ms: u64) -> Option<Report> {
        if now_ms < self.deadline_ms()? {
            return None;
        }
        if let Some(nonce) = self.resync.take() {
            return Some(self.init_reply(self.channel, &nonce, self.channel));
        }
        match self.state {
            State::Idle | State::Away | State::Sending { .. } => None,
            State::Receiving { .. } => {
                self.finish();
                Some(Error::MessageTimeout.report(self.channel))
            }
            State::Running { status, .. } => {
                self.due_ms = now_ms.saturating_add(KEEPALIVE_INTERVAL_MS);
                let status = [status as u8];
                Some(packet::single(self.channel, command::KEEPALIVE, &status))
            }
        }
    }

    /// When [`transmit`](Self::transmit) next has a report, if nothing else happens first.
    pub fn deadline_ms(&self) -> Option<u64> {
        match self.state {
            State::Idle => self.resync.map(|_| 0),
            State::Away => self.resync.map(|_| self.due_ms),
            State::Receiving { .. } => Some(self.due_ms),
            // U2F hosts poll, and would take a keepalive for the response.
            State::Running { .. } => (self.command == command::CBOR).then_some(self.due_ms),
            State::Sending { .. } => Some(0),
        }
    }

    /// The request that has just come in, if any, with the message buffer.
    pub fn take_request(&mut self) -> Option<Request<'b>> {
        let State::Running { .. } = self.state else {
            return None;
        };
        Some(Request {
            channel: self.channel,
            new_channel: self.channels.is_newcomer(self.channel),
            protocol: match self.command {
                command::CBOR => Protocol::Ctap2,
                _ => Protocol::U2f,
            },
            len: self.len,
            buffer: self.buffer.take()?,
        })
    }

    /// Sets what the running command's keepalives say. A change makes one due at once.
    pub fn set_keepalive(&mut self, new: Keepalive) {
        if let State::Running { status, .. } = &mut self.state
            && *status != new
        {
            *status = new;
            self.due_ms = 0;
        }
    }

    /// Whether the running command should stop. Once true, it stays so until the response.
    pub fn is_cancelled(&self) -> bool {
        matches!(
            self.state,
            State::Running {
                cancelled: true,
                ..
            } | State::Away
        )
    }

    /// Takes the buffer back, with a response of `len` bytes at its start.
    ///
    /// The buffer is wiped when the last packet has been yielded, or at once if INIT or
    /// [`abort`](Self::abort) has ended the transaction.
    pub fn respond(&mut self, request: Request<'b>, len: usize) {
        self.buffer = Some(request.buffer);
        self.len = len.min(MESSAGE_LEN);
        self.channels.count_newcomers();
        match self.state {
            State::Running { .. } => self.state = State::Sending { sent: 0 },
            _ => self.finish(),
        }
    }

    /// Lends the buffer, all zero, to another transport. Hosts are told that the key is busy until
    /// it comes back through [`return_buffer`](Self::return_buffer).
    ///
    /// `None` if the buffer is in use, a channel holds the lock, or it is
    /// [USB's turn](Self::wants_buffer).
    pub fn lend_buffer(&mut self, now_ms: u64) -> Option<&'b mut [u8; MESSAGE_LEN]> {
        let is_reserved = self.channels.is_locked(now_ms) || self.wants_buffer(now_ms);
        if is_reserved || !matches!(self.state, State::Idle) {
            return None;
        }
        self.state = State::Away;
        self.buffer.take()
    }

    /// Whether hosts have been asking in vain for five seconds, so that the borrower must give the
    /// buffer back. It stays true until they have asked for nothing for a second.
    pub fn wants_buffer(&self, now_ms: u64) -> bool {
        self.wait.is_too_long(now_ms)
    }

    /// Takes back the buffer that was lent, and wipes it.
    pub fn return_buffer(&mut self, buffer: &'b mut [u8; MESSAGE_LEN]) {
        self.buffer = Some(buffer);
        self.finish();
    }

    /// Ends the transaction and any lock, and tells nobody: for a bus reset, or a host that has
    /// gone or stopped reading. Channels stay allocated.
    pub fn abort(&mut self) {
        self.resync = None;
        self.channels.unlock();
        self.finish();
    }

    /// The channel whose transaction is under way.
    pub fn active_channel(&self) -> Option<u32> {
        match self.state {
            State::Idle | State::Away => None,
            _ => Some(self.channel),
        }
    }

    /// Whether a host has asked for a wink since the last call.
    pub fn take_wink(&mut self) -> bool {
        core::mem::take(&mut self.wink)
    }

    fn first(
        &mut self,
        channel: u32,
        command: u8,
        len: usize,
        payload: &[u8],
        now_ms: u64,
    ) -> Result<Option<Report>, Error> {
        if command == command::CANCEL {
            self.cancel(channel);
            return Ok(None);
        }
        let allocates = command == command::INIT && channel == BROADCAST;
        if !allocates && !self.channels.is_allocated(channel) {
            return Err(Error::InvalidChannel);
        }
        // A lock fails every other channel's messages, and INIT is no exception.
        if self.channels.is_locked_out(channel, now_ms) {
            return Err(Error::ChannelBusy);
        }
        if command == command::INIT {
            let nonce = payload.try_into().map_err(|_| Error::InvalidLength)?;
            return Ok(self.init(channel, nonce, now_ms));
        }
        match self.state {
            State::Idle if self.resync.is_none() => self.wait.note_service(now_ms),
            State::Away => {
                self.wait.note_refusal(now_ms);
                return Err(Error::ChannelBusy);
            }
            State::Receiving { .. } if channel == self.channel => {
                self.finish();
                return Err(Error::InvalidSequence);
            }
            _ => return Err(Error::ChannelBusy),
        }
        if command != command::CBOR {
            self.channels.forget_newcomers();
        }
        match (command, payload) {
            (command::WINK, []) => self.wink = true,
            (command::LOCK, &[seconds @ 0..=MAX_LOCK_SECONDS]) => {
                let until_ms = now_ms.saturating_add(1000 * u64::from(seconds));
                self.channels.lock(channel, until_ms);
            }
            (command::LOCK, [_]) => return Err(Error::InvalidParameter),
            (command::WINK | command::LOCK, _) | (command::CBOR | command::MSG, []) => {
                return Err(Error::InvalidLength);
            }
            (command::PING | command::CBOR | command::MSG, _) => {
                if len > MESSAGE_LEN {
                    return Err(Error::InvalidLength);
                }
                (self.channel, self.command, self.len) = (channel, command, len);
                self.append(0, payload, now_ms);
                return Ok(None);
            }
            _ => return Err(Error::InvalidCommand),
        }
        Ok(Some(packet::single(channel, command, &[])))
    }

    fn next(
        &mut self,
        channel: u32,
        offset: usize,
        payload: &[u8],
        now_ms: u64,
    ) -> Result<Option<Report>, Error> {
        // Any other continuation is spurious, and is ignored.
        if let State::Receiving { filled } = self.state
            && channel == self.channel
        {
            if offset != filled {
                self.finish();
                return Err(Error::InvalidSequence);
            }
            self.append(offset, payload, now_ms);
        }
        Ok(None)
    }

    fn append(&mut self, offset: usize, payload: &[u8], now_ms: u64) {
        let filled = self.len.min(offset + payload.len());
        if let Some(buffer) = &mut self.buffer {
            buffer[offset..filled].copy_from_slice(&payload[..filled - offset]);
        }
        if filled < self.len {
            self.state = State::Receiving { filled };
            self.due_ms = now_ms.saturating_add(PACKET_TIMEOUT_MS);
        } else if self.command == command::PING {
            self.state = State::Sending { sent: 0 };
        } else {
            self.state = State::Running {
                status: Keepalive::Processing,
                cancelled: false,
            };
            self.due_ms = now_ms.saturating_add(KEEPALIVE_INTERVAL_MS);
        }
    }

    /// CANCEL never has a reply of its own. The command that it stops answers for it.
    fn cancel(&mut self, channel: u32) {
        if channel != self.channel {
            return;
        }
        match &mut self.state {
            State::Receiving { .. } => self.finish(),
            State::Running { cancelled, .. } if self.command == command::CBOR => *cancelled = true,
            _ => {}
        }
    }

    /// INIT needs no buffer, so a busy key answers it too, and clients can open the device.
    fn init(&mut self, channel: u32, nonce: Nonce, now_ms: u64) -> Option<Report> {
        if channel == BROADCAST {
            let allocated = self.channels.allocate();
            return Some(self.init_reply(channel, &nonce, allocated));
        }
        if channel == self.channel {
            self.resync = None;
            let was_wanted = self.active_channel().is_some();
            self.finish();
            if was_wanted && self.buffer.is_none() {
                self.resync = Some(nonce);
                self.due_ms = now_ms.saturating_add(RESYNC_WAIT_MS);
                return None;
            }
        }
        Some(self.init_reply(channel, &nonce, channel))
    }

    fn init_reply(&self, channel: u32, nonce: &Nonce, allocated: u32) -> Report {
        let mut reply = [0; 17];
        reply[..8].copy_from_slice(nonce);
        reply[8..12].copy_from_slice(&allocated.to_be_bytes());
        reply[12] = PROTOCOL_VERSION;
        reply[13..16].copy_from_slice(&self.version);
        reply[16] = CAPABILITY_WINK | CAPABILITY_CBOR;
        packet::single(channel, command::INIT, &reply)
    }

    /// Ends the transaction. The only way to `Idle` is through a wipe.
    fn finish(&mut self) {
        self.state = match &mut self.buffer {
            Some(buffer) => {
                buffer.fill(0);
                zeroize::optimization_barrier(*buffer);
                State::Idle
            }
            None => State::Away,
        };
    }
}
