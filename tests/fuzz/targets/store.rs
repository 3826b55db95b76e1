//! Mounting a damaged store. It gives back only what was stored, owns up to what it has lost, and a
//! reset always mends it.

#![no_main]

use nestkey_store::sim::SimFlash;
use nestkey_store::{Error, Key, MAX_RECORD_LEN, Records};

/// The counter's pages, and those of the log that are in use.
const SPAN: usize = 13 * 4096;

fn keys() -> impl Iterator<Item = Key> {
    [Key::MASTER, Key::PIN]
        .into_iter()
        .chain(Key::passkeys().take(20))
}

fn value(key: Key) -> Vec<u8> {
    let number = keys().position(|it| it == key).unwrap();
    vec![1 + number as u8; 40 + 3 * number]
}

thread_local! {
    static IMAGE: Vec<u8> = {
        let flash = SimFlash::new();
        let mut store = flash.mount();
        for key in keys() {
            store.write(key, 0, &value(key), &mut || {}).unwrap();
            store.tick(&mut || {}).unwrap();
        }
        flash.image()
    };
}

libfuzzer_sys::fuzz_target!(|damage: Vec<(u8, u16, u16, u16)>| {
    let mut image = IMAGE.with(Vec::clone);
    for (kind, at, len, other) in damage {
        let (at, len) = (usize::from(at) % SPAN, usize::from(len) % 4097);
        match kind % 4 {
            0 => image[at] ^= other as u8,
            1 => image[at..][..len].fill(other as u8),
            2 => image[at..][..len].fill(0xFF),
            _ => image.copy_within(at..at + len, usize::from(other) % SPAN),
        }
    }
    let flash = SimFlash::from_image(&image);
    let (mut store, mut found) = (flash.mount(), [0; MAX_RECORD_LEN]);
    if store.status() == Err(Error::NewerFormat) {
        return assert!(flash.image() == image);
    }
    let lens = keys().map(|key| {
        store
            .read(key, &mut found)
            .inspect(|&len| assert!(len == 0 || found[..len] == value(key)))
    });
    let lens: Vec<_> = lens.collect();
    // No PIN is "none" while there is anything for it to guard.
    assert!(lens[1] != Ok(0) || lens.iter().all(|&len| len == Ok(0)));
    let is_whole = lens.iter().all(|len| len.is_ok_and(|len| len > 0));
    let is_new = lens.iter().all(|&len| len == Ok(0));
    assert!(is_whole || is_new || store.status().is_err() || !store.damage().is_empty());
    store.reset(&mut || {}).unwrap();
    store.write(Key::PIN, 0, b"new", &mut || {}).unwrap();
    assert_eq!(flash.mount().read(Key::PIN, &mut found), Ok(3));
});
