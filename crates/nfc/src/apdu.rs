//! APDUs on the wire: ISO 7816-4, section 5, and CTAP 2.3, section 11.3.
//!
//! A command is parsed as its bytes come. There is nowhere to keep a whole one: the longest
//! message fills the buffer by itself, and SELECT must work while USB has the buffer.

use nestkey_ctaphid::Protocol;

/// The two bytes that end a response.
pub(crate) mod status {
    pub(crate) const OK: u16 = 0x9000;
    /// The command is still running, and NFCCTAP_GETRESPONSE asks again.
    pub(crate) const KEEPALIVE: u16 = 0x9100;
    /// The low byte counts what GET RESPONSE can fetch. Zero is 256 or more.
    pub(crate) const MORE: u16 = 0x6100;
    pub(crate) const WRONG_LENGTH: u16 = 0x6700;
    pub(crate) const CHAINING_NOT_SUPPORTED: u16 = 0x6884;
    pub(crate) const CONDITIONS_NOT_SATISFIED: u16 = 0x6985;
    pub(crate) const NOT_FOUND: u16 = 0x6A82;
    pub(crate) const WRONG_PARAMETERS: u16 = 0x6A86;
    pub(crate) const INS_NOT_SUPPORTED: u16 = 0x6D00;
    pub(crate) const CLA_NOT_SUPPORTED: u16 = 0x6E00;
    pub(crate) const UNKNOWN: u16 = 0x6F00;
}

const CLA_ISO: u8 = 0x00;
const CLA_CTAP: u8 = 0x80;
/// Set in the class of every piece of a message but the last.
const CLA_CHAINED: u8 = 0x10;

const U2F_REGISTER: u8 = 0x01;
const U2F_VERSION: u8 = 0x03;
const NFCCTAP_MSG: u8 = 0x10;
const NFCCTAP_GETRESPONSE: u8 = 0x11;
const NFCCTAP_CONTROL: u8 = 0x12;
const SELECT: u8 = 0xA4;
const GET_RESPONSE: u8 = 0xC0;

const P1_SELECT_BY_NAME: u8 = 0x04;
const P1_CLIENT_POLLS: u8 = 0x80;
const P1_CANCEL: u8 = 0x11;
const P1_END_CTAP: u8 = 0x01;

/// CLA, INS, P1 and P2.
const HEADER_LEN: usize = 4;
/// The header, and a length of one byte.
const SHORT_HEAD_LEN: usize = 5;
/// The header, a zero, and a length of two bytes.
pub(crate) const EXTENDED_HEAD_LEN: usize = 7;
const SHORT_RESPONSE_LEN: usize = 256;

/// What a header asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Instruction {
    Select,
    /// A CTAP2 or U2F request, or a piece of one.
    Message(Protocol),
    /// The next piece of a long response.
    GetResponse,
    /// NFCCTAP_GETRESPONSE: whether the running command has ended.
    Poll {
        cancel: bool,
    },
    /// NFCCTAP_CONTROL.
    EndCtap,
    /// Nothing that the key does. This is the status to answer with.
    Unknown(u16),
}

/// A command, as far as it has come.
pub(crate) struct Command {
    head: [u8; EXTENDED_HEAD_LEN],
    /// The last two bytes after the data, which are Le in a command that is well formed.
    tail: u16,
    len: usize,
}

impl Command {
    pub(crate) const EMPTY: Self = Self {
        head: [0; _],
        tail: 0,
        len: 0,
    };

    pub(crate) fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub(crate) fn has_header(&self) -> bool {
        self.len >= HEADER_LEN
    }

