//! CTAPHID's framing, channels and timers, and who may see the message buffer.

use nestkey_authenticator::{Activity, Cancelled, Link};
use nestkey_ctaphid::{Keepalive, MESSAGE_LEN, Report};
use nestkey_host_tests::client::{Ceremony, Client};
use nestkey_host_tests::hid::*;
use nestkey_host_tests::key::Key;
use nestkey_host_tests::wire::{GET_ASSERTION, KEEPALIVE_CANCEL, encode};

const INVALID_COMMAND: u8 = 0x01;
const INVALID_PARAMETER: u8 = 0x02;
const INVALID_LENGTH: u8 = 0x03;
const INVALID_SEQUENCE: u8 = 0x04;
const TIMEOUT: u8 = 0x05;
const BUSY: u8 = 0x06;
const INVALID_CHANNEL: u8 = 0x0B;
const NOTHING: [Report; 0] = [];

fn bus() -> Bus<'static> {
    Bus::new(Box::leak(Box::new([0xAA; MESSAGE_LEN])))
}

fn error(channel: u32, code: u8) -> Vec<Report> {
    packets(channel, ERROR, &[code])
}

fn init_reply(on: u32, allocated: u8) -> Vec<Report> {
    packets(
        on,
        INIT,
        &[&b"a nonce!"[..], &[0, 0, 0, allocated, 2, 1, 2, 3, 5]].concat(),
    )
}

#[track_caller]
fn echoes(bus: &mut Bus, channel: u32, len: usize) {
    let data: Vec<u8> = (0..len).map(|i| (i % 251) as u8).collect();
    assert_eq!(
        bus.send(channel, PING, &data),
        packets(channel, PING, &data)
    );
}

#[test]
fn a_ping_of_any_length_comes_back_with_zero_padding() {
    let mut bus = bus();
    (0..=MESSAGE_LEN)
        .rev()
        .for_each(|len| echoes(&mut bus, 1, len));
}

#[test]
fn each_bad_first_packet_gets_its_error() {
    let mut bus = bus();
    for (channel, command, data, code) in [
        (0, PING, &[][..], INVALID_CHANNEL),
        (3, PING, &[], INVALID_CHANNEL),
        (3, INIT, &[0; 8], INVALID_CHANNEL),
        (BROADCAST, CBOR, &[4], INVALID_CHANNEL),
        (BROADCAST, INIT, &[0; 7], INVALID_LENGTH),
        (1, 0x55, &[], INVALID_COMMAND),
        (1, CBOR, &[], INVALID_LENGTH),
        (1, WINK, &[1], INVALID_LENGTH),
        (1, LOCK, &[11], INVALID_PARAMETER),
        (1, PING, &[0; MESSAGE_LEN + 1], INVALID_LENGTH),
    ] {
        let first = &packets(channel, command, data)[..1];
        assert_eq!(bus.send_reports(first), error(channel, code));
        echoes(&mut bus, 2, 100);
    }
}

#[test]
fn a_gap_a_restart_or_a_pause_ends_a_message() {
    let (mut bus, ping) = (bus(), packets(1, PING, &[7; 200]));
    assert_eq!(
        bus.send_reports(&[ping[0], ping[2]]),
        error(1, INVALID_SEQUENCE)
    );
    assert_eq!(
        bus.send_reports(&[ping[0], ping[0]]),
        error(1, INVALID_SEQUENCE)
    );
    assert_eq!(bus.send_reports(&ping[..2]), NOTHING);
    assert_eq!(bus.send(2, PING, &[]), error(2, BUSY));
    assert_eq!(bus.wait(499), NOTHING);
    assert_eq!(bus.wait(1), error(1, TIMEOUT));
    assert_eq!(bus.send_reports(&ping[2..]), NOTHING);
    echoes(&mut bus, 2, 200);
}

#[test]
fn a_running_command_sends_keepalives_and_only_its_own_channel_cancels_it() {
    let mut bus = bus();
    assert_eq!(bus.send(1, CANCEL, &[]), NOTHING);
    bus.send(1, CBOR, &[4]);
    let mut request = bus.transport.take_request().unwrap();
    assert_eq!(bus.wait(50), packets(1, KEEPALIVE, &[1]));
    bus.transport.set_keepalive(Keepalive::UserPresenceNeeded);
    assert_eq!(bus.wait(0), packets(1, KEEPALIVE, &[2]));
    assert_eq!(bus.send(2, PING, &[]), error(2, BUSY));
    assert_eq!(
        bus.send(BROADCAST, INIT, b"a nonce!"),
        init_reply(BROADCAST, 3)
    );
    assert_eq!(
        (bus.send(2, CANCEL, &[]), bus.transport.is_cancelled()),
        (vec![], false)
    );
    assert_eq!(
        (bus.send(1, CANCEL, &[]), bus.transport.is_cancelled()),
        (vec![], true)
    );
    request.buffer()[0] = KEEPALIVE_CANCEL;
    bus.transport.respond(request, 1);
    assert_eq!(bus.wait(0), packets(1, CBOR, &[KEEPALIVE_CANCEL]));
    echoes(&mut bus, 2, 1);
}

