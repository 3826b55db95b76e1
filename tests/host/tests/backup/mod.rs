//! Backup, a subject to a file, and what those share.

mod authorisation;
mod bad_files;
mod coverage;
mod damage;
mod export;
mod power_cuts;
mod recovery_keys;
mod restore;

use nestkey_host_tests::backup::*;
use nestkey_host_tests::client::{Ceremony, Client, Signed};
use nestkey_host_tests::key::Key;
use nestkey_host_tests::map;
use nestkey_host_tests::pin::Token;
use nestkey_host_tests::wire::*;

const RP_ID: &str = "example.com";
const OUT_OF_DATE: i32 = 9;
const LACKS_A_RECOVERY_KEY: i32 = 10;

fn at() -> Ceremony {
    Ceremony::at(RP_ID)
}

/// A key with backup on, and the spare that it backs up to.
fn pair() -> (Key, Key) {
    let (mut key, mut spare) = (Key::with_pin(1), Key::with_pin(2));
    key.enable(&[spare.become_spare(), public_key(1)]).unwrap();
    (key, spare)
}

fn log_in(key: &mut Key, made: &Signed) -> Reply<Signed> {
    key.log_in(&at().listing(&made.id))
}

/// BE, BS, and whether there is a counter.
fn flags(signed: &Signed) -> (bool, bool, bool) {
    (
        signed.backup_eligible,
        signed.backed_up,
        signed.counter != 0,
    )
}

fn says(key: &mut Key, member: i32) -> bool {
    get(&key.backup_status(), member) == Some(&true.into())
}

fn with_large_blob(key: &mut Key, user: u16, data: &[u8]) -> (Signed, Value) {
    let extensions = Some(map! { "largeBlobKey" => true });
    let made = key.enroll(Ceremony {
        extensions,
        ..at().passkey(user)
    });
    let entry = blob_entry(&bytes(&made.response, 5), data);
    (made, entry)
}

fn write_array(key: &mut Key, array: &[u8]) {
    let token = key.token(2, PIN, Token::WRITE_BLOB, None).unwrap();
    key.write_blob(array, Some(&token)).unwrap();
}

fn entries(key: &mut Key) -> Vec<Value> {
    let stored = key.read_blob().unwrap();
    let (array, checksum) = stored.split_at(stored.len() - 16);
    assert_eq!(checksum, &sha256(array)[..16]);
    ciborium::from_reader(array).unwrap()
}
