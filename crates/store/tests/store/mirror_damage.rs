//! The mirror store on damaged storage.

use fastrand::Rng;
use nestkey_store::{Error, Key, Large, Loss, MAX_RECORD_LEN, MIRROR_LEN, Records};

use crate::layout::{CELL_LEN, PAGE_LEN, VALUE};
use crate::model::{Contents, go_round, passkey, write};
use crate::pages::{Pages, holding};

const ROOTS_PAIR: usize = 14;
const FIRST_PASSKEYS_PAIR: usize = 26;
const BLOBS_PAIR: usize = 24;

fn destroy(pages: &Pages, numbers: &[usize], fill: u8) {
    for number in numbers {
        pages.bytes()[number * PAGE_LEN..][..PAGE_LEN].fill(fill);
    }
}

#[test]
fn any_one_destroyed_page_or_flipped_bit_costs_nothing_and_is_repaired() {
    let ((pages, model), mut rng) = (holding(500), Rng::with_seed(1));
    for page in 0..MIRROR_LEN / PAGE_LEN {
        let at = page * PAGE_LEN + rng.usize(..10 * CELL_LEN) * usize::from(page >= ROOTS_PAIR);
        for fill in [Some(0), Some(0xFF), Some(0x5A), None] {
            match fill {
                Some(fill) => destroy(&pages, &[page], fill),
                None => pages.bytes()[at] ^= 1 << rng.u8(..8),
            }
            let mut store = pages.mount(u32::MAX);
            assert!(Contents::of(&mut store).unwrap() == model && store.damage().is_empty());
        }
    }
    let (mut store, mut start) = (pages.mount(0), [0; 40]);
    store.peek(passkey(499), &mut start).unwrap();
    assert_eq!(start, model.records[&passkey(499)].1[..40]);
}

#[test]
fn a_flipped_bit_in_the_only_copy_that_a_cut_has_left_is_corrected_under_more_cuts() {
    let (start, model) = holding(6);
    for (pair, cell) in [
        (0, 0),
        (ROOTS_PAIR, 6),
        (ROOTS_PAIR, 1),
        (FIRST_PASSKEYS_PAIR, 5),
    ] {
        for trial in 0..24 {
            let (pages, copy) = (start.snapshot(trial as u64), trial % 2);
            destroy(&pages, &[pair + copy], 0xFF);
            pages.bytes()[(pair + 1 - copy) * PAGE_LEN + cell * CELL_LEN + VALUE + trial] ^= 4;
            pages.mount(trial as u32 / 4);
            let mut store = pages.mount(u32::MAX);
            assert!(Contents::of(&mut store).unwrap() == model, "{pair} {trial}");
            assert!(store.damage().is_empty());
        }
    }
}

#[test]
fn what_both_pages_have_lost_is_reported_until_it_is_dismissed() {
    let (start, _) = holding(30);
    for (pair, loss, passkeys) in [
        (FIRST_PASSKEYS_PAIR, Loss::Passkeys, 6),
        (BLOBS_PAIR, Loss::Blob, 0),
        (ROOTS_PAIR, Loss::MasterKey, 0),
    ] {
        for (fill, while_running) in [(0xFF, false), (0x5A, false), (0, true)] {
            let pages = start.snapshot(0);
            let mut store = pages.mount(u32::MAX);
            destroy(&pages, &[pair, pair + 1], fill);
            if while_running {
                Contents::of(&mut store).unwrap();
                store.check(&mut || {}).unwrap();
                assert!(store.damage().includes(loss), "{loss:?}");
            }
            pages.mount(u32::MAX);
            let mut store = pages.mount(u32::MAX);
            assert!(store.damage().includes(loss), "{loss:?}");
            assert_eq!(store.damage().passkeys(), passkeys);
            let master = store.read(Key::MASTER, &mut [0; MAX_RECORD_LEN]);
            assert_eq!(master == Err(Error::Lost), loss == Loss::MasterKey);
            let mut found = Contents::of(&mut store).unwrap();
            assert!(found.records.contains_key(&passkey(29)));

            store.dismiss_damage(&mut || {}).unwrap();
            let mut store = pages.mount(u32::MAX);
            assert!(store.damage().is_empty() && Large::Blob.len(&mut store).is_ok());
            go_round(&mut store, &mut found, &mut Rng::with_seed(0));
        }
    }
}

#[test]
fn losing_both_copies_of_the_pin_closes_the_store_until_a_reset() {
    let (pages, _) = holding(3);
    destroy(&pages, &[0, 1], 0x5A);
    let mut store = pages.mount(0);
    assert_eq!(store.status(), Err(Error::FailedClosed));
    pages.cut_after(u32::MAX);
    store.reset(&mut || {}).unwrap();
    go_round(&mut store, &mut Contents::default(), &mut Rng::with_seed(0));
}

#[test]
fn a_reset_works_from_any_contents() {
    let ((start, _), mut rng) = (holding(100), Rng::with_seed(2));
    for _ in 0..100 {
        let pages = start.snapshot(0);
        for _ in 0..rng.usize(..30) {
            let [from, to] =
                [(); 2].map(|()| rng.usize(..50) * PAGE_LEN + rng.usize(..2) * CELL_LEN);
            let len = 1 << rng.usize(..14);
            match rng.bool() {
                true => pages.bytes().copy_within(from..from + len, to),
                false => rng.fill(&mut pages.bytes()[to..to + len]),
            }
        }
        let mut store = pages.mount(u32::MAX);
        store.reset(&mut || {}).unwrap();
        let (mut model, change) = (Contents::default(), write(&mut rng, Key::PIN, 8));
        change.apply(&mut store).unwrap();
        model.apply(&change);
        go_round(&mut pages.mount(u32::MAX), &mut model, &mut rng);
    }
}