    /// Takes the next bytes. It gives those that are data, and how much data came before them.
    pub(crate) fn push<'a>(&mut self, mut bytes: &'a [u8]) -> (usize, &'a [u8]) {
        while self.len < self.head_len()
            && let [byte, rest @ ..] = bytes
        {
            self.head[self.len] = *byte;
            self.len += 1;
            bytes = rest;
        }
        let offset = self.data_len();
        let (data, tail) = bytes.split_at(bytes.len().min(self.lc() - offset));
        for &byte in tail {
            self.tail = self.tail << 8 | u16::from(byte);
        }
        self.len = self.len.saturating_add(bytes.len());
        (offset, data)
    }

    /// How much data has come.
    pub(crate) fn data_len(&self) -> usize {
        self.len.saturating_sub(self.head_len()).min(self.lc())
    }

    /// The most data that the response may have. `None` if the command, taken as whole, has lengths
    /// that do not add up.
    ///
    /// Clients leave Le out and still expect data, so no Le counts as the largest.
    pub(crate) fn response_limit(&self) -> Option<usize> {
        let (le_len, unlimited) = match self.is_extended() {
            true => (2, usize::MAX),
            false => (1, SHORT_RESPONSE_LEN),
        };
        let le = match self.len {
            ..HEADER_LEN => return None,
            HEADER_LEN => 0,
            // With no data, the one length is Le.
            len if len == self.head_len() => self.lc(),
            // libfido2 sends an Lc of zero before a short Le.
            len if len < self.head_len() => self.head[SHORT_HEAD_LEN].into(),
            len => match len.checked_sub(self.head_len() + self.lc())? {
                tail_len if tail_len == 0 || tail_len == le_len => self.tail.into(),
                _ => return None,
            },
        };
        Some(if le == 0 { unlimited } else { le })
    }

    pub(crate) fn instruction(&self) -> Instruction {
        let [class, instruction, p1, ..] = self.head;
        match (class & !CLA_CHAINED, instruction, p1) {
            (CLA_CTAP, NFCCTAP_MSG, _) => Instruction::Message(Protocol::Ctap2),
            (CLA_ISO, U2F_REGISTER..=U2F_VERSION, _) => Instruction::Message(Protocol::U2f),
            (CLA_ISO | CLA_CTAP, ..) if self.is_chained() => {
                Instruction::Unknown(status::CHAINING_NOT_SUPPORTED)
            }
            (CLA_ISO, SELECT, P1_SELECT_BY_NAME) => Instruction::Select,
            (CLA_ISO, SELECT, _) => Instruction::Unknown(status::NOT_FOUND),
            (CLA_ISO | CLA_CTAP, GET_RESPONSE, _) => Instruction::GetResponse,
            (CLA_CTAP, NFCCTAP_GETRESPONSE, _) => Instruction::Poll {
                cancel: p1 == P1_CANCEL,
            },
            (CLA_CTAP, NFCCTAP_CONTROL, P1_END_CTAP) => Instruction::EndCtap,
            (CLA_CTAP, NFCCTAP_CONTROL, _) => Instruction::Unknown(status::WRONG_PARAMETERS),
            (CLA_ISO | CLA_CTAP, ..) => Instruction::Unknown(status::INS_NOT_SUPPORTED),
            _ => Instruction::Unknown(status::CLA_NOT_SUPPORTED),
        }
    }

    /// Whether more pieces of the message follow.
    pub(crate) fn is_chained(&self) -> bool {
        self.head[0] & CLA_CHAINED != 0
    }

    /// Whether the client has said that it understands [`status::KEEPALIVE`].
    pub(crate) fn client_polls(&self) -> bool {
        let [_, instruction, p1, ..] = self.head;
        instruction == NFCCTAP_MSG && p1 & P1_CLIENT_POLLS != 0
    }

    /// The head that this U2F command would have over USB, with `len` bytes of data.
    pub(crate) fn u2f_head(&self, len: u16) -> [u8; EXTENDED_HEAD_LEN] {
        let ([_, instruction, p1, p2, ..], [high, low]) = (self.head, len.to_be_bytes());
        [CLA_ISO, instruction, p1, p2, 0, high, low]
    }

    fn is_extended(&self) -> bool {
        self.head[HEADER_LEN] == 0 && self.len >= EXTENDED_HEAD_LEN
    }

    fn head_len(&self) -> usize {
        match self.head[HEADER_LEN] {
            0 => EXTENDED_HEAD_LEN,
            _ => SHORT_HEAD_LEN,
        }
    }

    fn lc(&self) -> usize {
        match self.head {
            [.., 0, high, low] => u16::from_be_bytes([high, low]).into(),
            [.., short, _, _] => short.into(),
        }
    }
}
