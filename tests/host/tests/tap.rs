//! The owner's NFC switch, what a tap allows, and what the two transports keep from each other.

use nestkey_authenticator::{Config, Nfc};
use nestkey_host_tests::client::{Ceremony, Client};
use nestkey_host_tests::key::{ANTENNA, Key};
use nestkey_host_tests::map;
use nestkey_host_tests::pin::Token;
use nestkey_host_tests::wire::*;
use nestkey_store::LogStore;
use nestkey_store::sim::SimFlash;

const PIN: &str = "1234";
const UNSUPPORTED_OPTION: u8 = 0x2B;
const DESCRIBE: u8 = 0x50;

static ALWAYS_ON: Config = ANTENNA.with_nfc_always_on();

fn offer(key: &mut Key) -> Nfc {
    key.run(None, |key, platform| key.nfc(platform))
}

/// getInfo's transports and transportsForReset.
fn listed(key: &mut Key) -> [Value; 2] {
    let info = key.command(GET_INFO, None).unwrap();
    [0x09, 0x1A].map(|member| get(&info, member).unwrap().clone())
}

fn names(transports: &[&str]) -> Value {
    Value::Array(transports.iter().map(|&it| it.into()).collect())
}

/// With a PIN and with NFC on, just tapped.
fn tapped() -> Key {
    let mut key = Key::new(0).with_config(&ANTENNA);
    key.set_pin(2, None, PIN).unwrap();
    key.turn_nfc(true, Some(PIN)).unwrap();
    key.tap();
    key.over_nfc = true;
    key.world().presses = 0;
    key
}

#[test]
fn nfc_is_off_until_an_owner_with_a_pin_turns_it_on_and_after_a_reset() {
    let mut key = Key::new(0).with_config(&ANTENNA);
    let check = |key: &mut Key, on: bool| {
        let transports = names(&["usb", "nfc"][..1 + usize::from(on)]);
        assert_eq!(listed(key), [transports, names(&["usb"])]);
        assert_eq!(offer(key), if on { Nfc::WithU2f } else { Nfc::Off });
        let description = key.command(DESCRIBE, None).unwrap();
        assert_eq!(get(&description, 0x0C), Some(&on.into()));
        // This runner has left its radio on.
        key.tap();
        key.over_nfc = true;
        assert_eq!(key.retries().err(), (!on).then_some(NOT_ALLOWED));
        assert_eq!(key.u2f(&[0, 3, 0, 0]) == b"U2F_V2\x90\x00", on);
        key.over_nfc = false;
    };
    check(&mut key, false);
    assert_eq!(key.turn_nfc(true, None), Err(PIN_NOT_SET));
    key.set_pin(2, None, PIN).unwrap();
    assert_eq!(key.turn_nfc(true, None), Err(PUAT_REQUIRED));
    key.world().reaction_ms = None;
    key.turn_nfc(true, Some(PIN)).unwrap_err();
    check(&mut key, false);

    key.world().reaction_ms = Some(0);
    for on in [true, false, true] {
        key.turn_nfc(on, Some(PIN)).unwrap();
        check(&mut key, on);
        key.replug();
        check(&mut key, on);
    }
    key.command(RESET, None).unwrap();
    check(&mut key, false);
    key.set_pin(2, None, PIN).unwrap();
    check(&mut key, false);
}

#[test]
fn a_key_with_no_antenna_has_no_nfc_whatever_its_store_says() {
    let mut key = Key::on(tapped().flash, 0);
    assert_eq!(offer(&mut key), Nfc::Off);
    assert_eq!(listed(&mut key), [names(&["usb"]), names(&["usb"])]);
    assert_eq!(get(&key.command(DESCRIBE, None).unwrap(), 0x0C), None);
    assert_eq!(key.turn_nfc(true, Some(PIN)), Err(UNSUPPORTED_OPTION));
    assert_eq!(key.world().presses, 0);
}

#[test]
fn a_test_key_can_have_nfc_on_with_no_pin() {
    let mut key = Key::new(0).with_config(&ALWAYS_ON);
    assert_eq!(key.turn_nfc(false, None), Err(UNSUPPORTED_OPTION));
    key.command(RESET, None).unwrap();
    assert_eq!(listed(&mut key)[0], names(&["usb", "nfc"]));
    key.configure(2, None, None).unwrap();
    assert_eq!(offer(&mut key), Nfc::Ctap2Only);
}

