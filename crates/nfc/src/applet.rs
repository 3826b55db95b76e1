//! The FIDO applet: which command may follow which, and what a tap is worth. CTAP 2.3, section 11.3.

use core::ops::Range;

use nestkey_ctaphid::{Keepalive, Protocol, Request, Transport};

use crate::apdu::{Command, Instruction, status};
use crate::message::{Message, Refusal};

const FIDO_AID: [u8; 8] = [0xA0, 0x00, 0x00, 0x06, 0x47, 0x2F, 0x00, 0x01];
const STATUS_LEN: usize = 2;

/// How long a tap counts as the user's presence.
const TAP_MS: u64 = 120_000;
/// How long a reader may pause in the middle of a message, during which USB has no buffer.
const PAUSE_MS: u64 = 2_000;
/// How long a client that polls waits for a keepalive. Most commands end sooner, which spares them
/// the client's own pause between polls.
const KEEPALIVE_MS: u64 = 500;

/// The response to the last command.
enum Response {
    /// None is owed.
    None,
    /// It waits for the running command.
    Pending {
        limit: usize,
    },
    Fixed(&'static [u8], u16),
    /// A part of the message buffer.
    Piece(Range<usize>, u16),
}

impl Response {
    const fn status(status: u16) -> Self {
        Self::Fixed(&[], status)
    }
}

/// The key's end of CTAP's APDUs.
///
/// Times are milliseconds on any clock that does not go back. `usb` is the transport that lends the
/// message buffer, and must be the same one in every call.
pub struct Applet<'b> {
    command: Command,
    /// What `command` is being taken for, once its header has come.
    instruction: Instruction,
    message: Message<'b>,
    response: Response,
    /// When a keepalive is due or, if no command is running, when the reader has paused too long.
    due_ms: u64,
    /// The first moment at which the tap no longer counts. Zero if it is spent.
    tap_ends_ms: u64,
    in_field: bool,
    selected: bool,
    client_polls: bool,
    offers_u2f: bool,
    departed: bool,
}

impl Default for Applet<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl<'b> Applet<'b> {
    /// An applet that is in no field.
    pub const fn new() -> Self {
        Self {
            command: Command::EMPTY,
            instruction: Instruction::Select,
            message: Message::new(),
            response: Response::None,
            due_ms: 0,
            tap_ends_ms: 0,
            in_field: false,
            selected: false,
            client_polls: false,
            offers_u2f: true,
            departed: false,
        }
    }

    /// Sets whether SELECT says that the key speaks U2F, as it does at first.
    pub fn offer_u2f(&mut self, offered: bool) {
        self.offers_u2f = offered;
    }

    /// The key has come to a reader, which is a tap unless it was there already.
    pub fn enter_field(&mut self, now_ms: u64) {
        if !core::mem::replace(&mut self.in_field, true) {
            self.tap_ends_ms = now_ms.saturating_add(TAP_MS);
        }
    }

    /// The field has gone, and with it the tap, the selection and any message.
    pub fn leave_field(&mut self, usb: &mut Transport<'b>) {
        self.deselect(usb);
        (self.in_field, self.tap_ends_ms) = (false, 0);
    }

    /// Takes the next bytes of a command APDU. `is_last` says that they end it.
    pub fn receive(&mut self, bytes: &[u8], is_last: bool, usb: &mut Transport<'b>, now_ms: u64) {
        self.expire(usb, now_ms);
        if self.command.is_empty() {
            self.acknowledge(usb);
        }
        self.due_ms = now_ms.saturating_add(PAUSE_MS);
        let had_header = self.command.has_header();
        let (offset, data) = self.command.push(bytes);
        if self.command.has_header() {
            if !had_header {
                self.begin(usb, now_ms);
            }
            self.take_data(offset, data, usb);
        }
        if is_last {
            self.response = self.finish(usb);
            self.command = Command::EMPTY;
            if self.message.is_running() {
                self.due_ms = now_ms.saturating_add(KEEPALIVE_MS);
            }
        }
    }

