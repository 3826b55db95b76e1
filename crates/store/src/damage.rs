//! What a store has lost to damaged flash, which it remembers until the owner has been told.

use crate::key::Key;

/// A kind of thing that damage can destroy. The numbers are bits of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Loss {
    /// One passkey or more.
    Passkeys = 0,
    /// Both copies of [`Key::MASTER`].
    MasterKey = 1,
    /// Both copies of [`Key::SETTINGS`].
    Settings = 2,
    /// [`Large::Attestation`](crate::Large::Attestation).
    Attestation = 3,
    /// [`Large::EnterpriseAttestation`](crate::Large::EnterpriseAttestation).
    EnterpriseAttestation = 4,
    /// [`Large::Blob`](crate::Large::Blob).
    Blob = 5,
    /// Flash was destroyed, and nothing is left to say what it held.
    Unidentified = 6,
    /// Both copies of [`Key::BACKUP`].
    BackupKeys = 7,
    /// One of [`Key::RECOVERY_KEYS`].
    RecoveryKeys = 8,
}

impl Loss {
    fn of(key: Key) -> Self {
        match key {
            Key::MASTER => Self::MasterKey,
            Key::SETTINGS => Self::Settings,
            Key::ATTESTATION_HEAD => Self::Attestation,
            Key::ENTERPRISE_ATTESTATION_HEAD => Self::EnterpriseAttestation,
            Key::BLOB_HEAD => Self::Blob,
            Key::BACKUP => Self::BackupKeys,
            _ if Key::RECOVERY_KEYS.contains(&key) => Self::RecoveryKeys,
            _ if key.slot().is_some() => Self::Passkeys,
            _ => Self::Unidentified,
        }
    }
}

/// All that has been lost since the last reset or dismissal. What was repaired is no loss.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Damage {
    pub(crate) losses: u16,
    pub(crate) passkeys: u16,
}

impl Damage {
    pub(crate) const NONE: Self = Self {
        losses: 0,
        passkeys: 0,
    };

    /// Whether nothing has been lost.
    pub fn is_empty(self) -> bool {
        self.losses == 0
    }

    /// Whether something of this kind has been lost.
    pub fn includes(self, loss: Loss) -> bool {
        self.losses & (1 << loss as u16) != 0
    }

    /// How many passkeys are known to be lost.
    pub fn passkeys(self) -> u16 {
        self.passkeys
    }

    pub(crate) fn add(&mut self, loss: Loss) {
        self.losses |= 1 << loss as u16;
        self.passkeys = self
            .passkeys
            .saturating_add((loss == Loss::Passkeys).into());
    }

    pub(crate) fn add_record(&mut self, key: Key) {
        self.add(Loss::of(key));
    }

    /// Whether the absence of this record is a loss, and so must not pass for its default.
    pub(crate) fn explains_absence_of(self, key: Key) -> bool {
        key != Key::PIN && key.stays_when_empty() && self.includes(Loss::of(key))
    }

    /// Two accounts of the same store as one.
    pub(crate) fn merged(self, other: Self) -> Self {
        Self {
            losses: self.losses | other.losses,
            passkeys: self.passkeys.max(other.passkeys),
        }
    }
}
