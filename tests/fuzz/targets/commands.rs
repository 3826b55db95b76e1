//! CTAP2 and U2F commands in sequence: valid ones with a token, changed on their way to the key.

#![no_main]

use std::ops::Range;

use ciborium_ll::{Decoder, Encoder, Header};
use libfuzzer_sys::arbitrary::{self, Arbitrary};
use nestkey_ctaphid::MESSAGE_LEN;
use nestkey_host_tests::client::{Ceremony, Client, descriptor, user};
use nestkey_host_tests::key::Key;
use nestkey_host_tests::map;
use nestkey_host_tests::pin::Token;
use nestkey_host_tests::wire::*;
use nestkey_store::Records;
use nestkey_store::sim::SimFlash;

const KEPT: &str = "kept.example";
const RP_ID: &str = "a.example";
/// What the key answers when its own sums are wrong.
const OTHER: u8 = 0x7F;

thread_local! {
    static FLASH: SimFlash = {
        let mut key = Key::new(0);
        key.register(&Ceremony::at(KEPT).passkey(0)).unwrap();
        key.set_pin(2, None, "1234").unwrap();
        key.flash
    };
}

#[derive(Arbitrary, Debug)]
enum Change {
    Splice {
        at: u16,
        len: u8,
        with: Vec<u8>,
    },
    /// Another kind or length for one item, well encoded: random bytes seldom hit on that.
    Head {
        item: u8,
        kind: u8,
        argument: u64,
        shift: u8,
    },
}

impl Change {
    fn apply(&self, request: &mut Vec<u8>) {
        match *self {
            Self::Splice { at, len, ref with } => {
                let at = usize::from(at) % (request.len() + 1);
                let end = request.len().min(at + usize::from(len));
                request.splice(at..end, with.iter().copied());
            }
            Self::Head {
                item,
                kind,
                argument,
                shift,
            } => {
                let Some(place) = heads(request).into_iter().cycle().nth(item.into()) else {
                    return;
                };
                let argument = argument >> (shift % 64);
                let len = Some(argument as usize);
                let kinds = [
                    Header::Positive(argument),
                    Header::Negative(argument),
                    Header::Bytes(len),
                    Header::Text(len),
                    Header::Array(len),
                    Header::Map(len),
                ];
                let mut head = vec![];
                Encoder::from(&mut head)
                    .push(kinds[usize::from(kind) % kinds.len()])
                    .unwrap();
                request.splice(place, head);
            }
        }
    }
}

/// Where each CBOR item after the command's byte has its head, up to the first that is malformed.
fn heads(request: &[u8]) -> Vec<Range<usize>> {
    let (mut heads, mut at) = (vec![], 1);
    while let Some(rest) = request.get(at..) {
        let mut decoder = Decoder::from(rest);
        let payload = match decoder.pull() {
            Ok(Header::Bytes(Some(len)) | Header::Text(Some(len))) => len,
            Ok(_) => 0,
            Err(_) => break,
        };
        let end = at + decoder.offset();
        heads.push(at..end);
        at = end.saturating_add(payload);
    }
    heads
}

struct Tampered<'a>(&'a mut Key, Vec<Change>);

impl Tampered<'_> {
    fn change(&self, request: &[u8]) -> Vec<u8> {
        let mut request = request.to_vec();
        for change in &self.1 {
            change.apply(&mut request);
        }
        request.truncate(MESSAGE_LEN);
        request
    }
}

impl Client for Tampered<'_> {
    /// The answer is withheld, since the client could not cope with one to another request.
    fn exchange(&mut self, request: &[u8]) -> Vec<u8> {
        let response = self.0.exchange(&self.change(request));
        assert!(response[0] != OTHER && (response[0] == 0 || response.len() == 1));
        vec![OTHER]
    }
}

