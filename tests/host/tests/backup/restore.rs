//! What comes back from a sound file.

use super::*;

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
