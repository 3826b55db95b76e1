//! What leaves a key in a backup, what relying parties are told, and what comes back.

use nestkey_host_tests::backup::*;
use nestkey_host_tests::client::{Ceremony, Client, Signed};
use nestkey_host_tests::key::Key;
use nestkey_host_tests::map;
use nestkey_host_tests::pin::Token;
use nestkey_host_tests::wire::*;
use nestkey_store::sim::SimFlash;
use nestkey_store::{Key as Record, LogStore, Loss, MAX_RECORD_LEN, REGION_LEN, Records};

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

#[test]
fn with_backup_off_nothing_is_exported() {
    let mut key = Key::with_pin(0);
    for turn in 0..3 {
        assert_eq!(key.create_backup().err(), Some(NOT_ALLOWED));
        assert_eq!(key.as_owner(CREATE_NEXT, None), Err(INVALID_SEQ));
        assert_eq!(flags(&key.enroll(at())), (false, false, true));
        key.enable(&[public_key(1)]).unwrap();
        key.as_owner(CREATE_BEGIN, None).unwrap();
        if turn == 0 {
            key.as_owner(DISABLE, None).unwrap();
            assert_eq!(key.as_owner(CREATE_NEXT, None), Err(INVALID_SEQ));
            assert!(!key.flash.contains(&public_key(1)[..32]));
        } else {
            key.command(RESET, None).unwrap();
            key.set_pin(2, None, PIN).unwrap();
        }
    }
}

#[test]
fn only_what_was_made_while_backup_was_on_leaves_and_it_leaves_sealed() {
    let (mut key, mut spare) = (Key::with_pin(1), Key::with_pin(2));
    let (old_passkey, old_entry) = with_large_blob(&mut key, 0, b"bound");
    let old_derived = key.enroll(at());
    let bound = key.records();
    key.enable(&[spare.become_spare(), public_key(1)]).unwrap();
    let (passkey, entry) = with_large_blob(&mut key, 1, b"eligible");
    let derived = key.enroll(at());
    write_array(&mut key, &encode(&vec![old_entry, entry.clone()].into()));
    let u2f = [&[0, 1, 0, 0, 0, 0, 64][..], &[0; 32], &sha256(RP_ID)].concat();
    let u2f_id = key.u2f(&u2f)[67..][..35].to_vec();

    let file = key.create_backup().unwrap();
    let (sealed, plain) = (file.pieces.concat(), file.open(1).unwrap().concat());
    let holds = |text: &[u8], part: &[u8]| text.windows(part.len()).any(|it| it == part);
    let secret_of = |record: &Vec<u8>| record[record.len() - 32..].to_vec();
    assert!(holds(&plain, &secret_of(&key.records()[1])));
    assert!(!holds(&plain, &secret_of(&bound[0])) && !holds(&plain, &secret_of(&bound[500])));
    assert!(plain.chunks_exact(8).all(|it| !holds(&sealed, it)));
    assert!(file.open(2).is_none());

    spare.restore(&file).unwrap();
    assert!(log_in(&mut spare, &passkey).is_ok() && log_in(&mut spare, &derived).is_ok());
    assert_eq!(entries(&mut spare), [entry]);
    for id in [old_passkey.id, old_derived.id, u2f_id] {
        let login = at().listing(&id);
        assert_eq!(spare.log_in(&login).err(), Some(NO_CREDENTIALS));
        assert_eq!(flags(&key.log_in(&login).unwrap()), (false, false, true));
    }
}

