//! The letter of CTAP where it is easy to miss, and the habits of particular clients.

use nestkey_ctaphid::MESSAGE_LEN;
use nestkey_host_tests::client::{Ceremony, Client};
use nestkey_host_tests::hid::*;
use nestkey_host_tests::key::Key;
use nestkey_host_tests::map;
use nestkey_host_tests::pin::Token;
use nestkey_host_tests::wire::*;

const CBOR_UNEXPECTED_TYPE: u8 = 0x11;
const CREDENTIAL_EXCLUDED: u8 = 0x19;
const OPERATION_DENIED: u8 = 0x27;
const USER_ACTION_TIMEOUT: u8 = 0x2F;
const PIN: &str = "1234";
const RP_ID: &str = "a.example";

fn ceremony() -> Ceremony {
    Ceremony::at(RP_ID)
}

fn with_passkeys(count: u16) -> Key {
    let mut key = Key::new(0);
    for user in 0..count {
        key.register(&ceremony().passkey(user)).unwrap();
    }
    key
}

/// The request with one member set.
fn with(request: Value, label: i32, value: Value) -> Option<Value> {
    let members = request.into_map().unwrap().into_iter();
    let others = members.filter(|it| it.0 != label.into());
    let members = others.chain([(label.into(), value)]);
    Some(canonical(members.map(|it| (it.0, Some(it.1))).collect()))
}

#[test]
fn without_a_press_a_ceremony_is_denied_and_other_commands_time_out() {
    let mut key = Key::new(0);
    let listed = ceremony().listing(&key.register(&ceremony()).unwrap().id);
    key.world().reaction_ms = None;
    assert_eq!(key.command(RESET, None), Err(USER_ACTION_TIMEOUT));
    assert_eq!(key.command(SELECTION, None), Err(USER_ACTION_TIMEOUT));
    assert_eq!(key.register(&ceremony()).err(), Some(OPERATION_DENIED));
    assert_eq!(key.log_in(&listed).err(), Some(OPERATION_DENIED));
    let pick_a_key = with(listed.login(), 6, Value::Bytes(vec![]));
    assert_eq!(
        key.command(GET_ASSERTION, pick_a_key),
        Err(OPERATION_DENIED)
    );

    let began = key.world().now_ms;
    assert_eq!(key.register(&listed).err(), Some(CREDENTIAL_EXCLUDED));
    assert_eq!(key.world().now_ms - began, 30_000);
    key.world().cancel_after = Some(50);
    assert_eq!(key.register(&listed).err(), Some(KEEPALIVE_CANCEL));
}

#[test]
fn a_structure_without_a_required_member_is_of_the_wrong_type() {
    let mut key = Key::new(0);
    let list = |item| Value::Array(vec![item]);
    for descriptor in [map! { "id" => vec![1u8] }, map! { "type" => "public-key" }] {
        let login = with(ceremony().login(), 3, list(descriptor.clone()));
        assert_eq!(key.command(GET_ASSERTION, login), Err(CBOR_UNEXPECTED_TYPE));
    }
    for (label, value) in [
        (2, map! { "name" => "no ID" }),
        (3, map! { "name" => "no ID" }),
        (4, list(map! { "alg" => -7 })),
        (4, list(map! { "type" => "public-key" })),
        (5, list(map! { "type" => "public-key" })),
    ] {
        let request = with(ceremony().registration(), label, value);
        assert_eq!(
            key.command(MAKE_CREDENTIAL, request),
            Err(CBOR_UNEXPECTED_TYPE)
        );
    }
}

#[test]
fn only_one_or_two_whole_salts_are_valid() {
    let mut key = with_passkeys(1);
    for protocol in [1, 2] {
        for (len, cut) in [(32, 0), (64, 0), (0, 0), (16, 0), (48, 0), (80, 0), (32, 1)] {
            let shared = key.agree(protocol).unwrap();
            let salts = &shared.encrypt(&vec![7; len])[cut..];
            let mac = shared.mac.authenticate(&[salts]);
            let input = map! { 1 => shared.public, 2 => salts, 3 => mac, 4 => protocol };
            let request = with(ceremony().login(), 4, map! { "hmac-secret" => input });
            let valid = matches!((len, cut), (32 | 64, 0));
            let status = key.command(GET_ASSERTION, request).err();
            assert_eq!(status, (!valid).then_some(INVALID_PARAMETER));
        }
    }
}

#[test]
fn a_new_pin_that_does_not_decrypt_differs_from_one_of_the_wrong_length() {
    let mut key = Key::new(0);
    for protocol in [1, 2] {
        for (len, cut, status) in [
            (64, 1, PIN_AUTH_INVALID),
            (80, 1, PIN_AUTH_INVALID),
            (48, 0, INVALID_PARAMETER),
            (80, 0, INVALID_PARAMETER),
        ] {
            let shared = key.agree(protocol).unwrap();
            let new = &shared.encrypt(&vec![b'1'; len])[cut..];
            let mac = shared.mac.authenticate(&[new]);
            let request = map! { 1 => protocol, 2 => 3, 3 => shared.public, 4 => mac, 5 => new };
            assert_eq!(key.command(CLIENT_PIN, Some(request)), Err(status));
        }
    }
}

