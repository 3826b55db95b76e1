//! ISO-DEP: the card answers each of the reader's frames with at most one. The rules' letters and
//! numbers are those of ISO 14443-4, section 7.5.

use nestkey_ctaphid::Transport;

use crate::applet::Applet;
use crate::block::{self, ATS, Block, FRAME_LEN, S_DESELECT, WTX};

/// When the card asks for more time. The rest of the reader's 77 ms is for a runner that is held up.
const EXTEND_AFTER_MS: u64 = 25;
/// Nothing acknowledges a response's last block, so it is kept for this long in case the reader
/// asks for it again. That is time for several tries.
const RESEND_MS: u64 = 400;

/// What the radio is to do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Receive a frame.
    Listen,
    /// Nothing yet: the reader is owed a frame, which waits for the running command.
    Wait,
    /// Send this many bytes, with a CRC.
    Send(usize),
    /// Go to ISO 14443-3's HALT state, until the reader selects the card anew.
    Sleep,
}

/// Where the exchange stands, which decides what "send that again" means.
#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// RATS has not come.
    Inactive,
    /// No block has come since RATS, so PPS still may.
    Activated,
    /// There is no block to send again.
    Ready,
    /// Part of a command has been acknowledged.
    Receiving,
    /// An empty block, by which a reader checks that the card is there, has been answered in kind.
    Checked,
    /// A command is whole, and its response has not begun.
    Working,
    /// The response has gone from `offset` on, as far as one block takes it.
    Sending { offset: u16, is_last: bool },
}

/// The frame that the reader is owed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Owed {
    Nothing,
    Ats,
    Pps(u8),
    Ack,
    Empty,
    /// A block of the response or, if there is none by `extend_at_ms`, a request for more time.
    Response,
    Deselect,
    /// No frame, but the radio must sleep.
    Sleep,
}

/// The key's end of ISO-DEP, with its [`Applet`].
///
/// A runner gives it each frame that arrives intact, and calls [`poll`](Self::poll) to learn what to
/// do. It must do so from an interrupt, or from the command's checkpoints, since a reader gives up
/// on a card that is silent for 77 ms.
pub struct Card<'b> {
    applet: Applet<'b>,
    state: State,
    owed: Owed,
    number: bool,
    /// How much of an APDU fits one of the reader's frames.
    room: u8,
    extend_at_ms: u64,
}

impl Default for Card<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl<'b> Card<'b> {
    /// A card that is in no field.
    pub const fn new() -> Self {
        Self {
            applet: Applet::new(),
            state: State::Inactive,
            owed: Owed::Nothing,
            number: false,
            room: 0,
            extend_at_ms: 0,
        }
    }