#[test]
fn a_credential_is_eligible_for_life_and_backed_up_once_a_confirmed_backup_holds_it() {
    let (mut key, mut spare) = pair();
    let made = [key.enroll(at().passkey(0)), key.enroll(at())];
    let all_have = |key: &mut Key, expected| {
        made.iter()
            .all(|it| flags(&log_in(key, it).unwrap()) == expected)
    };
    assert!(made.iter().all(|it| flags(it) == (true, false, false)));
    let token = key.token(2, PIN, Token::CONFIG, None).unwrap();
    key.export(&token).unwrap();
    let wrong = key.as_owner(CREATE_CONFIRM, Some(map! { 1 => vec![0u8; 32] }));
    assert_eq!(wrong, Err(INTEGRITY_FAILURE));
    assert!(all_have(&mut key, (true, false, false)) && says(&mut key, OUT_OF_DATE));

    let file = key.create_backup().unwrap();
    assert!(all_have(&mut key, (true, true, false)) && !says(&mut key, OUT_OF_DATE));
    let later = key.enroll(at());
    assert!(flags(&later) == (true, true, false) && !says(&mut key, OUT_OF_DATE));
    let waiting = key.enroll(at().passkey(1));
    assert_eq!(
        flags(&log_in(&mut key, &waiting).unwrap()),
        (true, false, false)
    );
    assert!(says(&mut key, OUT_OF_DATE));
    let listed = bytes(&key.as_owner(LIST_PASSKEYS, None).unwrap(), 1);
    assert_eq!(listed, [&made[0].id[..], &[1], &waiting.id, &[0]].concat());

    key.as_owner(DISABLE, None).unwrap();
    spare.restore(&file).unwrap();
    assert!(all_have(&mut key, (true, true, false)) && all_have(&mut spare, (true, true, false)));
    assert!(log_in(&mut spare, &later).is_ok());
    assert_eq!(flags(&spare.enroll(at())), (false, false, true));
    let data = [&[0; 32][..], &sha256(RP_ID), &[35], &later.id].concat();
    let over_u2f = spare.u2f(&[&[0, 2, 3, 0, 0, 0, 100], &data[..]].concat());
    assert_eq!(over_u2f[..5], [1, 0, 0, 0, 0]);
}

#[test]
fn a_passkey_that_is_made_during_a_backup_is_not_taken_for_covered() {
    let (mut key, _) = pair();
    key.enroll(at().passkey(0));
    let mut checksum = sha256(bytes(&key.as_owner(CREATE_BEGIN, None).unwrap(), 1));
    let meanwhile = key.enroll(at().passkey(1));
    for _ in 0..2 {
        checksum = sha256(
            [
                checksum,
                bytes(&key.as_owner(CREATE_NEXT, None).unwrap(), 1),
            ]
            .concat(),
        );
    }
    key.as_owner(CREATE_CONFIRM, Some(map! { 1 => checksum }))
        .unwrap();
    assert!(!log_in(&mut key, &meanwhile).unwrap().backed_up && says(&mut key, OUT_OF_DATE));
}

#[test]
fn dropping_a_recovery_key_or_disabling_retires_the_master_key_and_adding_one_does_not() {
    let (mut key, mut spare) = pair();
    let (spares, first) = (spare.become_spare(), key.enroll(at()));
    spare.restore(&key.create_backup().unwrap()).unwrap();
    key.enable(&[public_key(2), public_key(1), spares.clone()])
        .unwrap();
    assert!(log_in(&mut spare, &key.enroll(at())).is_ok() && says(&mut key, OUT_OF_DATE));

    key.enable(&[spares.clone(), public_key(3), public_key(2)])
        .unwrap();
    let second = key.enroll(at());
    assert!(!second.backed_up && log_in(&mut spare, &second).is_err());
    let file = key.create_backup().unwrap();
    assert!(file.open(1).is_none() && file.open(3).is_some());
    assert_eq!(spare.restore(&file).unwrap().master_keys, 1);

    key.as_owner(DISABLE, None).unwrap();
    key.enable(&[spares]).unwrap();
    assert!(log_in(&mut spare, &key.enroll(at())).is_err());
    for made in [first, second] {
        assert!(log_in(&mut key, &made).is_ok() && log_in(&mut spare, &made).is_ok());
    }
}

