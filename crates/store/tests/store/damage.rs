//! Flash that has changed behind the store's back.

use std::ops::Range;

use fastrand::Rng;
use nestkey_store::sim::SimFlash;
use nestkey_store::{Error, Key, Large, MAX_RECORD_LEN, REGION_LEN, Records};
use twox_hash::XxHash32;

use crate::model::{
    COUNTER_PAGES, Change, Contents, PAGE_LEN, Rig, SMALL, TICKS_PER_EPOCH, passkey,
};

const CELL_LEN: usize = 408;
const CELL_HEADER_LEN: usize = 24;
const LOG: usize = COUNTER_PAGES * PAGE_LEN;

/// The cell whose value starts with the first bytes of `value`.
fn cell_of(flash: &SimFlash, value: &[u8]) -> Range<usize> {
    let at = flash
        .image()
        .windows(8)
        .position(|window| window == &value[..8])
        .unwrap();
    at - CELL_HEADER_LEN..at - CELL_HEADER_LEN + CELL_LEN
}

pub(crate) fn flip_bit_of(flash: &SimFlash, value: &[u8]) {
    let at = cell_of(flash, value).start + CELL_HEADER_LEN;
    flash.damage(|bytes| bytes[at] ^= 1);
}

/// Changes the header of a full cell, and mends its checksum.
pub(crate) fn rewrite_field(cell: &mut [u8], at: usize, value: u16) {
    cell[at..at + 2].copy_from_slice(&value.to_le_bytes());
    let checksum = XxHash32::oneshot(0, &cell[12..]);
    cell[8..12].copy_from_slice(&checksum.to_le_bytes());
}

/// Copies of the flash with `range` zeroed, erased and garbled.
fn ruins(flash: &SimFlash, range: Range<usize>) -> [SimFlash; 3] {
    let mut rng = Rng::with_seed(range.start as u64);
    [Some(0), Some(0xFF), None].map(|fill| {
        let mut image = flash.image();
        image[range.clone()].fill_with(|| fill.unwrap_or_else(|| rng.u8(..)));
        SimFlash::from_image(&image)
    })
}

/// Copies of the flash with one bit flipped in each word of a full cell, bar its claim, which
/// carries nothing, and with the whole cell ruined.
fn damaged_cells(flash: &SimFlash, cell: Range<usize>) -> impl Iterator<Item = SimFlash> {
    let claim = cell.start + 4;
    let flipped = cell
        .clone()
        .step_by(4)
        .filter(move |&at| at != claim)
        .map(|at| {
            let copy = flash.snapshot();
            copy.damage(|bytes| bytes[at + at / 4 % 4] ^= 1 << (at / 16 % 8));
            copy
        });
    flipped.chain(ruins(flash, cell))
}

fn small_rig(seed: u64) -> Rig {
    let mut rig = Rig::new(seed);
    for key in SMALL.into_iter().chain((0..25).map(passkey)) {
        rig.write(key, MAX_RECORD_LEN);
        rig.apply(&Change::Tick);
    }
    rig.write_large(Large::Blob, 1000);
    rig
}

#[test]
fn a_damaged_passkey_costs_only_itself_and_leaves_the_flash() {
    let mut rig = small_rig(1);
    let (_, value) = rig.model.records.remove(&passkey(1)).unwrap();
    for flash in damaged_cells(&rig.flash, cell_of(&rig.flash, &value)) {
        assert!(Contents::of(&mut flash.mount()).unwrap() == rig.model);
        assert!(!flash.contains(&value[..8]) && !flash.contains(&value[100..108]));
    }
}

#[test]
fn a_damaged_blob_costs_only_itself_and_can_be_written_again() {
    let mut rig = small_rig(2);
    let value = std::mem::take(&mut rig.model.large[Large::Blob as usize]);
    for flash in damaged_cells(&rig.flash, cell_of(&rig.flash, &value[MAX_RECORD_LEN..])) {
        let mut store = flash.mount();
        assert_eq!(Large::Blob.len(&mut store), Err(Error::Lost));
        assert!(Contents::of(&mut store).unwrap() == rig.model);
        Change::Large(Large::Blob, vec![7; 500], 500)
            .apply(&mut store)
            .unwrap();
        assert_eq!(Large::Blob.len(&mut store), Ok(500));
    }
}

