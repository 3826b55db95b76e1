//! The policy layer: who may do what. It holds the rules for the PIN and its tokens, for presence,
//! for finding and making credentials, and for backups, and knows nothing of how a request is encoded.

pub(crate) mod attestation;
pub(crate) mod backup;
pub(crate) mod credential;
pub(crate) mod nfc;
pub(crate) mod pin;
pub(crate) mod prompt;
mod throttle;

use crate::vault;
use crate::wire::status::Status;

impl From<vault::Error> for Status {
    #[inline(never)]
    fn from(error: vault::Error) -> Self {
        match error {
            vault::Error::Damaged => Self::StoreDamaged,
            vault::Error::Newer => Self::StoreNewer,
            vault::Error::Flash => Self::FlashFailed,
            vault::Error::OnTrial => Self::NotAllowed,
            vault::Error::OutOfRange => Self::Other,
        }
    }
}
