//! Flash that is damaged under a whole key, between commands and across a replug.

use nestkey_host_tests::client::{Ceremony, Client};
use nestkey_host_tests::key::Key;
use nestkey_host_tests::wire::*;
use nestkey_store::{Key as Record, Loss, MAX_RECORD_LEN, Records};

const PIN: &str = "1234";
/// A cell's header, which lies before its value.
const HEADER_LEN: usize = 24;

/// Where the value of each copy of a record starts, and its length.
fn copies(key: &mut Key, record: Record) -> (Vec<usize>, usize) {
    let mut value = [0; MAX_RECORD_LEN];
    let len = key.store.read(record, &mut value).unwrap();
    let image = key.flash.image();
    let starts = (0..image.len()).filter(|&at| image[at..].starts_with(&value[..len]));
    (starts.collect(), len)
}

#[test]
fn no_flipped_bit_and_no_lost_copy_gives_back_a_pin_retry() {
    let mut key = Key::new(0);
    key.set_pin(2, None, PIN).unwrap();
    for _ in 0..2 {
        assert_eq!(key.token(2, "0000", 1, None), Err(PIN_INVALID));
    }
    let (starts, len) = copies(&mut key, Record::PIN);
    assert_eq!(starts.len(), 2);
    for (flipped, other) in [(starts[0], starts[1]), (starts[1], starts[0])] {
        for bit in 8 * (flipped - HEADER_LEN)..8 * (flipped + len) {
            let flash = key.flash.snapshot();
            flash.damage(|bytes| {
                bytes[bit / 8] ^= 1 << (bit % 8);
                if bit % 2 == 0 {
                    bytes[other..other + len].fill(0);
                }
            });
            assert_eq!(Key::on(flash, 1).retries(), Ok(6), "bit {bit}");
        }
    }
}

#[test]
fn a_master_key_that_is_destroyed_under_a_running_key_costs_one_command_and_no_passkey() {
    let (mut key, rp_id) = (Key::new(0), Ceremony::at("example.com"));
    let derived = key.register(&rp_id).unwrap().id;
    let passkey = key.register(&rp_id.clone().passkey(0)).unwrap().id;
    let (starts, len) = copies(&mut key, Record::MASTER);
    key.flash
        .damage(|bytes| starts.iter().for_each(|&at| bytes[at..at + len].fill(0)));

    let login = rp_id.clone().listing(&derived);
    assert_eq!(key.log_in(&login).err(), Some(STORE_DAMAGED));
    assert!(key.store.damage().includes(Loss::MasterKey));
    assert_eq!(key.log_in(&login).err(), Some(NO_CREDENTIALS));
    assert_eq!(key.log_in(&rp_id).unwrap().id, passkey);
    let derived = key.register(&rp_id).unwrap().id;
    key.replug();
    assert!(key.log_in(&rp_id.listing(&derived)).is_ok());
}
