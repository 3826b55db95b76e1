//! The vendor command that CONTRIBUTING.md shows.

use nestkey_authenticator::{Consent, Vendor, VendorRequest};
use nestkey_ctaphid::MESSAGE_LEN;
use nestkey_host_tests::client::Client;
use nestkey_host_tests::key::Key;
use nestkey_host_tests::pin::Token;
use nestkey_host_tests::wire::{PIN_AUTH_INVALID, PUAT_REQUIRED};

/// Command 0x70. If a PIN is set, a protocol's number and a pinUvAuthParam must follow that byte.
struct Greeter;

impl Vendor for Greeter {
    fn run(&mut self, owner: &mut Consent, it: &mut VendorRequest) -> Option<Result<usize, u8>> {
        let param = match it.message() {
            [0x70] => None,
            [0x70, protocol, param @ ..] => Some((*protocol, param)),
            _ => return None, // Not our command.
        };
        let approved = owner.approve(&[&[0xFF; 32], &[0x70]], param);
        Some(approved.map(|()| {
            it.response()[..5].copy_from_slice(b"hello");
            5 // The response's length. An `Err` holds a CTAP status.
        }))
    }
}

/// The response, which starts with its status.
fn send(key: &mut Key, request: &[u8]) -> Vec<u8> {
    let mut buffer = [0; MESSAGE_LEN];
    buffer[..request.len()].copy_from_slice(request);
    let len = key.run(None, |key, platform| {
        key.ctap2_with(platform, 1, &mut buffer, request.len(), &mut Greeter)
    });
    buffer[..len].to_vec()
}

#[test]
fn the_greeter_answers_only_its_owner() {
    let key = &mut Key::new(0);
    assert_eq!(send(key, &[0x70]), b"\0hello");
    assert_eq!(key.world().presses, 1);

    key.set_pin(2, None, "1234").unwrap();
    assert_eq!(send(key, &[0x70]), [PUAT_REQUIRED]);
    let token = key.token(2, "1234", Token::CONFIG, None).unwrap();
    let request = |command| {
        [
            vec![0x70, 2],
            token.authenticate(&[&[0xFF; 32], &[command]]),
        ]
        .concat()
    };
    assert_eq!(send(key, &request(0x71)), [PIN_AUTH_INVALID]);
    assert_eq!(send(key, &request(0x70)), b"\0hello");
}

#[test]
fn the_manual_shows_this_very_code() {
    let manual = include_str!("../../../CONTRIBUTING.md");
    let shown = manual.split("```rust\n").nth(1).unwrap();
    assert!(include_str!("vendor.rs").contains(shown.split("```").next().unwrap()));
}
