//! What takes a clock or a long run to show: timeouts, retries, the throttle, a full store.

use nestkey_host_tests::client::{Ceremony, Client};
use nestkey_host_tests::key::Key;
use nestkey_host_tests::map;
use nestkey_host_tests::pin::Token;
use nestkey_host_tests::wire::*;

const PIN: &str = "1234";
const ENTROPY_FAILED: u8 = 0xE3;
const STORE_DAMAGED: u8 = 0xE0;

fn rp_id() -> Ceremony {
    Ceremony::at("example.com")
}

fn with_pin() -> Key {
    let mut key = Key::new(0);
    key.set_pin(2, None, PIN).unwrap();
    key
}

#[test]
fn a_token_must_be_used_within_30_seconds_and_then_lasts_ten_minutes() {
    let mut key = with_pin();
    for (pauses, last) in [
        (&[30_001][..], Some(PIN_AUTH_INVALID)),
        (&[30_000, 570_000], None),
        (&[30_000, 570_001], Some(PIN_AUTH_INVALID)),
    ] {
        key.wait(5);
        let token = key.token(2, PIN, Token::MANAGE, None).unwrap();
        let statuses = pauses.iter().map(|&ms| {
            key.wait(ms);
            key.manage(1, None, Some(&token)).err()
        });
        assert_eq!(statuses.collect::<Vec<_>>().last(), Some(&last));
    }
}

#[test]
fn a_token_is_bound_to_its_protocol_its_permissions_and_its_first_rp_id() {
    let mut key = with_pin();
    let id = key.register(&rp_id()).unwrap().id;
    let token = key.token(1, PIN, Token::GET_ASSERTION, None).unwrap();
    let login = rp_id().listing(&id).silent().with(&token);
    let other_protocol = Token {
        protocol: 2,
        ..token.clone()
    };
    assert_eq!(
        key.log_in(&login.clone().with(&other_protocol)).err(),
        Some(PIN_AUTH_INVALID)
    );
    assert_eq!(
        key.register(&rp_id().with(&token)).err(),
        Some(PIN_AUTH_INVALID)
    );
    assert!(key.log_in(&login).unwrap().verified);
    assert_eq!(
        key.log_in(&Ceremony::at("b").with(&token)).err(),
        Some(PIN_AUTH_INVALID)
    );
    assert!(key.log_in(&login).unwrap().verified);
}

#[test]
fn the_next_assertion_is_the_next_newest_and_must_come_within_30_seconds() {
    let mut key = Key::new(0);
    let ids = [0, 1, 2].map(|user| key.register(&rp_id().passkey(user)).unwrap().id);
    assert_eq!(key.log_in(&rp_id()).unwrap().id, ids[2]);
    key.wait(30_000);
    assert_eq!(key.next_assertion().unwrap().id, ids[1]);
    key.wait(30_001);
    assert_eq!(key.next_assertion().err(), Some(NOT_ALLOWED));
}

#[test]
fn a_reset_needs_a_press_and_a_power_up_within_ten_seconds() {
    let mut key = with_pin();
    key.wait(10_001);
    assert_eq!(key.command(RESET, None), Err(NOT_ALLOWED));
    key.replug();
    key.world().reaction_ms = None;
    assert!(key.command(RESET, None).is_err());
    assert!(key.token(2, PIN, Token::MANAGE, None).is_ok());
    key.replug();
    key.world().reaction_ms = Some(20_000);
    key.wait(10_000);
    assert!(key.command(RESET, None).is_ok());
    assert_eq!(key.token(2, PIN, Token::MANAGE, None), Err(PIN_NOT_SET));
}

#[test]
fn there_are_eight_guesses_and_three_to_a_power_up() {
    let mut key = with_pin();
    let mut statuses = vec![];
    for guesses in [4, 3, 3] {
        statuses.extend((0..guesses).map(|_| key.token(1, "0000", 1, None).unwrap_err()));
        assert!(key.token(1, PIN, 1, None).is_err());
        key.replug();
    }
    let (wrong, pause, blocked) = (PIN_INVALID, PIN_AUTH_BLOCKED, PIN_BLOCKED);
    assert_eq!(
        statuses,
        [
            wrong, wrong, pause, pause, wrong, wrong, pause, wrong, blocked, blocked
        ]
    );
    assert_eq!(
        (key.retries(), key.token(1, PIN, 1, None)),
        (Ok(0), Err(PIN_BLOCKED))
    );
}

#[test]
fn a_wrong_guess_ends_the_key_agreement() {
    let mut key = with_pin();
    let request = Some(map! { 1 => 2, 2 => 2 });
    let before = key.command(CLIENT_PIN, request.clone());
    key.token(2, PIN, 1, None).unwrap();
    assert_eq!(key.command(CLIENT_PIN, request.clone()), before);
    key.token(2, "0000", 1, None).unwrap_err();
    assert_ne!(key.command(CLIENT_PIN, request), before);
}

