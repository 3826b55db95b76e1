//! Reports on the wire: CTAP 2.3, sections 11.2.4 and 11.2.8 to 11.2.9.

/// The length of every report, in both directions.
pub const REPORT_LEN: usize = 64;

/// One HID report, without a report ID.
pub type Report = [u8; REPORT_LEN];

const FIRST_HEADER_LEN: usize = 7;
const NEXT_HEADER_LEN: usize = 5;
const FIRST_PAYLOAD_LEN: usize = REPORT_LEN - FIRST_HEADER_LEN;
const NEXT_PAYLOAD_LEN: usize = REPORT_LEN - NEXT_HEADER_LEN;
/// Set in the fifth byte of an initialization packet. A continuation has its number there.
const FIRST_FLAG: u8 = 0x80;

/// The longest message, 7,609 bytes: an initialization packet and 128 continuations.
pub const MESSAGE_LEN: usize = FIRST_PAYLOAD_LEN + 128 * NEXT_PAYLOAD_LEN;

/// The HID report descriptor by which hosts recognise a FIDO device.
#[rustfmt::skip]
pub const REPORT_DESCRIPTOR: &[u8] = &[
    0x06, 0xD0, 0xF1,       // Usage page: FIDO Alliance
    0x09, 0x01,             // Usage: CTAPHID
    0xA1, 0x01,             // Collection: application
    0x09, 0x20,             //   Usage: data in
    0x15, 0x00,             //   Logical minimum: 0
    0x26, 0xFF, 0x00,       //   Logical maximum: 255
    0x75, 0x08,             //   Report size: 8 bits
    0x95, REPORT_LEN as u8, //   Report count
    0x81, 0x02,             //   Input: data, variable, absolute
    0x09, 0x21,             //   Usage: data out
    0x15, 0x00,             //   Logical minimum: 0
    0x26, 0xFF, 0x00,       //   Logical maximum: 255
    0x75, 0x08,             //   Report size: 8 bits
    0x95, REPORT_LEN as u8, //   Report count
    0x91, 0x02,             //   Output: data, variable, absolute
    0xC0,                   // End of the collection
];

pub(crate) mod command {
    pub(crate) const PING: u8 = 0x01;
    pub(crate) const MSG: u8 = 0x03;
    pub(crate) const LOCK: u8 = 0x04;
    pub(crate) const INIT: u8 = 0x06;
    pub(crate) const WINK: u8 = 0x08;
    pub(crate) const CBOR: u8 = 0x10;
    pub(crate) const CANCEL: u8 = 0x11;
    pub(crate) const KEEPALIVE: u8 = 0x3B;
    pub(crate) const ERROR: u8 = 0x3F;
}

/// The payload of CTAPHID_ERROR.
#[derive(Clone, Copy)]
pub(crate) enum Error {
    InvalidCommand = 0x01,
    InvalidParameter = 0x02,
    InvalidLength = 0x03,
    InvalidSequence = 0x04,
    MessageTimeout = 0x05,
    ChannelBusy = 0x06,
    InvalidChannel = 0x0B,
}

impl Error {
    pub(crate) fn report(self, channel: u32) -> Report {
        single(channel, command::ERROR, &[self as u8])
    }
}

/// The channel that a report belongs to.
///
/// A runner with several connections sends what [`transmit`](crate::Transport::transmit) yields to
/// the one that last wrote on that channel.
pub fn channel_of(report: &Report) -> u32 {
    u32::from_be_bytes([report[0], report[1], report[2], report[3]])
}

pub(crate) enum Packet<'a> {
    /// An initialization packet. `len` is the whole message's, and `payload` stops there.
    First {
        command: u8,
        len: usize,
        payload: &'a [u8],
    },
    /// A continuation packet, whose payload belongs at `offset` in the message.
    Next { offset: usize, payload: &'a [u8] },
}

impl<'a> Packet<'a> {
    pub(crate) fn parse(report: &'a Report) -> Self {
        if report[4] & FIRST_FLAG == 0 {
            return Self::Next {
                offset: FIRST_PAYLOAD_LEN + usize::from(report[4]) * NEXT_PAYLOAD_LEN,
                payload: &report[NEXT_HEADER_LEN..],
            };
        }
        let len = usize::from(u16::from_be_bytes([report[5], report[6]]));
        Self::First {
            command: report[4] & !FIRST_FLAG,
            len,
            payload: &report[FIRST_HEADER_LEN..][..len.min(FIRST_PAYLOAD_LEN)],
        }
    }
}

/// Writes the packet of `message` that starts at `offset`, and gives the offset of the next.
pub(crate) fn encode(
    report: &mut Report,
    channel: u32,
    command: u8,
    message: &[u8],
    offset: usize,
) -> usize {
    report[..4].copy_from_slice(&channel.to_be_bytes());
    let header_len = if offset == 0 {
        report[4] = FIRST_FLAG | command;
        report[5..7].copy_from_slice(&(message.len() as u16).to_be_bytes());
        FIRST_HEADER_LEN
    } else {
        report[4] = ((offset - FIRST_PAYLOAD_LEN) / NEXT_PAYLOAD_LEN) as u8;
        NEXT_HEADER_LEN
    };
    let end = message.len().min(offset + REPORT_LEN - header_len);
    let (payload, padding) = report[header_len..].split_at_mut(end - offset);
    payload.copy_from_slice(&message[offset..end]);
    padding.fill(0);
    end
}

/// A message that fits one packet.
pub(crate) fn single(channel: u32, command: u8, message: &[u8]) -> Report {
    let mut report = [0; REPORT_LEN];
    encode(&mut report, channel, command, message, 0);
    report
}
