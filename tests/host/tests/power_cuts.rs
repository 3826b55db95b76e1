//! The power fails in every flash operation of every kind of command, and again during recovery.
//! The simulated flash tears words and half erases pages, and panics at a third write to a word.

use nestkey_host_tests::client::{Ceremony, Client, descriptor, user};
use nestkey_host_tests::key::Key;
use nestkey_host_tests::map;
use nestkey_host_tests::pin::Token;
use nestkey_host_tests::wire::*;
use nestkey_store::sim::SimFlash;
use nestkey_store::{MAX_RECORD_LEN, Records};

const PIN: &str = "old pin";
const NEW_PIN: &str = "new pin";

fn rp_id() -> Ceremony {
    Ceremony::at("example.com")
}

/// A key whose log is full, with a PIN, a large blob, and a retry already spent.
struct Start {
    flash: SimFlash,
    derived: Vec<u8>,
    passkey: Vec<u8>,
}

impl Start {
    fn new() -> Self {
        let mut key = Key::new(0);
        let derived = key.register(&rp_id()).unwrap().id;
        let passkey = key.register(&rp_id().passkey(0)).unwrap().id;
        let mut rng = fastrand::Rng::with_seed(0);
        for user in (1..450).chain((0..300).map(|_| rng.u16(1..450))) {
            key.register(&rp_id().passkey(user)).unwrap();
        }
        key.write_blob(&[1; 600], None).unwrap();
        key.set_pin(2, None, PIN).unwrap();
        key.token(2, "wrong", 1, None).unwrap_err();
        Self {
            flash: key.flash,
            derived,
            passkey,
        }
    }

    fn state(&self, key: &mut Key) -> State {
        let mut record = [0; MAX_RECORD_LEN];
        let mut read = |name| {
            let len = key.store.read(name, &mut record).unwrap();
            record[..len].to_vec()
        };
        State {
            passkeys: nestkey_store::Key::passkeys().map(&mut read).collect(),
            settings: read(nestkey_store::Key::SETTINGS),
            blob: key.read_blob().unwrap(),
            derived_works: key.log_in(&rp_id().listing(&self.derived).silent()).is_ok(),
            pin: [PIN, NEW_PIN]
                .into_iter()
                .find(|pin| key.token(2, pin, 1, None).is_ok()),
        }
    }

    /// Cuts `command` short at each of its operations.
    fn cut(&self, command: impl Fn(&mut Key) -> Reply<()>) -> Vec<u64> {
        let plug_in = || Key::on(self.flash.snapshot(), 1);
        let (mut whole, counter) = (plug_in(), plug_in().store.counter().unwrap());
        let first = whole.flash.operations();
        let outcome = command(&mut whole);
        let operations = whole.flash.operations() - first;
        let states = [self.state(&mut plug_in()), self.state(&mut whole)];
        assert!(operations > 0 && (outcome.is_ok() || outcome == Err(PIN_INVALID)));

        let retries = (0..operations).map(|cut| {
            let mut key = plug_in();
            key.flash.cut_after(cut, cut);
            let acknowledged = command(&mut key).is_ok();
            assert!(key.flash.is_cut());
            key.flash.power_on();
            key.flash
                .cut_after(fastrand::Rng::with_seed(cut).u64(..2 << (cut % 10)), !cut);
            drop(Key::on(key.flash.clone(), 2));
            key.replug();

            assert!(key.store.counter().unwrap() >= counter);
            assert!(key.store.damage().is_empty());
            go_round(&mut key);
            let (retries, state) = (key.retries().unwrap(), self.state(&mut key));
            assert!(
                states[acknowledged.into()..].contains(&state),
                "cut {cut} of {operations}"
            );
            retries
        });
        retries.collect()
    }
}

#[derive(PartialEq)]
struct State {
    passkeys: Vec<Vec<u8>>,
    settings: Vec<u8>,
    blob: Vec<u8>,
    derived_works: bool,
    pin: Option<&'static str>,
}

/// Takes the store through a whole round of its log, in a slot that no command here uses.
fn go_round(key: &mut Key) {
    let (slot, store) = (nestkey_store::Key::passkey(499).unwrap(), &mut key.store);
    for change in 0..700u32 {
        let mut found = [0; MAX_RECORD_LEN];
        store
            .write(slot, 0, &change.to_le_bytes(), &mut || {})
            .unwrap();
        assert_eq!(store.read(slot, &mut found), Ok(4));
        assert!(found.starts_with(&change.to_le_bytes()));
    }
    store.delete(slot, &mut || {}).unwrap();
}

fn register(key: &mut Key, user: u16) -> Reply<()> {
    let token = key.token(2, PIN, Token::MAKE_CREDENTIAL, None)?;
    key.register(&rp_id().passkey(user).with(&token)).map(drop)
}

#[test]
fn creating_and_replacing() {
    let start = Start::new();
    start.cut(|key| register(key, 999));
    start.cut(|key| register(key, 0));
}

#[test]
fn compacting() {
    let mut start = Start::new();
    let erases = |flash: &SimFlash| flash.erases().iter().sum::<u32>();
    loop {
        let mut key = Key::on(start.flash.snapshot(), 1);
        register(&mut key, 1).unwrap();
        if erases(&key.flash) > erases(&start.flash) {
            assert!(
                key.flash.operations() - start.flash.operations() > 1000,
                "records moved"
            );
            break;
        }
        start.flash = key.flash;
    }
    start.cut(|key| register(key, 1));
}

#[test]
fn deleting_renaming_and_logging_in() {
    let start = Start::new();
    let token = |key: &mut Key| key.token(2, PIN, Token::MANAGE, None);
    start.cut(|key| {
        token(key)
            .and_then(|it| key.delete(&start.passkey, Some(&it)))
            .map(drop)
    });
    let renamed = map! { 2 => descriptor(&start.passkey), 3 => user(0, "other") };
    start.cut(|key| {
        token(key)
            .and_then(|it| key.manage(7, Some(renamed.clone()), Some(&it)))
            .map(drop)
    });
    start.cut(|key| key.log_in(&rp_id()).map(drop));
}

#[test]
fn changing_the_pin_and_guessing_it() {
    let start = Start::new();
    start.cut(|key| key.set_pin(2, Some(PIN), NEW_PIN).map(drop));
    let retries = start.cut(|key| key.token(2, "wrong", 1, None).map(drop));
    assert!(retries.iter().all(|left| (6..=7).contains(left)) && retries.last() == Some(&6));
}

#[test]
fn writing_a_large_blob_and_resetting() {
    let start = Start::new();
    start.cut(|key| {
        let token = key.token(2, PIN, Token::WRITE_BLOB, None)?;
        key.write_blob(&[2; 700], Some(&token))
    });
    start.cut(|key| key.command(RESET, None).map(drop));
}