#[test]
fn staging_afresh_replaces_a_staged_chunk_that_is_damaged() {
    let mut rig = Rig::new(14);
    let staged = b"an upload that was given up";
    Large::Blob
        .stage(&mut rig.store, 0, staged, &mut || {})
        .unwrap();
    flip_bit_of(&rig.flash, staged);
    rig.write_large(Large::Blob, 500);
    rig.remount_and_check();
}

#[test]
fn a_damaged_vital_record_fails_closed_until_a_reset() {
    let rig = small_rig(3);
    for key in SMALL {
        for flash in damaged_cells(&rig.flash, cell_of(&rig.flash, &rig.model.records[&key].1)) {
            let image = flash.image();
            let mut store = flash.mount();
            let closed = Error::FailedClosed;
            assert_eq!(
                store.read(passkey(0), &mut [0; MAX_RECORD_LEN]),
                Err(closed)
            );
            assert_eq!(store.write(key, 0, b"mine", &mut || {}), Err(closed));
            assert_eq!(
                (store.tick(&mut || {}), store.tag(passkey(0))),
                (Err(closed), None)
            );
            assert!(flash.image() == image);

            store.reset(&mut || {}).unwrap();
            assert!(Contents::of(&mut flash.mount()).unwrap() == Contents::default());
            assert_eq!(store.counter(), rig.store.counter());
        }
    }
}

#[test]
fn losing_every_record_fails_closed_and_is_not_taken_for_a_new_key() {
    for flash in ruins(&small_rig(4).flash, LOG..REGION_LEN) {
        assert_eq!(flash.mount().status(), Err(Error::FailedClosed));
    }
}

#[test]
fn damage_after_the_mount_is_caught_by_the_read() {
    let mut rig = small_rig(5);
    let out = &mut [0; MAX_RECORD_LEN];
    flip_bit_of(
        &rig.flash,
        &rig.model.records.remove(&passkey(2)).unwrap().1,
    );
    assert_eq!(rig.store.read(passkey(2), out), Err(Error::Lost));
    rig.check();
    rig.apply(&Change::Delete(passkey(2)));
    flip_bit_of(&rig.flash, &rig.model.records[&Key::PIN].1);
    assert_eq!(rig.store.read(Key::PIN, out), Err(Error::FailedClosed));
    assert_eq!(rig.store.status(), Err(Error::FailedClosed));
    rig.apply(&Change::Reset);
    rig.remount_and_check();
}

#[test]
fn a_cell_that_comes_to_hold_another_record_is_not_taken_for_its_own() {
    let mut rig = small_rig(12);
    let [master, cell] =
        [Key::MASTER, passkey(0)].map(|key| cell_of(&rig.flash, &rig.model.records[&key].1));
    rig.flash
        .damage(|bytes| bytes.copy_within(master, cell.start));
    let read = rig.store.read(passkey(0), &mut [0; MAX_RECORD_LEN]);
    assert_eq!(read, Err(Error::Lost));
}

#[test]
fn a_write_that_does_not_take_keeps_the_old_value() {
    let mut rig = Rig::new(6);
    rig.write(Key::PIN, 16);
    let next = cell_of(&rig.flash, &rig.model.records[&Key::PIN].1).end;
    rig.flash
        .damage(|bytes| bytes[next + CELL_HEADER_LEN + 40] = 0);
    assert_eq!(
        rig.store.write(Key::PIN, 0, &[1; 64], &mut || {}),
        Err(Error::Flash)
    );
    assert_eq!(rig.store.reset(&mut || {}), Err(Error::Flash));
    rig.remount_and_check();
}

#[test]
fn a_damaged_page_header_costs_nothing() {
    let rig = Rig::full(7);
    for at in (LOG..REGION_LEN)
        .step_by(PAGE_LEN)
        .flat_map(|page| [page, page + 4, page + 8, page + 12])
    {
        for flash in ruins(&rig.flash, at..at + 4) {
            assert!(Contents::of(&mut flash.mount()).unwrap() == rig.model);
        }
    }
}

