//! Where each record lies, and each passkey's tag.

use super::page::{PAGES_WITH_BORROWED, Place};
use crate::key::{Key, PASSKEY_CAPACITY};

/// The records that have a second copy, on another page.
pub(super) const DOUBLED: [Key; 5] = [Key::ROOT, Key::MASTER, Key::PIN, Key::SETTINGS, Key::BACKUP];
/// Marks the key of a second copy in flash. The first release refuses a store that has one.
const SECOND_COPY: u16 = 0x8000;
const ENTRIES: usize = Key::COUNT + DOUBLED.len();

/// Zero stands for no record, so that an empty index costs a firmware image no initial data.
const PRESENT: u16 = 0x8000;
const HAS_VALUE: u16 = 0x4000;
/// A copy that the other one has overtaken. It is kept until it is replaced, and never read.
const STALE: u16 = 0x2000;
const PLACE: u16 = 0x1FFF;

/// One copy of a record.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Entry {
    pub(super) key: Key,
    is_second: bool,
}

impl Entry {
    pub(super) const fn first(key: Key) -> Self {
        Self {
            key,
            is_second: false,
        }
    }

    /// The first copy, and the second if the record can have one.
    pub(super) fn copies(key: Key) -> impl DoubleEndedIterator<Item = Self> {
        [Some(Self::first(key)), Self::first(key).other()]
            .into_iter()
            .flatten()
    }

    pub(super) fn from_number(number: u16) -> Option<Self> {
        let first = Self::first(Key::from_number(number & !SECOND_COPY)?);
        match number & SECOND_COPY {
            0 => Some(first),
            _ => first.other(),
        }
    }

    /// The number that stands for this copy in flash.
    pub(super) fn number(self) -> u16 {
        self.key.number() | (SECOND_COPY * u16::from(self.is_second))
    }

    /// The record's other copy.
    pub(super) fn other(self) -> Option<Self> {
        DOUBLED.contains(&self.key).then_some(Self {
            is_second: !self.is_second,
            ..self
        })
    }

    fn position(self) -> usize {
        match self.is_second {
            false => self.key.number().into(),
            true => Key::COUNT + DOUBLED.iter().take_while(|&&key| key != self.key).count(),
        }
    }

    fn at(position: usize) -> Option<Self> {
        Self::from_number(match position.checked_sub(Key::COUNT) {
            Some(second) => DOUBLED.get(second)?.number() | SECOND_COPY,
            None => position as u16,
        })
    }
}

pub(super) struct Index {
    entries: [u16; ENTRIES],
    tags: [u16; PASSKEY_CAPACITY],
}

impl Index {
    pub(super) const fn new() -> Self {
        Self {
            entries: [0; ENTRIES],
            tags: [0; PASSKEY_CAPACITY],
        }
    }

    pub(super) fn place(&self, entry: Entry) -> Option<Place> {
        let bits = self.entries[entry.position()];
        (bits != 0).then_some(Place(bits & PLACE))
    }

    /// The page that the record's other copy lies on, and that this one must keep off.
    pub(super) fn page_of_other(&self, entry: Entry) -> Option<usize> {
        self.place(entry.other()?).map(Place::page)
    }

    /// As [`Self::place`], unless the copy is stale.
    pub(super) fn current(&self, entry: Entry) -> Option<Place> {
        self.place(entry)
            .filter(|_| self.entries[entry.position()] & STALE == 0)
    }

    /// How many current copies the record has.
    pub(super) fn copies(&self, key: Key) -> usize {
        Entry::copies(key).filter_map(|it| self.current(it)).count()
    }

    pub(super) fn mark_stale(&mut self, entry: Entry) {
        let bits = &mut self.entries[entry.position()];
        *bits = *bits & !HAS_VALUE | STALE;
    }

    /// As the first copy has it.
    pub(super) fn tag(&self, key: Key) -> Option<u16> {
        self.has_value(Entry::first(key))
            .then(|| key.slot().map_or(0, |slot| self.tags[usize::from(slot)]))
    }

    pub(super) fn has_value(&self, entry: Entry) -> bool {
        self.entries[entry.position()] & HAS_VALUE != 0
    }

    pub(super) fn insert(&mut self, entry: Entry, place: Place, tag: u16, len: usize) {
        self.entries[entry.position()] = PRESENT | (HAS_VALUE * u16::from(len > 0)) | place.0;
        if let Some(slot) = entry.key.slot() {
            self.tags[usize::from(slot)] = tag;
        }
    }

    pub(super) fn moved(&mut self, entry: Entry, place: Place) {
        let bits = &mut self.entries[entry.position()];
        *bits = *bits & !PLACE | place.0;
    }

    pub(super) fn remove(&mut self, entry: Entry) {
        self.entries[entry.position()] = 0;
    }

    pub(super) fn clear(&mut self) {
        self.entries.fill(0);
    }

    pub(super) fn keep_only_root(&mut self) {
        self.entries[1..Key::COUNT].fill(0);
        self.entries[Key::COUNT + 1..].fill(0);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.places().next().is_none()
    }

    pub(super) fn first_in(&self, page: usize) -> Option<(Entry, Place)> {
        let (position, place) = self.places().find(|(_, place)| place.page() == page)?;
        Some((Entry::at(position)?, place))
    }

    /// Whether the two pages hold the two copies of some record.
    pub(super) fn share_a_record(&self, page: usize, other: usize) -> bool {
        DOUBLED.into_iter().flat_map(Entry::copies).any(|entry| {
            self.place(entry).map(Place::page) == Some(page)
                && self.page_of_other(entry) == Some(other)
        })
    }

    /// How many records each page holds.
    pub(super) fn census(&self) -> [u8; PAGES_WITH_BORROWED] {
        let mut live = [0; PAGES_WITH_BORROWED];
        for (_, place) in self.places() {
            live[place.page()] += 1;
        }
        live
    }

    fn places(&self) -> impl Iterator<Item = (usize, Place)> {
        let present = self
            .entries
            .iter()
            .enumerate()
            .filter(|(_, bits)| **bits != 0);
        present.map(|(position, bits)| (position, Place(bits & PLACE)))
    }
}
