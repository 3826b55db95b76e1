//! CTAP's status codes (section 8.2), and how the errors of other crates become one.

use crate::platform::Cancelled;

pub(crate) type Result<T> = core::result::Result<T, Status>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Status {
    InvalidCommand = 0x01,
    InvalidParameter = 0x02,
    InvalidLength = 0x03,
    InvalidSeq = 0x04,
    ChannelBusy = 0x06,
    CborUnexpectedType = 0x11,
    InvalidCbor = 0x12,
    MissingParameter = 0x14,
    LimitExceeded = 0x15,
    LargeBlobStorageFull = 0x18,
    CredentialExcluded = 0x19,
    UnsupportedAlgorithm = 0x26,
    OperationDenied = 0x27,
    KeyStoreFull = 0x28,
    UnsupportedOption = 0x2B,
    InvalidOption = 0x2C,
    KeepaliveCancel = 0x2D,
    NoCredentials = 0x2E,
    UserActionTimeout = 0x2F,
    NotAllowed = 0x30,
    PinInvalid = 0x31,
    PinBlocked = 0x32,
    PinAuthInvalid = 0x33,
    PinAuthBlocked = 0x34,
    PinNotSet = 0x35,
    PuatRequired = 0x36,
    PinPolicyViolation = 0x37,
    UpRequired = 0x3B,
    IntegrityFailure = 0x3D,
    InvalidSubcommand = 0x3E,
    UnauthorizedPermission = 0x40,
    Other = 0x7F,
    // Our own, which docs/protocol.md lists.
    StoreDamaged = 0xE0,
    StoreNewer = 0xE1,
    FlashFailed = 0xE2,
    EntropyFailed = 0xE3,
}

/// Fails with `otherwise` unless `condition` holds.
pub(crate) fn require(condition: bool, otherwise: Status) -> Result<()> {
    if condition { Ok(()) } else { Err(otherwise) }
}

impl From<Status> for u8 {
    fn from(status: Status) -> Self {
        status as Self
    }
}

impl From<Cancelled> for Status {
    fn from(_: Cancelled) -> Self {
        Self::KeepaliveCancel
    }
}

impl From<nestkey_hybrid::Error> for Status {
    fn from(error: nestkey_hybrid::Error) -> Self {
        match error {
            nestkey_hybrid::Error::Cancelled => Self::KeepaliveCancel,
            _ => Self::Other,
        }
    }
}

impl From<nestkey_ecc::Error> for Status {
    fn from(_: nestkey_ecc::Error) -> Self {
        Self::InvalidParameter
    }
}

impl From<minicbor::decode::Error> for Status {
    fn from(error: minicbor::decode::Error) -> Self {
        if error.is_type_mismatch() {
            Self::CborUnexpectedType
        } else {
            Self::InvalidCbor
        }
    }
}

/// A response that does not fit. Commands work out their lengths first, so no host can cause it.
impl<E> From<minicbor::encode::Error<E>> for Status {
    fn from(_: minicbor::encode::Error<E>) -> Self {
        Self::Other
    }
}
