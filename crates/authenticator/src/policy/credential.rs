//! Credentials: how one is made, and how one is found.
//!
//! A passkey's seed is random and is in the store. Any other credential is in its ID alone: a
//! master key turns the ID's fields and the relying party into a tag and a seed. That is the key's
//! own master key, unless the credential is eligible for backup, and then one that backups hold.

use nestkey_keccak::Shake256;
use subtle::ConstantTimeEq;
use zerocopy::little_endian::{U16, U64};
use zerocopy::{FromZeros, IntoBytes};
use zeroize::Zeroizing;

use super::prompt::Prompt;
use crate::keys::algorithm::{self, Algorithm};
use crate::keys::kdf::{Purpose, keyed};
use crate::keys::random::Rng;
use crate::keys::signer::{self, Cancelled, Seed, Signing};
use crate::vault::backup::Backup;
use crate::vault::fields::{Attribute, Attributes, Bounded, Protection};
use crate::vault::master_key::MasterKey;
use crate::vault::passkey::{Head, NONCE_LEN, Passkey, Slot};
use crate::vault::{Vault, search};
use crate::wire::RpIdHash;
use crate::wire::auth_data::{self, Flags};
use crate::wire::status::{Result, Status};

const TAG_LEN: usize = 16;
/// The byte after the nonce, which says what the rest of an ID is.
const DERIVED_V1: u8 = 0x01;
const PASSKEY_V1: u8 = 0x81;
const FIELDS_LEN: usize = NONCE_LEN + 3;
pub(crate) const PASSKEY_ID_LEN: usize = NONCE_LEN + 1;
pub(crate) const MAX_ID_LEN: usize = FIELDS_LEN + TAG_LEN;

pub(crate) struct Credential {
    pub(crate) id: Bounded<MAX_ID_LEN>,
    pub(crate) algorithm: Algorithm,
    pub(crate) attributes: Attributes,
    pub(crate) seed: Zeroizing<Seed>,
    /// Where it is stored, if it is a passkey.
    pub(crate) slot: Option<Slot>,
}

impl Credential {
    /// A new credential that needs no storage.
    #[inline(never)]
    pub(crate) fn derive_new(
        vault: &mut Vault,
        rng: &mut Rng,
        rp_id_hash: &RpIdHash,
        algorithm: Algorithm,
        attributes: Attributes,
    ) -> Result<Self> {
        let mut fields = [0; FIELDS_LEN];
        rng.fill_fresh(&mut fields[..NONCE_LEN])?;
        fields[NONCE_LEN..].copy_from_slice(&[DERIVED_V1, algorithm.number, attributes.0]);
        if attributes.has(Attribute::BackupEligible) {
            let backup = &mut Backup::new_zeroed();
            backup.load(vault)?;
            let number = backup.active().ok_or(Status::Other)?;
            return Ok(Self::derive_eligible(
                backup, number, &fields, rp_id_hash, algorithm,
            ));
        }
        let master = master_key(vault, rng)?;
        Ok(Self::derive(&master.0, &fields, rp_id_hash, algorithm))
    }

    /// Gives `passkey` its secrets. It is the caller who saves it in `slot`, after the press.
    pub(crate) fn new_passkey(
        rng: &mut Rng,
        passkey: &mut Passkey,
        slot: Slot,
        algorithm: Algorithm,
        attributes: Attributes,
    ) -> Result<Self> {
        (passkey.head.algorithm, passkey.head.attributes) = (algorithm.number, attributes);
        rng.fill_fresh(&mut passkey.seed)?;
        rng.fill(&mut passkey.head.nonce)?;
        Self::of_passkey(passkey, slot).ok_or(Status::Other)
    }