#[test]
fn u2f_gets_no_keepalives() {
    let mut bus = bus();
    bus.send(1, MSG, &[0, 3, 0, 0]);
    let _running = bus.transport.take_request().unwrap();
    assert_eq!(bus.wait(1000), NOTHING);
}

#[test]
fn a_lock_keeps_others_out_until_it_lapses_and_a_wink_is_passed_on_once() {
    let mut bus = bus();
    assert_eq!(bus.send(1, LOCK, &[2]), packets(1, LOCK, &[]));
    assert_eq!(bus.send(2, WINK, &[]), error(2, BUSY));
    echoes(&mut bus, 1, 1);
    bus.wait(2000);
    assert_eq!(bus.send(2, WINK, &[]), packets(2, WINK, &[]));
    assert_eq!(
        [bus.transport.take_wink(), bus.transport.take_wink()],
        [true, false]
    );
}

#[test]
fn during_a_lock_only_its_holder_gets_an_answer_to_init() {
    let mut bus = bus();
    bus.send(1, LOCK, &[2]);
    for (channel, code) in [(BROADCAST, BUSY), (2, BUSY), (3, INVALID_CHANNEL)] {
        assert_eq!(bus.send(channel, INIT, b"a nonce!"), error(channel, code));
    }
    assert_eq!(bus.send(1, INIT, b"a nonce!"), init_reply(1, 1));
    bus.wait(2000);
    assert_eq!(
        bus.send(BROADCAST, INIT, b"a nonce!"),
        init_reply(BROADCAST, 3)
    );
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Interruption {
    Init,
    BusReset,
    Cancel,
}

/// A host that interrupts at one checkpoint, and pings at that one and every later one.
struct Meddler<'a> {
    bus: &'a mut Bus<'static>,
    interruption: Interruption,
    checkpoints_left: isize,
    heard: Vec<Report>,
}

impl Link for Meddler<'_> {
    fn checkpoint(&mut self, _: Activity) -> Result<(), Cancelled> {
        self.checkpoints_left -= 1;
        match (self.checkpoints_left, self.interruption) {
            (1.., _) => return Ok(()),
            (0, Interruption::Init) => self.heard.extend(self.bus.send(1, INIT, b"a nonce!")),
            (0, Interruption::Cancel) => self.heard.extend(self.bus.send(1, CANCEL, &[])),
            (0, Interruption::BusReset) => self.bus.transport.abort(),
            _ => {}
        }
        for (channel, len) in [(1, 0), (2, 57), (1, 58), (2, MESSAGE_LEN)] {
            assert_eq!(
                self.bus.send(channel, PING, &vec![0; len]),
                error(channel, BUSY)
            );
        }
        assert!(self.bus.transport.is_cancelled());
        Err(Cancelled)
    }
}

#[test]
fn no_interruption_at_any_checkpoint_lets_a_ping_read_the_buffer() {
    let (mut key, rp_id) = (
        Key::new(0),
        Ceremony {
            algorithm: -65644,
            ..Ceremony::at("a")
        },
    );
    let id = key.register(&rp_id).unwrap().id;
    let request = [vec![GET_ASSERTION], encode(&rp_id.listing(&id).login())].concat();
    for interruption in [
        Interruption::Init,
        Interruption::BusReset,
        Interruption::Cancel,
    ] {
        for checkpoint in 1.. {
            let (mut bus, mut key) = (bus(), Key::on(key.flash.snapshot(), 0));
            bus.send(1, CBOR, &request);
            let mut running = bus.transport.take_request().unwrap();
            let mut host = Meddler {
                bus: &mut bus,
                interruption,
                checkpoints_left: checkpoint,
                heard: vec![],
            };
            let len = key.run(Some(&mut host), |key, on| key.answer(on, &mut running));
            if host.checkpoints_left > 0 {
                assert!(checkpoint > 15 && len > 2420);
                break;
            }
            // A cancel that comes during the counter's tick, after the press, is too late.
            let response = running.buffer()[..len].to_vec();
            assert!(response == [KEEPALIVE_CANCEL] || key.world().presses == 1);
            let mut heard = host.heard;
            bus.transport.respond(running, len);
            heard.extend(bus.wait(0));
            let expected = match interruption {
                Interruption::Init => init_reply(1, 1),
                Interruption::BusReset => vec![],
                Interruption::Cancel => packets(1, CBOR, &response),
            };
            assert_eq!(heard, expected, "{interruption:?} at {checkpoint}");
            for len in [checkpoint as usize, 0, 57, 58, MESSAGE_LEN] {
                echoes(&mut bus, 2, len);
            }
            bus.send(2, CBOR, &[4]);
            assert_eq!(
                bus.transport.take_request().unwrap().buffer()[1..],
                [0; MESSAGE_LEN - 1]
            );
        }
    }
}