#[test]
fn the_most_master_keys_that_a_key_takes_fit_a_new_key() {
    let (mut key, mut spare) = pair();
    let (spares, mut made) = (spare.become_spare(), vec![key.enroll(at())]);
    for seed in 2..=10 {
        key.enable(&[spares.clone(), public_key(seed)]).unwrap();
        made.push(key.enroll(at()));
    }
    assert_eq!(key.enable(&[spares]), Err(LIMIT_EXCEEDED));
    let stranger = File::seal(&key.become_spare(), &[vec![1; 32]]);
    assert_eq!(key.restore(&stranger), Err(LIMIT_EXCEEDED));
    assert_eq!(
        spare
            .restore(&key.create_backup().unwrap())
            .unwrap()
            .master_keys,
        10
    );
    assert!(made.iter().all(|it| log_in(&mut spare, it).is_ok()));
    key.as_owner(DISABLE, None).unwrap();
}

#[test]
fn what_was_restored_goes_into_the_keys_own_backups() {
    let ((mut key, mut spare), mut third) = (pair(), Key::with_pin(3));
    let made = [key.enroll(at().passkey(0)), key.enroll(at())];
    spare.enable(&[third.become_spare()]).unwrap();
    spare.create_backup().unwrap();
    spare.restore(&key.create_backup().unwrap()).unwrap();
    assert!(says(&mut spare, OUT_OF_DATE));
    third.restore(&spare.create_backup().unwrap()).unwrap();
    assert!(made.iter().all(|it| log_in(&mut third, it).is_ok()));
}

#[test]
fn five_hundred_passkeys_come_back_in_their_order_and_a_second_run_writes_nothing() {
    let (mut key, mut spare) = pair();
    // The second round replaces passkeys, so that age and slot part ways.
    for user in (0..500).chain((0..500).step_by(7)) {
        key.enroll(at().passkey(user));
    }
    let (file, presses) = (key.create_backup().unwrap(), spare.world().presses);
    assert_eq!(spare.restore(&file).unwrap().added, 500);
    assert_eq!(spare.world().presses, presses + 1);
    let offered = |key: &mut Key| {
        let first = key.log_in(&at().silent()).unwrap();
        let others = std::iter::from_fn(|| key.next_assertion().ok());
        [first]
            .into_iter()
            .chain(others)
            .map(|it| it.id)
            .collect::<Vec<_>>()
    };
    let ids = offered(&mut key);
    assert!(ids.len() == 500 && ids == offered(&mut spare));
    let pages = [0, 250].map(|at| key.as_owner(LIST_PASSKEYS, Some(map! { 1 => at })).unwrap());
    assert_eq!((number(&pages[0], 2), get(&pages[1], 2)), (250, None));
    assert!(pages.iter().all(|it| bytes(it, 1).len() == 250 * 18));

    let token = spare.token(2, PIN, Token::CONFIG, None).unwrap();
    let operations = spare.flash.operations();
    let foreseen = spare.approve_restore(&file, &token).unwrap();
    assert_eq!(
        foreseen,
        Tally {
            already_here: 500,
            ..Tally::default()
        }
    );
    assert_eq!(
        spare.send_pieces(RESTORE_WRITE, &file, &token),
        Ok(foreseen)
    );
    assert_eq!(spare.flash.operations(), operations);

    let mut third = Key::with_pin(3);
    third.enroll(at().passkey(999));
    let (file, before) = (
        File::seal(&third.become_spare(), &file.open(1).unwrap()),
        third.records(),
    );
    assert_eq!(third.restore(&file), Err(KEY_STORE_FULL));
    assert!(third.records() == before);
}

