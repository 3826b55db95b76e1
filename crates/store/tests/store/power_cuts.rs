//! A power cut in every write and erase, another while the store recovers, and then a whole round
//! of the log.

use fastrand::Rng;
use nestkey_store::sim::SimFlash;
use nestkey_store::{Error, Key, Large, MAX_RECORD_LEN, Records};

use crate::cutting::{
    Expected, carry_on, cost, cut_everywhere, cut_the_mount, recover, torn_by, until_erasing,
};
use crate::layout::{self, cells_of};
use crate::model::{Change, Contents, Rig, TICKS_PER_EPOCH, bytes, passkey, write};

#[test]
fn the_first_power_up_can_be_cut_anywhere() {
    cut_the_mount(&SimFlash::new(), &Contents::default(), 6);
}

#[test]
fn each_kind_of_change_can_be_cut_anywhere() {
    let mut rig = Rig::new(2);
    let rng = &mut Rng::with_seed(2);
    for change in [
        write(rng, Key::MASTER, 64),
        write(rng, Key::PIN, 33),
        write(rng, passkey(0), MAX_RECORD_LEN),
        write(rng, passkey(499), 150),
        write(rng, passkey(0), 201),
        write(rng, Key::PIN, 33),
        Change::Tick,
        Change::Large(Large::Blob, bytes(rng, 900), 500),
        Change::Large(Large::Blob, bytes(rng, 400), 500),
        Change::Large(Large::Attestation, bytes(rng, 400), 500),
        Change::Large(Large::Attestation, Vec::new(), 500),
        Change::Delete(passkey(499)),
        Change::Delete(Key::PIN),
        Change::Reset,
    ] {
        let rounds = if matches!(change, Change::Large(..)) {
            1
        } else {
            2
        };
        cut_everywhere(&mut rig, &change, rounds);
    }
}

#[test]
fn compacting_a_nearly_empty_store_can_be_cut_anywhere() {
    for mut rig in [Rig::on_trial(3), Rig::new(3)] {
        for key in [Key::PIN, passkey(0), Key::PIN, passkey(0)] {
            let change = until_erasing(&mut rig, 1, |rng| write(rng, key, 16));
            if layout::free_pages(&rig.flash.image()).len() > 1 {
                rig.apply(&change);
                rig = rig.worn();
            } else {
                cut_everywhere(&mut rig, &change, 6);
            }
        }
        assert_eq!(layout::free_pages(&rig.flash.image()).len(), 1);
    }
}

#[test]
fn compacting_a_full_store_can_be_cut_anywhere() {
    let mut rig = Rig::new(3).filled(24).worn();
    let change = until_erasing(&mut rig, 3, |rng| {
        let key = [Key::PIN, passkey(rng.usize(..500))][rng.usize(..2)];
        write(rng, key, 24)
    });
    cut_everywhere(&mut rig, &change, 2);
}

#[test]
fn levelling_wear_can_be_cut_anywhere() {
    for passkeys in [12, 500] {
        let mut rig = Rig::new(4);
        for slot in 0..passkeys {
            rig.write(passkey(slot), 16);
        }
        // Only levelling erases the page that is furthest behind.
        let change = loop {
            let change = until_erasing(&mut rig, 1, |rng| write(rng, Key::PIN, 16));
            let (before, trial) = (rig.flash.erases(), rig.flash.snapshot());
            change.apply(&mut trial.mount()).unwrap();
            let most = before.iter().max().unwrap();
            let mut pages = before
                .iter()
                .zip(trial.erases())
                .skip(layout::COUNTER_PAGES);
            if pages.any(|(&before, after)| after > before && before + 32 < *most) {
                break change;
            }
            rig.apply(&change);
        };
        cut_everywhere(&mut rig, &change, 2);
    }
}

#[test]
fn resetting_a_full_store_can_be_cut_anywhere() {
    cut_everywhere(&mut Rig::full(5), &Change::Reset, 1);
}

#[test]
fn the_counters_change_of_epoch_can_be_cut_anywhere() {
    let mut rig = Rig::new(6);
    for _ in 1..TICKS_PER_EPOCH {
        rig.apply(&Change::Tick);
    }
    for _ in 0..3 {
        cut_everywhere(&mut rig, &Change::Tick, 6);
    }
}

#[test]
fn every_cut_of_a_write_pairs_with_every_cut_of_its_recovery() {
    let (mut rig, mut rng) = (Rig::on_trial(7), Rng::with_seed(7));
    rig.write(passkey(0), 4);
    rig.store.mount(&mut || {});
    let change = write(&mut rng, Key::PIN, 4);
    let expected = Expected::new(&rig, &change);
    for torn in torn_by(&rig, &change, 1) {
        let uncut = torn.snapshot();
        let state = expected.check(&uncut, &mut uncut.mount());
        if uncut.operations() > torn.operations() {
            cut_the_mount(&torn, state, 1);
        }
    }
}

#[test]
fn a_store_whose_power_keeps_failing_loses_nothing() {
    let mut rig = Rig::full(8);
    for _ in 0..1500 {
        let change = Change::random(&mut rig.rng, 500);
        let expected = Expected::new(&rig, &change);
        let within = 1 << rig.rng.u32(..12);
        rig.flash.cut_after(rig.rng.u64(..within), rig.rng.u64(..));
        let acknowledged = change.apply(&mut rig.store).is_ok();
        rig.store = recover(&rig.flash, 2, rig.rng.usize(..4), &mut rig.rng);
        rig.model = expected.check(&rig.flash, &mut rig.store).clone();
        assert!(rig.model == expected.after || !acknowledged);
        let copy = rig.flash.snapshot();
        carry_on(&copy, &mut copy.mount(), rig.model.clone(), &mut rig.rng);
    }
}

#[test]
fn a_cut_reset_of_a_closed_store_leaves_it_closed_or_empty() {
    let mut rig = Rig::small(9, 2);
    for cell in cells_of(&rig.flash, &rig.model.records[&Key::PIN].1) {
        rig.flash.damage(|bytes| bytes[cell].fill(0));
    }
    for trial in 0..2 * cost(&rig.flash, |copy| copy.mount().reset(&mut || {}).unwrap()) {
        let flash = rig.flash.snapshot();
        let mut store = flash.mount();
        flash.cut_after(trial / 2, trial);
        store.reset(&mut || {}).unwrap_err();
        let mut store = recover(&flash, 2, 1, &mut rig.rng);
        if store.status() == Err(Error::FailedClosed) {
            store.reset(&mut || {}).unwrap();
        }
        assert_eq!(store.counter(), rig.store.counter());
        carry_on(&flash, &mut store, Contents::default(), &mut rig.rng);
    }
}