    /// The applet, for taking requests and responding to them. The card feeds it and reads it.
    pub fn applet(&mut self) -> &mut Applet<'b> {
        &mut self.applet
    }

    /// The field has gone, or the runner has switched the radio off.
    pub fn leave_field(&mut self, usb: &mut Transport<'b>) {
        self.applet.leave_field(usb);
        (self.state, self.owed) = (State::Inactive, Owed::Nothing);
    }

    /// Takes a frame, without its CRC. A damaged frame is not for this: the reader will try again.
    pub fn receive(&mut self, frame: &[u8], usb: &mut Transport<'b>, now_ms: u64) {
        self.extend_at_ms = now_ms.saturating_add(EXTEND_AFTER_MS);
        self.owed = match (self.state, Block::parse(frame)) {
            (State::Inactive, Some(Block::Rats { room })) => {
                self.applet.enter_field(now_ms);
                // Rule C.
                (self.state, self.number, self.room) = (State::Activated, true, room);
                Owed::Ats
            }
            (State::Inactive, _) => Owed::Sleep,
            (State::Activated, Some(Block::Pps(answer))) => {
                self.state = State::Ready;
                Owed::Pps(answer)
            }
            (_, Some(Block::Deselect)) => {
                self.applet.deselect(usb);
                self.state = State::Inactive;
                Owed::Deselect
            }
            (State::Working, Some(Block::Wtx)) => Owed::Response,
            (State::Working, Some(Block::Information { .. })) => Owed::Nothing,
            (_, Some(Block::Information { bytes, is_last })) => {
                self.take_information(bytes, is_last, usb, now_ms)
            }
            // Rule 11.
            (_, Some(Block::Ack(number) | Block::Nak(number))) if number == self.number => {
                self.again()
            }
            // Rule 12.
            (_, Some(Block::Nak(_))) => Owed::Ack,
            // Rules E and 13.
            (State::Sending { offset, is_last }, Some(Block::Ack(_))) if !is_last => {
                self.number = !self.number;
                let offset = offset + u16::from(self.room);
                self.state = State::Sending { offset, is_last };
                self.applet.keep_waiting(now_ms);
                Owed::Response
            }
            _ => Owed::Nothing,
        };
    }

    /// What to do now. A frame to send is written to the start of `frame`, and is offered once.
    ///
    /// Call it after [`receive`](Self::receive), after a frame has gone, after the applet has been
    /// given a response, and at [`deadline_ms`](Self::deadline_ms). Calling it more often does no
    /// harm, and it writes to `frame` only when it gives [`Step::Send`].
    #[must_use = "the frame is not offered again"]
    pub fn poll(
        &mut self,
        frame: &mut [u8; FRAME_LEN],
        usb: &mut Transport<'b>,
        now_ms: u64,
    ) -> Step {
        let response_len = self.applet.poll(usb, now_ms);
        let mut send = |bytes: &[u8]| {
            frame[..bytes.len()].copy_from_slice(bytes);
            Step::Send(bytes.len())
        };
        match (
            core::mem::replace(&mut self.owed, Owed::Nothing),
            response_len,
        ) {
            (Owed::Nothing, _) => Step::Listen,
            (Owed::Ats, _) => send(&ATS),
            (Owed::Pps(answer), _) => send(&[answer]),
            (Owed::Ack, _) => send(&[block::ack(self.number)]),
            (Owed::Empty, _) => send(&[block::information(self.number, true)]),
            (Owed::Response, Some(len)) => self.send_response(len, frame, now_ms),
            // Rule 9.
            (Owed::Response, None) if now_ms >= self.extend_at_ms => send(&WTX),
            (Owed::Response, None) => {
                self.owed = Owed::Response;
                Step::Wait
            }
            (Owed::Deselect, _) => {
                self.owed = Owed::Sleep;
                send(&[S_DESELECT])
            }
            (Owed::Sleep, _) => Step::Sleep,
        }
    }

    /// When [`poll`](Self::poll) next has something to do, if nothing else happens first. There can
    /// be such a time while the radio listens, too.
    pub fn deadline_ms(&self) -> Option<u64> {
        let applet_ms = self.applet.deadline_ms();
        match self.owed {
            Owed::Nothing => applet_ms,
            Owed::Response => Some(applet_ms.unwrap_or(u64::MAX).min(self.extend_at_ms)),
            _ => Some(0),
        }
    }

    fn take_information(
        &mut self,
        bytes: &[u8],
        is_last: bool,
        usb: &mut Transport<'b>,
        now_ms: u64,
    ) -> Owed {
        // Rule D.
        self.number = !self.number;
        if bytes.is_empty() && is_last && self.state != State::Receiving {
            self.applet.acknowledge(usb);
            self.state = State::Checked;
            return Owed::Empty;
        }
        self.applet.receive(bytes, is_last, usb, now_ms);
        if is_last {
            self.state = State::Working;
            Owed::Response
        } else {
            self.state = State::Receiving;
            Owed::Ack
        }
    }

    /// The last block, once more.
    fn again(&mut self) -> Owed {
        match self.state {
            State::Inactive | State::Activated | State::Ready => Owed::Nothing,
            State::Receiving => Owed::Ack,
            State::Checked => Owed::Empty,
            State::Working | State::Sending { .. } => {
                self.extend_at_ms = 0;
                Owed::Response
            }
        }
    }

    fn send_response(&mut self, len: usize, frame: &mut [u8; FRAME_LEN], now_ms: u64) -> Step {
        let offset = match self.state {
            // A response that was kept waiting too long has given way to a bare status.
            State::Sending { offset, .. } if usize::from(offset) < len => offset,
            _ => 0,
        };
        let left = len - usize::from(offset);
        let count = left.min(self.room.into());
        let is_last = count == left;
        frame[0] = block::information(self.number, is_last);
        self.applet.read(offset.into(), &mut frame[1..=count]);
        self.state = State::Sending { offset, is_last };
        if is_last {
            self.applet.keep_until(now_ms.saturating_add(RESEND_MS));
        }
        Step::Send(1 + count)
    }
}
