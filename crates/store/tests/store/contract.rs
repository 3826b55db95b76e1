//! The edges of `Records`, which both stores must keep alike.

use nestkey_store::{Error, Key, Large, MAX_RECORD_LEN, Records, sim};

use crate::mirror::Pages;
use crate::model::{Change, Contents, LARGE, passkey};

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
