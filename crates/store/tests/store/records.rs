//! The store with steady power and sound flash.

use nestkey_store::sim::{self, SimFlash};
use nestkey_store::{Error, Key, Large, MAX_RECORD_LEN, Records};

use crate::layout::{COUNTER_PAGES, PAGE_LEN, assert_sound};
use crate::model::{Change, Contents, LARGE, Rig, TICKS_PER_EPOCH, passkey};

#[test]
fn random_changes_match_the_model() {
    for (seed, slots) in [(1, 3), (2, 60), (3, 500), (4, 500)] {
        let mut rig = if slots == 500 {
            Rig::full(seed)
        } else {
            Rig::new(seed)
        };
        let mut ticks = 0;
        for step in 0..8000 {
            let change = Change::random(&mut rig.rng, slots);
            rig.apply(&change);
            ticks += u32::from(matches!(change, Change::Tick));
            assert_eq!(rig.store.counter(), Ok(ticks));
            if step % 50 == 0 {
                assert_sound(&rig.flash, 2);
                rig.check();
            }
            if step % 150 == 0 {
                let operations = rig.flash.operations();
                rig.remount_and_check();
                assert_eq!(
                    rig.flash.operations(),
                    operations,
                    "a clean mount writes nothing"
                );
            }
        }
    }
}

#[test]
fn a_full_store_takes_every_change() {
    let mut rig = Rig::full(5);
    for large in LARGE {
        let value = vec![1; large.capacity()];
        large.stage(&mut rig.store, 0, &value, &mut || {}).unwrap();
    }
    for slot in 0..500 {
        rig.write(passkey(slot), MAX_RECORD_LEN);
        rig.write(Key::PIN, MAX_RECORD_LEN);
    }
    rig.check();
    rig.apply(&Change::Delete(passkey(7)));
    rig.remount_and_check();
    rig.apply(&Change::Reset);
    rig.remount_and_check();
}

#[test]
fn replaced_deleted_and_reset_values_leave_the_flash() {
    let mut rig = Rig::full(6);
    for step in 0..400 {
        let before = rig.model.clone();
        let change = if step < 399 {
            Change::random(&mut rig.rng, 500)
        } else {
            Change::Reset
        };
        rig.apply(&change);
        for value in before.values().filter(|value| value.len() >= 8) {
            if !rig.model.values().any(|kept| kept == value) {
                assert!(!rig.flash.contains(&value[..8]));
                assert!(!rig.flash.contains(&value[value.len() - 8..]));
            }
        }
    }
    rig.write(Key::MASTER, 8);
    assert!(rig.flash.contains(&rig.model.records[&Key::MASTER].1));
}

#[test]
fn a_large_value_is_staged_by_the_byte_and_read_at_any_offset() {
    let mut rig = Rig::new(8);
    let value: Vec<u8> = (0..900).map(|_| rig.rng.u8(..)).collect();
    rig.apply(&Change::Large(Large::Blob, value.clone(), 1));
    for offset in 0..=value.len() {
        let mut out = [0; 400];
        let len = Large::Blob.read(&mut rig.store, offset, &mut out).unwrap();
        assert_eq!(out[..len], value[offset..value.len().min(offset + 400)]);
    }
}

#[test]
fn what_is_staged_is_unseen_and_goes_with_the_power() {
    let mut rig = Rig::new(9);
    rig.write_large(Large::Attestation, 700);
    Large::Attestation
        .stage(&mut rig.store, 0, b"a private key", &mut || {})
        .unwrap();
    rig.check();
    rig.remount_and_check();
    assert!(!rig.flash.contains(b"a private key"));
    let resumed = Large::Attestation.stage(&mut rig.store, 13, b"more", &mut || {});
    assert_eq!(resumed, Err(Error::Lost));
}

#[test]
fn the_counter_counts_by_one_through_epochs_mounts_and_resets() {
    let mut store = sim::store();
    for expected in 1..3 * TICKS_PER_EPOCH {
        assert_eq!(store.tick(&mut || {}), Ok(expected));
        if (expected + 1) % TICKS_PER_EPOCH < 3 {
            store.reset(&mut || {}).unwrap();
            store.mount(&mut || {});
        }
        assert_eq!(store.counter(), Ok(expected));
    }
}

#[test]
fn the_pages_headers_are_those_of_the_format() {
    let mut rig = Rig::new(12);
    rig.apply(&Change::Tick);
    let image = rig.flash.image();
    for counter in [0, PAGE_LEN] {
        let header = b"nkCT\xff\xff\xff\xff\0\0\0\0\xff\xff\xff\xff";
        assert_eq!(image[counter..][..16], *header);
    }
    let header = b"nk\x01\xfe\xff\xff\xff\xff\x01\0\xfe\xff\0\0\0\0";
    assert_eq!(image[COUNTER_PAGES * PAGE_LEN..][..16], *header);
}

#[test]
fn checkpoints_are_at_most_one_erase_or_two_records_apart() {
    let mut rig = Rig::full(10);
    let flash = rig.flash.clone();
    let progress = || (flash.operations(), flash.erases().iter().sum::<u32>());
    let mut last = progress();
    let mut checkpoint = || {
        let (operations, erases) = progress();
        let limit = if erases > last.1 { 1 } else { 2 * 102 + 5 };
        assert!(
            operations - last.0 <= limit,
            "{} operations",
            operations - last.0
        );
        last = (operations, erases);
    };
    for slot in 0..500 {
        rig.store
            .write(passkey(slot), 0, &[1; MAX_RECORD_LEN], &mut checkpoint)
            .unwrap();
    }
    rig.store.reset(&mut checkpoint).unwrap();
    checkpoint();
}

#[test]
fn another_firmwares_data_is_erased_and_the_store_starts_empty() {
    let flash = SimFlash::new();
    let mut rng = fastrand::Rng::with_seed(11);
    flash.damage(|bytes| bytes.fill_with(|| rng.u8(..)));
    let foreign = flash.image();
    let mut store = flash.mount();
    assert!(Contents::of(&mut store).unwrap() == Contents::default());
    assert_eq!(store.tick(&mut || {}), Ok(1));
    assert!(
        foreign
            .chunks(4096)
            .all(|page| !flash.contains(&page[100..116]))
    );
}
