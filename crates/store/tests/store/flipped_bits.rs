//! One flipped bit, anywhere, in either format: alone, while the store runs, and after a power cut.

use std::ops::Range;

use fastrand::Rng;
use nestkey_store::sim::SimFlash;
use nestkey_store::{Key, Large, MAX_RECORD_LEN, REGION_LEN, Records};

use crate::cutting::{Expected, carry_on, cut_the_mount, torn_by};
use crate::layout::{
    self, CHECKSUM, OPEN_WORD, PAGE_LEN, VALUE, assert_sound, cell_of, cells_in, cells_of,
    with_flipped_bit, word,
};
use crate::model::{Change, Contents, Rig, SMALL, mount, passkey, write};

fn bits(bytes: Range<usize>) -> Range<usize> {
    8 * bytes.start..8 * bytes.end
}

/// Mounts the rig's flash with each of `bits` flipped in turn.
fn flip_each(rig: &Rig, bits: impl Iterator<Item = usize>) {
    let mut rng = Rng::with_seed(0);
    for bit in bits {
        let flash = with_flipped_bit(&rig.flash, bit);
        let mut store = mount(&flash, rig.store.format().max(rng.u8(1..=2)));
        assert!(Contents::of(&mut store).unwrap() == rig.model, "bit {bit}");
        assert!(store.damage().is_empty(), "bit {bit}");
        assert!(store.counter().unwrap() >= rig.store.counter().unwrap());
        assert_sound(&flash, store.format());
        if rng.u8(..32) == 0 {
            carry_on(&flash, &mut store, rig.model.clone(), &mut rng);
        }
    }
}

#[test]
fn every_bit_of_each_kind_of_record_is_corrected_and_written_afresh() {
    for format in [1, 2] {
        let mut rig = Rig::small(1, format);
        SMALL.into_iter().for_each(|key| rig.write(key, 33));
        rig.write_large(Large::Attestation, 30);
        let records = layout::records(&rig.flash.image());
        let kinds = records
            .into_iter()
            .filter(|(key, _)| !(41..64).contains(key) && !(65..564).contains(key));
        // A short record's padding is sampled.
        let bytes = |(key, cell): (u16, Range<usize>)| {
            let len = if key == 64 { cell.len() } else { 112 };
            bits(cell.start..cell.start + len).chain(bits(cell).step_by(61))
        };
        flip_each(&rig, kinds.flat_map(bytes));
    }
}

#[test]
fn no_bit_of_a_worn_full_store_loses_anything() {
    for rig in [Rig::on_trial(2), Rig::new(2)] {
        let mut rig = rig.filled(MAX_RECORD_LEN).worn();
        (0..9).for_each(|_| rig.apply(&Change::Tick));
        let [spare] = layout::free_pages(&rig.flash.image()).try_into().unwrap();
        let headers = [0, PAGE_LEN, spare, layout::LOG + 7 * PAGE_LEN].map(|at| bits(at..at + 16));
        let anywhere = (0..2000).map(|_| rig.rng.usize(..8 * REGION_LEN));
        let chosen: Vec<_> = anywhere.chain(headers.into_iter().flatten()).collect();
        flip_each(&rig, chosen.into_iter());
    }
}

#[test]
fn the_repair_can_be_cut_anywhere() {
    let rig = Rig::new(3).filled(12).worn();
    let image = rig.flash.image();
    let [spare] = layout::free_pages(&image).try_into().unwrap();
    let [pin, passkey] = [2, 70].map(|key| layout::records(&image)[&key].start);
    let page = passkey / PAGE_LEN * PAGE_LEN;
    for at in [
        pin + VALUE,
        passkey + VALUE,
        passkey,
        page,
        spare + OPEN_WORD,
        PAGE_LEN,
    ] {
        cut_the_mount(&with_flipped_bit(&rig.flash, 8 * at), &rig.model, 2);
    }
}

#[test]
fn a_bit_that_flips_while_the_store_runs_loses_nothing() {
    let mut rig = Rig::new(4).filled(40).worn();
    for _ in 0..600 {
        let (image, rng) = (rig.flash.image(), &mut rig.rng);
        // Blank cells are few, so they get half of the flips.
        let cells = layout::pages().flat_map(cells_in);
        let blank: Vec<_> = cells.filter(|it| word(&image, it.start + 4) != 0).collect();
        let within = if rng.bool() {
            0..REGION_LEN
        } else {
            rng.choice(blank).unwrap()
        };
        let bit = rng.usize(bits(within));
        rig.flash.damage(|bytes| bytes[bit / 8] ^= 1 << (bit % 8));
        if rig.rng.bool() {
            rig.check();
        }
        for _ in 0..12 {
            let key = [Key::PIN, passkey(rig.rng.usize(..500))][rig.rng.usize(..2)];
            rig.write(key, 40);
        }
        rig.store.check(&mut || {}).unwrap();
        rig.check();
        assert!(rig.store.damage().is_empty());
        assert_sound(&rig.flash, 2);
    }
}

