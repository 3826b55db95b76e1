//! The fields that several layouts have in common.

use zerocopy::{FromBytes, Immutable, IntoBytes, Unaligned};

use crate::wire::{RpIdHash, hash_rp_id};

/// Up to `N` bytes, padded with zeros.
#[derive(FromBytes, IntoBytes, Immutable, Unaligned)]
#[repr(C)]
pub(crate) struct Bounded<const N: usize> {
    len: u8,
    bytes: [u8; N],
}

impl<const N: usize> Bounded<N> {
    pub(crate) fn get(&self) -> &[u8] {
        self.bytes.get(..self.len.into()).unwrap_or_default()
    }

    pub(crate) fn text(&self) -> &str {
        str::from_utf8(self.get()).unwrap_or_default()
    }

    /// Holds nothing afterwards if `bytes` is too long, and then returns false.
    pub(crate) fn set(&mut self, bytes: &[u8]) -> bool {
        self.as_mut_bytes().fill(0);
        let Some(place) = self.bytes.get_mut(..bytes.len()) else {
            return false;
        };
        place.copy_from_slice(bytes);
        self.len = bytes.len() as u8;
        true
    }

    /// Keeps as many whole characters as fit.
    pub(crate) fn set_text(&mut self, text: &str) {
        self.set(&text.as_bytes()[..text.floor_char_boundary(N)]);
    }
}

/// The relying parties that the owner has named, each as the start of its RP ID's hash.
#[derive(FromBytes, IntoBytes, Immutable, Unaligned)]
#[repr(C)]
pub(crate) struct RelyingParties {
    len: u8,
    hashes: [[u8; 24]; RelyingParties::CAPACITY],
}

impl RelyingParties {
    pub(crate) const CAPACITY: usize = 8;

    pub(crate) fn len(&self) -> usize {
        self.len.into()
    }

    pub(crate) fn clear(&mut self) {
        self.as_mut_bytes().fill(0);
    }

    /// Adds one, or returns false if there is no room.
    pub(crate) fn push(&mut self, rp_id: &str) -> bool {
        let Some(place) = self.hashes.get_mut(usize::from(self.len)) else {
            return false;
        };
        place.copy_from_slice(&hash_rp_id(rp_id)[..24]);
        self.len += 1;
        true
    }

    pub(crate) fn contains(&self, rp_id_hash: &RpIdHash) -> bool {
        let mut hashes = self.hashes.iter().take(self.len());
        hashes.any(|hash| rp_id_hash.starts_with(hash))
    }
}

/// What was asked for when a credential was made. It is in a passkey's record, and in the ID of
/// any other credential. The top two bits are free, and are zero in every credential so far.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, Unaligned)]
#[repr(transparent)]
pub(crate) struct Attributes(pub(crate) u8);

/// credProtect's levels.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Protection {
    Open = 1,
    ByIdOrVerified = 2,
    Verified = 3,
}

/// The attributes that are one bit each.
#[derive(Clone, Copy)]
pub(crate) enum Attribute {
    ThirdPartyPayment = 0x04,
    LargeBlobKey = 0x08,
    /// It was made while backup was on, so it may leave the key.
    BackupEligible = 0x10,
    /// A backup holds it. No ID has this, and a passkey's record only if it was restored.
    BackedUp = 0x20,
}

impl Attributes {
    const PROTECTION: u8 = 0x03;

    pub(crate) fn new(protection: Protection) -> Self {
        Self(protection as u8)
    }

    pub(crate) fn with(self, attribute: Attribute, wanted: bool) -> Self {
        Self(self.0 & !(attribute as u8) | (attribute as u8 * u8::from(wanted)))
    }

    pub(crate) fn has(self, attribute: Attribute) -> bool {
        self.0 & attribute as u8 != 0
    }

    pub(crate) fn protection(self) -> Protection {
        match self.0 & Self::PROTECTION {
            1 => Protection::Open,
            2 => Protection::ByIdOrVerified,
            _ => Protection::Verified,
        }
    }

    /// Whether anyone who holds the key may discover the credential.
    pub(crate) fn is_open(self) -> bool {
        self.protection() == Protection::Open
    }
}
