//! Firmware updates under a hybrid-87 signature. docs/updates.md has the wire format.
//!
//! An [`Updater`] serves three vendor commands. The first carries the signed manifest and takes the
//! owner's consent, the second a page of the image, and the third checks what is in flash. Swapping
//! the images is the bootloader's job.
//!
//! ```
//! use nestkey_authenticator::{Firmware, Tier};
//! use nestkey_update::{Manifest, Refusal, UPDATE_KEY_LEN};
//!
//! let running = Firmware { version: 1, board: "nrf52840dk", tier: Tier::Locked };
//! let verdict = Manifest::verify(b"not a manifest", &[0; UPDATE_KEY_LEN], &running, 4096);
//! assert_eq!(verdict.err(), Some(Refusal::Malformed));
//! ```

#![no_std]
#![forbid(unsafe_code)]

mod manifest;
mod self_test;

use embedded_storage::nor_flash::NorFlash;
pub use manifest::{Manifest, UPDATE_KEY_LEN};
use nestkey_authenticator::{Authenticator, Consent, Firmware, Platform};
pub use self_test::self_test;
use sha2::{Digest, Sha256};
use zerocopy::IntoBytes;

const BEGIN: u8 = 0x51;
const WRITE: u8 = 0x52;
const FINISH: u8 = 0x53;

/// Why an update was refused. Each is a CTAP status from the range for vendors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refusal {
    /// The flash driver reported a failure.
    Flash = 0xE2,
    /// The key has no update key, or no bootloader that could swap an image in.
    NotLocked = 0xF0,
    /// The request, the manifest or the signature does not have the right form.
    Malformed,
    /// The manifest names another update key.
    OtherSigner,
    /// The ECDSA half of the signature does not verify.
    BadEcdsa,
    /// The ML-DSA half of the signature does not verify.
    BadMlDsa,
    /// The image is for another board.
    OtherBoard,
    /// The image is older than the running one.
    Older,
    /// The manifest's length does not fit the slot.
    TooLarge,
    /// More of the image came than the manifest has.
    Overlong,
    /// Less of the image came than the manifest has.
    Short,
    /// The image in flash does not have the manifest's hash.
    Changed,
    /// No update is under way on this channel, or a page came out of turn.
    OutOfOrder,
}

impl Refusal {
    fn unless(self, condition: bool) -> Result<(), Self> {
        if condition { Ok(()) } else { Err(self) }
    }
}

impl From<Refusal> for u8 {
    fn from(refusal: Refusal) -> Self {
        refusal as Self
    }
}

/// What a command has achieved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// More commands are to come.
    UnderWay,
    /// The slot holds the signed image: have the bootloader swap it in.
    Verified,
}

/// An approved image on its way in.
struct Transfer {
    channel: u32,
    len: usize,
    sha256: [u8; 32],
    written: usize,
}

/// Receives images into the flash that the bootloader swaps from.
pub struct Updater<'k, F> {
    slot: F,
    capacity: usize,
    key: &'k [u8; UPDATE_KEY_LEN],
    running: Firmware,
    transfer: Option<Transfer>,
}

/// Whether a CTAP2 request is one for an [`Updater`].
pub fn is_update(request: &[u8]) -> bool {
    matches!(request, [BEGIN | WRITE | FINISH, ..])
}

impl<'k, F: NorFlash> Updater<'k, F> {
    /// An updater for images of up to `capacity` bytes, which go to the start of `slot`.
    pub const fn new(
        slot: F,
        capacity: usize,
        key: &'k [u8; UPDATE_KEY_LEN],
        running: Firmware,
    ) -> Self {
        Self {
            slot,
            capacity,
            key,
            running,
            transfer: None,
        }
    }

    /// As [`Self::serve`], for a runner that does not use the authenticator's vendor hook.
    ///
    /// # Errors
    /// The CTAP status to answer with.
    pub fn run(
        &mut self,
        authenticator: &mut Authenticator,
        platform: &mut Platform,
        channel: u32,
        request: &[u8],
    ) -> Result<Progress, u8> {
        authenticator.with_consent(platform, |consent| self.serve(consent, channel, request))
    }

    /// Runs one command, from within a [`Vendor`](nestkey_authenticator::Vendor). A refusal ends
    /// the transfer, which must then be approved anew.
    ///
    /// # Errors
    /// The CTAP status to answer with.
    pub fn serve(
        &mut self,
        consent: &mut Consent,
        channel: u32,
        request: &[u8],
    ) -> Result<Progress, u8> {
        let transfer = self.transfer.take().filter(|it| it.channel == channel);
        let transfer = transfer.ok_or(Refusal::OutOfOrder);
        self.transfer = Some(match request {
            [BEGIN, protocol, param_len, rest @ ..] => {
                let parts = rest.split_at_checked(usize::from(*param_len));
                let (param, signed) = parts.ok_or(Refusal::Malformed)?;
                let manifest = Manifest::verify(signed, self.key, &self.running, self.capacity)?;
                let message = [&[0xff; 32][..], &[BEGIN], manifest.as_bytes()];
                let param = (!param.is_empty()).then_some((*protocol, param));
                consent.approve_or_rescue(&message, param)?;
                Transfer {
                    channel,
                    len: manifest.len.get() as usize,
                    sha256: manifest.sha256,
                    written: 0,
                }
            }
            [WRITE, a, b, c, d, page @ ..] => {
                self.write(transfer?, u32::from_le_bytes([*a, *b, *c, *d]), page)?
            }
            [FINISH] => return Ok(self.finish(&transfer?, consent)?),
            _ => return Err(Refusal::Malformed.into()),
        });
        Ok(Progress::UnderWay)
    }

    /// Takes the next page, which is whole unless it is the last.
    fn write(
        &mut self,
        mut transfer: Transfer,
        offset: u32,
        page: &[u8],
    ) -> Result<Transfer, Refusal> {
        Refusal::OutOfOrder.unless(offset as usize == transfer.written)?;
        let expected = F::ERASE_SIZE.min(transfer.len - transfer.written);
        Refusal::Overlong.unless(expected > 0 && page.len() <= expected)?;
        Refusal::Short.unless(page.len() == expected)?;
        Refusal::Malformed.unless(page.len().is_multiple_of(F::WRITE_SIZE))?;
        let erased = self.slot.erase(offset, offset + F::ERASE_SIZE as u32);
        erased
            .and_then(|()| self.slot.write(offset, page))
            .or(Err(Refusal::Flash))?;
        transfer.written += page.len();
        Ok(transfer)
    }

    /// The hash is of what the flash holds, not of what was sent.
    fn finish(&mut self, transfer: &Transfer, consent: &mut Consent) -> Result<Progress, Refusal> {
        Refusal::Short.unless(transfer.written == transfer.len)?;
        let (mut hash, mut buffer) = (Sha256::new(), [0; 1024]);
        for offset in (0..transfer.len).step_by(buffer.len()) {
            let _ = consent.checkpoint();
            let piece = &mut buffer[..(transfer.len - offset).min(1024)];
            self.slot
                .read(offset as u32, piece)
                .or(Err(Refusal::Flash))?;
            hash.update(piece);
        }
        Refusal::Changed.unless(hash.finalize() == transfer.sha256)?;
        Ok(Progress::Verified)
    }
}