#[test]
fn an_image_on_trial_does_not_store_the_switch() {
    let mut key = Key::new(0).with_config(&ANTENNA);
    key.flash = SimFlash::new();
    key.store = LogStore::new(key.flash.clone(), 0);
    key.store.mount_on_trial(&mut || {});
    key.set_pin(2, None, PIN).unwrap();
    assert_eq!(key.turn_nfc(true, Some(PIN)), Err(NOT_ALLOWED));
    assert_eq!(offer(&mut key), Nfc::Off);
    key.replug();
    key.turn_nfc(true, Some(PIN)).unwrap();
    assert_eq!(offer(&mut key), Nfc::WithU2f);
}

#[test]
fn a_tap_is_presence_for_one_ceremony_within_two_minutes() {
    let (mut key, ceremony) = (tapped(), Ceremony::at("a.example"));
    let made = key.register(&ceremony).unwrap();
    let login = ceremony.clone().listing(&made.id);
    assert!(made.present);
    assert_eq!(key.log_in(&login).err(), Some(UP_REQUIRED));
    assert_eq!(key.register(&ceremony).err(), Some(UP_REQUIRED));
    assert_eq!(key.u2f_log_in("a.example", &made.id, 0x03), None);

    key.tap();
    assert!(!key.log_in(&login.clone().silent()).unwrap().present);
    key.wait(119_999);
    assert!(key.log_in(&login).unwrap().present);
    key.tap();
    key.wait(120_000);
    assert_eq!(key.log_in(&login).err(), Some(UP_REQUIRED));

    key.tap();
    assert_eq!(key.u2f_log_in("a.example", &made.id, 0x03), Some(1));
    assert_eq!(key.log_in(&login).err(), Some(UP_REQUIRED));
    assert_eq!(key.world().presses, 0);
}

#[test]
fn picking_the_key_takes_a_tap_and_leaves_it_for_the_ceremony() {
    let mut key = tapped();
    let older_way = map! { 1 => "a.example", 2 => vec![0u8; 32], 6 => Vec::<u8>::new(), 7 => 2 };
    let pick = |key: &mut Key| {
        let older = key.command(GET_ASSERTION, Some(older_way.clone()));
        (key.command(SELECTION, None).err(), older.err())
    };
    assert_eq!(pick(&mut key), (None, Some(PIN_INVALID)));
    assert!(key.register(&Ceremony::at("a.example")).unwrap().present);
    assert_eq!(pick(&mut key), (Some(UP_REQUIRED), Some(UP_REQUIRED)));
    key.tap();
    key.wait(120_000);
    assert_eq!(pick(&mut key), (Some(UP_REQUIRED), Some(UP_REQUIRED)));
}

#[test]
fn a_tap_is_no_presence_over_usb() {
    let mut key = tapped();
    key.over_nfc = false;
    key.world().reaction_ms = None;
    key.register(&Ceremony::at("a.example")).unwrap_err();
}

#[test]
fn a_tap_approves_no_reset_setting_or_vendor_command_even_with_the_pin_and_the_button() {
    let mut key = tapped();
    assert_eq!(key.command(RESET, None), Err(NOT_ALLOWED));
    assert_eq!(key.turn_nfc(false, Some(PIN)), Err(NOT_ALLOWED));
    for command in (0x40..=0xBF).filter(|it| ![0x41, DESCRIBE].contains(it)) {
        assert_eq!(key.exchange(&[command]), [NOT_ALLOWED]);
    }
    assert_eq!(key.world().presses, 0);
    assert!(key.register(&Ceremony::at("a.example")).unwrap().present);
}

#[test]
fn a_tap_is_no_replug() {
    let mut key = tapped();
    key.wait(10_001);
    for _ in 0..3 {
        key.token(2, "wrong", Token::MANAGE, None).unwrap_err();
        key.tap();
    }
    let token = key.token(2, PIN, Token::MANAGE, None);
    assert_eq!(token, Err(PIN_AUTH_BLOCKED));
    key.over_nfc = false;
    assert_eq!(key.command(RESET, None), Err(NOT_ALLOWED));
}

