//! The figures behind the endurance arithmetic in docs/store.md. `--nocapture` prints them.

use fastrand::Rng;
use nestkey_store::{Key, Large};

use crate::layout::COUNTER_PAGES;
use crate::model::{Rig, passkey};

const RATED_ERASES: u64 = 10_000;
/// Enough for wear levelling to come round several times.
const ERASES_TO_RUN: u32 = 300;

/// Repeats `work`, which returns how many writes it made, and extrapolates to the number of writes
/// at which the most worn page reaches its rating.
fn lifetime(name: &str, mut rig: Rig, mut work: impl FnMut(&mut Rig) -> u64) -> u64 {
    let mut writes = 0;
    let wear = loop {
        for step in 0..100 {
            writes += work(&mut rig);
            if step == 0 && rig.rng.u8(..8) == 0 {
                rig.store.mount(&mut || {});
            }
        }
        let wear = rig.flash.erases().split_off(COUNTER_PAGES);
        if wear.iter().max() >= Some(&ERASES_TO_RUN) {
            break wear;
        }
    };
    rig.remount_and_check();
    let (least, most) = (wear.iter().min().unwrap(), wear.iter().max().unwrap());
    assert!(
        most - least <= 40,
        "pages were erased between {least} and {most} times"
    );
    let lifetime = writes * RATED_ERASES / u64::from(*most);
    println!("{name}: {lifetime} writes; erases from {least} to {most}");
    lifetime
}

fn check_pin(rig: &mut Rig) -> u64 {
    rig.write(Key::PIN, 16);
    1
}

#[test]
fn an_empty_store_lasts_three_million_writes_of_the_pin() {
    assert!(lifetime("PIN, empty store", Rig::new(1), check_pin) > 3_000_000);
}

#[test]
fn a_full_store_lasts_two_million_writes_of_the_pin() {
    assert!(lifetime("PIN, full store", Rig::full(2).with_backup(), check_pin) > 2_000_000);
}

#[test]
fn a_full_store_lasts_five_million_writes_of_the_blob() {
    let write_blob = |rig: &mut Rig| {
        let chunks = rig.rng.usize(1..=11);
        rig.write_large(Large::Blob, chunks * 384);
        chunks as u64 + 1
    };
    assert!(lifetime("blob, full store", Rig::full(3).with_backup(), write_blob) > 5_000_000);
}

#[test]
fn a_full_store_lasts_15_months_of_slowed_writes_of_scattered_passkeys() {
    let in_15_months = 600 + 365 * 24 * 3600 / 20 * 15 / 12;
    let mut rng = Rng::with_seed(4);
    let rename = |rig: &mut Rig| {
        rig.write(passkey(rng.usize(..500)), 16);
        1
    };
    assert!(lifetime("passkeys, full store", Rig::full(4).with_backup(), rename) > in_15_months);
}
