//! What the store should hold after any series of changes.

use std::collections::BTreeMap;

use fastrand::Rng;
use nestkey_store::sim::SimFlash;
use nestkey_store::{Error, Key, Large, LogStore, MAX_RECORD_LEN, PASSKEY_CAPACITY, Records};

pub(crate) type Store = LogStore<SimFlash>;

pub(crate) const PAGE_LEN: usize = 4096;
pub(crate) const COUNTER_PAGES: usize = 2;
pub(crate) const TICKS_PER_EPOCH: u32 = 1020;
pub(crate) const SMALL: [Key; 3] = [Key::MASTER, Key::PIN, Key::SETTINGS];
pub(crate) const LARGE: [Large; 3] = [
    Large::Attestation,
    Large::EnterpriseAttestation,
    Large::Blob,
];

#[derive(Clone, Debug)]
pub(crate) enum Change {
    Write(Key, u16, Vec<u8>),
    Delete(Key),
    /// A value, and the size of the fragments that it is staged in.
    Large(Large, Vec<u8>, usize),
    Tick,
    Reset,
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Contents {
    pub(crate) records: BTreeMap<Key, (u16, Vec<u8>)>,
    pub(crate) large: [Vec<u8>; 3],
}

pub(crate) fn passkey(slot: usize) -> Key {
    Key::passkey(slot as u16).unwrap()
}

pub(crate) fn bytes(rng: &mut Rng, len: usize) -> Vec<u8> {
    (0..len).map(|_| rng.u8(..)).collect()
}

pub(crate) fn write(rng: &mut Rng, key: Key, len: usize) -> Change {
    let tag = key.slot().map_or(0, |_| rng.u16(..));
    Change::Write(key, tag, bytes(rng, len))
}

impl Change {
    pub(crate) fn random(rng: &mut Rng, slots: usize) -> Self {
        let key = match rng.bool() {
            true => passkey(rng.usize(..slots)),
            false => SMALL[rng.usize(..3)],
        };
        match rng.u32(..1000) {
            0 => Self::Reset,
            1..30 => {
                let large = LARGE[rng.usize(..3)];
                let len = rng.usize(..=large.capacity());
                Self::Large(large, bytes(rng, len), rng.usize(100..1500))
            }
            30..130 => Self::Delete(key),
            130..300 => Self::Tick,
            _ => {
                let len = rng.usize(1..=MAX_RECORD_LEN);
                write(rng, key, len)
            }
        }
    }

    pub(crate) fn apply(&self, store: &mut dyn Records) -> Result<(), Error> {
        let checkpoint = &mut || {};
        match self {
            Self::Write(key, tag, value) => store.write(*key, *tag, value, checkpoint),
            Self::Delete(key) => store.delete(*key, checkpoint),
            Self::Large(large, value, step) => {
                for (index, fragment) in value.chunks(*step).enumerate() {
                    large.stage(store, index * step, fragment, checkpoint)?;
                }
                large.commit(store, value.len(), checkpoint)
            }
            Self::Tick => store.tick(checkpoint).map(drop),
            Self::Reset => store.reset(checkpoint),
        }
    }
}

impl Contents {
    pub(crate) fn apply(&mut self, change: &Change) {
        match change {
            Change::Write(key, tag, value) => {
                drop(self.records.insert(*key, (*tag, value.clone())))
            }
            Change::Delete(key) => drop(self.records.remove(key)),
            Change::Large(large, value, _) => self.large[*large as usize] = value.clone(),
            Change::Tick => {}
            Change::Reset => *self = Self::default(),
        }
    }

    /// Everything that the store gives back. What it reports as lost is left out.
    pub(crate) fn of(store: &mut dyn Records) -> Result<Self, Error> {
        store.status()?;
        let mut contents = Self::default();
        let mut buffer = [0; MAX_RECORD_LEN];
        for key in SMALL.into_iter().chain(Key::passkeys()) {
            match store.read(key, &mut buffer) {
                Ok(0) => assert_eq!(store.tag(key), None),
                Ok(len) => {
                    let record = (store.tag(key).unwrap(), buffer[..len].to_vec());
                    contents.records.insert(key, record);
                }
                Err(Error::Lost) => {}
                Err(error) => return Err(error),
            }
        }
        for large in LARGE {
            let mut value = vec![0; large.capacity()];
            match large.read(store, 0, &mut value) {
                Ok(len) => {
                    assert_eq!(large.len(store), Ok(len));
                    contents.large[large as usize] = value[..len].to_vec();
                }
                Err(Error::Lost) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(contents)
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &Vec<u8>> {
        self.records
            .values()
            .map(|(_, value)| value)
            .chain(&self.large)
    }
}

/// A store, its flash and its model, changed together.
pub(crate) struct Rig {
    pub(crate) flash: SimFlash,
    pub(crate) store: Store,
    pub(crate) model: Contents,
    pub(crate) rng: Rng,
}

impl Rig {
    pub(crate) fn new(seed: u64) -> Self {
        let flash = SimFlash::new();
        Self {
            store: flash.mount(),
            flash,
            model: Contents::default(),
            rng: Rng::with_seed(seed),
        }
    }

    /// Every key at its longest, with PIN checks in between so that no page is all passkeys.
    pub(crate) fn full(seed: u64) -> Self {
        let mut rig = Self::new(seed);
        for key in SMALL {
            rig.write(key, MAX_RECORD_LEN);
        }
        for large in LARGE {
            rig.write_large(large, large.capacity());
        }
        for slot in 0..PASSKEY_CAPACITY {
            rig.write(Key::PIN, 64);
            rig.write(passkey(slot), MAX_RECORD_LEN);
        }
        rig
    }

    pub(crate) fn apply(&mut self, change: &Change) {
        change.apply(&mut self.store).unwrap();
        self.model.apply(change);
    }

    pub(crate) fn write(&mut self, key: Key, len: usize) {
        let change = write(&mut self.rng, key, len);
        self.apply(&change);
    }

    pub(crate) fn write_large(&mut self, large: Large, len: usize) {
        let value = bytes(&mut self.rng, len);
        self.apply(&Change::Large(large, value, large.capacity()));
    }

    pub(crate) fn erases(&self) -> u32 {
        self.flash.erases().iter().sum()
    }

    #[track_caller]
    pub(crate) fn check(&mut self) {
        assert!(Contents::of(&mut self.store).unwrap() == self.model);
    }

    #[track_caller]
    pub(crate) fn remount_and_check(&mut self) {
        self.store.mount(&mut || {});
        self.check();
    }
}
