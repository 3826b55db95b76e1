//! Format 1 on trial, its migration, and stores from later versions.

use nestkey_store::{Error, Key, Large, Loss, MAX_RECORD_LEN, Records};

use crate::cutting::{carry_on, cut_everywhere, cut_the_mount};
use crate::layout::{
    self, KEY, LOG, PAGE_LEN, ROOT, SECOND_COPY, VALUE, VERSION, assert_sound, cell_of,
    rewrite_field, ruins,
};
use crate::model::{Change, Contents, Rig, bytes, mount, passkey, write};

#[test]
fn on_trial_every_change_leaves_what_the_first_release_reads() {
    let mut rig = Rig::on_trial(1).filled(40);
    for _ in 0..1500 {
        let change = Change::random(&mut rig.rng, 500);
        rig.apply(&change);
        assert_sound(&rig.flash, 1);
    }
    let changes = [
        write(&mut rig.rng, Key::PIN, 20),
        write(&mut rig.rng, passkey(3), 20),
        Change::Delete(passkey(3)),
        Change::Large(Large::Attestation, bytes(&mut rig.rng, 20), 20),
        Change::Large(Large::Attestation, Vec::new(), 20),
        Change::Reset,
    ];
    changes
        .iter()
        .for_each(|it| cut_everywhere(&mut rig, it, 1));
    assert_eq!(rig.store.format(), 1);
}

#[test]
fn a_trial_does_not_take_a_migrated_store_back() {
    let mut rig = Rig::small(2, 2);
    let mut store = mount(&rig.flash, 1);
    assert_eq!(store.format(), 2);
    carry_on(&rig.flash, &mut store, rig.model.clone(), &mut rig.rng);
}

#[test]
fn the_migration_can_be_cut_anywhere() {
    for rig in [
        Rig::on_trial(3),
        Rig::small(4, 1),
        Rig::on_trial(5).filled(24).worn(),
    ] {
        cut_the_mount(&rig.flash, &rig.model, 1);
    }
}

#[test]
fn the_first_release_refuses_the_store_before_it_has_a_copy_that_could_go_stale() {
    let rig = Rig::small(6, 1);
    let before = layout::records(&rig.flash.image());
    for operations in 0..60 {
        let flash = rig.flash.snapshot();
        flash.cut_after(operations, operations);
        flash.mount();
        let mut records = layout::records(&flash.image());
        // That release knows no key from 564 up.
        let refused = records.remove(&(ROOT | SECOND_COPY)).is_some();
        assert!(refused || records == before);
        assert!(refused || operations < 30);
    }
}

#[test]
fn what_format_1_has_lost_is_reported_after_the_migration() {
    let rig = Rig::small(7, 1);
    let cell = |key| cell_of(&rig.flash, &rig.model.records[&key].1);
    let root = layout::records(&rig.flash.image())[&ROOT].clone();
    let part_of_a_passkey = cell(passkey(1)).start + 40..cell(passkey(1)).start + 60;
    let page = cell(passkey(20)).start / PAGE_LEN * PAGE_LEN;
    for (range, loss, fills) in [
        (cell(Key::MASTER), Loss::MasterKey, 0..3),
        (cell(Key::SETTINGS), Loss::Settings, 0..3),
        (root, Loss::Unidentified, 0..3),
        (part_of_a_passkey, Loss::Passkeys, 0..3),
        // Zeroed or erased, these would look like deletions, and format 1 has no inventory.
        (cell(passkey(1)), Loss::Unidentified, 2..3),
        (page..page + PAGE_LEN, Loss::Unidentified, 2..3),
    ] {
        for flash in &ruins(&rig.flash, &[range])[fills] {
            flash.mount();
            let mut store = flash.mount();
            assert!(store.damage().includes(loss), "{loss:?}");
            let found = Contents::of(&mut store).unwrap();
            assert_eq!(found.records[&Key::PIN], rig.model.records[&Key::PIN]);
            assert_eq!(found.records[&passkey(0)], rig.model.records[&passkey(0)]);
        }
    }
}

#[test]
fn damage_that_is_found_on_trial_is_still_reported_after_the_migration() {
    let rig = Rig::small(8, 1);
    let at = cell_of(&rig.flash, &rig.model.records[&passkey(1)].1).start + VALUE;
    rig.flash.damage(|bytes| bytes[at..at + 8].fill(0));
    let mut store = mount(&rig.flash, 1);
    assert_sound(&rig.flash, 1);
    store.mount(&mut || {});
    assert_eq!(rig.flash.mount().damage().passkeys(), 1);
}

#[test]
fn a_record_that_the_inventory_does_not_list_has_its_default() {
    let rig = Rig::new(9);
    let records = layout::records(&rig.flash.image());
    let empty = [1, 1 | SECOND_COPY, 3, 3 | SECOND_COPY, 4, 5].map(|key| records[&key].clone());
    for flash in ruins(&rig.flash, &empty) {
        let mut store = flash.mount();
        assert!(store.damage().is_empty());
        assert_eq!(store.read(Key::SETTINGS, &mut [0; MAX_RECORD_LEN]), Ok(0));
        assert_eq!(Large::Attestation.len(&mut store), Ok(0));
    }
}

#[test]
fn a_newer_store_is_refused_and_never_changed() {
    let rig = Rig::small(10, 2);
    let cell = cell_of(&rig.flash, &rig.model.records[&passkey(0)].1);
    let root = layout::records(&rig.flash.image())[&ROOT].clone();
    let newer_page = rig.flash.snapshot();
    newer_page.damage(|bytes| bytes[LOG + PAGE_LEN..][..4].copy_from_slice(b"nk\x02\xfd"));
    // A later layout, keys that this version does not have, and a root of a later format.
    let newer_records = [
        (&cell, VERSION, 2),
        (&cell, KEY, 564),
        (&cell, KEY, 4 | SECOND_COPY),
        (&root, VALUE + 5, 3),
    ]
    .map(|(cell, field, value)| {
        let flash = rig.flash.snapshot();
        flash.damage(|bytes| rewrite_field(&mut bytes[cell.clone()], field, value));
        flash
    });
    for flash in newer_records.into_iter().chain([newer_page]) {
        let mut store = flash.mount();
        assert_eq!(
            store.write(Key::PIN, 0, b"pin", &mut || {}),
            Err(Error::NewerFormat)
        );
        assert_eq!(store.reset(&mut || {}), Err(Error::NewerFormat));
        assert_eq!(flash.operations(), rig.flash.operations());
    }
}
