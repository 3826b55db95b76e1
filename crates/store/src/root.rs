//! The root record: the store's own bookkeeping.
//!
//! | Bytes | Field | Since format |
//! |---|---|---|
//! | 1 | 1 during a reset, when no other record counts, and else 0 | 1 |
//! | 4 | The end of the counter's epoch | 1 |
//! | 1 | The format | 2 |
//! | 2, 2 | A bit for each kind of loss, and the number of passkeys lost | 2 |
//! | 72 | The inventory: a bit for each key that has a value | 2 |
//!
//! A record is listed after it has been written, and struck off before it is deleted. So one that
//! is listed and missing was lost, and a power cut can only leave one that is not listed.

use crate::damage::Damage;
use crate::key::Key;
use crate::records::Error;

/// The format that this version writes, unless it is on trial.
pub(crate) const FORMAT: u8 = 2;
pub(crate) const FIRST_FORMAT: u8 = 1;

const FIRST_FORMAT_LEN: usize = 5;
const LISTED_LEN: usize = Key::LIMIT.div_ceil(8);
const LISTED_AT: usize = FIRST_FORMAT_LEN + 5;
pub(crate) const ROOT_LEN: usize = LISTED_AT + LISTED_LEN;

#[derive(PartialEq, Eq)]
pub(crate) struct Root {
    pub(crate) resetting: bool,
    pub(crate) ceiling: u32,
    /// Format 1 has none.
    pub(crate) inventory: Option<Inventory>,
}

#[derive(PartialEq, Eq)]
pub(crate) struct Inventory {
    pub(crate) damage: Damage,
    listed: [u8; LISTED_LEN],
}

impl Root {
    /// `None` if this is no root.
    pub(crate) fn decode(value: &[u8]) -> Result<Option<Self>, Error> {
        let [phase @ (0 | 1), a, b, c, d, ref rest @ ..] = *value else {
            return Ok(None);
        };
        let inventory = match *rest {
            [] => None,
            [format, ..] if format > FORMAT => return Err(Error::NewerFormat),
            [FORMAT, a, b, c, d, ref listed @ ..] => {
                let Ok(listed) = listed.try_into() else {
                    return Ok(None);
                };
                let damage = Damage {
                    losses: u16::from_le_bytes([a, b]),
                    passkeys: u16::from_le_bytes([c, d]),
                };
                Some(Inventory { damage, listed })
            }
            _ => return Ok(None),
        };
        Ok(Some(Self {
            resetting: phase == 1,
            ceiling: u32::from_le_bytes([a, b, c, d]),
            inventory,
        }))
    }

    pub(crate) fn encode<'a>(&self, out: &'a mut [u8; ROOT_LEN]) -> &'a [u8] {
        out[0] = self.resetting.into();
        out[1..FIRST_FORMAT_LEN].copy_from_slice(&self.ceiling.to_le_bytes());
        let Some(Inventory { damage, listed }) = &self.inventory else {
            return &out[..FIRST_FORMAT_LEN];
        };
        let ([a, b], [c, d]) = (damage.losses.to_le_bytes(), damage.passkeys.to_le_bytes());
        out[FIRST_FORMAT_LEN..LISTED_AT].copy_from_slice(&[FORMAT, a, b, c, d]);
        out[LISTED_AT..].copy_from_slice(listed);
        out
    }
}

impl Inventory {
    pub(crate) fn new(damage: Damage, has_value: &dyn Fn(Key) -> bool) -> Self {
        let mut listed = [0; LISTED_LEN];
        for key in Key::all().filter(|&key| key.is_inventoried() && has_value(key)) {
            listed[usize::from(key.number() / 8)] |= 1 << (key.number() % 8);
        }
        Self { damage, listed }
    }

    fn lists(&self, key: Key) -> bool {
        self.listed[usize::from(key.number() / 8)] & (1 << (key.number() % 8)) != 0
    }
}

/// Whether the store must have this record, so that its absence is damage.
pub(crate) fn is_expected(inventory: Option<&Inventory>, key: Key) -> bool {
    match inventory {
        Some(inventory) => inventory.lists(key),
        None => key != Key::PIN && Key::ALWAYS_IN_FORMAT_1.contains(&key),
    }
}

/// Whether the inventory shows that no caller was told that this record exists.
pub(crate) fn is_ruled_out(inventory: Option<&Inventory>, key: Key) -> bool {
    key.is_inventoried() && inventory.is_some_and(|inventory| !inventory.lists(key))
}
