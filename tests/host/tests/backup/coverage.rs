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
