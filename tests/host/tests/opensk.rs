//! The same seeded commands go to our key and to OpenSK, and the statuses are compared.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use nestkey_host_tests::client::{Ceremony, Client, descriptor, user};
use nestkey_host_tests::key::Key;
use nestkey_host_tests::map;
use nestkey_host_tests::pin::Token;
use nestkey_host_tests::wire::*;
use opensk::ctap::{Channel, CtapState};
use opensk::env::test::TestEnv;

const RP_IDS: [&str; 2] = ["a.example", "b.example"];
const PINS: [&str; 4] = ["1234", "1234", "longer pin", "abc"];

/// Command, our status, OpenSK's, and what allows ours. Neither key changes its state in these.
const DIFFERENCES: &[(&str, u8, u8, &str)] = &[
    (
        "credentialManagement",
        0x33,
        0x2E,
        "6.8.5 and 6.8.6: the token's RP ID is checked first",
    ),
    (
        "getPinUvAuthToken",
        0x35,
        0x36,
        "6.5.5.7.2 names no status for a key with no PIN",
    ),
    (
        "getPinUvAuthToken",
        0x37,
        0x31,
        "6.5.5.7.2: a forced change is a policy violation",
    ),
    (
        "makeCredential",
        0x26,
        0x2C,
        "6.1.2: the algorithms are checked before the options",
    ),
    (
        "setPIN",
        0x35,
        0x36,
        "6.5.5.6 names no status for a key with no PIN",
    ),
];

trait Subject: Client {
    fn replug(&mut self);
}

impl Subject for Key {
    fn replug(&mut self) {
        Key::replug(self);
    }
}

struct OpenSk(TestEnv, CtapState<TestEnv>);

impl Client for OpenSk {
    fn exchange(&mut self, request: &[u8]) -> Vec<u8> {
        self.1
            .process_command(&mut self.0, request, Channel::MainHid([0, 0, 0, 1]))
    }
}

impl Subject for OpenSk {
    fn replug(&mut self) {
        self.1 = CtapState::new(&mut self.0);
    }
}

/// One key, and the IDs and the token that it has given out.
struct Side {
    key: Box<dyn Subject>,
    rng: Rng,
    ids: Vec<Vec<u8>>,
    token: Option<Token>,
    pin: &'static str,
}