    /// The credential with this ID, if this key made it for this relying party and credProtect
    /// lets a caller who has the ID use it.
    #[inline(never)]
    pub(crate) fn find(
        vault: &mut Vault,
        rp_id_hash: &RpIdHash,
        id: &[u8],
        verified: bool,
    ) -> Result<Option<Self>> {
        let found = if let Some(fields @ &[.., DERIVED_V1, number, attributes]) =
            id.first_chunk::<FIELDS_LEN>()
            && let Some(algorithm) = algorithm::by_number(number)
            && id.len() == MAX_ID_LEN
        {
            let is_it = |expected: &Self| bool::from(expected.id.get().ct_eq(id));
            if Attributes(attributes).has(Attribute::BackupEligible) {
                let backup = &mut Backup::new_zeroed();
                backup.load(vault)?;
                let derive = |it| Self::derive_eligible(backup, it, fields, rp_id_hash, algorithm);
                (0..backup.master_keys().len())
                    .rev()
                    .map(derive)
                    .find(is_it)
            } else {
                let master = &mut MasterKey::default();
                let exists = master.load(vault)?;
                Some(Self::derive(&master.0, fields, rp_id_hash, algorithm))
                    .filter(|it| exists && is_it(it))
            }
        } else {
            let passkey = &mut Passkey::new_zeroed();
            match find_passkey(vault, Some(rp_id_hash), id, passkey)? {
                Some(slot) => Self::of_stored_passkey(vault, passkey, slot)?,
                None => None,
            }
        };
        Ok(found.filter(|it| verified || it.attributes.protection() != Protection::Verified))
    }

    /// Whether it reports the signature counter. One that may have a copy elsewhere always says 0,
    /// since two counters that drift apart would look like a clone.
    pub(crate) fn has_counter(&self) -> bool {
        !self.attributes.has(Attribute::BackupEligible)
    }

    /// The start of its authenticator data: `flags` and `counter`, but for what backup changes.
    pub(crate) fn auth_data_head(
        &self,
        rp_id_hash: &RpIdHash,
        flags: Flags,
        counter: u32,
    ) -> [u8; auth_data::HEAD_LEN] {
        let flags = Flags {
            backup_eligible: self.attributes.has(Attribute::BackupEligible),
            backed_up: self.attributes.has(Attribute::BackedUp),
            ..flags
        };
        auth_data::head(rp_id_hash, flags, counter * u32::from(self.has_counter()))
    }

    /// Writes the public key to the start of `out`.
    pub(crate) fn public_key(&self, prompt: &mut Prompt, out: &mut [u8]) -> Result<()> {
        let checkpoint = &mut || prompt.checkpoint().or(Err(Cancelled));
        signer::public_key(self.algorithm, &self.seed, out, checkpoint).map(drop)
    }

    /// Writes a signature to the start of `out`, all of which may be used, and returns its length.
    pub(crate) fn sign(
        &self,
        rng: &mut Rng,
        prompt: &mut Prompt,
        message: &[u8],
        out: &mut [u8],
    ) -> Result<usize> {
        prompt.checkpoint()?;
        let mut hedge = Zeroizing::new([0; 32]);
        let signing = Signing {
            algorithm: self.algorithm,
            seed: &self.seed,
            message,
            hedge: if self.algorithm.signer.is_hedged() {
                rng.hedge(&mut hedge)
            } else {
                None
            },
        };
        signing.sign(out, &mut || prompt.checkpoint().or(Err(Cancelled)))
    }

    /// `None` if a later release made it with an algorithm that this one lacks.
    fn of_passkey(passkey: &Passkey, slot: Slot) -> Option<Self> {
        let mut id = Bounded::new_zeroed();
        id.set(&passkey_id(&passkey.head));
        Some(Self {
            id,
            algorithm: algorithm::by_number(passkey.head.algorithm)?,
            attributes: passkey.head.attributes,
            seed: Zeroizing::new(passkey.seed),
            slot: Some(slot),
        })
    }

    #[inline(never)]
    fn of_stored_passkey(vault: &mut Vault, passkey: &Passkey, slot: Slot) -> Result<Option<Self>> {
        let mut found = Self::of_passkey(passkey, slot);
        if let Some(it) = found
            .as_mut()
            .filter(|it| it.attributes.has(Attribute::BackupEligible))
        {
            let backup = &mut Backup::new_zeroed();
            backup.load(vault)?;
            it.attributes = it
                .attributes
                .with(Attribute::BackedUp, backup.covers_passkey(&passkey.head));
        }
        Ok(found)
    }