#[test]
fn a_read_that_corrects_a_bit_has_the_next_change_write_the_record_afresh() {
    let mut rig = Rig::small(5, 2);
    let value = rig.model.records[&passkey(4)].1.clone();
    let at = cell_of(&rig.flash, &value).start + VALUE + 100;
    rig.flash.damage(|bytes| bytes[at] ^= 8);
    rig.check();
    rig.apply(&Change::Tick);
    assert!(rig.flash.contains(&value));
    assert_sound(&rig.flash, 2);
}

#[test]
fn no_bit_brings_back_what_was_deleted_or_replaced() {
    for format in [1, 2] {
        let mut rig = Rig::small(6, format);
        rig.write(Key::PIN, 16);
        rig.write(passkey(9), 16);
        let old =
            [Key::PIN, passkey(9)].map(|key| cells_of(&rig.flash, &rig.model.records[&key].1));
        rig.write(Key::PIN, 16);
        rig.apply(&Change::Delete(passkey(9)));
        let starts = old.into_iter().flatten().map(|cell| cell.start);
        flip_each(&rig, starts.flat_map(|at| bits(at..at + VALUE + 20)));
    }
}

#[test]
fn a_cut_and_then_a_flipped_bit_leave_the_state_before_or_after() {
    for format in [1, 2] {
        let (mut rig, mut rng) = (Rig::small(7, format), Rng::with_seed(7));
        rig.write(Key::PIN, 16);
        for change in [
            write(&mut rng, Key::PIN, 16),
            write(&mut rng, passkey(40), 16),
            write(&mut rng, passkey(40), 16),
            Change::Delete(passkey(40)),
        ] {
            let (expected, before) = (Expected::new(&rig, &change), rig.flash.image());
            for torn in torn_by(&rig, &change, 20) {
                let image = torn.image();
                let touched = layout::pages().flat_map(cells_in);
                let touched = touched.filter(|cell| image[cell.clone()] != before[cell.clone()]);
                let Some(cell) = rng.choice(touched.collect::<Vec<_>>()) else {
                    continue;
                };
                let bit = rng.usize(bits(cell.start..cell.start + VALUE + 16));
                let mut store = mount(&with_flipped_bit(&torn, bit), format);
                let found = Contents::of(&mut store).unwrap();
                assert!(found == expected.before || found == expected.after);
                // In format 1 a torn checksum with a stray bit can look like a ruined record.
                assert!(format == 1 || store.damage().is_empty());
            }
            rig.apply(&change);
        }
    }
}

/// The flash just as a write of `key` tears in its checksum, and that so unluckily that it fits
/// the record with one bit changed.
fn torn_to_fit_another_value(rig: &mut Rig, key: Key) -> SimFlash {
    loop {
        let (flash, value) = (rig.flash.snapshot(), crate::model::bytes(&mut rig.rng, 384));
        let mut store = mount(&flash, rig.store.format());
        store.write(key, 0, &value, &mut || {}).unwrap();
        let written = flash.image();
        // Of two copies, the second is written first.
        let number = |cell: &Range<usize>| word(&written, cell.start + layout::KEY) as u16;
        let place = cells_of(&flash, &value)
            .into_iter()
            .max_by_key(number)
            .unwrap();
        let mut cell = written[place.clone()].to_vec();
        let right = word(&cell, CHECKSUM);
        let torn = bits(VALUE..cell.len()).find_map(|bit| {
            cell[bit / 8] ^= 1 << (bit % 8);
            let checksum = layout::checksum(&cell).unwrap();
            cell[bit / 8] ^= 1 << (bit % 8);
            (checksum & right == right).then_some(checksum)
        });
        if let Some(torn) = torn {
            cell[CHECKSUM..CHECKSUM + 4].copy_from_slice(&torn.to_le_bytes());
            let mut image = rig.flash.image();
            image[place.start / PAGE_LEN * PAGE_LEN + OPEN_WORD] = 0;
            image[place].copy_from_slice(&cell);
            return SimFlash::from_image(&image);
        }
    }
}

#[test]
fn a_torn_write_is_not_corrected_into_a_record_that_nobody_wrote() {
    // Format 1 cannot tell a new passkey that is torn in this way from one with a flipped bit.
    for (format, key) in [
        (1, Key::PIN),
        (1, passkey(0)),
        (2, Key::PIN),
        (2, passkey(0)),
        (2, passkey(99)),
    ] {
        let mut rig = Rig::small(8, format);
        let flash = torn_to_fit_another_value(&mut rig, key);
        let mut store = flash.mount();
        assert!(Contents::of(&mut store).unwrap() == rig.model);
        assert!(store.damage().is_empty());
    }
}

#[test]
fn a_bit_whose_flip_looks_like_a_torn_checksum_is_still_corrected() {
    for format in [1, 2] {
        let rig = Rig::small(9, format);
        let (image, mut found) = (rig.flash.image(), 0);
        for cell in layout::records(&image).into_values() {
            let looks_torn = |&bit: &usize| {
                let mut cell = image[cell.clone()].to_vec();
                cell[bit / 8] ^= 1 << (bit % 8);
                layout::checksum(&cell).unwrap() & !word(&cell, CHECKSUM) == 0
            };
            let unlucky = bits(VALUE..cell.len()).filter(looks_torn).take(2);
            let unlucky = unlucky.inspect(|_| found += 1);
            flip_each(&rig, unlucky.map(|bit| 8 * cell.start + bit));
        }
        assert!(found > 0);
    }
}