#[test]
fn large_blob_entries_are_added_to_those_that_are_there_and_never_replace_one() {
    let (mut key, mut spare) = pair();
    let made: Vec<_> = (0..30)
        .map(|user| with_large_blob(&mut key, user, &[7; 60]))
        .collect();
    let theirs: Vec<_> = made.iter().map(|it| it.1.clone()).collect();
    write_array(&mut key, &encode(&theirs.clone().into()));
    let file = key.create_backup().unwrap();
    write_array(&mut key, &encode(&theirs[1..].into()));
    assert!(says(&mut key, OUT_OF_DATE));

    let (_, large) = with_large_blob(&mut spare, 100, &[8; 2000]);
    write_array(&mut spare, &encode(&vec![large].into()));
    let before = spare.records();
    assert_eq!(spare.restore(&file), Err(LARGE_BLOB_STORAGE_FULL));
    assert!(spare.records() == before);

    write_array(&mut spare, b"no CBOR");
    assert_eq!(spare.restore(&file).unwrap().entries_skipped, 30);
    assert!(spare.read_blob().unwrap().starts_with(b"no CBOR"));

    let newer = blob_entry(&bytes(&made[0].0.response, 5), b"newer");
    let ours = vec!["foreign".into(), newer];
    write_array(&mut spare, &encode(&ours.clone().into()));
    assert_eq!(spare.restore(&file).unwrap().entries, 29);
    assert_eq!(entries(&mut spare), [&ours, &theirs[1..]].concat());
}

#[test]
fn forged_passkeys_that_share_a_large_blob_leave_the_keys_own_backup_fit_for_a_new_key() {
    let (mut key, mut spare) = pair();
    let own = key.become_spare();
    let forged = |user: u8, entry: &[u8]| exported(RP_ID, user.into(), &[user; 16], 5, entry);
    let mut plaintexts = vec![vec![], (0..18).flat_map(|it| forged(it, &[])).collect()];
    key.restore(&File::seal(&own, &plaintexts)).unwrap();
    let asked = Ceremony {
        extensions: Some(map! { "largeBlobKey" => true }),
        ..at().listing(&[&[0; 16][..], &[0x81]].concat())
    };
    let large_blob_key = bytes(&key.log_in(&asked).unwrap().response, 7);
    let entry = blob_entry(&large_blob_key, &[7; 3000]);
    plaintexts.push(forged(18, &encode(&entry)));
    key.restore(&File::seal(&own, &plaintexts)).unwrap();

    let done = spare.restore(&key.create_backup().unwrap()).unwrap();
    assert_eq!((done.added, entries(&mut spare)), (19, vec![entry]));
}

#[test]
fn a_file_that_is_damaged_cut_short_out_of_order_or_for_another_key_changes_nothing() {
    let (mut key, mut spare) = pair();
    for user in 0..40 {
        key.enroll(at().passkey(user));
    }
    let (file, before) = (key.create_backup().unwrap(), spare.records());
    let changes: [fn(&mut File); _] = [
        |it| drop(it.sealed_keys.remove(0)),
        |it| it.sealed_keys[0][0] ^= 1,
        |it| it.sealed_keys[0][1100] ^= 1,
        |it| it.sealed_keys[0][1167] ^= 1,
        |it| it.pieces[3][100] ^= 1,
        |it| it.pieces[3].clear(),
        |it| it.pieces[3].resize(7100, 0),
        |it| drop(it.pieces.pop()),
        |it| drop(it.pieces.remove(1)),
        |it| it.pieces.swap(1, 2),
    ];
    for change in changes {
        let (mut changed, presses) = (file.clone(), spare.world().presses);
        change(&mut changed);
        assert_eq!(spare.restore(&changed), Err(INTEGRITY_FAILURE));
        assert_eq!(spare.as_owner(RESTORE_APPROVE, None), Err(INVALID_SEQ));
        assert!(spare.records() == before && spare.world().presses == presses);
    }
    assert_eq!(spare.restore(&file).unwrap().added, 40);
}