    /// The length of the response APDU, if there is one by now.
    ///
    /// Call this after any other method, and at [`deadline_ms`](Self::deadline_ms). It also gives
    /// the buffer back to USB when the reader has paused, or USB has waited, for too long.
    pub fn poll(&mut self, usb: &mut Transport<'b>, now_ms: u64) -> Option<usize> {
        self.expire(usb, now_ms);
        if let Response::Pending { limit } = self.response {
            if !self.message.is_running() {
                self.response = self.next_piece(limit);
            } else if self.client_polls && now_ms >= self.due_ms {
                self.response = Response::Fixed(&[Keepalive::Processing as u8], status::KEEPALIVE);
            }
        }
        self.parts().map(|(data, _)| data.len() + STATUS_LEN)
    }

    /// Fills `out` from the response APDU, starting at `offset`, as far as that goes.
    pub fn read(&self, offset: usize, out: &mut [u8]) {
        if let Some((data, status)) = self.parts() {
            let status = status.to_be_bytes();
            for (out, byte) in out.iter_mut().zip(data.iter().chain(&status).skip(offset)) {
                *out = *byte;
            }
        }
    }

    /// The reader has the response APDU. If that ended a message, USB gets the buffer back.
    pub fn acknowledge(&mut self, usb: &mut Transport<'b>) {
        let response = core::mem::replace(&mut self.response, Response::None);
        if matches!(response, Response::Piece(..)) && self.message.is_sent() {
            self.message.end(usb);
        }
    }

    /// When [`poll`](Self::poll) next has something to do, if nothing else happens first.
    pub fn deadline_ms(&self) -> Option<u64> {
        let owes_keepalive = self.client_polls && matches!(self.response, Response::Pending { .. });
        (owes_keepalive || self.message.awaits_reader()).then_some(self.due_ms)
    }

    /// Whether a reader has let go of the key since the last call. The authenticator must then
    /// forget that reader, so no request can be taken until this has been asked.
    pub fn take_departure(&mut self) -> bool {
        core::mem::take(&mut self.departed)
    }

