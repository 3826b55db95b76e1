//! Discoverable credentials: their record, and searches over the store.
//!
//! A record's tag is the start of its site's hash, so a search reads flash only for likely ones,
//! and then only each one's head.

use nestkey_store::{Key, MAX_RECORD_LEN, PASSKEY_CAPACITY};
use zerocopy::little_endian::U32;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes, Unaligned};
use zeroize::{Zeroize, Zeroizing};

use crate::algorithm::Algorithm;
use crate::cbor::{Value, Writer, count};
use crate::context::Context;
use crate::credential::{Credential, NONCE_LEN, PASSKEY_V1, Policy, RpIdHash};
use crate::status::{Result, Status, require};
use crate::stored::{self, Bounded};

pub(crate) const MAX_CRED_BLOB_LEN: usize = 32;
const MAX_RP_ID_LEN: usize = 64;
const ELLIPSIS: &str = "…";

/// What searches go by.
#[derive(FromBytes, IntoBytes, Immutable, Unaligned)]
#[repr(C)]
pub(crate) struct Head {
    pub(crate) algorithm: u8,
    pub(crate) policy: Policy,
    /// The counter at registration, which no two passkeys share.
    pub(crate) created: U32,
    /// How often the user's names have been changed.
    pub(crate) revision: U32,
    pub(crate) nonce: [u8; NONCE_LEN],
    pub(crate) site: RpIdHash,
}

#[derive(FromBytes, IntoBytes, Immutable, Unaligned)]
#[repr(C)]
pub(crate) struct User {
    pub(crate) id: Bounded<64>,
    name: Bounded<64>,
    display_name: Bounded<64>,
}

#[derive(FromBytes, IntoBytes, Immutable, Unaligned)]
#[repr(C)]
pub(crate) struct Passkey {
    pub(crate) head: Head,
    pub(crate) user: User,
    pub(crate) rp_id: Bounded<MAX_RP_ID_LEN>,
    pub(crate) cred_blob: Bounded<MAX_CRED_BLOB_LEN>,
    pub(crate) seed: [u8; 32],
}

const _: () = assert!(size_of::<Passkey>() < MAX_RECORD_LEN);

impl Drop for Passkey {
    fn drop(&mut self) {
        self.seed.zeroize();
        self.cred_blob.as_mut_bytes().zeroize();
    }
}

impl User {
    /// Takes a PublicKeyCredentialUserEntity. Long names are cut, as WebAuthn allows.
    pub(crate) fn parse(&mut self, entity: Value) -> Result<()> {
        let [id, name, display_name] = entity.members(["id", "name", "displayName"])?;
        require(self.id.set(id.required()?.bytes()?), Status::InvalidLength)?;
        self.name
            .set_text(name.optional(Value::text)?.unwrap_or_default());
        self.display_name
            .set_text(display_name.optional(Value::text)?.unwrap_or_default());
        Ok(())
    }