#[test]
fn no_damage_to_its_pages_lowers_the_counter() {
    for ticks in [1, 500, TICKS_PER_EPOCH, TICKS_PER_EPOCH + 1] {
        let mut rig = Rig::new(8);
        for _ in 0..ticks {
            rig.apply(&Change::Tick);
        }
        let last_tick = 16 + (ticks - 1) as usize % TICKS_PER_EPOCH as usize * 4;
        let words = [0, 4, 8, 12, 16, last_tick]
            .into_iter()
            .flat_map(|at| [at, PAGE_LEN + at]);
        let pages = [0..PAGE_LEN, PAGE_LEN..LOG, 0..LOG];
        for range in words.map(|at| at..at + 4).chain(pages) {
            for flash in ruins(&rig.flash, range) {
                let counter = flash.mount().counter().unwrap();
                assert!((ticks..=ticks + TICKS_PER_EPOCH).contains(&counter));
                let ticked = flash.mount().tick(&mut || {}).unwrap();
                assert!(ticked > counter);
                assert_eq!(flash.mount().counter(), Ok(ticked));
            }
        }
    }
}

#[test]
fn a_counter_page_with_a_bad_header_is_ignored_and_its_twin_gives_the_exact_count() {
    let mut rig = Rig::new(13);
    (0..5).for_each(|_| rig.apply(&Change::Tick));
    for page in [0, PAGE_LEN] {
        // The magic, the word that retires the page, the epoch and its complement.
        for word in [0, 4, 8, 12] {
            let flash = rig.flash.snapshot();
            flash.damage(|bytes| {
                bytes[page + word] ^= 4;
                bytes[page + PAGE_LEN - 1] = 0;
            });
            assert_eq!(flash.mount().counter(), Ok(5));
        }
    }
}

#[test]
fn the_counter_stops_at_its_end_and_never_wraps() {
    let flash = Rig::new(9).flash;
    let epoch = u32::MAX / TICKS_PER_EPOCH - 1;
    flash.damage(|bytes| {
        for page in bytes[..LOG].chunks_mut(PAGE_LEN) {
            page[8..12].copy_from_slice(&epoch.to_le_bytes());
            page[12..16].copy_from_slice(&(!epoch).to_le_bytes());
        }
    });
    let mut store = flash.mount();
    let last = std::iter::from_fn(|| store.tick(&mut || {}).ok())
        .last()
        .unwrap();
    assert_eq!(last, (epoch + 1) * TICKS_PER_EPOCH);
    assert_eq!(store.tick(&mut || {}), Err(Error::OutOfRange));
    assert_eq!(flash.mount().counter(), Ok(last));
}

#[test]
fn a_newer_store_is_refused_and_never_changed() {
    let rig = small_rig(10);
    let cell = cell_of(&rig.flash, &rig.model.records[&passkey(0)].1);
    let newer_page = rig.flash.snapshot();
    newer_page.damage(|bytes| bytes[LOG + PAGE_LEN..][..4].copy_from_slice(b"nk\x02\xfd"));
    // A record with a later version, and one with a key that this version does not have.
    let newer_records = [(22, 2), (16, 564)].map(|(field, value)| {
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

#[test]
fn random_damage_never_yields_a_wrong_value_or_an_unusable_store() {
    let mut rig = Rig::full(11);
    rig.apply(&Change::Tick);
    let (mut open, mut closed) = (0, 0);
    for _ in 0..400 {
        let mut image = rig.flash.image();
        for _ in 0..rig.rng.usize(1..12) {
            let len = 1 << rig.rng.usize(..14);
            let at = rig.rng.usize(LOG..REGION_LEN - len);
            let fill = [Some(0), Some(0xFF), None][rig.rng.usize(..3)];
            image[at..at + len].fill_with(|| fill.unwrap_or_else(|| rig.rng.u8(..)));
        }
        let flash = SimFlash::from_image(&image);
        let mut store = flash.mount();
        if let Ok(found) = Contents::of(&mut store) {
            open += 1;
            assert!(SMALL.iter().all(|key| found.records.contains_key(key)));
            assert!(
                found
                    .records
                    .iter()
                    .all(|(key, record)| rig.model.records[key] == *record)
            );
        } else {
            closed += 1;
            store.reset(&mut || {}).unwrap();
        }
        for slot in 0..30 {
            store.write(passkey(slot), 0, b"new", &mut || {}).unwrap();
        }
        assert_eq!(flash.mount().counter(), Ok(1));
    }
    assert!(open > 20 && closed > 20, "{open} open, {closed} closed");
}
