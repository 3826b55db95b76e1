//! The reader's side of CTAP's APDUs and of ISO-DEP.

use nestkey_ctaphid::MESSAGE_LEN;
use nestkey_nfc::{Applet, Card, FRAME_LEN, Step};

use crate::hid::Bus;

pub const SELECT: &[u8] = b"\x00\xa4\x04\x00\x08\xa0\x00\x00\x06\x47\x2f\x00\x01";
pub const SELECTED: &[u8] = b"U2F_V2\x90\x00";
pub const MSG: [u8; 4] = [0x80, 0x10, 0, 0];
pub const OK: [u8; 2] = [0x90, 0x00];

/// With no Le.
pub fn short(header: [u8; 4], data: &[u8]) -> Vec<u8> {
    [&header[..], &[data.len() as u8], data].concat()
}

/// With no Le.
pub fn extended(header: [u8; 4], data: &[u8]) -> Vec<u8> {
    [&header[..], &[0], &(data.len() as u16).to_be_bytes(), data].concat()
}

/// A reader that trades whole APDUs with an applet, beside the USB bus that lends the buffer.
pub struct Field<'b> {
    pub bus: Bus<'b>,
    pub applet: Applet<'b>,
}

impl<'b> Field<'b> {
    /// With the key tapped and selected.
    pub fn new(buffer: &'b mut [u8; MESSAGE_LEN]) -> Self {
        let (bus, applet) = (Bus::new(buffer), Applet::new());
        let mut field = Self { bus, applet };
        field.enter();
        field
    }

    pub fn enter(&mut self) {
        self.applet.enter_field(self.bus.now_ms);
        assert_eq!(self.send(SELECT).unwrap(), SELECTED);
    }

    pub fn leave(&mut self) {
        self.applet.leave_field(&mut self.bus.transport);
    }

    /// Gives the response, if there is one at once.
    pub fn send(&mut self, apdu: &[u8]) -> Option<Vec<u8>> {
        let Bus { transport, now_ms } = &mut self.bus;
        self.applet.receive(apdu, true, transport, *now_ms);
        self.wait(0)
    }

    pub fn wait(&mut self, ms: u64) -> Option<Vec<u8>> {
        let Bus { transport, now_ms } = &mut self.bus;
        *now_ms += ms;
        let mut response = vec![0; self.applet.poll(transport, *now_ms)?];
        self.applet.read(0, &mut response);
        self.applet.acknowledge(transport);
        Some(response)
    }
}

/// A reader that trades frames with a card, beside the USB bus that lends the buffer.
pub struct Radio<'b> {
    pub bus: Bus<'b>,
    pub card: Card<'b>,
    /// The card's last step that was not to send.
    pub step: Step,
}

impl<'b> Radio<'b> {
    pub fn new(buffer: &'b mut [u8; MESSAGE_LEN]) -> Self {
        Self {
            bus: Bus::new(buffer),
            card: Card::new(),
            step: Step::Listen,
        }
    }

    /// Gives the card's frame, if there is one at once.
    pub fn send(&mut self, frame: &[u8]) -> Option<Vec<u8>> {
        let Bus { transport, now_ms } = &mut self.bus;
        self.card.receive(frame, transport, *now_ms);
        self.wait(0)
    }

    pub fn wait(&mut self, ms: u64) -> Option<Vec<u8>> {
        let Bus { transport, now_ms } = &mut self.bus;
        *now_ms += ms;
        let (mut frame, mut sent) = ([0; FRAME_LEN], None);
        loop {
            match self.card.poll(&mut frame, transport, *now_ms) {
                Step::Send(len) => assert!(sent.replace(frame[..len].to_vec()).is_none()),
                step => break self.step = step,
            }
        }
        sent
    }

    pub fn leave(&mut self) {
        self.card.leave_field(&mut self.bus.transport);
    }
}
