//! Each kind of record has its own versions, and an image on trial writes only the first.

use nestkey_host_tests::client::{Ceremony, Client, descriptor, user};
use nestkey_host_tests::key::Key;
use nestkey_host_tests::map;
use nestkey_host_tests::pin::Token;
use nestkey_host_tests::wire::*;
use nestkey_store::sim::SimFlash;
use nestkey_store::{Key as Name, Large, LogStore, MAX_RECORD_LEN, Records};

const STORE_NEWER: u8 = 0xE1;
const ALGORITHMS: u64 = 0x3b7a_91c4_e25d_6f08;
const ATTESTATION: u64 = 0x5c19_e8a7_403b_d2f6;
const COMPATIBILITY: u64 = 0x6e42_b8d1_07f5_3a9c;
const PASSKEY: Name = Name::passkey(0).unwrap();

fn read(key: &mut Key, name: Name) -> Vec<u8> {
    let mut buffer = [0; MAX_RECORD_LEN];
    let len = key.store.read(name, &mut buffer).unwrap();
    buffer[..len].to_vec()
}

fn rewrite(key: &mut Key, name: Name, change: impl FnOnce(&mut Vec<u8>)) {
    let (mut value, tag) = (read(key, name), key.store.tag(name).unwrap_or(0));
    change(&mut value);
    key.store.write(name, tag, &value, &mut || {}).unwrap();
}

fn set(key: &mut Key, setting: u64, value: Value) -> Reply {
    key.configure(0xFF, Some(map! { 1 => setting, 2 => value }), None)
}

#[test]
fn settings_of_version_1_are_read_and_widened_at_the_next_change() {
    for (old, new) in [
        ([1, 0x00, 0x04], [2, 0, 0, 0, 0, 0x14, 0, 0, 0]),
        ([1, 0xFD, 0x02], [2, 0xFD, 0xFF, 0xFF, 0xFF, 0x12, 0, 0, 0]),
    ] {
        let mut key = Key::new(0);
        rewrite(&mut key, Name::SETTINGS, |it| *it = old.to_vec());
        let es256 = key.register(&Ceremony::at("a.example"));
        assert_eq!(es256.is_ok(), old[1] == 0);
        assert_eq!(read(&mut key, Name::SETTINGS), old);
        set(&mut key, COMPATIBILITY, true.into()).unwrap();
        assert_eq!(read(&mut key, Name::SETTINGS), new);
    }
}

#[test]
fn a_passkey_of_version_1_gives_up_only_the_top_of_its_count_of_renames() {
    let (mut key, ceremony) = (Key::new(0), Ceremony::at("a.example"));
    let id = key.register(&ceremony.clone().passkey(1)).unwrap().id;
    let mut expected = read(&mut key, PASSKEY);
    rewrite(&mut key, PASSKEY, |it| {
        it[0] = 1;
        it[7..11].copy_from_slice(&[5, 6, 7, 8]);
    });
    assert_eq!(key.log_in(&ceremony).unwrap().id, id);
    key.set_pin(2, None, "1234").unwrap();
    let token = key.token(2, "1234", Token::MANAGE, None).unwrap();
    let params = map! { 2 => descriptor(&id), 3 => user(1, "name") };
    key.manage(7, Some(params), Some(&token)).unwrap();
    expected[7..11].copy_from_slice(&[6, 6, 0, 0]);
    assert_eq!(
        (expected[0], read(&mut key, PASSKEY)),
        (2, expected.clone())
    );
}

#[test]
fn a_record_of_a_later_version_is_refused_and_left_alone() {
    for (name, version) in [
        (Name::MASTER, 2),
        (Name::PIN, 2),
        (Name::SETTINGS, 3),
        (PASSKEY, 3),
    ] {
        let (mut key, ceremony) = (Key::new(0), Ceremony::at("a.example"));
        key.register(&ceremony.clone().passkey(1)).unwrap();
        rewrite(&mut key, name, |it| {
            it.resize(it.len().max(1), 0);
            it[0] = version;
        });
        let before = read(&mut key, name);
        let statuses = [
            key.register(&ceremony).err(),
            key.retries().err(),
            key.log_in(&ceremony).err(),
        ];
        assert!(statuses.contains(&Some(STORE_NEWER)), "{name:?}");
        assert!(statuses.iter().flatten().all(|&it| it == STORE_NEWER));
        assert_eq!(read(&mut key, name), before);
    }

    let (mut key, later) = (Key::new(0), [9; 300]);
    let (store, attestation) = (&mut key.store, Large::Attestation);
    attestation.stage(store, 0, &later, &mut || {}).unwrap();
    attestation.commit(store, later.len(), &mut || {}).unwrap();
    assert_eq!(
        key.register(&Ceremony::at("a.example")).err(),
        Some(STORE_NEWER)
    );
}

#[test]
fn on_trial_only_what_the_first_release_reads_is_written() {
    let mut key = Key::new(0);
    key.store = LogStore::new(SimFlash::new(), 0);
    key.store.mount_on_trial(&mut || {});
    assert_eq!(key.store.format(), 1);

    key.register(&Ceremony::at("new.example").passkey(1))
        .unwrap();
    key.register(&Ceremony::at("new.example")).unwrap();
    set(&mut key, ALGORITHMS, vec![Value::from(-8)].into()).unwrap();
    assert_eq!(set(&mut key, COMPATIBILITY, true.into()), Err(NOT_ALLOWED));
    assert_eq!(
        set(&mut key, ATTESTATION, "generated".into()),
        Err(NOT_ALLOWED)
    );
    key.set_pin(2, None, "1234").unwrap();
    assert_eq!(read(&mut key, Name::SETTINGS), [1, 0xFD, 0]);
    for name in [Name::MASTER, Name::PIN, PASSKEY] {
        assert_eq!(read(&mut key, name)[0], 1);
    }
}

#[test]
fn changing_a_certificate_ends_a_large_blob_upload() {
    let mut key = Key::new(0);
    key.write_fragment(&[0x80; 10], 0, 40, None).unwrap();
    set(&mut key, ATTESTATION, "self".into()).unwrap();
    assert_eq!(key.write_fragment(&[0; 10], 10, 40, None), Err(INVALID_SEQ));
    key.write_blob(&[0x80; 900], None).unwrap();
}