    /// The names are for a verified user only.
    pub(crate) fn write(&self, verified: bool, out: &mut Writer) -> Result<()> {
        let names = [
            ("name", self.name.text()),
            ("displayName", self.display_name.text()),
        ];
        let shown = names.map(|(_, name)| verified && !name.is_empty());
        out.map(count(1, shown))?.str("id")?.bytes(self.id.get())?;
        for ((label, name), _) in names.into_iter().zip(shown).filter(|(_, shown)| *shown) {
            out.str(label)?.str(name)?;
        }
        Ok(())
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

    pub(crate) fn credential(&self, record: Key) -> Option<Credential> {
        let mut bytes = [PASSKEY_V1; NONCE_LEN + 1];
        bytes[..NONCE_LEN].copy_from_slice(&self.head.nonce);
        let mut id = Bounded::new_zeroed();
        id.set(&bytes);
        Some(Credential {
            id,
            algorithm: Algorithm::from_code(self.head.algorithm)?,
            policy: self.head.policy,
            seed: Zeroizing::new(self.seed),
            record: Some(record),
        })
    }

    /// Returns false if there is no such record or it is damaged, which costs only itself.
    pub(crate) fn load(&mut self, cx: &mut Context, key: Key) -> Result<bool> {
        match stored::load(cx, key, self) {
            Err(Status::StoreDamaged) => Ok(cx.platform.records.status().map(|()| false)?),
            other => other,
        }
    }

    pub(crate) fn save(&self, cx: &mut Context, key: Key) -> Result<()> {
        stored::save(cx, key, tag_of(&self.head.site), self)
    }

    /// Where this passkey belongs: over the one with its site and user, or else in a free slot.
    #[inline(never)]
    pub(crate) fn place(&self, cx: &mut Context) -> Result<Option<Key>> {
        let mut same = None;
        scan(
            cx,
            Some(&self.head.site),
            |key, _, user_id: &Bounded<64>| {
                same = same.or((user_id.get() == self.user.id.get()).then_some(key));
            },
        )?;
        Ok(same.or_else(|| Key::passkeys().find(|&key| cx.platform.records.tag(key).is_none())))
    }
}

fn tag_of(site: &RpIdHash) -> u16 {
    u16::from_be_bytes([site[0], site[1]])
}

pub(crate) fn stored_count(cx: &mut Context) -> usize {
    Key::passkeys()
        .filter_map(|key| cx.platform.records.tag(key))
        .count()
}

pub(crate) fn remaining(cx: &mut Context) -> usize {
    PASSKEY_CAPACITY - stored_count(cx)
}

/// The start of a record, unchecked.
#[derive(FromBytes, IntoBytes, Unaligned)]
#[repr(C)]
struct Start<T> {
    version: u8,
    head: Head,
    more: T,
}

/// Visits the head of each passkey, or of each for `site`, and the `T` that follows it.
pub(crate) fn scan<T: FromBytes + IntoBytes + Unaligned>(
    cx: &mut Context,
    site: Option<&RpIdHash>,
    mut visit: impl FnMut(Key, &Head, &T),
) -> Result<()> {
    let (wanted, records) = (site.map(tag_of), &mut *cx.platform.records);
    let mut start = Start::<T>::new_zeroed();
    for key in Key::passkeys() {
        if records
            .tag(key)
            .is_some_and(|tag| wanted.is_none_or(|wanted| tag == wanted))
        {
            records.peek(key, start.as_mut_bytes())?;
            if site.is_none_or(|site| *site == start.head.site) {
                visit(key, &start.head, &start.more);
            }
        }
    }
    Ok(())
}

pub(crate) fn find_by_id(
    cx: &mut Context,
    site: Option<&RpIdHash>,
    id: &[u8],
    passkey: &mut Passkey,
) -> Result<Option<Key>> {
    let Some((nonce, [PASSKEY_V1])) = id.split_first_chunk::<NONCE_LEN>() else {
        return Ok(None);
    };
    let mut found = None;
    scan(cx, site, |key, head, ()| {
        found = found.or((head.nonce == *nonce).then_some(key))
    })?;
    Ok(match found {
        Some(key) => passkey.load(cx, key)?.then_some(key),
        None => None,
    })
}

/// Goes through one site's passkeys, newest first.
#[derive(Clone, Copy)]
pub(crate) struct Cursor {
    site: RpIdHash,
    /// Whether those that credProtect hides from an unverified user are included.
    verified: bool,
    /// The passkeys still to come are older than this.
    before: u64,
    pub(crate) remaining: usize,
}

impl Cursor {
    pub(crate) fn new(site: &RpIdHash, verified: bool) -> Self {
        Self {
            site: *site,
            verified,
            before: u64::MAX,
            remaining: 0,
        }
    }

    /// Loads the next passkey into `passkey`.
    pub(crate) fn next(&mut self, cx: &mut Context, passkey: &mut Passkey) -> Result<Credential> {
        loop {
            let (mut newest, mut count) = (None, 0);
            scan(cx, Some(&self.site), |key, head, ()| {
                let created = u64::from(head.created.get());
                if created < self.before && (self.verified || head.policy.is_open()) {
                    newest = newest.max(Some((created, key)));
                    count += 1;
                }
            })?;
            let (created, key) = newest.ok_or(Status::NoCredentials)?;
            (self.before, self.remaining) = (created, count - 1);
            if passkey.load(cx, key)?
                && let Some(credential) = passkey.credential(key)
            {
                return Ok(credential);
            }
            cx.checkpoint()?;
        }
    }
}

/// Loads a passkey of the site whose hash is next above `after`, and says whether there is one.
pub(crate) fn next_site(
    cx: &mut Context,
    after: Option<RpIdHash>,
    passkey: &mut Passkey,
) -> Result<bool> {
    let mut passed = after.map(|site| (site, Key::passkeys().last()));
    loop {
        cx.checkpoint()?;
        let Some((site, key)) = lowest_above(cx, passed)? else {
            return Ok(false);
        };
        if passkey.load(cx, key)? {
            return Ok(true);
        }
        passed = Some((site, Some(key)));
    }
}

/// The lowest passkey above `passed`, in the order of sites and then of keys. Tags are in the
/// order of sites too, so few heads are read.
fn lowest_above(
    cx: &mut Context,
    passed: Option<(RpIdHash, Option<Key>)>,
) -> Result<Option<(RpIdHash, Key)>> {
    let records = &mut *cx.platform.records;
    let mut tags = passed.map_or(0, |(site, _)| tag_of(&site))..=u16::MAX;
    let mut start = Start::<()>::new_zeroed();
    let mut lowest = None;
    for key in Key::passkeys() {
        if records.tag(key).is_some_and(|tag| tags.contains(&tag)) {
            records.peek(key, start.as_mut_bytes())?;
            let site = start.head.site;
            if Some((site, Some(key))) > passed && lowest.is_none_or(|lowest| (site, key) < lowest)
            {
                lowest = Some((site, key));
                tags = *tags.start()..=tag_of(&site);
            }
        }
    }
    Ok(lowest)
}
