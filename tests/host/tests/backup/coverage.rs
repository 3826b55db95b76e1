//! What counts as covered, and what relying parties are told of it.

use super::*;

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

/// Whether all that the key has is covered. Each way of asking must give the same answer.
fn covers(key: &mut Key, made: &[Signed]) -> bool {
    let status = key.backup_status();
    let listed = bytes(&key.as_owner(LIST_PASSKEYS, None).unwrap(), 1);
    let mut answers = vec![number(&status, 4) == 0, number(&status, 8) == 0];
    answers.extend(listed.chunks(18).map(|row| row[17] == 1));
    answers.extend(made.iter().map(|it| log_in(key, it).unwrap().backed_up));
    answers.push(key.log_in(&at()).unwrap().backed_up);
    answers.dedup();
    assert_eq!(answers.len(), 1);
    answers[0]
}

#[test]
fn a_backup_stops_counting_once_none_of_the_recovery_keys_opens_it() {
    // The lists that follow a backup for 1 and 2. An empty one turns backup off.
    let histories: [(&[&[u8]], bool); _] = [
        (&[&[2, 3]], true),
        (&[&[1, 2, 3], &[3, 1]], true),
        (&[&[2, 3, 4]], true),
        (&[&[]], true),
        (&[&[3]], false),
        (&[&[3, 4, 5]], false),
        (&[&[1, 2, 3], &[3]], false),
        (&[&[2, 3], &[3, 4]], false),
        (&[&[], &[3]], false),
        (&[&[3], &[]], false),
    ];
    for (lists, is_covered) in histories {
        let mut key = Key::with_pin(1);
        key.enable(&[public_key(1), public_key(2)]).unwrap();
        let made = [key.enroll(at().passkey(0)), key.enroll(at())];
        key.create_backup().unwrap();
        for seeds in lists {
            let keys: Vec<_> = seeds.iter().map(|&it| public_key(it)).collect();
            match seeds {
                [] => drop(key.as_owner(DISABLE, None).unwrap()),
                _ => key.enable(&keys).unwrap(),
            }
        }
        key.replug();
        for it in &made {
            let backed_up = log_in(&mut key, it).unwrap().backed_up;
            assert_eq!(backed_up, is_covered, "{lists:?}");
        }
        key.enable(&[public_key(6)]).unwrap();
        assert!(!covers(&mut key, &made) && says(&mut key, OUT_OF_DATE));
        key.create_backup().unwrap();
        assert!(covers(&mut key, &made));
    }
}

#[test]
fn what_was_restored_stops_counting_in_the_same_way() {
    for has_own_backup in [false, true] {
        let (mut key, mut spare) = pair();
        let made = [key.enroll(at().passkey(0)), key.enroll(at())];
        spare.restore(&key.create_backup().unwrap()).unwrap();
        assert!(covers(&mut spare, &made));
        spare.enable(&[public_key(1)]).unwrap();
        assert!(
            made.iter()
                .all(|it| log_in(&mut spare, it).unwrap().backed_up)
        );
        if has_own_backup {
            spare.create_backup().unwrap();
        }
        spare.enable(&[public_key(2)]).unwrap();
        assert!(!covers(&mut spare, &made));

        spare.create_backup().unwrap();
        let later = key.enroll(at().passkey(1));
        spare.restore(&key.create_backup().unwrap()).unwrap();
        assert!(log_in(&mut spare, &later).unwrap().backed_up);
    }
}

#[test]
fn any_recovery_key_that_is_dropped_may_be_the_one_that_opens_a_restored_file() {
    for turns_off in [false, true] {
        let (mut key, mut spare) = pair();
        let restored = [key.enroll(at().passkey(0)), key.enroll(at())];
        spare.enable(&[public_key(1), public_key(2)]).unwrap();
        let own = [spare.enroll(at().passkey(1)), spare.enroll(at())];
        if !turns_off {
            spare.create_backup().unwrap();
        }
        spare.restore(&key.create_backup().unwrap()).unwrap();
        if turns_off {
            spare.as_owner(DISABLE, None).unwrap();
        }
        let backed_up = |spare: &mut Key, made: &[Signed; 2]| {
            (made.each_ref()).map(|it| log_in(spare, it).unwrap().backed_up)
        };
        assert_eq!(backed_up(&mut spare, &restored), [true; 2]);
        spare.enable(&[public_key(1)]).unwrap();
        assert_eq!(backed_up(&mut spare, &restored), [false; 2]);
        assert_eq!(backed_up(&mut spare, &own), [!turns_off; 2]);
        spare.create_backup().unwrap();
        assert!(covers(&mut spare, &restored));
    }
}