    /// The request that has just come in, if any, with the message buffer.
    pub fn take_request(&mut self) -> Option<Request<'b>> {
        match self.departed {
            true => None,
            false => self.message.take_request(),
        }
    }

    /// Whether the running command should stop. Once true, it stays so until the response.
    pub fn is_cancelled(&self) -> bool {
        self.message.is_cancelled()
    }

    /// Whether the running command has a tap that is neither spent nor 120 s old.
    ///
    /// A command that is cancelled has none, so one that outlives its tap cannot take the next.
    pub fn has_tap(&self, now_ms: u64) -> bool {
        !self.is_cancelled() && now_ms < self.tap_ends_ms
    }

    /// Spends the tap on the running command, or says false if that [has none](Self::has_tap).
    pub fn take_tap(&mut self, now_ms: u64) -> bool {
        let has_tap = self.has_tap(now_ms);
        if has_tap {
            self.tap_ends_ms = 0;
        }
        has_tap
    }

    /// Takes the buffer back, with a response of `len` bytes at its start.
    pub fn respond(
        &mut self,
        request: Request<'b>,
        len: usize,
        usb: &mut Transport<'b>,
        now_ms: u64,
    ) {
        self.message.respond(request, len, usb);
        self.keep_waiting(now_ms);
    }

    /// The reader is still taking part, so its time starts again.
    pub(crate) fn keep_waiting(&mut self, now_ms: u64) {
        self.due_ms = now_ms.saturating_add(PAUSE_MS);
    }

    /// If the response APDU ends a message, keeps it no later than this.
    pub(crate) fn keep_until(&mut self, until_ms: u64) {
        if matches!(self.response, Response::Piece(..)) && self.message.is_sent() {
            self.due_ms = self.due_ms.min(until_ms);
        }
    }

    /// The reader has let go of the key. While the field stays, coming back is no new tap.
    pub(crate) fn deselect(&mut self, usb: &mut Transport<'b>) {
        self.message.end(usb);
        (self.command, self.response) = (Command::EMPTY, Response::None);
        self.selected = false;
        self.departed |= self.in_field;
    }

    /// A header has come. Unless it goes on with the message, that is dropped.
    fn begin(&mut self, usb: &mut Transport<'b>, now_ms: u64) {
        self.instruction = match self.command.instruction() {
            it @ (Instruction::Select | Instruction::Unknown(_)) => it,
            it if self.selected => it,
            _ => Instruction::Unknown(status::CONDITIONS_NOT_SATISFIED),
        };
        match self.instruction {
            Instruction::Message(protocol) => self.message.open(protocol, usb, now_ms),
            Instruction::GetResponse | Instruction::Poll { .. } => {}
            _ => self.message.end(usb),
        }
    }

    fn take_data(&mut self, offset: usize, data: &[u8], usb: &mut Transport<'b>) {
        match self.instruction {
            Instruction::Select if FIDO_AID.get(offset..offset + data.len()) != Some(data) => {
                self.instruction = Instruction::Unknown(status::NOT_FOUND);
            }
            Instruction::Message(_) if self.message.append(data).is_err() => {
                self.message.end(usb);
                self.instruction = Instruction::Unknown(status::WRONG_LENGTH);
            }
            _ => {}
        }
    }

    /// The command is whole.
    fn finish(&mut self, usb: &mut Transport<'b>) -> Response {
        let Some(limit) = self.command.response_limit() else {
            self.message.end(usb);
            return Response::status(status::WRONG_LENGTH);
        };
        match self.instruction {
            Instruction::Select if self.command.data_len() == FIDO_AID.len() => {
                self.selected = true;
                let version: &[u8] = match self.offers_u2f {
                    true => b"U2F_V2",
                    false => b"FIDO_2_0",
                };
                Response::Fixed(version, status::OK)
            }
            Instruction::Select => Response::status(status::NOT_FOUND),
            Instruction::Message(_) if self.command.is_chained() => Response::status(status::OK),
            Instruction::Message(_) if self.message.close(&self.command) => {
                self.client_polls = self.command.client_polls();
                Response::Pending { limit }
            }
            Instruction::Message(protocol) => {
                let response = refuse(protocol, self.message.refusal());
                self.message.end(usb);
                response
            }
            Instruction::GetResponse if self.message.has_more() => self.next_piece(limit),
            Instruction::Poll { cancel }
                if self.message.is_running() || self.message.is_answered() =>
            {
                if cancel {
                    self.message.cancel();
                }
                Response::Pending { limit }
            }
            Instruction::GetResponse | Instruction::Poll { .. } => {
                self.message.end(usb);
                Response::status(status::CONDITIONS_NOT_SATISFIED)
            }
            Instruction::EndCtap => {
                self.selected = false;
                Response::status(status::OK)
            }
            Instruction::Unknown(status) => Response::status(status),
        }
    }

    fn next_piece(&mut self, limit: usize) -> Response {
        match self.message.next_piece(limit) {
            Some((range, status)) => Response::Piece(range, status),
            None => Response::status(status::UNKNOWN),
        }
    }

    fn parts(&self) -> Option<(&[u8], u16)> {
        match &self.response {
            Response::None | Response::Pending { .. } => None,
            Response::Fixed(data, status) => Some((data, *status)),
            Response::Piece(range, status) => Some((self.message.bytes(range.clone()), *status)),
        }
    }

    fn expire(&mut self, usb: &mut Transport<'b>, now_ms: u64) {
        if self.message.awaits_reader() && (now_ms >= self.due_ms || usb.wants_buffer(now_ms)) {
            self.message.time_out(usb);
            if let Response::Piece(..) = self.response {
                self.response = Response::status(status::UNKNOWN);
            }
        }
    }
}

/// The answer to a request that does not run. With no `refusal`, it was empty.
fn refuse(protocol: Protocol, refusal: Option<Refusal>) -> Response {
    match (protocol, refusal) {
        (_, None) => Response::status(status::WRONG_LENGTH),
        // A U2F client repeats a request that gets this.
        (Protocol::U2f, _) => Response::status(status::CONDITIONS_NOT_SATISFIED),
        (_, Some(Refusal::Busy)) => Response::Fixed(&[Refusal::Busy as u8], status::OK),
        (_, Some(Refusal::Timeout)) => Response::Fixed(&[Refusal::Timeout as u8], status::OK),
    }
}
