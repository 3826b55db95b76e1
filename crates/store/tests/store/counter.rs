//! The signature counter, when its pages are damaged and when it runs out.

use nestkey_store::{Error, Records};

use crate::layout::{LOG, PAGE_LEN, ruins};
use crate::model::{Change, Rig, TICKS_PER_EPOCH};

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
            for flash in ruins(&rig.flash, &[range]) {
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
fn a_counter_page_with_a_bad_header_is_ignored_and_the_other_gives_the_exact_count() {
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
            // The page has been written afresh, and can stand in for the other in its turn.
            flash.damage(|bytes| bytes[PAGE_LEN - page..][..PAGE_LEN].fill(0));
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