#[test]
fn a_reader_cannot_block_the_pin_however_often_the_key_is_plugged_in() {
    let mut key = tapped();
    for round in 0..12 {
        key.replug();
        key.tap();
        let guessed = match round % 2 {
            0 => key.token(2, "wrong", Token::MANAGE, None).err(),
            _ => key.set_pin(1, Some("wrong"), "other").err(),
        };
        let status = if round < 4 {
            PIN_INVALID
        } else {
            PIN_AUTH_BLOCKED
        };
        assert_eq!(guessed, Some(status));
    }
    let token = key.token(2, PIN, Token::MANAGE, None);
    assert_eq!(token, Err(PIN_AUTH_BLOCKED));
    for over_nfc in [true, false] {
        key.over_nfc = over_nfc;
        let state = key.command(CLIENT_PIN, Some(map! { 2 => 1 })).unwrap();
        assert_eq!(state, map! { 3 => 3, 4 => over_nfc });
    }
    key.token(2, PIN, Token::MANAGE, None).unwrap();
    key.over_nfc = true;
    key.token(2, PIN, Token::MANAGE, None).unwrap();
}

#[test]
fn a_strangers_ceremony_leaves_usb_its_token() {
    let (mut key, ceremony) = (tapped(), Ceremony::at("a.example"));
    key.over_nfc = false;
    let token = key.token(2, PIN, Token::MANAGE, None).unwrap();
    key.over_nfc = true;
    let made = key.register(&ceremony).unwrap();
    key.tap();
    key.log_in(&ceremony.listing(&made.id)).unwrap();
    key.over_nfc = false;
    key.manage(1, None, Some(&token)).unwrap();
}

#[test]
fn a_token_works_only_over_its_own_transport_and_a_readers_only_for_its_tap() {
    let mut key = tapped();
    for over_nfc in [false, true] {
        key.over_nfc = over_nfc;
        let token = key.token(2, PIN, Token::MANAGE, None).unwrap();
        key.over_nfc = !over_nfc;
        assert_eq!(key.manage(1, None, Some(&token)), Err(PIN_AUTH_INVALID));
        key.over_nfc = over_nfc;
        key.manage(1, None, Some(&token)).unwrap();
        key.tap();
        assert_eq!(key.manage(1, None, Some(&token)).is_err(), over_nfc);
    }
}

#[test]
fn each_tap_has_a_key_agreement_key_of_its_own_and_leaves_usb_its_own() {
    let mut key = tapped();
    let public = |key: &mut Key, over_nfc| {
        key.over_nfc = over_nfc;
        key.command(CLIENT_PIN, Some(map! { 1 => 2, 2 => 2 }))
            .unwrap()
    };
    let (usb, first) = (public(&mut key, false), public(&mut key, true));
    assert!(usb != first && public(&mut key, true) == first);
    key.tap();
    assert_ne!(public(&mut key, true), first);
    key.token(2, "wrong", Token::MANAGE, None).unwrap_err();
    assert_eq!(public(&mut key, false), usb);
}

#[test]
fn neither_the_other_transport_nor_the_next_tap_goes_on_with_unfinished_work() {
    let (mut key, ceremony) = (tapped(), Ceremony::at("a.example"));
    // Channel numbers must not be what keeps the transports apart.
    key.channel = 0;
    for user in 0..2 {
        key.tap();
        let token = key.token(2, PIN, Token::MAKE_CREDENTIAL, None).unwrap();
        key.register(&ceremony.clone().passkey(user).with(&token))
            .unwrap();
    }
    for (begun_over_nfc, new_tap, over_nfc, goes_on) in [
        (true, false, true, true),
        (true, true, true, false),
        (true, false, false, false),
        (false, false, true, false),
        (false, true, false, true),
    ] {
        let interlude = |key: &mut Key| {
            if new_tap {
                key.tap();
            }
            key.over_nfc = over_nfc;
        };
        key.over_nfc = begun_over_nfc;
        key.log_in(&ceremony.clone().silent()).unwrap();
        interlude(&mut key);
        assert_eq!(key.next_assertion().is_ok(), goes_on);

        key.over_nfc = begun_over_nfc;
        let token = key.token(2, PIN, 0x10, None).unwrap();
        key.write_fragment(&[0; 20], 0, 100, Some(&token)).unwrap();
        interlude(&mut key);
        let token = key.token(2, PIN, 0x10, None).unwrap();
        let written = key.write_fragment(&[0; 20], 20, 100, Some(&token));
        assert_eq!(written.err(), (!goes_on).then_some(INVALID_SEQ));
    }
}