impl Side {
    fn new(key: impl Subject + 'static, seed: u64) -> Self {
        let (key, rng) = (Box::new(key), Rng::with_seed(seed));
        Self {
            key,
            rng,
            ids: vec![vec![0; 64]],
            token: None,
            pin: PINS[0],
        }
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())].clone()
    }

    fn id(&mut self) -> Vec<u8> {
        self.ids[self
            .rng
            .usize(self.ids.len().saturating_sub(5)..self.ids.len())]
        .clone()
    }

    fn ceremony(&mut self, extensions: &[Option<Value>]) -> Ceremony {
        Ceremony {
            rp_id: self.pick(&RP_IDS),
            user: self.rng.u16(..3),
            algorithm: self.pick(&[-7, -7, -7, -7, -8, -8, -257]),
            listed: (0..self.pick(&[0, 0, 1, 2])).map(|_| self.id()).collect(),
            extensions: self.pick(extensions),
            rk: None,
            up: None,
            uv: self.pick(&[None, None, None, None, None, Some(false), Some(true)]),
            token: self.token.clone().filter(|_| self.rng.bool()),
        }
    }

    fn step(&mut self) -> (&'static str, u8) {
        let (protocol, token) = (
            self.rng.u8(1..=2),
            self.token.clone().filter(|_| self.rng.u8(..8) > 0),
        );
        let token = token.as_ref();
        let (name, reply) = match self.rng.u8(..100) {
            0..22 => {
                let protect = |level: u8| Some(map! { "credProtect" => level });
                let others = Some(map! { "hmac-secret" => true, "unknown" => 1 });
                let blob_key = Some(map! { "largeBlobKey" => true });
                let mut ceremony =
                    self.ceremony(&[None, None, protect(2), protect(3), others, blob_key.clone()]);
                ceremony.rk = self.pick(&[None, Some(true), Some(true), Some(false)]);
                ceremony.up = (self.rng.u8(..12) == 0).then(|| self.rng.bool());
                let reply = self.key.register(&ceremony);
                // We refuse an unusable extension (12.3) before the press, so only OpenSK's token is used up.
                if ceremony.extensions == blob_key && ceremony.rk != Some(true) {
                    self.token = None;
                }
                (
                    "makeCredential",
                    reply.map(|signed| self.ids.push(signed.id)),
                )
            }
            22..46 => {
                let mut ceremony = self.ceremony(&[None, None, Some(map! { "credBlob" => true })]);
                ceremony.up = self.pick(&[None, Some(true), Some(false)]);
                ("getAssertion", self.key.log_in(&ceremony).map(drop))
            }
            46..52 => ("getNextAssertion", self.key.next_assertion().map(drop)),
            52..56 => {
                let (old, new) = (
                    self.pick(&[None, Some(self.pin), Some("wrong")]),
                    self.pick(&PINS),
                );
                (
                    "setPIN",
                    self.key.set_pin(protocol, old, new).map(|_| self.pin = new),
                )
            }
            56..72 => {
                let pin = if self.rng.u8(..6) == 0 {
                    "wrong"
                } else {
                    self.pin
                };
                let permissions = self.pick(&[0x37, 0x37, 0x37, 0x34, 1, 2, 4, 0]);
                // OpenSK insists on an RP ID with the permissions for a ceremony.
                let rp_id = self
                    .pick(&[None, Some(RP_IDS[0])])
                    .or((permissions & 3 != 0).then_some(RP_IDS[1]));
                let reply = self.key.token(protocol, pin, permissions, rp_id);
                (
                    "getPinUvAuthToken",
                    reply.map(|token| self.token = Some(token)),
                )
            }
            72..87 => {
                let subcommand = self.rng.u8(1..=7);
                let params = match subcommand {
                    4 => Some(map! { 1 => sha256(self.pick(&RP_IDS)) }),
                    6 => Some(map! { 2 => descriptor(&self.id()) }),
                    7 => Some(
                        map! { 2 => descriptor(&self.id()), 3 => user(self.rng.u16(..3), "x") },
                    ),
                    _ => None,
                };
                let token = token.filter(|_| !matches!(subcommand, 3 | 5));
                (
                    "credentialManagement",
                    self.key.manage(subcommand, params, token).map(drop),
                )
            }
            87..90 => {
                let length = Some(map! { 1 => self.rng.u8(3..=5) });
                let (subcommand, params) = self.pick(&[(2, None), (3, length)]);
                (
                    "config",
                    self.key.configure(subcommand, params, token).map(drop),
                )
            }
            90..93 => (
                "largeBlobs",
                self.key
                    .write_blob(&vec![0x80; self.rng.usize(..700)], token),
            ),
            93..95 => ("selection", self.key.command(SELECTION, None).map(drop)),
            95..99 => {
                self.key.replug();
                (
                    "getPinRetries",
                    self.key.retries().and_then(|left| Err(left as u8)),
                )
            }
            _ => {
                self.key.replug();
                ("reset", self.key.command(RESET, None).map(drop))
            }
        };
        (name, reply.err().unwrap_or(0))
    }
}

#[test]
fn statuses_are_opensks_but_for_the_listed_differences() {
    let (mut agreed, mut differences) = (BTreeMap::<_, usize>::new(), BTreeMap::new());
    for seed in 0..150 {
        let mut env = TestEnv::default();
        let state = CtapState::new(&mut env);
        let mut sides = [
            Side::new(Key::new(seed), seed),
            Side::new(OpenSk(env, state), seed),
        ];
        let mut history = vec![];
        for _ in 0..150 {
            let [(name, ours), (_, theirs)] = sides.each_mut().map(Side::step);
            history.push((name, ours));
            if ours == theirs {
                *agreed.entry((name, ours)).or_default() += 1;
                continue;
            }
            differences
                .entry((name, ours, theirs))
                .or_insert_with(|| (seed, history[history.len().saturating_sub(12)..].to_vec()));
            if ours == 0 || theirs == 0 {
                break; // The two keys' states may have parted.
            }
        }
    }
    let listed: BTreeSet<_> = DIFFERENCES.iter().map(|it| (it.0, it.1, it.2)).collect();
    let total: usize = agreed.values().sum();
    println!("{total} statuses of {} kinds agree", agreed.len());
    assert!(
        differences.keys().eq(&listed),
        "each with its first seed and the commands before it: {differences:x?}"
    );
    assert!(total > 15_000 && agreed.len() > 40);
}
