//! The names of records. Their numbers are part of the stored format.

/// How many passkeys a store holds, whatever else is in it.
pub const PASSKEY_CAPACITY: usize = 500;

const FIRST_RECOVERY_KEY_PART: u16 = 6;
const FIRST_CHUNK: u16 = 16;
const CHUNKS: u16 = 46;
const FIRST_PASSKEY: u16 = 64;

/// The name of a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(u16);

impl Key {
    /// The store's own bookkeeping, which [`Records`](crate::Records) does not serve.
    pub(crate) const ROOT: Self = Self(0);
    /// The secrets that a reset replaces.
    pub const MASTER: Self = Self(1);
    /// The PIN and its retries.
    pub const PIN: Self = Self(2);
    /// The owner's settings.
    pub const SETTINGS: Self = Self(3);
    pub(crate) const ATTESTATION_HEAD: Self = Self(4);
    pub(crate) const ENTERPRISE_ATTESTATION_HEAD: Self = Self(5);
    pub(crate) const BLOB_HEAD: Self = Self(15);
    /// The secrets that a backup exports. It has a second copy, as [`Key::MASTER`] has.
    pub const BACKUP: Self = Self(62);
    /// Room for the public keys that backups are sealed to.
    pub const RECOVERY_KEYS: [Self; 10] = {
        let (mut keys, mut part) = ([Self(63); 10], 0);
        while part < 9 {
            keys[part] = Self(FIRST_RECOVERY_KEY_PART + part as u16);
            part += 1;
        }
        keys
    };

    /// The records that format 1 always has, if only empty. Never add to this: from format 2 on,
    /// the root lists what there is, and a record that it does not list has its default.
    pub(crate) const ALWAYS_IN_FORMAT_1: [Self; 5] = [
        Self::MASTER,
        Self::PIN,
        Self::SETTINGS,
        Self::ATTESTATION_HEAD,
        Self::ENTERPRISE_ATTESTATION_HEAD,
    ];

    /// One more than the highest [`Key::number`].
    pub(crate) const COUNT: usize = FIRST_PASSKEY as usize + PASSKEY_CAPACITY;

    /// What [`Key::COUNT`] may grow to. Both stores check that they have the room.
    pub(crate) const LIMIT: usize = 570;

    /// The passkey in `slot`, if that is below [`PASSKEY_CAPACITY`].
    pub const fn passkey(slot: u16) -> Option<Self> {
        if (slot as usize) < PASSKEY_CAPACITY {
            Some(Self(FIRST_PASSKEY + slot))
        } else {
            None
        }
    }

    /// Every passkey's key, stored or not, in the order of their slots.
    pub fn passkeys() -> impl Iterator<Item = Self> {
        (FIRST_PASSKEY..FIRST_PASSKEY + PASSKEY_CAPACITY as u16).map(Self)
    }

    /// The slot, if this names a passkey.
    pub const fn slot(self) -> Option<u16> {
        match self.0.checked_sub(FIRST_PASSKEY) {
            Some(slot) if (slot as usize) < PASSKEY_CAPACITY => Some(slot),
            _ => None,
        }
    }

    /// The number that stands for this key in flash.
    pub(crate) const fn number(self) -> u16 {
        self.0
    }

    pub(crate) const fn from_number(number: u16) -> Option<Self> {
        if (number as usize) < Self::COUNT {
            Some(Self(number))
        } else {
            None
        }
    }

    /// Every key, the root included, in the order of their numbers.
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        (0..Self::COUNT as u16).map(Self)
    }

    /// Whether deleting the record leaves an empty one, which tells it from one that was lost.
    pub(crate) fn stays_when_empty(self) -> bool {
        self == Self::BLOB_HEAD || Self::ALWAYS_IN_FORMAT_1.contains(&self)
    }

    /// Whether the root's inventory covers this key. A large value's head covers its chunks, and
    /// no store opens without its PIN's record.
    pub(crate) fn is_inventoried(self) -> bool {
        let is_chunk = (FIRST_CHUNK..FIRST_CHUNK + CHUNKS).contains(&self.0);
        !is_chunk && self != Self::ROOT && self != Self::PIN
    }

    pub(crate) const fn chunk(index: usize) -> Self {
        Self(FIRST_CHUNK + index as u16)
    }
}
