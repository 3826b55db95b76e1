//! The edges of `Records`, which both stores must keep alike.

use nestkey_store::{Error, Key, Large, MAX_RECORD_LEN, Records, sim};

use crate::model::{Change, Contents, LARGE, passkey};
use crate::pages::Pages;

fn stores() -> [Box<dyn Records>; 2] {
    [
        Box::new(sim::store()),
        Box::new(Pages::new(0xFF).mount(u32::MAX)),
    ]
}

#[test]
fn a_passkey_keeps_its_slot_and_its_tag_and_no_other_record_has_either() {
    for mut store in stores() {
        for (key, slot, tag) in [
            (passkey(0), Some(0), 9),
            (passkey(499), Some(499), 9),
            (Key::PIN, None, 0),
        ] {
            store.write(key, 9, b"value", &mut || {}).unwrap();
            assert_eq!((key.slot(), store.tag(key)), (slot, Some(tag)));
        }
    }
    assert_eq!(Key::passkey(500), None);
}

#[test]
fn peek_gives_the_start_of_a_record_or_all_of_it() {
    let value: Vec<u8> = (0..MAX_RECORD_LEN).map(|at| at as u8).collect();
    for mut store in stores() {
        store.write(passkey(3), 9, &value, &mut || {}).unwrap();
        for len in [4, MAX_RECORD_LEN] {
            let mut start = vec![0; len];
            assert_eq!(store.peek(passkey(3), &mut start), Ok(()));
            assert_eq!(start, value[..len]);
        }
        assert_eq!(store.peek(passkey(4), &mut [0; 4]), Err(Error::Lost));
    }
}

#[test]
fn a_large_value_is_empty_at_first_and_can_be_filled_to_its_capacity() {
    for mut store in stores() {
        for (large, capacity) in LARGE.into_iter().zip([2304, 2304, 4224]) {
            assert_eq!(large.len(&mut *store), Ok(0));
            let change = Change::Large(large, vec![7; capacity], 1000);
            change.apply(&mut *store).unwrap();
            assert_eq!(large.len(&mut *store), Ok(capacity));
        }
    }
}

#[test]
fn staging_one_large_value_gives_up_another_that_was_staged() {
    for mut store in stores() {
        let (store, checkpoint, lost) = (&mut *store, &mut || {}, Err(Error::Lost));
        Change::Large(Large::Blob, vec![1; 500], 500)
            .apply(store)
            .unwrap();
        let before = Contents::of(store).unwrap();
        Large::Blob.stage(store, 0, &[2; 384], checkpoint).unwrap();
        Large::Attestation
            .stage(store, 0, &[3; 9], checkpoint)
            .unwrap();
        assert_eq!(Large::Blob.stage(store, 384, &[2], checkpoint), lost);
        assert_eq!(Large::Blob.commit(store, 384, checkpoint), lost);
        assert!(Contents::of(store).unwrap() == before);
        assert_eq!(Large::Attestation.commit(store, 9, checkpoint), Ok(()));
    }
}

#[test]
fn the_passkeys_checksum_changes_with_them_and_with_nothing_else() {
    for mut store in stores() {
        let mut seen = vec![store.passkeys_checksum().unwrap()];
        for (slot, value) in [(0, "one"), (7, "two"), (0, "three"), (0, "")] {
            store
                .write(passkey(slot), 0, value.as_bytes(), &mut || {})
                .unwrap();
            let checksum = store.passkeys_checksum().unwrap();
            assert!(!seen.contains(&checksum));
            seen.push(checksum);
            (0..400).for_each(|_| store.write(Key::PIN, 0, b"pin", &mut || {}).unwrap());
            assert_eq!(store.passkeys_checksum(), Ok(checksum));
        }
    }
}

#[test]
fn values_past_a_limit_are_refused_and_change_nothing() {
    for mut store in stores() {
        let (store, checkpoint, refused) = (&mut *store, &mut || {}, Err(Error::OutOfRange));
        store.write(passkey(0), 0, b"kept", checkpoint).unwrap();
        let blob = Change::Large(Large::Blob, b"kept too".to_vec(), 8);
        blob.apply(store).unwrap();
        let before = Contents::of(store).unwrap();

        let overlong = &mut [1; MAX_RECORD_LEN + 1];
        for key in [Key::PIN, passkey(0)] {
            assert_eq!(store.write(key, 0, overlong, checkpoint), refused);
        }
        assert_eq!(store.peek(passkey(0), overlong), refused);
        for large in LARGE {
            let capacity = large.capacity();
            assert_eq!(large.stage(store, capacity, &[1], checkpoint), refused);
            assert_eq!(large.stage(store, usize::MAX, &[1], checkpoint), refused);
            assert_eq!(large.commit(store, capacity + 1, checkpoint), refused);
            assert_eq!(large.read(store, usize::MAX, &mut [0; 8]), Ok(0));
        }
        assert!(Contents::of(store).unwrap() == before);
    }
}
