//! Restoring a file that is damaged or forged.

use super::*;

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
fn a_passkey_with_a_stored_ones_id_and_seed_but_another_account_or_algorithm_is_a_conflict() {
    let mut key = Key::with_pin(1);
    let own = key.become_spare();
    let stored = exported(RP_ID, 0, &[1; 16], 1, &[]);
    let file = |passkey: &[u8]| File::seal(&own, &[vec![], passkey.to_vec()]);
    key.restore(&file(&stored)).unwrap();
    for twin in [
        exported(RP_ID, 1, &[1; 16], 1, &[]),
        exported("other.example", 0, &[1; 16], 1, &[]),
        [&(-8i32).to_be_bytes(), &stored[4..]].concat(),
    ] {
        let tally = key.restore(&file(&twin)).unwrap();
        assert_eq!((tally.already_here, tally.skipped.len()), (0, 1));
    }
    assert_eq!(key.restore(&file(&stored)).unwrap().already_here, 1);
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