#[test]
fn a_reader_that_switches_its_field_gets_a_burst_of_signatures_and_then_three_a_minute() {
    let (mut key, ceremony) = (tapped(), Ceremony::at("a.example"));
    let id = key.register(&ceremony).unwrap().id;
    let login = ceremony.clone().listing(&id);
    let mut round = 0;
    let mut signs = |key: &mut Key| {
        key.tap();
        round += 1;
        match round % 3 {
            0 => key.register(&ceremony).is_ok(),
            1 => key.log_in(&login).is_ok(),
            _ => key.u2f_log_in("a.example", &id, 0x03).is_some(),
        }
    };
    assert_eq!((1..610).filter(|_| signs(&mut key)).count(), 599);
    let each_second = (0..60).filter(|_| {
        key.wait(1000);
        signs(&mut key)
    });
    assert_eq!(each_second.count(), 3);

    // The owner's PIN waits over neither transport, and a refused tap is good once its turn comes.
    let began_ms = key.world().now_ms;
    key.tap();
    for over_nfc in [false, true] {
        key.over_nfc = over_nfc;
        key.token(2, PIN, Token::MANAGE, None).unwrap();
    }
    assert_eq!(key.log_in(&login).err(), Some(UP_REQUIRED));
    assert_eq!(key.world().now_ms, began_ms);
    key.wait(20_000);
    assert!(key.log_in(&login).unwrap().present);
}

/// Registers a passkey with the PIN on a tap of its own, and gives the time that it took.
fn tap_for_a_passkey(key: &mut Key, user: u16) -> u64 {
    let began_ms = key.world().now_ms;
    key.tap();
    let token = key.token(2, PIN, Token::MAKE_CREDENTIAL, None).unwrap();
    let ceremony = Ceremony::at("a.example").passkey(user).with(&token);
    key.register(&ceremony).unwrap();
    key.world().now_ms - began_ms
}

#[test]
fn taps_earn_no_writes_and_after_a_burst_a_reader_is_refused_rather_than_kept_waiting() {
    let mut key = tapped();
    key.replug();
    assert!((0..150).all(|user| tap_for_a_passkey(&mut key, user) == 0));
    // The owner tries every 20 s, and each token that is given leads to a passkey.
    for (user, refusals) in [(150, 2), (151, 4), (152, 4)] {
        for _ in 0..refusals {
            let began_ms = key.world().now_ms;
            let token = key.token(2, PIN, Token::MAKE_CREDENTIAL, None);
            assert_eq!(token.err(), Some(CHANNEL_BUSY));
            assert_eq!(key.world().now_ms, began_ms);
            key.wait(20_000);
        }
        assert_eq!(tap_for_a_passkey(&mut key, user), 0);
    }
    key.run(None, |key, platform| key.replug(platform));
    assert_eq!(tap_for_a_passkey(&mut key, 153), 0);
}

#[test]
fn a_taps_assertions_are_never_cut_short_and_count_against_the_next_tap_alone() {
    let mut key = tapped();
    (0..20).for_each(|user| _ = tap_for_a_passkey(&mut key, user));
    key.replug();
    key.tap();
    key.register(&Ceremony::at("b.example")).unwrap();
    let lists_all = |key: &mut Key| {
        key.tap();
        key.log_in(&Ceremony::at("a.example"))?;
        (1..20).for_each(|_| _ = key.next_assertion().unwrap());
        Ok(())
    };
    (0..30).for_each(|_| lists_all(&mut key).unwrap());
    key.over_nfc = false;
    key.token(2, PIN, Token::MANAGE, None).unwrap();
    assert_eq!(key.world().now_ms, 0);
    key.over_nfc = true;
    for wait_ms in [40_000, 20 * 20_000] {
        key.wait(wait_ms - 1);
        assert_eq!(lists_all(&mut key), Err(UP_REQUIRED));
        key.wait(1);
        assert_eq!(lists_all(&mut key), Ok(()));
    }
    key.run(None, |key, platform| key.replug(platform));
    assert_eq!(lists_all(&mut key), Ok(()));
}

#[test]
fn a_test_keys_taps_are_never_slowed() {
    let mut key = tapped().with_config(&ALWAYS_ON);
    assert!((0..160).all(|user| tap_for_a_passkey(&mut key, user % 2) == 0));
    for _ in 0..610 {
        key.tap();
        key.register(&Ceremony::at("a.example")).unwrap();
    }
}