#[test]
fn a_hostile_file_replaces_no_passkey_and_chooses_no_future_key() {
    let (mut key, mut thief) = (Key::with_pin(1), Key::with_pin(2));
    key.enable(&[public_key(1)]).unwrap();
    let (ours, before) = (key.enroll(at().passkey(0)), key.records());
    let mut unknown = exported(RP_ID, 3, &[3; 16], 3, &[]);
    unknown[0] = 1;
    let passkeys = [
        exported(RP_ID, 0, &[1; 16], 1, &[]),
        exported(RP_ID, 0, &ours.id[..16], 1, &[]),
        exported("other.example", 1, &ours.id[..16], 1, &[]),
        exported(RP_ID, 2, &[2; 16], 2, &[]),
        exported(RP_ID, 2, &[4; 16], 4, &[]),
        unknown,
    ];
    let plaintexts = [
        [7; 64].to_vec(),
        passkeys.concat(),
        exported(RP_ID, 5, &[2; 16], 5, &[]),
    ];
    let file = File::seal(&key.become_spare(), &plaintexts);
    let tally = key.restore(&file).unwrap();
    assert_eq!(
        (tally.added, tally.master_keys, tally.skipped.len()),
        (1, 1, 6)
    );
    assert_eq!(tally.skipped[2], "other.example name conflict");
    assert_eq!(tally.skipped[4], "example.com name algorithm");
    assert_eq!(key.records()[0], before[0]);

    let file = File::seal(&thief.become_spare(), &plaintexts[..1]);
    thief.restore(&file).unwrap();
    for _ in 0..2 {
        assert_eq!(
            log_in(&mut thief, &key.enroll(at())).err(),
            Some(NO_CREDENTIALS)
        );
        key.as_owner(DISABLE, None).unwrap();
        key.enable(&[public_key(1)]).unwrap();
    }
}

#[test]
fn a_sealed_file_that_breaks_the_format_changes_nothing() {
    let mut key = Key::with_pin(1);
    let (own, before) = (key.become_spare(), key.records());
    let sound = exported(RP_ID, 0, &[1; 16], 1, &[]);
    let with = |at: usize, byte| [&sound[..at], &[byte], &sound[at + 1..]].concat();
    let not_its_own = encode(&blob_entry(&[0; 32], b"data"));
    let pieces = [
        sound[1..].to_vec(),
        [&sound[..], &[0]].concat(),
        with(4, 0x08),
        with(4, 0x41),
        with(85, 65),
        with(151, 0xFF),
        with(345, 33),
        with(379, 1),
        exported(RP_ID, 0, &[1; 16], 1, &not_its_own),
        exported(RP_ID, 0, &[1; 16], 1, &[0x9F]),
    ];
    let of_passkeys = pieces.map(|piece| vec![vec![], sound.clone(), piece]);
    let of_keys = [vec![vec![0; 33]], vec![vec![0; 11 * 32]], vec![vec![]; 502]];
    for plaintexts in of_passkeys.iter().chain(&of_keys) {
        assert_eq!(
            key.restore(&File::seal(&own, plaintexts)),
            Err(INTEGRITY_FAILURE)
        );
        assert!(key.records() == before);
    }
}

#[test]
fn the_second_pass_adds_no_more_than_the_owner_approved() {
    let mut key = Key::with_pin(1);
    let (own, before) = (key.become_spare(), key.records());
    let token = key.token(2, PIN, Token::CONFIG, None).unwrap();
    key.approve_restore(&File::seal(&own, &[vec![], vec![]]), &token)
        .unwrap();
    let more = File::seal(&own, &[vec![], exported(RP_ID, 0, &[1; 16], 1, &[])]);
    assert_eq!(
        key.send_pieces(RESTORE_WRITE, &more, &token),
        Err(INVALID_SEQ)
    );
    assert!(key.records() == before);
}

#[test]
fn a_transfer_outlasts_other_commands_but_is_its_channels_alone_and_for_a_minute() {
    let (mut key, _) = pair();
    key.enroll(at().passkey(0));
    key.as_owner(CREATE_BEGIN, None).unwrap();
    key.channel += 1;
    key.command(GET_INFO, None).unwrap();
    assert_eq!(key.as_owner(CREATE_NEXT, None), Err(INVALID_SEQ));
    key.channel -= 1;
    key.wait(59_000);
    key.as_owner(CREATE_NEXT, None).unwrap();
    key.wait(61_000);
    assert_eq!(key.as_owner(CREATE_NEXT, None), Err(INVALID_SEQ));
}

