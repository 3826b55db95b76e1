//! Credentials: how one is made, and how one is found.
//!
//! A passkey's seed is random and is in the store. Any other credential is in its ID alone: the
//! master key turns the ID's fields and the relying party into a tag and a seed.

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
use crate::vault::fields::{Attributes, Bounded, Protection};
use crate::vault::master_key::MasterKey;
use crate::vault::passkey::{NONCE_LEN, Passkey, Slot};
use crate::vault::{Vault, search};
use crate::wire::RpIdHash;
use crate::wire::status::{Result, Status};

const TAG_LEN: usize = 16;
/// The byte after the nonce, which says what the rest of an ID is.
const DERIVED_V1: u8 = 0x01;
const PASSKEY_V1: u8 = 0x81;
const FIELDS_LEN: usize = NONCE_LEN + 3;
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
        let master = master_key(vault, rng)?;
        Ok(Self::derive(&master, &fields, rp_id_hash, algorithm))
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
        let found = if let Some(fields @ &[.., DERIVED_V1, number, _]) =
            id.first_chunk::<FIELDS_LEN>()
            && let Some(algorithm) = algorithm::by_number(number)
            && id.len() == MAX_ID_LEN
        {
            let master = &mut MasterKey::default();
            let exists = master.load(vault)?;
            let expected = Self::derive(master, fields, rp_id_hash, algorithm);
            (exists && bool::from(expected.id.get().ct_eq(id))).then_some(expected)
        } else {
            let passkey = &mut Passkey::new_zeroed();
            find_passkey(vault, Some(rp_id_hash), id, passkey)?
                .and_then(|slot| Self::of_passkey(passkey, slot))
        };
        Ok(found.filter(|it| verified || it.attributes.protection() != Protection::Verified))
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
        let mut bytes = [PASSKEY_V1; NONCE_LEN + 1];
        bytes[..NONCE_LEN].copy_from_slice(&passkey.head.nonce);
        let mut id = Bounded::new_zeroed();
        id.set(&bytes);
        Some(Self {
            id,
            algorithm: algorithm::by_number(passkey.head.algorithm)?,
            attributes: passkey.head.attributes,
            seed: Zeroizing::new(passkey.seed),
            slot: Some(slot),
        })
    }

    fn derive(
        master: &MasterKey,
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
        keyed(&mut sponge, &master.0, Purpose::Credential)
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
                && let Some(credential) = Credential::of_passkey(passkey, slot)
            {
                return Ok(credential);
            }
            prompt.checkpoint()?;
        }
    }
}
