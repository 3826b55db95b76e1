//! The record of a passkey, which CTAP calls a discoverable credential.

/// Where a passkey is stored.
pub(crate) use nestkey_store::Key as Slot;
use nestkey_store::MAX_RECORD_LEN;
pub(crate) use nestkey_store::PASSKEY_CAPACITY as CAPACITY;
use zerocopy::little_endian::{U16, U32};
use zerocopy::{FromBytes, Immutable, IntoBytes, Unaligned};
use zeroize::Zeroize;

use super::fields::{Attribute, Attributes, Bounded};
use super::record::{FIRST_FORMAT, Record, Write, copy_exactly};
use super::{Error, Result, Vault};
use crate::keys::signer::Seed;
use crate::wire::RpIdHash;

pub(crate) const NONCE_LEN: usize = 16;
pub(crate) const MAX_CRED_BLOB_LEN: usize = 32;
const MAX_RP_ID_LEN: usize = 64;
const ELLIPSIS: &str = "…";
/// How many algorithms a reader of version 1 knows.
const FIRST_ALGORITHMS: u8 = 8;

pub(crate) type UserId = Bounded<64>;

/// What searches go by. They do not look at the version, so every version keeps these fields, and
/// the user ID after them, where they are.
#[derive(FromBytes, IntoBytes, Immutable, Unaligned)]
#[repr(C)]
pub(crate) struct Head {
    pub(crate) algorithm: u8,
    pub(crate) attributes: Attributes,
    /// The signature counter at registration, which no two passkeys share.
    pub(crate) created: U32,
    /// How often the user's names have been changed. Only a change matters, so it may wrap.
    pub(crate) renames: U16,
    /// Room for later fields, whose default must be zero. Version 1 counted renames here too.
    spare: [u8; 2],
    /// The random part of the credential ID.
    pub(crate) nonce: [u8; NONCE_LEN],
    pub(crate) rp_id_hash: RpIdHash,
}

#[derive(FromBytes, IntoBytes, Immutable, Unaligned)]
#[repr(C)]
pub(crate) struct User {
    pub(crate) id: UserId,
    pub(crate) name: Bounded<64>,
    pub(crate) display_name: Bounded<64>,
}

#[derive(FromBytes, IntoBytes, Immutable, Unaligned)]
#[repr(C)]
pub(crate) struct Passkey {
    pub(crate) head: Head,
    pub(crate) user: User,
    pub(crate) rp_id: Bounded<MAX_RP_ID_LEN>,
    pub(crate) cred_blob: Bounded<MAX_CRED_BLOB_LEN>,
    pub(crate) seed: Seed,
}

const _: () = assert!(size_of::<Passkey>() < MAX_RECORD_LEN);

impl Drop for Passkey {
    fn drop(&mut self) {
        self.seed.zeroize();
        self.cred_blob.as_mut_bytes().zeroize();
    }
}

impl Record for Passkey {
    fn decode(&mut self, version: u8, body: &[u8]) -> Result<()> {
        match version {
            1 => copy_exactly(self.as_mut_bytes(), body).map(|()| self.head.spare = [0; 2]),
            2 => copy_exactly(self.as_mut_bytes(), body),
            _ => Err(Error::Newer),
        }
    }

    fn encode(&self, format: u8, write: Write) -> Result<()> {
        if format != FIRST_FORMAT {
            write(2, self.as_bytes())
        } else if self.head.spare == [0; 2]
            && self.head.algorithm < FIRST_ALGORITHMS
            && !self.head.attributes.has(Attribute::BackupEligible)
        {
            write(1, self.as_bytes())
        } else {
            Err(Error::OnTrial)
        }
    }
}

impl Passkey {
    /// Keeps a long RP ID's protocol and its end (section 6.8.7). It is only ever shown.
    pub(crate) fn set_rp_id(&mut self, rp_id: &str) {
        if self.rp_id.set(rp_id.as_bytes()) {
            return;
        }
        let room = MAX_RP_ID_LEN - ELLIPSIS.len();
        let protocol_len =
            rp_id.floor_char_boundary(rp_id.find(':').map_or(0, |at| room.min(at + 1)));
        let end_start = rp_id.ceil_char_boundary(rp_id.len() - (room - protocol_len));
        let (mut text, mut len) = ([0; MAX_RP_ID_LEN], 0);
        for part in [&rp_id[..protocol_len], ELLIPSIS, &rp_id[end_start..]] {
            text[len..][..part.len()].copy_from_slice(part.as_bytes());
            len += part.len();
        }
        self.rp_id.set(&text[..len]);
    }

    pub(crate) fn rename(&mut self, user: User) {
        self.user = user;
        let renames = &mut self.head.renames;
        renames.set(renames.get().wrapping_add(1));
    }

    /// Returns false if there is no such record or it is damaged, which costs only itself.
    pub(crate) fn load(&mut self, vault: &mut Vault, slot: Slot) -> Result<bool> {
        match vault.load(slot, self) {
            Err(Error::Damaged) => vault.status().map(|()| false),
            other => other,
        }
    }

    pub(crate) fn save(&self, vault: &mut Vault, slot: Slot) -> Result<()> {
        vault.save(slot, tag_of(&self.head.rp_id_hash), self)
    }
}

pub(crate) fn delete(vault: &mut Vault, slot: Slot) -> Result<()> {
    vault.change(|records, checkpoint| records.delete(slot, checkpoint))
}

/// How many passkeys there are.
pub(crate) fn count(vault: &Vault) -> usize {
    Slot::passkeys()
        .filter_map(|slot| vault.records.tag(slot))
        .count()
}

/// The store keeps a record's tag in RAM, so a search reads flash only for likely records.
pub(super) fn tag_of(rp_id_hash: &RpIdHash) -> u16 {
    u16::from_be_bytes([rp_id_hash[0], rp_id_hash[1]])
}
