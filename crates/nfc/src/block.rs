//! ISO-DEP's frames on the wire: ISO 14443-4, sections 5 and 7.1. The radio sees to the CRC.

/// The longest frame in either direction, with room for its two bytes of CRC.
pub const FRAME_LEN: usize = 256;
const CRC_LEN: usize = 2;

/// The answer to RATS: frames of 256 bytes, 106 kbit/s, 77 ms to answer in, and no CID or NAD.
pub(crate) const ATS: [u8; 5] = [0x05, 0x78, 0x80, 0x80, 0x00];
/// The frame sizes that RATS can name. A larger number stands for the last.
const READER_FRAME_LENS: [u16; 9] = [16, 24, 32, 40, 48, 64, 96, 128, 256];

const RATS: u8 = 0xE0;
/// The low four bits of RATS's parameter and of PPS's first byte. All ones is reserved.
const CID: u8 = 0x0F;
const PPS: u8 = 0xD0;
const PPS_NO_CHANGE: u8 = 0x01;
const PPS_BIT_RATES: u8 = 0x11;
const RATES_106_KBIT: u8 = 0x00;

const I_BLOCK: u8 = 0x02;
const R_ACK: u8 = 0xA2;
const R_NAK: u8 = 0xB2;
pub(crate) const S_DESELECT: u8 = 0xC2;
const S_WTX: u8 = 0xF2;
const CHAINING: u8 = 0x10;
const NUMBER: u8 = 0x01;

/// A request for one more waiting time. The nRF52840 cannot answer later than that, whatever the
/// reader would allow.
pub(crate) const WTX: [u8; 2] = [S_WTX, 1];

/// A frame from the reader. Block numbers are one bit.
pub(crate) enum Block<'a> {
    /// `room` is how much of an APDU fits one of the reader's frames.
    Rats {
        room: u8,
    },
    /// A request to keep the bit rate. Its first byte is the answer.
    Pps(u8),
    Information {
        bytes: &'a [u8],
        is_last: bool,
    },
    Ack(bool),
    Nak(bool),
    /// The reader grants [`WTX`].
    Wtx,
    Deselect,
}

impl<'a> Block<'a> {
    /// `None` for all that a card must not answer, which includes any block with a CID or a NAD.
    pub(crate) fn parse(frame: &'a [u8]) -> Option<Self> {
        let (&first, rest) = frame.split_first()?;
        let number = first & NUMBER != 0;
        Some(match rest {
            _ if frame.len() > FRAME_LEN - CRC_LEN => return None,
            bytes if first & !(CHAINING | NUMBER) == I_BLOCK => Self::Information {
                bytes,
                is_last: first & CHAINING == 0,
            },
            [] if first & !NUMBER == R_ACK => Self::Ack(number),
            [] if first & !NUMBER == R_NAK => Self::Nak(number),
            [] if first == S_DESELECT => Self::Deselect,
            _ if frame == WTX => Self::Wtx,
            [parameter] if first == RATS && parameter & CID != CID => {
                let index = usize::from(parameter >> 4).min(READER_FRAME_LENS.len() - 1);
                let room = usize::from(READER_FRAME_LENS[index]) - CRC_LEN - 1;
                Self::Rats { room: room as u8 }
            }
            [PPS_NO_CHANGE] | [PPS_BIT_RATES, RATES_106_KBIT] if first & !CID == PPS => {
                Self::Pps(first)
            }
            _ => return None,
        })
    }
}

/// The first byte of an I-block.
pub(crate) fn information(number: bool, is_last: bool) -> u8 {
    I_BLOCK | u8::from(number) | if is_last { 0 } else { CHAINING }
}

pub(crate) fn ack(number: bool) -> u8 {
    R_ACK | u8::from(number)
}
