//! Searches over the passkeys. They go by tags first, and then read only the start of a record.

use core::ops::RangeInclusive;

use zerocopy::{FromBytes, FromZeros, IntoBytes, Unaligned};

use super::passkey::{Head, NONCE_LEN, Passkey, Slot, UserId, tag_of};
use super::{Result, Vault};
use crate::wire::RpIdHash;

/// A search lets a keepalive out after reading this many records.
const READS_PER_KEEPALIVE: usize = 16;

/// The start of a record, unchecked.
#[derive(FromBytes, IntoBytes, Unaligned)]
#[repr(C)]
struct Start<T> {
    version: u8,
    head: Head,
    more: T,
}

/// Goes through the slots in order.
#[derive(Default)]
struct Walk {
    next: u16,
    reads: usize,
}

impl Walk {
    /// Fills `start` from the next passkey whose tag is among `tags`.
    #[inline(never)]
    fn next(
        &mut self,
        vault: &mut Vault,
        tags: &RangeInclusive<u16>,
        start: &mut [u8],
    ) -> Result<Option<Slot>> {
        let (records, mut number) = (&mut *vault.records, self.next);
        let slot = loop {
            let Some(slot) = Slot::passkey(number) else {
                return Ok(None);
            };
            number += 1;
            if records.tag(slot).is_some_and(|tag| tags.contains(&tag)) {
                break slot;
            }
        };
        self.next = number;
        records.peek(slot, start)?;
        self.reads += 1;
        if self.reads.is_multiple_of(READS_PER_KEEPALIVE) {
            vault.keep_alive();
        }
        Ok(Some(slot))
    }
}

/// Visits the head of each passkey, or of each for one relying party, and the `T` that follows it.
pub(crate) fn scan<T: FromBytes + IntoBytes + Unaligned>(
    vault: &mut Vault,
    rp_id_hash: Option<&RpIdHash>,
    visit: &mut dyn FnMut(Slot, &Head, &T),
) -> Result<()> {
    let tags = rp_id_hash.map(tag_of).map_or(0..=u16::MAX, |it| it..=it);
    let (mut walk, mut start) = (Walk::default(), Start::<T>::new_zeroed());
    while let Some(slot) = walk.next(vault, &tags, start.as_mut_bytes())? {
        if rp_id_hash.is_none_or(|wanted| *wanted == start.head.rp_id_hash) {
            visit(slot, &start.head, &start.more);
        }
    }
    Ok(())
}

/// Where a new passkey belongs: over the one with its relying party and user, or else in a free
/// slot.
#[inline(never)]
pub(crate) fn slot_for(vault: &mut Vault, passkey: &Passkey) -> Result<Option<Slot>> {
    let mut same = None;
    let visit = &mut |slot, _: &Head, user_id: &UserId| {
        same = same.or((user_id.get() == passkey.user.id.get()).then_some(slot));
    };
    scan(vault, Some(&passkey.head.rp_id_hash), visit)?;
    Ok(same.or_else(|| free_slot(vault)))
}

pub(crate) fn free_slot(vault: &Vault) -> Option<Slot> {
    Slot::passkeys().find(|&slot| vault.records.tag(slot).is_none())
}

/// Loads the passkey with this nonce, if there is one.
pub(crate) fn by_nonce(
    vault: &mut Vault,
    rp_id_hash: Option<&RpIdHash>,
    nonce: &[u8; NONCE_LEN],
    passkey: &mut Passkey,
) -> Result<Option<Slot>> {
    let mut found = None;
    scan(vault, rp_id_hash, &mut |slot, head, ()| {
        found = found.or((head.nonce == *nonce).then_some(slot));
    })?;
    Ok(match found {
        Some(slot) => passkey.load(vault, slot)?.then_some(slot),
        None => None,
    })
}

/// Loads a passkey of the relying party whose hash is next above `after`, and says whether there
/// is one.
pub(crate) fn next_relying_party(
    vault: &mut Vault,
    after: Option<RpIdHash>,
    passkey: &mut Passkey,
) -> Result<bool> {
    let mut passed = after.map(|hash| (hash, Slot::passkeys().last()));
    while let Some((hash, slot)) = lowest_above(vault, passed)? {
        if passkey.load(vault, slot)? {
            return Ok(true);
        }
        vault.keep_alive();
        passed = Some((hash, Some(slot)));
    }
    Ok(false)
}

/// The lowest passkey above `passed`, in the order of RP ID hashes and then of slots. Tags are in
/// that order too, so few records are read.
fn lowest_above(
    vault: &mut Vault,
    passed: Option<(RpIdHash, Option<Slot>)>,
) -> Result<Option<(RpIdHash, Slot)>> {
    let mut tags = passed.map_or(0, |(hash, _)| tag_of(&hash))..=u16::MAX;
    let (mut walk, mut start) = (Walk::default(), Start::<()>::new_zeroed());
    let mut lowest = None;
    while let Some(slot) = walk.next(vault, &tags, start.as_mut_bytes())? {
        let hash = start.head.rp_id_hash;
        if Some((hash, Some(slot))) > passed && lowest.is_none_or(|it| (hash, slot) < it) {
            lowest = Some((hash, slot));
            tags = *tags.start()..=tag_of(&hash);
        }
    }
    Ok(lowest)
}
