//! The mirror store under power cuts, and its limits.

use fastrand::Rng;
use nestkey_store::{Error, Key, Large, MIRROR_LEN, Records};

use crate::layout::{CELL_LEN, KEY, PAGE_LEN, ROOT, VERSION, rewrite_field, word};
use crate::model::{Change, Contents, bytes, go_round, passkey, write};
use crate::pages::{Pages, holding};

#[test]
fn power_cuts_leave_the_state_before_or_after_and_never_lower_the_counter() {
    let (pages, mut rng) = (Pages::new(0xFF), Rng::with_seed(1));
    (0..12).for_each(|writes| drop(pages.mount(writes)));
    let (mut store, mut model, mut counter) = (pages.mount(u32::MAX), Contents::default(), 0);
    let mut outcomes = [0; 2];
    for round in 0..600 {
        let change = if round % 60 == 59 {
            Change::Reset
        } else {
            Change::random(&mut rng, 25)
        };
        let mut after = model.clone();
        after.apply(&change);
        let most = if matches!(change, Change::Reset | Change::Large(..)) {
            30
        } else {
            5
        };
        pages.cut_after(rng.u32(..most));
        let acknowledged = change.apply(&mut store).is_ok();
        if acknowledged {
            counter = store.counter().unwrap();
        }
        drop(pages.mount(rng.u32(..6)));
        store = pages.mount(u32::MAX);
        let found = Contents::of(&mut store).unwrap();
        assert!(
            found == after || (found == model && !acknowledged),
            "round {round}"
        );
        assert!(store.counter().unwrap() >= counter);
        for gone in model
            .values()
            .chain(after.values())
            .filter(|it| it.len() >= 8)
        {
            assert_eq!(
                pages.contains(&gone[..8]),
                found.values().any(|kept| kept == gone)
            );
        }
        outcomes[usize::from(found == after)] += usize::from(!acknowledged);
        assert!(store.damage().is_empty());
        let copy = pages.snapshot(0);
        go_round(&mut copy.mount(u32::MAX), &mut found.clone(), &mut rng);
        model = found;
    }
    assert!(outcomes.iter().all(|&count| count > 50), "{outcomes:?}");
}

#[test]
fn ticks_and_pin_checks_wear_fourteen_pages_evenly() {
    let pages = Pages::new(0);
    let mut store = pages.mount(u32::MAX);
    for round in 0..700u32 {
        store
            .write(Key::PIN, 0, &round.to_le_bytes(), &mut || {})
            .unwrap();
    }
    (0..1400 * 256).for_each(|_| _ = store.tick(&mut || {}).unwrap());
    let erases = pages.erases();
    assert!(
        erases[..14].iter().all(|count| (190..=235).contains(count)),
        "{erases:?}"
    );
}

#[test]
fn each_kind_of_change_can_be_cut_in_every_write_and_again_in_its_recovery() {
    let mut rng = Rng::with_seed(3);
    for passkeys in [3, 500] {
        let (start, mut before) = holding(passkeys);
        let mut store = start.mount(u32::MAX);
        // The second of these moves the PIN's record to the ring's next pair.
        let mut changes = vec![write(&mut rng, Key::PIN, 33), write(&mut rng, Key::PIN, 33)];
        while word(&start.bytes(), 12) < 30 {
            store
                .write(Key::PIN, 0, &before.records[&Key::PIN].1, &mut || {})
                .unwrap();
        }
        changes.extend([
            write(&mut rng, Key::MASTER, 33),
            write(&mut rng, passkey(1), 384),
            Change::Delete(passkey(1)),
            write(&mut rng, passkey(1), 384),
            Change::Large(Large::Blob, bytes(&mut rng, 700), 500),
            Change::Large(Large::Attestation, Vec::new(), 500),
            Change::Tick,
            Change::Reset,
        ]);
        for change in changes {
            let (mut after, uncut) = (before.clone(), start.snapshot(0));
            after.apply(&change);
            change.apply(&mut uncut.mount(u32::MAX)).unwrap();
            let writes = uncut.writes() - start.writes();
            let rounds = (24 / writes).max(1);
            // A full store's reset repeats one step a thousand times.
            let cuts = (0..writes * rounds).map(|trial| trial / rounds);
            for cut in cuts.filter(|cut| !(100..writes.saturating_sub(20)).contains(cut)) {
                let pages = start.snapshot(rng.u64(..));
                change.apply(&mut pages.mount(cut)).unwrap_err();
                if rng.bool() {
                    pages.mount(rng.u32(..8));
                }
                let mut store = pages.mount_quickly();
                let mut found = Contents::of(&mut store).unwrap();
                assert!(found == before || found == after, "{change:?}, cut {cut}");
                go_round(&mut store, &mut found, &mut rng);
                let mut store = pages.mount(u32::MAX);
                assert!(store.damage().is_empty(), "{change:?}, cut {cut}");
                assert!(
                    Contents::of(&mut store).unwrap() == found,
                    "{change:?}, cut {cut}"
                );
            }
            change.apply(&mut start.mount(u32::MAX)).unwrap();
            before = after;
        }
    }
}

