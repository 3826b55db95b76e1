//! What the store should hold after any series of changes.

use std::collections::BTreeMap;

use fastrand::Rng;
use nestkey_store::sim::SimFlash;
use nestkey_store::{Error, Key, Large, LogStore, MAX_RECORD_LEN, PASSKEY_CAPACITY, Records};

pub(crate) type Store = LogStore<SimFlash>;

/// More changes than the log has cells.
const ROUND: usize = 700;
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

pub(crate) fn backup_keys() -> impl Iterator<Item = Key> {
    [Key::BACKUP].into_iter().chain(Key::RECOVERY_KEYS)
}

pub(crate) fn bytes(rng: &mut Rng, len: usize) -> Vec<u8> {
    (0..len).map(|_| rng.u8(..)).collect()
}

pub(crate) fn write(rng: &mut Rng, key: Key, len: usize) -> Change {
    let tag = key.slot().map_or(0, |_| rng.u16(..));
    Change::Write(key, tag, bytes(rng, len))
}

/// Mounts for good, or with a `format` of 1 on trial.
pub(crate) fn mount(flash: &SimFlash, format: u8) -> Store {
    let mut store = LogStore::new(flash.clone(), 0);
    match format {
        1 => store.mount_on_trial(&mut || {}),
        _ => store.mount(&mut || {}),
    }
    store
}

/// Makes a log's length of changes to a store that holds `model`, and checks what it holds then.
/// The values are short and the deletions few, to be quick and to keep a full store full.
#[track_caller]
pub(crate) fn go_round(store: &mut dyn Records, model: &mut Contents, rng: &mut Rng) {
    assert!(Contents::of(store).unwrap() == *model);
    let counter = store.counter().unwrap();
    for step in 0..ROUND {
        let (often, seldom) = (
            passkey(rng.usize(..4)),
            passkey(rng.usize(..PASSKEY_CAPACITY)),
        );
        let change = match step % 100 {
            0 => Change::Delete(often),
            1 => Change::Large(Large::Blob, bytes(rng, 8), 8),
            2..10 => write(rng, seldom, 8),
            10..20 => write(rng, SMALL[step % 3], 8),
            _ => write(rng, often, 8),
        };
        change.apply(store).unwrap();
        model.apply(&change);
    }
    assert!(store.tick(&mut || {}).unwrap() > counter);
    assert!(Contents::of(store).unwrap() == *model);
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
        for key in SMALL
            .into_iter()
            .chain(backup_keys())
            .chain(Key::passkeys())
        {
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
        Self::in_format(seed, 2)
    }

    /// A store of format 1, which stays so.
    pub(crate) fn on_trial(seed: u64) -> Self {
        Self::in_format(seed, 1)
    }

    fn in_format(seed: u64, format: u8) -> Self {
        let flash = SimFlash::new();
        Self {
            store: mount(&flash, format),
            flash,
            model: Contents::default(),
            rng: Rng::with_seed(seed),
        }
    }

    /// A little of everything.
    pub(crate) fn small(seed: u64, format: u8) -> Self {
        let mut rig = Self::in_format(seed, format);
        for key in SMALL.into_iter().chain((0..25).map(passkey)) {
            rig.write(key, MAX_RECORD_LEN);
            rig.apply(&Change::Tick);
        }
        rig.write_large(Large::Blob, 1000);
        rig
    }

    /// Every key at its longest.
    pub(crate) fn full(seed: u64) -> Self {
        Self::new(seed).filled(MAX_RECORD_LEN)
    }

    /// With every key, and PIN checks in between so that no page is all passkeys.
    pub(crate) fn filled(mut self, len: usize) -> Self {
        for key in SMALL {
            self.write(key, len);
        }
        for large in LARGE {
            self.write_large(large, large.capacity());
        }
        for slot in 0..PASSKEY_CAPACITY {
            self.write(Key::PIN, len.min(64));
            self.write(passkey(slot), len);
        }
        self
    }

    pub(crate) fn with_backup(mut self) -> Self {
        backup_keys().for_each(|key| self.write(key, MAX_RECORD_LEN));
        self
    }

    /// Once the log has gone round, so that one page is free and the dead cells are scattered.
    pub(crate) fn worn(mut self) -> Self {
        let lens: Vec<_> = self
            .model
            .records
            .iter()
            .map(|(key, it)| (*key, it.1.len()))
            .collect();
        for _ in 0..ROUND {
            let (key, len) = lens[self.rng.usize(..lens.len())];
            self.write(key, len);
        }
        self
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
