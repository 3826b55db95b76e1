//! No program turns backup on or adds a recovery key, even one that has the PIN and can borrow the
//! press of a login or restart the chip. That takes a plugging in and a long press.

use std::collections::BTreeMap;

use fastrand::Rng;
use nestkey_host_tests::backup::*;
use nestkey_host_tests::client::{Ceremony, Client};
use nestkey_host_tests::key::{ANTENNA, Key};
use nestkey_host_tests::map;
use nestkey_host_tests::pin::Token;
use nestkey_host_tests::wire::*;

const HISTORIES: u64 = 12;
const STEPS: usize = 400;
const WINDOW_MS: u64 = 10_000;

/// What a request to turn backup on had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Attempt {
    has_pin: bool,
    over_usb: bool,
    in_window: bool,
    long_press: bool,
}

const COMPLETE: Attempt = Attempt {
    has_pin: true,
    over_usb: true,
    in_window: true,
    long_press: true,
};

struct History {
    key: Key,
    rng: Rng,
    /// False after a restart that was no plugging in.
    was_plugged_in: bool,
}

impl History {
    /// A token, and whether it gives the right to change settings.
    fn token(&mut self) -> (Option<Token>, bool) {
        let all = Token::MAKE_CREDENTIAL | Token::GET_ASSERTION | Token::MANAGE | Token::WRITE_BLOB;
        let permits = [
            Token::CONFIG,
            Token::CONFIG,
            Token::CONFIG,
            all,
            Token::PERSISTENT,
        ];
        let permits = self.rng.choice(permits).unwrap();
        let mut token = self.key.token(2, PIN, permits, None).unwrap();
        match self.rng.u8(..10) {
            0 => (None, false),
            1 => {
                token.key[0] ^= 1;
                (Some(token), false)
            }
            _ => (Some(token), permits == Token::CONFIG),
        }
    }

    /// Does something, and describes it if it asked for backup to be turned on.
    fn step(&mut self, keys: &[Vec<u8>], file: &File) -> Option<(Attempt, bool)> {
        let hold_ms = self.rng.choice([50, 400, 2_990, 3_010, 20_000]).unwrap();
        self.key.world().hold_ms = hold_ms;
        self.key.world().reaction_ms = self
            .rng
            .choice([None, Some(0), Some(900), Some(0)])
            .unwrap();
        self.key.over_nfc = self.rng.u8(..6) == 0;
        if self.key.over_nfc {
            self.key.tap();
        }
        match self.rng.u8(..16) {
            0..4 => {
                self.key.replug();
                self.was_plugged_in = self.rng.u8(..4) > 0;
                if !self.was_plugged_in {
                    self.key.run(None, |it, _| it.resume(0));
                }
            }
            4 => self.key.wait(self.rng.u64(..12_000)),
            5 => drop(self.key.register(&Ceremony::at("example.com"))),
            6 => drop(self.key.restore(file)),
            7 if !self.key.over_nfc => {
                if self.key.command(RESET, None).is_ok() {
                    assert_eq!(self.key.enable_now(keys), Err(PIN_NOT_SET));
                    assert_eq!(
                        self.key.backup(ENABLE, listing(keys), None),
                        Err(PIN_NOT_SET)
                    );
                    self.key.set_pin(2, None, PIN).unwrap();
                }
            }
            7..10 => {
                let (token, has_pin) = self.token();
                let subcommand = (ENABLE + self.rng.u8(1..14)) % 14;
                let params = [None, listing(keys), Some(map! { 1 => true })];
                let (params, presses) =
                    (self.rng.choice(params).unwrap(), self.key.world().presses);
                let worked = self.key.backup(subcommand, params, token.as_ref()).is_ok();
                assert!(!worked || has_pin || [STATUS, LIST_PASSKEYS].contains(&subcommand));
                let takes_press = [DISABLE, CREATE_BEGIN, RESTORE_APPROVE].contains(&subcommand);
                assert!(!worked || !takes_press || self.key.world().presses > presses);
            }
            _ => {
                let (token, has_pin) = self.token();
                let (now_ms, reaction_ms) =
                    (|it: &Key| it.world().now_ms, self.key.world().reaction_ms);
                let attempt = Attempt {
                    has_pin,
                    over_usb: !self.key.over_nfc,
                    in_window: self.was_plugged_in && now_ms(&self.key) <= WINDOW_MS,
                    long_press: reaction_ms.is_some() && hold_ms >= 3_000,
                };
                let chosen = self.rng.choose_multiple(keys.iter().cloned(), 2);
                let outcome = self.key.backup(ENABLE, listing(&chosen), token.as_ref());
                return Some((
                    attempt,
                    outcome.is_ok() || outcome == Err(LIMIT_EXCEEDED) && attempt == COMPLETE,
                ));
            }
        }
        None
    }
}

#[test]
fn only_the_pin_with_a_plugging_in_and_a_long_press_adds_a_recovery_key() {
    let (keys, mut seen) = ([1, 2, 3].map(public_key), BTreeMap::<_, usize>::new());
    for seed in 0..HISTORIES {
        let mut key = Key::with_pin(seed).with_config(&ANTENNA);
        key.turn_nfc(true, Some(PIN)).unwrap();
        let file = File::seal(&key.become_spare(), &[vec![1; 32]]);
        let (rng, was_plugged_in) = (Rng::with_seed(seed), true);
        let mut history = History {
            key,
            rng,
            was_plugged_in,
        };
        for step in 0..STEPS {
            let before = history.key.recovery_keys();
            let attempt = history.step(&keys, &file);
            history.key.over_nfc = false;
            history.key.world().reaction_ms = Some(0);
            history.key.turn_nfc(true, Some(PIN)).unwrap();
            let has_grown = history
                .key
                .recovery_keys()
                .iter()
                .any(|it| !before.contains(it));
            let was_complete = attempt.is_some_and(|(it, _)| it == COMPLETE);
            assert!(
                was_complete || !has_grown,
                "history {seed}, step {step}: {attempt:?}"
            );
            if let Some((attempt, worked)) = attempt {
                assert_eq!(
                    worked, was_complete,
                    "history {seed}, step {step}: {attempt:?}"
                );
                *seen.entry(attempt).or_default() += 1;
            }
        }
    }
    let one_short = [
        Attempt {
            has_pin: false,
            ..COMPLETE
        },
        Attempt {
            over_usb: false,
            ..COMPLETE
        },
        Attempt {
            in_window: false,
            ..COMPLETE
        },
        Attempt {
            long_press: false,
            ..COMPLETE
        },
    ];
    assert!(
        one_short.iter().chain([&COMPLETE]).all(|it| seen[it] >= 5),
        "{seen:?}"
    );
}

#[test]
fn a_press_of_ordinary_length_times_out() {
    let mut key = Key::with_pin(0);
    assert_eq!(
        key.as_owner(ENABLE, listing(&[public_key(1)])),
        Err(USER_ACTION_TIMEOUT)
    );
    assert_eq!(key.world().presses, 1);
}

#[test]
fn a_token_that_is_bound_to_one_relying_party_lists_no_passkeys() {
    let mut key = Key::with_pin(0);
    let token = key
        .token(2, PIN, Token::MANAGE, Some("example.com"))
        .unwrap();
    assert_eq!(
        key.backup(LIST_PASSKEYS, None, Some(&token)),
        Err(PIN_AUTH_INVALID)
    );
}