#[test]
fn a_list_of_recovery_keys_that_cannot_be_used_is_refused_before_the_press() {
    let (mut key, sound) = (Key::with_pin(1), public_key(1));
    let not_reduced = [&[0xFF; 2], &sound[2..]].concat();
    let small_order = [&sound[..1184], &[0; 32]].concat();
    let four = [1, 2, 3, 4].map(public_key).to_vec();
    let lists = [
        vec![not_reduced],
        vec![small_order],
        vec![sound[1..].to_vec()],
        vec![sound; 2],
        four,
    ];
    for list in lists {
        assert_eq!(key.enable(&list), Err(INVALID_PARAMETER));
    }
    assert!(key.enable(&[]).is_err() && key.world().presses == 0);
}

#[test]
fn master_keys_and_a_spares_recovery_key_survive_any_destroyed_page() {
    let (mut key, _) = pair();
    let keys = [key.become_spare(), public_key(1), public_key(2)];
    let retired = key.enroll(at());
    key.enable(&keys).unwrap();
    let (active, mut mended) = (key.enroll(at()), 0);
    for page in (0..REGION_LEN).step_by(4096) {
        let flash = key.flash.snapshot();
        flash.damage(|bytes| bytes[page..page + 4096].fill(0));
        let mut key = Key::on(flash, 3);
        assert!(log_in(&mut key, &retired).is_ok() && log_in(&mut key, &active).is_ok());
        assert!(says(&mut key, 2) && key.become_spare() == keys[0]);
        let is_lost = key.store.damage().includes(Loss::RecoveryKeys);
        assert_eq!(says(&mut key, LACKS_A_RECOVERY_KEY), is_lost);
        if is_lost {
            assert_eq!(key.create_backup().err(), Some(STORE_DAMAGED));
            key.enable(&keys).unwrap();
            mended += 1;
        }
        assert_eq!(
            key.create_backup().unwrap().open(2).unwrap()[0].len(),
            2 * 32
        );
    }
    assert!(mended > 0);
}

#[test]
fn master_keys_that_are_lost_are_reported_and_a_restore_brings_them_back() {
    let mut key = Key::with_pin(1);
    let own = key.become_spare();
    key.enable(&[own]).unwrap();
    let (passkey, derived) = (key.enroll(at().passkey(0)), key.enroll(at()));
    let (file, mut record) = (key.create_backup().unwrap(), [0; MAX_RECORD_LEN]);
    key.store.read(Record::BACKUP, &mut record).unwrap();
    key.flash.damage(|bytes| {
        while let Some(at) = bytes.windows(100).position(|it| it == &record[..100]) {
            bytes[at..at + 100].fill(0);
        }
    });
    key.replug();
    assert!(key.store.damage().includes(Loss::BackupKeys) && key.recovery_keys().is_empty());
    assert!(log_in(&mut key, &passkey).is_ok() && log_in(&mut key, &derived).is_err());
    key.restore(&file).unwrap();
    assert!(log_in(&mut key, &derived).is_ok());
}

#[test]
fn firmware_on_trial_writes_nothing_of_backup() {
    let (mut key, flash) = (Key::new(0), SimFlash::new());
    key.store = LogStore::new(flash.clone(), 0);
    key.store.mount_on_trial(&mut || {});
    key.set_pin(2, None, PIN).unwrap();
    let own = bytes(&key.as_owner(RECOVERY_KEY, None).unwrap(), 1);
    assert_eq!(
        key.as_owner(RECOVERY_KEY, Some(map! { 1 => true })),
        Err(NOT_ALLOWED)
    );
    assert_eq!(key.enable_now(&[public_key(1)]), Err(NOT_ALLOWED));
    assert_eq!(
        key.restore(&File::seal(&own, &[vec![1; 32]])),
        Err(NOT_ALLOWED)
    );
    assert!(!flash.contains(&public_key(1)[..32]) && key.store.format() == 1);
}
