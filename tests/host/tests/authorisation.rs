//! Random sequences of commands on several channels and over both transports, with taps, cancels,
//! timeouts and power cycles, beside a model of what the user has allowed.

use std::collections::BTreeMap;

use fastrand::Rng;
use nestkey_host_tests::client::{Ceremony, Client, Signed};
use nestkey_host_tests::key::{ANTENNA, Key};
use nestkey_host_tests::map;
use nestkey_host_tests::pin::Token;
use nestkey_host_tests::wire::*;

const RP_IDS: [&str; 2] = ["a.example", "b.example"];
const PINS: [&str; 3] = ["first", "second", "third"];

/// What stands for a channel over NFC. USB has 1 and 2.
const READER: u32 = 0;

struct Credential {
    id: Vec<u8>,
    rp_id: &'static str,
    protection: u8,
    /// Made before the last reset.
    dead: bool,
}

/// What the last PIN entry allows.
struct Grant {
    token: Token,
    permissions: u8,
    rp_id: Option<&'static str>,
    expires_ms: u64,
    over_nfc: bool,
}

/// What the last command lets its channel go on with.
#[derive(Clone, Copy, PartialEq)]
enum Open {
    Assertions {
        rp_id: &'static str,
        present: bool,
        verified: bool,
    },
    Listing,
}

struct Run<'a> {
    rng: Rng,
    key: Key,
    credentials: Vec<Credential>,
    /// Every token ever issued.
    tokens: Vec<Token>,
    grant: Option<Grant>,
    open: Option<(u32, Open)>,
    pin: Option<&'static str>,
    nfc_is_on: bool,
    /// When the key was last tapped, unless that tap has been spent.
    tapped_ms: Option<u64>,
    wrong_guesses: u8,
    wrong_since_power_up: u8,
    counter: u32,
    seen: &'a mut BTreeMap<&'static str, usize>,
}