#[test]
fn undefined_permissions_are_ignored() {
    let mut key = Key::new(0);
    key.set_pin(2, None, PIN).unwrap();
    for undefined in [0x80, 0x100, 1 << 32, u64::MAX << 7] {
        for defined in [0, Token::MANAGE, Token::PERSISTENT] {
            let (shared, bits) = (key.agree(2).unwrap(), undefined | u64::from(defined));
            let (public, hash) = (shared.public.clone(), shared.pin_hash(PIN));
            let request = map! { 1 => 2, 2 => 9, 3 => public, 6 => hash, 9 => bits };
            let sealed = bytes(&key.command(CLIENT_PIN, Some(request)).unwrap(), 2);
            let token = Token {
                protocol: 2,
                key: shared.decrypt(&sealed),
            };
            assert_eq!(key.manage(1, None, Some(&token)).is_ok(), defined != 0);
        }
    }
}

#[test]
fn a_listing_and_further_assertions_end_with_their_token() {
    let mut key = with_passkeys(30);
    key.set_pin(2, None, PIN).unwrap();
    let list = |key: &mut Key, permission| {
        let token = key.token(2, PIN, permission, None).unwrap();
        let params = Some(map! { 1 => sha256(RP_ID) });
        key.manage(4, params, Some(&token)).unwrap();
    };
    // A step takes 25 s, and a token lasts for 600.
    let steps = |key: &mut Key, next: fn(&mut Key) -> bool| {
        let step = |_: &u8| {
            key.wait(25_000);
            next(key)
        };
        (0..29).take_while(step).count()
    };
    list(&mut key, Token::MANAGE);
    assert_eq!(steps(&mut key, |it| it.manage(5, None, None).is_ok()), 24);
    list(&mut key, Token::PERSISTENT);
    assert_eq!(steps(&mut key, |it| it.manage(5, None, None).is_ok()), 29);
    let token = key.token(2, PIN, Token::GET_ASSERTION, None).unwrap();
    key.log_in(&ceremony().with(&token)).unwrap();
    assert_eq!(steps(&mut key, |it| it.next_assertion().is_ok()), 24);

    list(&mut key, Token::MANAGE);
    key.token(2, PIN, Token::MANAGE, None).unwrap();
    assert_eq!(key.manage(5, None, None), Err(NOT_ALLOWED));
}

#[test]
fn an_empty_user_id_is_left_out_only_where_the_client_named_the_credential() {
    for user_id in [&b""[..], b"u"] {
        let mut key = Key::new(0);
        let user = map! { "id" => user_id };
        let request = with(ceremony().passkey(0).registration(), 3, user.clone());
        key.command(MAKE_CREDENTIAL, request).unwrap();
        let discovered = key.log_in(&ceremony()).unwrap();
        assert_eq!(get(&discovered.response, 4), Some(&user));
        let named = key.log_in(&ceremony().listing(&discovered.id)).unwrap();
        assert_eq!(get(&named.response, 4).is_none(), user_id.is_empty());
    }
}

/// A key behind CTAPHID, as a client on one channel sees it.
struct Plugged {
    key: Key,
    bus: Bus<'static>,
    channel: u32,
}

impl Plugged {
    fn allocate(&mut self) {
        let reply = self.bus.send(BROADCAST, INIT, &[0; 8]);
        self.channel = u32::from_be_bytes(reply[0][15..19].try_into().unwrap());
    }
}

impl Client for Plugged {
    fn exchange(&mut self, request: &[u8]) -> Vec<u8> {
        self.bus.send(self.channel, CBOR, request);
        let mut request = self.bus.transport.take_request().unwrap();
        let len = self.key.run(None, |key, on| key.answer(on, &mut request));
        let response = request.buffer()[..len].to_vec();
        self.bus.transport.respond(request, len);
        self.bus.wait(0);
        response
    }
}

#[test]
fn a_channel_that_was_allocated_just_now_gets_the_next_assertion_but_no_listing() {
    let (key, bus) = (
        with_passkeys(3),
        Bus::new(Box::leak(Box::new([0; MESSAGE_LEN]))),
    );
    let mut it = Plugged {
        key,
        bus,
        channel: 1,
    };
    let mut ids = vec![it.log_in(&ceremony()).unwrap().id];
    for _ in 0..2 {
        it.allocate();
        ids.push(it.next_assertion().unwrap().id);
    }
    ids.dedup();
    assert_eq!(ids.len(), 3);

    let intruders: [fn(&mut Plugged); 3] = [
        |it| it.channel -= 1,
        |it| {
            it.bus.send(1, PING, &[]);
            it.allocate();
        },
        |it| {
            it.command(GET_INFO, None).unwrap();
            it.allocate();
        },
    ];
    for intrude in intruders {
        it.allocate();
        it.log_in(&ceremony()).unwrap();
        intrude(&mut it);
        assert_eq!(it.next_assertion().err(), Some(NOT_ALLOWED));
    }

    it.set_pin(2, None, PIN).unwrap();
    let token = it.token(2, PIN, Token::MANAGE, None).unwrap();
    it.manage(4, Some(map! { 1 => sha256(RP_ID) }), Some(&token))
        .unwrap();
    it.allocate();
    assert_eq!(it.manage(5, None, None), Err(NOT_ALLOWED));
}
