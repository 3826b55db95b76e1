//! What a runner can ask of the core: a configuration, vendor commands, and replugging.

use nestkey_authenticator::{
    Activity, Authenticator, Cancelled, Config, Consent, Link, Transport, Vendor, VendorRequest,
    self_test,
};
use nestkey_ctaphid::MESSAGE_LEN;
use nestkey_host_tests::client::{Ceremony, Client};
use nestkey_host_tests::key::{FIRMWARE, Key};
use nestkey_host_tests::pin::Token;
use nestkey_host_tests::wire::*;
use nestkey_store::Records;

const PIN: &str = "1234";
const APPROVE: u8 = 0x60;
const RESCUE: u8 = 0x61;

#[derive(Default)]
struct Counting {
    checkpoints: usize,
}

impl Link for Counting {
    fn checkpoint(&mut self, _: Activity) -> Result<(), Cancelled> {
        self.checkpoints += 1;
        Ok(())
    }
}

/// Each command may be followed by a pinUvAuthParam over its own byte, and answers with that byte.
struct Echo;

impl Vendor for Echo {
    fn run(&mut self, owner: &mut Consent, it: &mut VendorRequest) -> Option<Result<usize, u8>> {
        let (command, mac) = it.message().split_at(1);
        let param = (!mac.is_empty()).then_some((2, mac));
        let approved = match *command {
            [APPROVE] => owner.approve(&[command], param),
            [RESCUE] => owner.approve_or_rescue(&[command], param),
            _ => return None,
        };
        it.response()[0] = command[0];
        Some(approved.map(|()| 1))
    }
}

/// A key with [`Echo`]'s commands, behind a link of the test's own.
struct Runner(Key, Counting);

impl Client for Runner {
    fn exchange(&mut self, request: &[u8]) -> Vec<u8> {
        let mut buffer = [0; MESSAGE_LEN];
        buffer[..request.len()].copy_from_slice(request);
        let len = self.0.run(Some(&mut self.1), |key, on| {
            key.ctap2_with(on, 1, &mut buffer, request.len(), &mut (&mut (), &mut Echo))
        });
        buffer[..len].to_vec()
    }
}

fn runner() -> Runner {
    Runner(Key::new(0), Counting::default())
}

#[test]
fn a_makers_configuration_shows() {
    static CONFIG: Config = Config::DEFAULT
        .with_aaguid([7; 16])
        .with_transports(&[Transport::Nfc, Transport::Usb])
        .with_nfc_always_on()
        .with_press_timeout_ms(12_000);
    let mut key = Key::new(0);
    key.run(None, |key, _| {
        *key = Authenticator::with_config(FIRMWARE, &CONFIG)
    });
    let info = key.command(GET_INFO, None).unwrap();
    assert_eq!(bytes(&info, 3), [7; 16]);
    assert_eq!(
        get(&info, 9),
        Some(&Value::Array(vec!["nfc".into(), "usb".into()]))
    );
    assert_eq!(get(&info, 0x1A), Some(&Value::Array(vec!["usb".into()])));
    let made = key.register(&Ceremony::at("a.example")).unwrap();
    assert_eq!(bytes(&made.response, 2)[37..53], [7; 16]);
    key.world().reaction_ms = None;
    assert!(key.command(SELECTION, None).is_err() && key.world().now_ms == 12_000);
}

#[test]
fn a_vendor_command_takes_the_pin_and_a_press() {
    let mut it = runner();
    assert_eq!(it.exchange(&[0x62]), [0x01]);
    it.set_pin(2, None, PIN).unwrap();
    for command in [APPROVE, RESCUE] {
        it.0.world().presses = 0;
        assert_eq!(it.exchange(&[command]), [PUAT_REQUIRED]);
        for (permission, response) in [
            (Token::MANAGE, vec![PIN_AUTH_INVALID]),
            (Token::CONFIG, vec![0, command]),
        ] {
            let mac = it
                .token(2, PIN, permission, None)
                .unwrap()
                .authenticate(&[&[command]]);
            assert_eq!(it.exchange(&[&[command], &mac[..]].concat()), response);
        }
        assert_eq!(it.0.world().presses, 1);
    }
}

#[test]
fn a_key_that_cannot_read_its_pin_is_rescued_by_a_press_just_after_plugging_in() {
    for (record, status) in [(&[1, 0][..], 0xE0), (&[9, 0], 0xE1)] {
        let mut it = runner();
        let pin = nestkey_store::Key::PIN;
        it.0.store.write(pin, 0, record, &mut || {}).unwrap();
        assert_eq!(it.exchange(&[APPROVE]), [status]);
        it.0.wait(10_000);
        assert_eq!(
            (it.exchange(&[RESCUE]), it.0.world().presses),
            (vec![0, RESCUE], 1)
        );
        it.0.wait(1);
        assert_eq!(it.exchange(&[RESCUE]), [NOT_ALLOWED]);
    }
}

#[test]
fn a_restart_is_no_replug_and_a_replug_needs_no_restart() {
    let mut key = Key::new(0);
    key.set_pin(2, None, PIN).unwrap();
    for _ in 0..3 {
        key.token(2, "wrong", Token::MANAGE, None).unwrap_err();
    }
    let wrong = key.run(None, |key, _| key.wrong_pins());
    key.replug();
    key.run(None, |key, _| key.resume(wrong));
    assert_eq!(
        key.token(2, PIN, Token::MANAGE, None),
        Err(PIN_AUTH_BLOCKED)
    );
    assert_eq!(key.command(RESET, None), Err(NOT_ALLOWED));

    key.wait(60_000);
    key.run(None, Authenticator::replug);
    let token = key.token(2, PIN, Token::MANAGE, None).unwrap();
    key.run(None, Authenticator::replug);
    assert_eq!(key.manage(1, None, Some(&token)), Err(PIN_AUTH_INVALID));
    key.wait(10_000);
    key.command(RESET, None).unwrap();
    key.wait(1);
    assert_eq!(key.command(RESET, None), Err(NOT_ALLOWED));
}

#[test]
fn a_long_search_and_the_self_test_let_keepalives_out() {
    let (mut it, ceremony) = (runner(), Ceremony::at("a.example"));
    let mut checkpoints_with = |users| {
        for user in 0..users {
            it.register(&ceremony.clone().passkey(user)).unwrap();
        }
        it.1.checkpoints = 0;
        it.log_in(&ceremony.clone().silent()).unwrap();
        it.1.checkpoints
    };
    assert_eq!(checkpoints_with(1) + 4, checkpoints_with(64));

    let link = &mut Counting::default();
    assert!(self_test(link) && link.checkpoints > 100);
}