#[test]
fn a_pins_length_is_in_code_points_and_a_forced_change_must_change_it() {
    let mut key = Key::new(0);
    for refused in ["", "123", "äöü", &"x".repeat(64)] {
        assert_eq!(key.set_pin(2, None, refused), Err(PIN_POLICY_VIOLATION));
    }
    key.set_pin(2, None, "äöüß").unwrap();
    assert_eq!(key.set_pin(2, None, PIN), Err(PIN_AUTH_INVALID));
    for (length, force, must_change) in [(4, false, false), (4, true, true), (5, false, true)] {
        let mut key = Key::on(key.flash.snapshot(), 1);
        let token = key.token(2, "äöüß", Token::CONFIG, None).unwrap();
        key.configure(3, Some(map! { 1 => length, 3 => force }), Some(&token))
            .unwrap();
        let refusal = must_change.then_some(PIN_POLICY_VIOLATION);
        assert_eq!(key.configure(2, None, Some(&token)).is_err(), must_change);
        assert_eq!(key.token(2, "äöüß", 1, None).err(), refusal);
        assert_eq!(key.set_pin(2, Some("äöüß"), "äöüß").err(), refusal);
        key.set_pin(1, Some("äöüß"), &"x".repeat(63)).unwrap();
        assert!(key.token(2, &"x".repeat(63), 1, None).is_ok());
    }
}

#[test]
fn writes_with_no_press_are_delayed_only_after_a_burst_and_never_refused() {
    let mut key = with_pin();
    let mut enter_pin = |times| {
        let began = key.world().now_ms;
        (0..times).for_each(|_| drop(key.token(2, PIN, 1, None).unwrap()));
        key.world().now_ms - began
    };
    assert_eq!(enter_pin(299), 0);
    enter_pin(1);
    assert_eq!(enter_pin(10), 20 * 20_000);
    key.register(&rp_id()).unwrap();
    let began = key.world().now_ms;
    key.token(2, PIN, 1, None).unwrap();
    assert_eq!(key.world().now_ms, began);
}

#[test]
fn a_full_store_refuses_a_new_passkey_and_still_does_all_else() {
    let mut key = Key::new(0);
    let remaining = |key: &mut Key| number(&key.command(GET_INFO, None).unwrap(), 0x14);
    let ids: Vec<_> = (0..500)
        .map(|user| key.register(&rp_id().passkey(user)).unwrap().id)
        .collect();
    assert_eq!(remaining(&mut key), 0);
    assert_eq!(
        key.register(&rp_id().passkey(500)).err(),
        Some(KEY_STORE_FULL)
    );
    key.write_blob(&[1; 4200], None).unwrap();
    key.set_pin(2, None, PIN).unwrap();
    key.set_pin(2, Some(PIN), "4321").unwrap();
    key.replug();
    for id in &ids {
        assert_eq!(&key.log_in(&rp_id().listing(id).silent()).unwrap().id, id);
    }
    let token = key
        .token(2, "4321", Token::MANAGE | Token::MAKE_CREDENTIAL, None)
        .unwrap();
    key.delete(&ids[0], Some(&token)).unwrap();
    key.register(&rp_id().passkey(1).with(&token)).unwrap();
    assert_eq!(remaining(&mut key), 1);
    key.command(RESET, None).unwrap();
    assert_eq!(remaining(&mut key), 500);
}

#[test]
fn another_channel_cannot_go_on_with_a_large_blob() {
    let mut key = Key::new(0);
    key.write_fragment(&[0; 10], 0, 40, None).unwrap();
    key.channel = 2;
    assert_eq!(key.write_fragment(&[0; 10], 10, 40, None), Err(INVALID_SEQ));
}

#[test]
fn bad_noise_stops_registrations_but_not_logins() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut flip = false;
    let sources: [Box<dyn FnMut() -> u8>; 3] = [
        Box::new(|| 0x5a),
        Box::new(move || rng.u8(..) | rng.u8(..) | rng.u8(..)),
        Box::new(move || {
            flip = !flip;
            if flip { 0x0f } else { 0x3c }
        }),
    ];
    for noise in sources {
        let mut key = Key::new(0);
        let id = key.register(&rp_id()).unwrap().id;
        key.world().noise = noise;
        key.replug();
        assert_eq!(key.register(&rp_id()).err(), Some(ENTROPY_FAILED));
        assert_eq!(
            key.register(&rp_id().passkey(0)).err(),
            Some(ENTROPY_FAILED)
        );
        assert!(key.log_in(&rp_id().listing(&id)).is_ok());
    }
}

#[test]
fn losing_both_copies_of_the_pin_closes_the_key_until_a_reset() {
    let mut key = with_pin();
    let counter = key.register(&rp_id()).unwrap().counter;
    let hash = sha256(PIN);
    key.flash.damage(|bytes| {
        for _ in 0..2 {
            let at = bytes.windows(16).position(|it| it == &hash[..16]).unwrap();
            bytes[at] ^= 0xFF;
        }
    });
    key.replug();
    assert_eq!(key.register(&rp_id()).err(), Some(STORE_DAMAGED));
    assert_eq!(key.set_pin(2, None, PIN), Err(STORE_DAMAGED));
    assert!(key.command(GET_INFO, None).is_ok() && key.command(RESET, None).is_ok());
    assert!(key.register(&rp_id()).unwrap().counter > counter);
}