#[test]
fn a_quick_mount_reads_each_record_once_and_is_safe_before_its_checks_have_run() {
    let (start, model) = holding(500);
    let (reads, checksum) = (start.reads(), start.mount_quickly().passkeys_checksum());
    assert!(
        start.reads() - reads < 680,
        "{} reads",
        start.reads() - reads
    );

    for seed in 0..8 {
        // The second copies of ten passkeys are gone, and the next change to one of them is cut.
        let pages = start.snapshot(seed);
        pages.bytes()[31 * PAGE_LEN..][..PAGE_LEN].fill(0xFF);
        let mut store = pages.mount_quickly();
        pages.cut_after(seed as u32);
        store.delete(passkey(16), &mut || {}).unwrap_err();
        let mut store = pages.mount_quickly();
        assert!(Contents::of(&mut store).unwrap() == model);
        assert_eq!(store.passkeys_checksum(), checksum);
        while store.check_next(&mut || {}) {}
        assert!(*pages.bytes() == *start.bytes());
    }
}

#[test]
fn a_store_with_no_root_is_of_format_1_and_gets_one_under_cuts() {
    let (start, model) = holding(30);
    for page in [14, 15] {
        let root = &mut start.bytes()[page * PAGE_LEN + 6 * CELL_LEN..][..CELL_LEN];
        // The first release reads this cell, and refuses a store where it has a later version.
        assert_eq!((word(root, KEY) as u16, root[VERSION]), (ROOT, 2));
        root.fill(0xFF);
    }
    for trial in 0..16 {
        let pages = start.snapshot(trial.into());
        assert_eq!(pages.mount(trial % 2).status(), Err(Error::Flash));
        let mut store = pages.mount(u32::MAX);
        assert!(store.damage().is_empty());
        go_round(&mut store, &mut model.clone(), &mut Rng::with_seed(0));
    }
}

#[test]
fn another_programs_data_is_left_alone() {
    assert_eq!(Pages::new(0x5A).mount(0).status(), Err(Error::FailedClosed));
}

#[test]
fn it_takes_512_kib_and_deleting_nothing_writes_nothing() {
    let pages = Pages::new(0xFF);
    drop(pages.mount(u32::MAX));
    let mut store = pages.mount(0);
    for key in [Key::PIN, Key::MASTER, passkey(0)] {
        assert_eq!(store.delete(key, &mut || {}), Ok(()));
    }
    assert_eq!(MIRROR_LEN, 512 << 10);
}

#[test]
fn a_newer_store_is_refused_and_never_changed() {
    let pages = Pages::new(0xFF);
    let mut store = pages.mount(u32::MAX);
    store.write(Key::PIN, 0, &[1; 384], &mut || {}).unwrap();
    rewrite_field(&mut pages.bytes()[..408], 22, 2);
    let mut store = pages.mount(0);
    assert_eq!(store.status(), Err(Error::NewerFormat));
    assert_eq!(store.reset(&mut || {}), Err(Error::NewerFormat));
}
