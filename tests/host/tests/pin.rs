//! What a well-behaved client never finds out about the PIN protocols.

use nestkey_host_tests::client::{Ceremony, Client};
use nestkey_host_tests::key::Key;
use nestkey_host_tests::map;
use nestkey_host_tests::pin::Token;
use nestkey_host_tests::wire::*;

const PIN: &str = "1234";

fn with_pin() -> Key {
    let mut key = Key::new(0);
    key.set_pin(2, None, PIN).unwrap();
    key
}

/// The encrypted token of a client that predates permissions, and the token.
fn legacy_token(key: &mut Key) -> (Vec<u8>, Token) {
    let shared = key.agree(2).unwrap();
    let request = map! { 1 => 2, 2 => 5, 3 => shared.public.clone(), 6 => shared.pin_hash(PIN) };
    let sealed = bytes(&key.command(CLIENT_PIN, Some(request)).unwrap(), 2);
    let token = Token {
        protocol: 2,
        key: shared.decrypt(&sealed),
    };
    (sealed, token)
}

#[test]
fn a_new_pin_with_a_wrong_pin_uv_auth_param_is_refused_and_costs_no_retry() {
    for (mut key, subcommand) in [(Key::new(0), 3), (with_pin(), 4)] {
        let shared = key.agree(2).unwrap();
        let (new, old) = (shared.new_pin("other"), shared.pin_hash("wrong"));
        let request = map! { 1 => 2, 2 => subcommand, 3 => shared.public, 4 => vec![0u8; 32], 5 => new, 6 => old };
        assert_eq!(
            key.command(CLIENT_PIN, Some(request)),
            Err(PIN_AUTH_INVALID)
        );
        assert_eq!(key.retries(), Ok(8));
    }
}

#[test]
fn the_key_agreement_has_ctaps_label_and_each_iv_is_new() {
    let mut key = with_pin();
    let response = key
        .command(CLIENT_PIN, Some(map! { 1 => 2, 2 => 2 }))
        .unwrap();
    assert_eq!(get(get(&response, 1).unwrap(), 3), Some(&Value::from(-25)));
    assert_ne!(
        legacy_token(&mut key).0[..16],
        legacy_token(&mut key).0[..16]
    );
}

#[test]
fn a_legacy_token_is_for_ceremonies_alone() {
    let (mut key, rp_id) = (with_pin(), Ceremony::at("a.example"));
    let (_, token) = legacy_token(&mut key);
    assert_eq!(key.manage(1, None, Some(&token)), Err(PIN_AUTH_INVALID));
    let id = key.register(&rp_id.clone().with(&token)).unwrap().id;
    let (_, token) = legacy_token(&mut key);
    assert!(
        key.log_in(&rp_id.listing(&id).with(&token))
            .unwrap()
            .verified
    );
}

#[test]
fn after_a_ceremony_with_a_press_a_token_only_writes_the_blob() {
    let (mut key, rp_id) = (with_pin(), Ceremony::at("a.example"));
    let login = rp_id.clone().listing(&key.register(&rp_id).unwrap().id);
    for registers in [true, false] {
        let token = key.token(2, PIN, 0x37, None).unwrap();
        let mut ceremony = || match registers {
            true => key.register(&rp_id.clone().with(&token)).err(),
            false => key.log_in(&login.clone().with(&token)).err(),
        };
        assert_eq!([ceremony(), ceremony()], [None, Some(PIN_AUTH_INVALID)]);
        assert_eq!(key.write_blob(&[0x80], Some(&token)), Ok(()));
    }
}