libfuzzer_sys::fuzz_target!(|steps: Vec<(u8, u8, Vec<Change>)>| {
    let mut key = Key::on(FLASH.with(SimFlash::snapshot), 1);
    key.wait(11_000);
    let (mut token, mut id) = (None::<Token>, vec![]);
    for (action, choice, changes) in steps.into_iter().take(12) {
        let protocol = 1 + choice % 2;
        let mut ceremony = Ceremony {
            token: token.clone(),
            ..Ceremony::at(RP_ID)
        };
        ceremony.algorithm = [-7, -8, -48, -65687][usize::from(choice >> 6)];
        ceremony.rk = (choice & 2 != 0).then_some(true);
        let key = &mut Tampered(&mut key, changes);
        let (token_if_any, agreed) = (
            token.as_ref(),
            (action % 16 > 11).then(|| key.0.agree(protocol).unwrap()),
        );
        match action % 16 {
            0 => token = key.0.token(protocol, "1234", 0x37, None).ok(),
            1 => id = key.0.register(&ceremony).map_or(id, |signed| signed.id),
            2 => {
                ceremony.extensions = Some(map! {
                    "credBlob" => vec![1u8; 32], "credProtect" => 2, "hmac-secret" => true,
                    "minPinLength" => true, "thirdPartyPayment" => true,
                });
                drop(key.register(&ceremony.listing(&[0; 35])));
            }
            3 => drop(key.log_in(&ceremony.listing(&id))),
            4 => drop(key.log_in(&ceremony)),
            5 => drop(key.next_assertion()),
            6 => {
                let params = map! { 1 => sha256(RP_ID), 2 => descriptor(&id), 3 => user(0, "new") };
                drop(key.manage(choice % 8, Some(params), token_if_any));
            }
            7 => drop(key.configure(
                3,
                Some(map! { 1 => choice, 2 => vec![Value::from(RP_ID)] }),
                token_if_any,
            )),
            8 => {
                let ids = [
                    0x3b7a91c4e25d6f08u64,
                    0x5c19e8a7403bd2f6,
                    0x27d4f06b8e93a1c5,
                ];
                let value = [
                    Value::Array(vec![(-7).into()]),
                    "none".into(),
                    "certificate".into(),
                ];
                let [id, value] = [
                    ids[usize::from(choice) % 3].into(),
                    value[usize::from(choice / 3) % 3].clone(),
                ];
                let certificate = (choice > 127).then(|| vec![0x30u8, 1, 0]);
                drop(key.configure(
                    0xFF,
                    Some(map! { 1 => id, 2 => value, 3 => certificate, 4 => vec![1u8; 32] }),
                    token_if_any,
                ));
            }
            9 => drop(key.write_blob(&vec![0x80; 3 * usize::from(choice)], token_if_any)),
            10 => {
                let data = [&[0; 32], &sha256(RP_ID)[..], &[id.len() as u8], &id].concat();
                let request =
                    key.change(&[&[0, 2, 3, 0, 0, 0, data.len() as u8], &data[..]].concat());
                assert!(key.0.u2f(&request).len() >= 2);
            }
            11 => drop(key.exchange(&[choice])),
            12 | 13 => {
                let shared = agreed.unwrap();
                let (hash, new) = (shared.pin_hash("1234"), shared.new_pin("1234"));
                let mac = shared.mac.authenticate(&[&new, &hash]);
                let request = map! { 1 => protocol, 2 => choice >> 4, 3 => shared.public, 4 => mac, 5 => new, 6 => hash };
                drop(key.command(CLIENT_PIN, Some(request)));
            }
            _ => {
                let shared = agreed.unwrap();
                let salts = shared.encrypt(&vec![0; usize::from(choice >> 2 & 7) * 16]);
                let mac = shared.mac.authenticate(&[&salts]);
                let input = map! { 1 => shared.public, 2 => salts, 3 => mac, 4 => protocol };
                (ceremony.rk, ceremony.extensions) = (None, Some(map! { "hmac-secret" => input }));
                drop(key.log_in(&ceremony.listing(&id)));
            }
        }
    }
    key.replug();
    assert_eq!(key.store.status(), Ok(()));
    assert!(key.log_in(&Ceremony::at(KEPT).silent()).is_ok());
});