    /// From the backup's master key with this number.
    fn derive_eligible(
        backup: &Backup,
        number: usize,
        fields: &[u8; FIELDS_LEN],
        rp_id_hash: &RpIdHash,
        algorithm: Algorithm,
    ) -> Self {
        let mut it = Self::derive(&backup.master_keys()[number], fields, rp_id_hash, algorithm);
        it.attributes = it
            .attributes
            .with(Attribute::BackedUp, backup.covers_master_key(number));
        it
    }

    #[inline(never)]
    fn derive(
        master: &[u8; 32],
        fields: &[u8; FIELDS_LEN],
        rp_id_hash: &RpIdHash,
        algorithm: Algorithm,
    ) -> Self {
        let mut credential = Self {
            id: Bounded::new_zeroed(),
            algorithm,
            attributes: Attributes(fields[FIELDS_LEN - 1]),
            seed: Zeroizing::new([0; 32]),
            slot: None,
        };
        let mut id = [0; MAX_ID_LEN];
        id[..FIELDS_LEN].copy_from_slice(fields);
        let mut sponge = Shake256::new();
        keyed(&mut sponge, master, Purpose::Credential)
            .absorb(rp_id_hash)
            .absorb(fields);
        sponge.squeeze(&mut id[FIELDS_LEN..]);
        sponge.squeeze(&mut *credential.seed);
        credential.id.set(&id);
        credential
    }
}

/// The master key. It is made first, on a key that is new or has just been reset.
pub(crate) fn master_key(vault: &mut Vault, rng: &mut Rng) -> Result<MasterKey> {
    let mut master = MasterKey::default();
    if !master.load(vault)? {
        rng.fill_fresh(&mut *master.0)?;
        master.save(vault)?;
    }
    Ok(master)
}

pub(crate) fn passkey_id(head: &Head) -> [u8; PASSKEY_ID_LEN] {
    let mut id = [PASSKEY_V1; PASSKEY_ID_LEN];
    id[..NONCE_LEN].copy_from_slice(&head.nonce);
    id
}

/// Loads the passkey with this credential ID, whatever its credProtect level.
pub(crate) fn find_passkey(
    vault: &mut Vault,
    rp_id_hash: Option<&RpIdHash>,
    id: &[u8],
    passkey: &mut Passkey,
) -> Result<Option<Slot>> {
    let Some((nonce, [PASSKEY_V1])) = id.split_first_chunk::<NONCE_LEN>() else {
        return Ok(None);
    };
    Ok(search::by_nonce(vault, rp_id_hash, nonce, passkey)?)
}

/// Goes through one relying party's passkeys, newest first.
#[derive(IntoBytes)]
#[repr(C)]
pub(crate) struct Cursor {
    pub(crate) rp_id_hash: RpIdHash,
    /// Whether those that credProtect hides from an unverified user are included.
    verified: bool,
    /// The passkeys still to come are older than this.
    before: U64,
    remaining: U16,
}

impl Cursor {
    pub(crate) const fn new(rp_id_hash: &RpIdHash, verified: bool) -> Self {
        Self {
            rp_id_hash: *rp_id_hash,
            verified,
            before: U64::MAX_VALUE,
            remaining: U16::ZERO,
        }
    }

    /// How many come after the one that [`Self::next`] last gave.
    pub(crate) fn remaining(&self) -> u16 {
        self.remaining.get()
    }

    /// Loads the next passkey into `passkey`.
    pub(crate) fn next(
        &mut self,
        vault: &mut Vault,
        prompt: &mut Prompt,
        passkey: &mut Passkey,
    ) -> Result<Credential> {
        loop {
            let (mut newest, mut count) = (None, 0);
            search::scan(vault, Some(&self.rp_id_hash), &mut |slot, head, ()| {
                let created = u64::from(head.created.get());
                if created < self.before.get() && (self.verified || head.attributes.is_open()) {
                    newest = newest.max(Some((created, slot)));
                    count += 1;
                }
            })?;
            let (created, slot) = newest.ok_or(Status::NoCredentials)?;
            self.before.set(created);
            self.remaining.set(count - 1);
            if passkey.load(vault, slot)?
                && let Some(credential) = Credential::of_stored_passkey(vault, passkey, slot)?
            {
                return Ok(credential);
            }
            prompt.checkpoint()?;
        }
    }
}