impl Run<'_> {
    fn note(&mut self, event: &'static str) {
        *self.seen.entry(event).or_default() += 1;
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())].clone()
    }

    /// As a rule the latest of `len` things, and otherwise any.
    fn recent(&mut self, len: usize) -> Option<usize> {
        let any = self.rng.usize(..len.max(1));
        len.checked_sub(1)
            .map(|last| if self.rng.bool() { last } else { any })
    }

    fn token(&mut self) -> Option<Token> {
        let index = self
            .recent(self.tokens.len())
            .filter(|_| self.rng.u8(..4) > 0);
        index.map(|index| self.tokens[index].clone())
    }

    fn step(&mut self) {
        let open = self.open.take();
        // A client tends to go on where it began.
        if self.rng.u8(..3) == 0 {
            let seldom = if self.nfc_is_on { READER } else { 1 };
            self.key.channel = self.pick(&[1, 1, 2, seldom, seldom, READER]);
        }
        self.key.over_nfc = self.key.channel == READER;
        self.key.world().presses = 0;
        self.key.world().reaction_ms = self.pick(&[Some(0), Some(0), Some(0), Some(900), None]);
        self.key.world().cancel_after = Some(self.rng.usize(..8)).filter(|_| self.rng.u8(..8) == 0);
        match self.rng.u8(..115) {
            _ if self.key.over_nfc && !self.nfc_is_on => {
                assert_eq!(self.key.retries(), Err(NOT_ALLOWED));
                self.note("NFC while it is off");
            }
            _ if open.is_some() && self.rng.bool() => self.go_on(open),
            0..20 => self.register(),
            20..45 => self.log_in(),
            45..50 => self.go_on(open),
            50..58 => self.u2f(),
            58..65 => self.list(),
            65..90 => self.guess(),
            90..93 => {
                let pause = self.pick(&[1000, 31_000, 601_000]);
                self.key.wait(pause);
                self.open = open;
            }
            93..99 => {
                self.key.replug();
                (self.grant, self.wrong_since_power_up) = (None, 0);
                self.tap();
            }
            99 => self.reset(),
            100..110 => {
                self.tap();
                self.open = open.filter(|(channel, _)| *channel != READER);
            }
            _ => self.switch_nfc(),
        }
    }

    fn tap(&mut self) {
        self.key.tap();
        self.tapped_ms = Some(self.key.world().now_ms);
        self.grant.take_if(|grant| grant.over_nfc);
    }

    fn switch_nfc(&mut self) {
        let (on, token, began) = (self.rng.u8(..6) > 0, self.token(), self.key.world().now_ms);
        let setting = Some(map! { 1 => NFC_SETTING, 2 => on });
        if self.key.configure(0xFF, setting, token.as_ref()).is_ok() {
            assert!(!self.key.over_nfc && self.key.world().presses == 1);
            if on || self.pin.is_some() {
                self.check_grant(
                    &token,
                    Token::CONFIG,
                    self.grant.as_ref().unwrap().rp_id,
                    began,
                );
            }
            self.nfc_is_on = on;
        }
    }

    /// The user was there for the command that has just ended.
    fn check_presence(&mut self) {
        let presses = self.key.world().presses;
        let now_ms = self.key.world().now_ms;
        if self.key.over_nfc {
            let tapped_ms = self.tapped_ms.take().expect("the tap was spent");
            assert!(presses == 0 && now_ms < tapped_ms + 120_000);
            self.note("present by a tap");
        } else {
            assert_eq!(presses, 1);
        }
    }

    fn ceremony(&mut self) -> Ceremony {
        Ceremony {
            token: self.token(),
            ..Ceremony::at(self.pick(&RP_IDS))
        }
    }

    fn register(&mut self) {
        let protection = self.rng.u8(1..=3);
        let mut ceremony = self.ceremony().passkey(self.rng.u16(..4));
        ceremony.rk = Some(self.rng.u8(..3) > 0);
        ceremony.extensions = Some(map! { "credProtect" => protection });
        let began = self.key.world().now_ms;
        if let Ok(signed) = self.key.register(&ceremony) {
            assert!(signed.present);
            assert!(signed.verified || self.pin.is_none() || ceremony.rk == Some(false));
            self.check(&signed, &ceremony, Token::MAKE_CREDENTIAL, began);
            let (id, rp_id) = (signed.id, ceremony.rp_id);
            self.credentials.push(Credential {
                id,
                rp_id,
                protection,
                dead: false,
            });
        }
    }

    fn log_in(&mut self) {
        let mut ceremony = self.ceremony();
        ceremony.up = Some(self.rng.bool());
        if let Some(index) = self
            .recent(self.credentials.len())
            .filter(|_| self.rng.bool())
        {
            ceremony = ceremony.listing(&self.credentials[index].id);
        }
        let began = self.key.world().now_ms;
        if let Ok(signed) = self.key.log_in(&ceremony) {
            self.check(&signed, &ceremony, Token::GET_ASSERTION, began);
            self.check_use(
                &signed.id,
                ceremony.rp_id,
                signed.verified,
                ceremony.listed.is_empty(),
            );
            let Signed {
                present, verified, ..
            } = signed;
            let open = Open::Assertions {
                rp_id: ceremony.rp_id,
                present,
                verified,
            };
            self.open = Some((self.key.channel, open));
        }
    }

    fn check(&mut self, signed: &Signed, ceremony: &Ceremony, permission: u8, began: u64) {
        if signed.verified {
            self.check_grant(&ceremony.token, permission, Some(ceremony.rp_id), began);
            self.grant.as_mut().unwrap().rp_id = Some(ceremony.rp_id);
            self.note(if self.key.over_nfc {
                "verified over NFC"
            } else {
                "verified"
            });
        }
        if signed.present {
            self.check_presence();
            assert!(signed.counter > self.counter);
            self.counter = signed.counter;
            self.grant.take_if(|it| it.over_nfc == self.key.over_nfc);
            self.note("present");
        }
    }

    fn check_grant(&self, token: &Option<Token>, permission: u8, rp_id: Option<&str>, at_ms: u64) {
        let grant = self.grant.as_ref().expect("no PIN was entered for this");
        assert!(Some(&grant.token) == token.as_ref() && grant.permissions & permission != 0);
        assert_eq!(grant.over_nfc, self.key.over_nfc);
        assert!(at_ms <= grant.expires_ms && (grant.rp_id.is_none() || grant.rp_id == rp_id));
    }

    fn check_use(&mut self, id: &[u8], rp_id: &str, verified: bool, discovered: bool) {
        let credential = self.credentials.iter().find(|it| it.id == id).unwrap();
        assert!(!credential.dead && credential.rp_id == rp_id);
        assert!(verified || credential.protection <= if discovered { 1 } else { 2 });
        if credential.protection == 3 {
            self.note("a protected credential");
        }
    }

    fn go_on(&mut self, open: Option<(u32, Open)>) {
        let allowed = open
            .filter(|(channel, _)| *channel == self.key.channel)
            .map(|it| it.1);
        let listing = open.is_some_and(|it| it.1 == Open::Listing);
        if listing != (self.rng.u8(..4) == 0) {
            if self.key.manage(5, None, None).is_ok() {
                assert!(allowed == Some(Open::Listing));
                self.note("the next of a listing");
                self.open = open;
            }
        } else if let Ok(signed) = self.key.next_assertion() {
            let Some(Open::Assertions {
                rp_id,
                present,
                verified,
            }) = allowed
            else {
                panic!("this channel has no assertion to go on with");
            };
            assert_eq!((signed.present, signed.verified), (present, verified));
            self.check_use(&signed.id, rp_id, verified, true);
            self.note("the next assertion");
            self.open = open;
        }
    }

    fn u2f(&mut self) {
        let Some(index) = self.recent(self.credentials.len()) else {
            return;
        };
        let (id, rp_id) = (self.credentials[index].id.clone(), self.pick(&RP_IDS));
        let control = self.pick(&[0x03, 0x07, 0x08]);
        if let Some(flags) = self.key.u2f_log_in(rp_id, &id, control) {
            if flags != 0 {
                assert_eq!(flags, 1);
                self.check_presence();
            }
            self.check_use(&id, rp_id, false, false);
            self.note("U2F");
        }
    }

    fn list(&mut self) {
        let (token, rp_id, began) = (self.token(), self.pick(&RP_IDS), self.key.world().now_ms);
        let params = Some(map! { 1 => sha256(rp_id) });
        if self.key.manage(4, params, token.as_ref()).is_ok() {
            self.check_grant(&token, Token::MANAGE, Some(rp_id), began);
            self.open = Some((self.key.channel, Open::Listing));
        }
    }

    fn guess(&mut self) {
        self.key.world().cancel_after = None;
        let (protocol, other) = (self.rng.u8(1..=2), self.pick(&PINS));
        let Some(pin) = self.pin else {
            if self.rng.u8(..6) == 0 {
                self.key.set_pin(protocol, None, other).unwrap();
                self.pin = Some(other);
            }
            return;
        };
        let forgetful = self.wrong_guesses >= 2;
        let guess = if self.rng.u8(..8) < if forgetful { 7 } else { 1 } {
            "wrong"
        } else {
            pin
        };
        let limit = if self.key.over_nfc { 5 } else { 8 };
        let looked_at = self.wrong_guesses < limit && self.wrong_since_power_up < 3;
        let accepted = if self.rng.u8(..10) == 0 {
            let changed = self.key.set_pin(protocol, Some(guess), other).is_ok();
            if changed {
                (self.pin, self.grant) = (Some(other), None);
            }
            changed
        } else {
            let permissions = self.pick(&[0x27, 0x27, 0x27, 7, 1, 2, 4]);
            let rp_id = self.pick(&[None, None, Some(RP_IDS[0])]);
            let token = self.key.token(protocol, guess, permissions, rp_id);
            let expires_ms = self.key.world().now_ms + 600_000;
            token.is_ok_and(|token| {
                self.tokens.push(token.clone());
                self.grant = Some(Grant {
                    token,
                    permissions,
                    rp_id,
                    expires_ms,
                    over_nfc: self.key.over_nfc,
                });
                true
            })
        };
        assert_eq!(accepted, looked_at && guess == pin);
        if accepted {
            (self.wrong_guesses, self.wrong_since_power_up) = (0, 0);
        } else if looked_at {
            self.wrong_guesses += 1;
            self.wrong_since_power_up += 1;
        } else if self.wrong_guesses == 8 {
            self.note("a blocked PIN");
        }
        assert_eq!(self.key.retries(), Ok((8 - self.wrong_guesses).into()));
    }

    fn reset(&mut self) {
        let began = self.key.world().now_ms;
        if self.key.command(RESET, None).is_ok() {
            assert!(began <= 10_000 && self.key.world().presses == 1 && !self.key.over_nfc);
            self.nfc_is_on = false;
            self.credentials.iter_mut().for_each(|it| it.dead = true);
            // A new PIN would end the token anyway, so it is tried before there is one.
            if let Some(grant) = self.grant.take() {
                self.key.world().cancel_after = None;
                let counted = self.key.manage(1, None, Some(&grant.token));
                assert_eq!(counted.err(), Some(PIN_AUTH_INVALID));
                self.note("a token at a reset");
            }
            (self.pin, self.wrong_guesses, self.wrong_since_power_up) = (None, 0, 0);
            self.note("a reset");
        }
    }
}

#[test]
fn nothing_is_signed_or_shown_that_the_user_did_not_allow() {
    let mut seen = BTreeMap::new();
    for seed in 0..150 {
        println!("seed {seed}");
        let mut run = Run {
            rng: Rng::with_seed(seed),
            key: Key::new(seed).with_config(&ANTENNA),
            credentials: vec![],
            tokens: vec![],
            grant: None,
            open: None,
            pin: None,
            nfc_is_on: false,
            tapped_ms: None,
            wrong_guesses: 0,
            wrong_since_power_up: 0,
            counter: 0,
            seen: &mut seen,
        };
        run.tap();
        (0..500).for_each(|_| run.step());
    }
    assert!(
        seen.len() == 12 && seen.values().all(|&count| count >= 10),
        "{seen:?}"
    );
}
