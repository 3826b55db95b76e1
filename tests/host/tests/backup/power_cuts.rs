//! The power fails in every flash operation of turning backup on and off, and of restoring.

use nestkey_host_tests::backup::*;
use nestkey_host_tests::client::{Ceremony, Client, Signed};
use nestkey_host_tests::key::Key;
use nestkey_host_tests::map;
use nestkey_host_tests::pin::Token;
use nestkey_host_tests::wire::*;
use nestkey_store::Records;

fn at() -> Ceremony {
    Ceremony::at("example.com")
}

fn works(key: &mut Key, made: &Signed) -> bool {
    key.log_in(&at().listing(&made.id).silent()).is_ok()
}

/// A key whose log has gone round, so that a change has to erase pages.
fn worn(seed: u64) -> Key {
    let mut key = Key::new(seed);
    for user in 0..230 {
        key.register(&at().passkey(1000 + user)).unwrap();
    }
    key.set_pin(2, None, PIN).unwrap();
    key
}

/// Cuts `command` at each of its flash operations, and hands the key to `check` once it has started
/// again. `prepare` is not cut.
fn cut_everywhere<T>(
    start: &Key,
    prepare: impl Fn(&mut Key) -> T,
    command: impl Fn(&mut Key, &T) -> Reply<()>,
    check: impl Fn(&mut Key),
) {
    for cut in 0.. {
        let mut key = Key::on(start.flash.snapshot(), 1);
        let prepared = prepare(&mut key);
        key.flash.cut_after(cut, cut);
        let outcome = command(&mut key, &prepared);
        if !key.flash.is_cut() {
            return assert!(outcome.is_ok() && cut > 100);
        }
        key.replug();
        assert!(key.store.damage().is_empty(), "cut {cut}");
        check(&mut key);
    }
}

fn long_press(key: &mut Key) -> Token {
    key.world().hold_ms = 3_100;
    key.token(2, PIN, Token::CONFIG, None).unwrap()
}

/// Goes from the recovery keys with the seeds `from` to those with `to`. A cut leaves either, or
/// else those that both have.
fn change_recovery_keys(from: &[u8], to: &[u8]) {
    let keys = |seeds: &[u8]| seeds.iter().map(|&it| public_key(it)).collect::<Vec<_>>();
    let fingerprints = |seeds: &[u8]| {
        let mut all: Vec<_> = keys(seeds)
            .iter()
            .map(|it| sha256(it)[..16].to_vec())
            .collect();
        all.sort();
        all
    };
    let mut start = worn(0);
    if !from.is_empty() {
        start.enable(&keys(from)).unwrap();
    }
    let (derived, passkeys) = (start.enroll(at()), start.records()[..500].to_vec());
    let both: Vec<_> = from.iter().copied().filter(|it| to.contains(it)).collect();
    let (wanted, allowed) = (keys(to), [from, &both, to].map(fingerprints));
    let command = |key: &mut Key, token: &Token| match to {
        [] => key.backup(DISABLE, None, Some(token)).map(drop),
        _ => key.backup(ENABLE, listing(&wanted), Some(token)).map(drop),
    };
    cut_everywhere(&start, long_press, command, |key| {
        assert!(allowed.contains(&key.recovery_keys()));
        assert_eq!(get(&key.backup_status(), 10), Some(&false.into()));
        assert!(works(key, &derived) && key.records()[..500] == passkeys);
        let token = long_press(key);
        command(key, &token).unwrap();
        assert_eq!(key.recovery_keys(), allowed[2]);
        assert_eq!(get(&key.backup_status(), 10), Some(&false.into()));
        let master_keys = u64::from(!from.is_empty()) + u64::from(!to.is_empty());
        assert_eq!(number(&key.backup_status(), 6), master_keys);
        assert_eq!(key.enroll(at()).backup_eligible, !to.is_empty());
    });
}

#[test]
fn turning_on() {
    change_recovery_keys(&[], &[1]);
}

#[test]
fn replacing_one_of_three_recovery_keys() {
    change_recovery_keys(&[1, 2, 3], &[1, 2, 4]);
}

#[test]
fn turning_off() {
    change_recovery_keys(&[1], &[]);
}

#[test]
fn restoring() {
    let (mut lost, mut start) = (Key::with_pin(1), worn(2));
    lost.enable(&[start.become_spare()]).unwrap();
    let extensions = Some(map! { "largeBlobKey" => true });
    let with_blob = lost.enroll(Ceremony {
        extensions,
        ..at().passkey(0)
    });
    let entry = blob_entry(&bytes(&with_blob.response, 5), b"data");
    let made = [with_blob, lost.enroll(at().passkey(1)), lost.enroll(at())];
    for (key, entry) in [(&mut lost, entry.clone()), (&mut start, "foreign".into())] {
        let token = key.token(2, PIN, Token::WRITE_BLOB, None).unwrap();
        key.write_blob(&encode(&vec![entry].into()), Some(&token))
            .unwrap();
    }
    let merged = encode(&vec!["foreign".into(), entry].into());
    let (file, own, before) = (
        lost.create_backup().unwrap(),
        start.enroll(at()),
        start.records(),
    );

    let approve = |key: &mut Key| {
        let token = key.token(2, PIN, Token::CONFIG, None).unwrap();
        key.approve_restore(&file, &token).unwrap();
        token
    };
    let write =
        |key: &mut Key, token: &Token| key.send_pieces(RESTORE_WRITE, &file, token).map(drop);
    cut_everywhere(&start, approve, write, |key| {
        let (records, blob) = (key.records(), key.read_blob().unwrap());
        assert!(works(key, &own) && records[..230] == before[..230]);
        assert!(Some(&blob) == before.last() || blob.starts_with(&merged));
        let tally = key.restore(&file).unwrap();
        assert_eq!(
            (tally.added + tally.already_here, tally.skipped.len()),
            (2, 0)
        );
        assert!(made.iter().all(|it| works(key, it)));
        assert!(key.read_blob().unwrap().starts_with(&merged));
    });
}
