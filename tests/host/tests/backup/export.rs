//! What leaves a key in a backup, and what does not.

use super::*;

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
