//! Stores with no free page, as the first release could leave them, and reset from any contents.

use fastrand::Rng;
use nestkey_store::sim::SimFlash;
use nestkey_store::{Error, Key, REGION_LEN, Records};

use crate::cutting::{carry_on, cut_the_mount};
use crate::layout::{self, CELL_LEN, LOG, OPEN_WORD, PAGE_LEN, cells_in, with_flipped_bit};
use crate::model::{Change, Contents, Rig, mount};

/// The rig's records dealt evenly over `pages` pages. Every page is open, and every other cell wiped.
fn jammed(rig: &Rig, pages: usize) -> SimFlash {
    let old = rig.flash.image();
    let mut image = old.clone();
    for page in image[LOG..].chunks_mut(PAGE_LEN) {
        page[OPEN_WORD..].fill(0);
    }
    for (number, cell) in layout::records(&old).into_values().enumerate() {
        let page = LOG + number % pages * PAGE_LEN;
        let place = cells_in(page).nth(number / pages).unwrap();
        image[place].copy_from_slice(&old[cell]);
    }
    SimFlash::from_image(&image)
}

fn full_in_the_first_format(seed: u64) -> Rig {
    let mut rig = Rig::on_trial(seed).filled(12).worn();
    (0..7).for_each(|_| rig.apply(&Change::Tick));
    rig
}

#[test]
fn a_store_whose_free_page_is_a_dead_one_gets_it_back() {
    let rig = full_in_the_first_format(1);
    let flash = jammed(&rig, 63);
    for format in [1, 2] {
        let flash = flash.snapshot();
        let (mut store, rng) = (mount(&flash, format), &mut Rng::with_seed(1));
        carry_on(&flash, &mut store, rig.model.clone(), rng);
    }
    cut_the_mount(&flash, &rig.model, 2);
}

#[test]
fn a_full_store_with_no_blank_cell_and_no_dead_page_opens_whole_under_cuts() {
    let rig = full_in_the_first_format(2);
    let flash = jammed(&rig, 64);
    assert_eq!(flash.snapshot().mount().counter(), Ok(7));
    cut_the_mount(&flash, &rig.model, 1);
}

#[test]
fn getting_a_page_back_never_brings_two_copies_together() {
    for seed in 0..20 {
        let mut rig = Rig::new(seed).filled(12).worn();
        let flash = jammed(&rig, 64);
        let mut store = flash.mount();
        carry_on(&flash, &mut store, rig.model.clone(), &mut rig.rng);
    }
}

#[test]
fn a_flipped_bit_while_the_counters_page_is_borrowed_loses_nothing() {
    let rig = full_in_the_first_format(3);
    let start = jammed(&rig, 64);
    let borrowing = (0..).map(|operations| {
        let flash = start.snapshot();
        flash.cut_after(operations, 0);
        flash.mount();
        flash.power_on();
        flash
    });
    let fewer = |it: &SimFlash| {
        layout::records(&it.image()).len() + 3 < layout::records(&start.image()).len()
    };
    let flash = borrowing.take(1000).find(fewer).unwrap();
    for bit in (8 * PAGE_LEN..8 * (PAGE_LEN + 16 + CELL_LEN)).step_by(5) {
        let mut store = with_flipped_bit(&flash, bit).mount();
        assert!(Contents::of(&mut store).unwrap() == rig.model, "bit {bit}");
    }
}

#[test]
fn on_trial_such_a_store_is_read_and_left_alone_until_it_is_mounted_for_good() {
    let mut rig = full_in_the_first_format(4);
    let flash = jammed(&rig, 64);
    let mut store = mount(&flash, 1);
    assert!(Contents::of(&mut store).unwrap() == rig.model);
    let refused = store.write(Key::PIN, 0, b"pin", &mut || {});
    assert_eq!((refused, flash.operations()), (Err(Error::FailedClosed), 0));
    store.mount(&mut || {});
    carry_on(&flash, &mut store, rig.model.clone(), &mut rig.rng);
}

#[test]
fn a_store_whose_every_page_header_is_destroyed_opens_whole() {
    let mut rig = Rig::new(5).filled(12).worn();
    let flash = jammed(&rig, 64);
    flash.damage(|bytes| layout::pages().for_each(|page| bytes[page] = 0));
    let mut store = flash.mount();
    carry_on(&flash, &mut store, rig.model.clone(), &mut rig.rng);
}

#[test]
fn a_reset_works_from_any_contents() {
    let mut rng = Rng::with_seed(6);
    let rigs = [full_in_the_first_format(6), Rig::new(6).filled(12).worn()];
    let starts = rigs.map(|rig| [jammed(&rig, 64).image(), rig.flash.image()]);
    for trial in 0..600 {
        let mut image = starts[trial % 2][trial / 2 % 2].clone();
        for _ in 0..rng.usize(..40) {
            let len = 1 << rng.usize(..17);
            // Whole cells and pages often land on others.
            let step = [1, CELL_LEN, PAGE_LEN][rng.usize(..3)];
            let from = rng.usize(..REGION_LEN - len);
            let at = (from % step + step * rng.usize(..REGION_LEN / step)).min(REGION_LEN - len);
            match rng.u8(..4) {
                0 => image[at..at + len].fill(0),
                1 => image[at..at + len].fill(0xFF),
                2 => rng.fill(&mut image[at..at + len]),
                _ => image.copy_within(from..from + len, at),
            }
        }
        let flash = SimFlash::from_image(&image);
        let mut store = mount(&flash, rng.u8(1..=2));
        assert_eq!(store.reset(&mut || {}), Ok(()), "trial {trial}");
        assert!(store.damage().is_empty());
        carry_on(&flash, &mut store, Contents::default(), &mut rng);
    }
}
