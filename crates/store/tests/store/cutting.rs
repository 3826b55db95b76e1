//! Cutting the power in every operation of a piece of work, and going on with the store afterwards.
//!
//! The simulated flash itself panics at a third write, and at a write to a half-erased page.

use fastrand::Rng;
use nestkey_store::sim::SimFlash;
use nestkey_store::{Error, Records};

use crate::layout::assert_sound;
use crate::model::{Change, Contents, Rig, Store, go_round, mount};

/// The operations that `work` takes on a copy of the flash.
pub(crate) fn cost(flash: &SimFlash, work: impl FnOnce(&SimFlash)) -> u64 {
    let copy = flash.snapshot();
    work(&copy);
    copy.operations() - flash.operations()
}

/// Powers up, with `cuts` more cuts at seeded points of the recovery.
pub(crate) fn recover(flash: &SimFlash, format: u8, cuts: usize, rng: &mut Rng) -> Store {
    for _ in 0..cuts {
        flash.power_on();
        let operations = cost(flash, |copy| drop(mount(copy, format)));
        if operations > 0 {
            flash.cut_after(rng.u64(..operations), rng.u64(..));
            assert_eq!(mount(flash, format).status(), Err(Error::Flash));
        }
    }
    flash.power_on();
    mount(flash, format)
}

/// Uses a recovered store, which holds `model`, for a whole round of its log.
#[track_caller]
pub(crate) fn carry_on(flash: &SimFlash, store: &mut Store, mut model: Contents, rng: &mut Rng) {
    let (format, damage) = (store.format(), store.damage());
    assert_sound(flash, format);
    go_round(store, &mut model, rng);
    assert_sound(flash, format);
    let mut store = mount(flash, format);
    assert!(Contents::of(&mut store).unwrap() == model);
    assert_eq!(store.damage(), damage);
}

pub(crate) struct Expected {
    pub(crate) before: Contents,
    pub(crate) after: Contents,
    counter: u32,
}

impl Expected {
    pub(crate) fn new(rig: &Rig, change: &Change) -> Self {
        let mut after = rig.model.clone();
        after.apply(change);
        Self {
            before: rig.model.clone(),
            after,
            counter: rig.store.counter().unwrap(),
        }
    }

    /// Checks the recovered store, and gives the state that it is in.
    pub(crate) fn check(&self, flash: &SimFlash, store: &mut Store) -> &Contents {
        let found = Contents::of(store).unwrap();
        let done = found == self.after;
        assert!(
            done || found == self.before,
            "neither the state before nor the one after"
        );
        assert!(store.counter().unwrap() >= self.counter);
        assert!(store.damage().is_empty(), "a power cut is no damage");
        let other = if done { &self.before } else { &self.after };
        let mut gone = other
            .values()
            .zip(found.values())
            .filter(|(other, found)| other != found);
        if let Some((value, _)) = gone.next().filter(|(value, _)| value.len() >= 8)
            && !found.values().any(|kept| kept == value)
        {
            assert!(!flash.contains(&value[..8]), "a secret outlived its record");
            assert!(
                !flash.contains(&value[value.len() - 8..]),
                "a secret outlived its record"
            );
        }
        if done { &self.after } else { &self.before }
    }
}

/// Copies of the flash, with `change` cut in each of its operations, `rounds` ways each.
pub(crate) fn torn_by(rig: &Rig, change: &Change, rounds: u64) -> impl Iterator<Item = SimFlash> {
    let (start, format, change) = (rig.flash.snapshot(), rig.store.format(), change.clone());
    let operations = cost(&start, |copy| {
        change.apply(&mut mount(copy, format)).unwrap()
    });
    assert!(operations > 0);
    let mut rng = Rng::with_seed(operations);
    (0..operations * rounds).map(move |trial| {
        let flash = start.snapshot();
        let mut store = mount(&flash, format);
        flash.cut_after(trial / rounds, rng.u64(..));
        assert_eq!(change.apply(&mut store), Err(Error::Flash));
        flash.power_on();
        flash
    })
}

/// Cuts `change` in each of its operations, `rounds` ways each, and then makes it.
pub(crate) fn cut_everywhere(rig: &mut Rig, change: &Change, rounds: u64) {
    let (expected, mut rng) = (Expected::new(rig, change), rig.rng.fork());
    for flash in torn_by(rig, change, rounds) {
        let mut store = recover(&flash, rig.store.format(), rng.usize(..2), &mut rng);
        expected.check(&flash, &mut store);

        // Trying again goes over the same words, where a third write would show.
        change.apply(&mut store).unwrap();
        carry_on(&flash, &mut store, expected.after.clone(), &mut rng);
    }
    rig.apply(change);
}

/// Cuts the mount of `start` in each of its operations, and again in the mounts that follow.
pub(crate) fn cut_the_mount(start: &SimFlash, model: &Contents, rounds: u64) {
    let uncut = start.snapshot();
    let whole = uncut.mount();
    let operations = uncut.operations() - start.operations();
    assert!(operations > 0);
    let mut rng = Rng::with_seed(operations);
    for trial in 0..operations * rounds {
        let flash = start.snapshot();
        flash.cut_after(trial / rounds, rng.u64(..));
        assert_eq!(flash.mount().status(), Err(Error::Flash));
        let mut store = recover(&flash, 2, rng.usize(..3), &mut rng);
        assert!(Contents::of(&mut store).unwrap() == *model, "cut {trial}");
        assert_eq!(store.damage(), whole.damage());
        assert_eq!(store.counter(), whole.counter());
        carry_on(&flash, &mut store, model.clone(), &mut rng);
    }
}

/// Makes changes from `next` until one would cost at least `erases`, and returns that one.
pub(crate) fn until_erasing(
    rig: &mut Rig,
    erases: u32,
    next: impl Fn(&mut Rng) -> Change,
) -> Change {
    for _ in 0..100_000 {
        let change = next(&mut rig.rng);
        let (flash, model, before) = (rig.flash.snapshot(), rig.model.clone(), rig.erases());
        rig.apply(&change);
        if rig.erases() - before >= erases {
            (rig.store, rig.model) = (mount(&flash, rig.store.format()), model);
            rig.flash = flash;
            return change;
        }
    }
    panic!("no change cost {erases} erases");
}
