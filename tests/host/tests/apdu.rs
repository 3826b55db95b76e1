//! The APDU layer of NFC, and how it shares the message buffer with USB. The tests stand in for the
//! authenticator.

use nestkey_ctaphid::{MESSAGE_LEN, Protocol, Request};
use nestkey_host_tests::hid::{CBOR, ERROR, INIT, LOCK, PING, packets};
use nestkey_host_tests::nfc::*;

const CHAINED: [u8; 4] = [0x90, 0x10, 0, 0];
const POLLING: [u8; 4] = [0x80, 0x10, 0x80, 0];
const POLL: &[u8] = &[0x80, 0x11, 0, 0, 0];
const GET_RESPONSE: &[u8] = &[0x00, 0xC0, 0, 0, 0];
const KEEPALIVE: &[u8] = &[0x01, 0x91, 0x00];
const BUSY: &[u8] = &[0x06, 0x90, 0x00];
const WRONG_LENGTH: [u8; 2] = [0x67, 0x00];
const NOT_NOW: [u8; 2] = [0x69, 0x85];
const SCRATCH: u8 = 0x5E;

fn field() -> Field<'static> {
    Field::new(Box::leak(Box::new([0; MESSAGE_LEN])))
}

fn pattern(len: usize) -> Vec<u8> {
    (0..len).map(|at| (at % 251) as u8).collect()
}

fn start<'b>(it: &mut Field<'b>, apdu: &[u8]) -> Request<'b> {
    assert_eq!(it.send(apdu), None);
    it.applet.take_request().unwrap()
}

fn finish<'b>(it: &mut Field<'b>, mut request: Request<'b>, response: &[u8]) -> Option<Vec<u8>> {
    request.buffer().fill(SCRATCH);
    request.buffer()[..response.len()].copy_from_slice(response);
    (it.applet).respond(
        request,
        response.len(),
        &mut it.bus.transport,
        it.bus.now_ms,
    );
    it.wait(0)
}

fn run(it: &mut Field, apdu: &[u8], response: &[u8]) -> Vec<u8> {
    let request = start(it, apdu);
    finish(it, request, response).unwrap()
}

fn assert_usb_is_busy(it: &mut Field) {
    assert_eq!(it.bus.send(1, PING, b"?"), packets(1, ERROR, &[0x06]));
}

/// USB has the buffer, with nothing in it, and then NFC can have it again.
fn assert_is_free(it: &mut Field) {
    it.bus.send(1, CBOR, &[4]);
    let mut request = it.bus.transport.take_request().unwrap();
    assert!(request.buffer()[1..].iter().all(|&byte| byte == 0));
    it.bus.transport.respond(request, 1);
    it.bus.wait(0);
    it.applet.take_departure();
    it.enter();
    assert_eq!(run(it, &short(MSG, &[4]), &[0]), [0, 0x90, 0]);
}

#[test]
fn only_the_fido_applet_is_selected_and_nothing_works_before_that() {
    let mut it = field();
    assert_eq!(it.send(&[0x80, 0x12, 1, 0]).unwrap(), OK);
    let aid = &SELECT[5..];
    for other in [
        &aid[..7],
        &[aid, &[0]].concat(),
        b"\xd2\x76\x00\x00\x85\x01\x01\x00",
    ] {
        assert_eq!(
            it.send(&short([0, 0xA4, 4, 0], other)).unwrap(),
            [0x6A, 0x82]
        );
    }
    for apdu in [&short(MSG, &[4])[..], &[0, 3, 0, 0], POLL, GET_RESPONSE] {
        assert_eq!(it.send(apdu).unwrap(), NOT_NOW);
    }
    assert_eq!(it.send(&[SELECT, &[0]].concat()).unwrap(), SELECTED);
    it.applet.offer_u2f(false);
    assert_eq!(
        it.send(&extended([0, 0xA4, 4, 0], aid)).unwrap(),
        b"FIDO_2_0\x90\x00"
    );
    it.leave();
    assert_eq!(it.send(&short(MSG, &[4])).unwrap(), NOT_NOW);
}

#[test]
fn a_bad_command_gets_its_status_and_drops_the_message() {
    let mut it = field();
    for (apdu, status) in [
        (&[0x80, 0x10][..], WRONG_LENGTH),
        (&[0x80, 0x10, 0, 0, 3, 4, 4], WRONG_LENGTH),
        (&[0x80, 0x10, 0, 0, 1, 4, 0, 0], WRONG_LENGTH),
        (&[0x80, 0x10, 0, 0, 0, 0, 1, 4, 0], WRONG_LENGTH),
        (&[0x80, 0x10, 0, 0, 0, 0xFF, 0xFF, 4], WRONG_LENGTH),
        (&[0x80, 0x13, 0, 0], [0x6D, 0x00]),
        (&[0x00, 0x10, 0, 0, 1, 4], [0x6D, 0x00]),
        (&[0x81, 0x10, 0, 0, 1, 4], [0x6E, 0x00]),
        (&[0x80, 0x12, 2, 0], [0x6A, 0x86]),
        (&[0x10, 0xC0, 0, 0], [0x68, 0x84]),
        (&[0x00, 0xA4, 0, 0, 2, 0x3F, 0], [0x6A, 0x82]),
        (POLL, NOT_NOW),
        (GET_RESPONSE, NOT_NOW),
    ] {
        it.send(&short(CHAINED, &[SCRATCH; 9])).unwrap();
        assert_eq!(it.send(apdu).unwrap(), status, "{apdu:x?}");
        assert_is_free(&mut it);
    }
    assert_eq!(it.send(&MSG).unwrap(), WRONG_LENGTH);
    assert_is_free(&mut it);
}

#[test]
fn a_request_comes_whole_in_either_form_up_to_the_buffers_size() {
    let mut it = field();
    for len in [1, 240, 255, 256, 481, MESSAGE_LEN, MESSAGE_LEN + 1] {
        let message = pattern(len);
        let (most, last) = message.split_at((len - 1) / 240 * 240);
        let chain = most.chunks(240).map(|piece| short(CHAINED, piece));
        for (pieces, last) in [
            (chain.collect(), [short(MSG, last), vec![0]].concat()),
            (vec![], extended(MSG, &message)),
            (vec![], [extended(MSG, &message), vec![0, 0]].concat()),
        ] {
            for piece in pieces {
                assert_eq!(it.send(&piece).unwrap(), OK);
            }
            if len > MESSAGE_LEN {
                assert_eq!(it.send(&last).unwrap(), WRONG_LENGTH);
            } else {
                let request = start(&mut it, &last);
                assert_eq!(
                    (request.protocol(), request.message()),
                    (Protocol::Ctap2, &message[..])
                );
                finish(&mut it, request, &[0]);
            }
            assert_is_free(&mut it);
        }
    }
}

#[test]
fn a_short_command_gets_its_response_in_pieces_and_an_extended_one_at_once() {
    let mut it = field();
    for len in [1, 255, 256, 257, 512, 513, MESSAGE_LEN] {
        let response = pattern(len);
        assert_eq!(
            run(&mut it, &extended(MSG, &[4]), &response),
            [&response[..], &OK].concat()
        );
        for class in [0x00, 0x80] {
            let (mut got, mut piece) = (vec![], run(&mut it, &short(MSG, &[4]), &response));
            while let [ref data @ .., 0x61, left] = piece[..] {
                got.extend(data);
                assert_eq!((data.len(), left), (256, (len - got.len()).min(256) as u8));
                assert_usb_is_busy(&mut it);
                piece = it.send(&[class, 0xC0, 0, 0, left]).unwrap();
            }
            assert_eq!([got, piece].concat(), [&response[..], &OK].concat());
            assert_eq!(it.send(GET_RESPONSE).unwrap(), NOT_NOW);
        }
    }
}

#[test]
fn no_response_is_longer_than_its_le() {
    let mut it = field();
    assert_eq!(
        run(&mut it, &[0x80, 0x10, 0, 0, 1, 4, 2], &pattern(9)),
        [0, 1, 0x61, 7]
    );
    assert_eq!(
        it.send(&[0, 0xC0, 0, 0, 0, 0, 3]).unwrap(),
        [2, 3, 4, 0x61, 4]
    );
    assert_eq!(
        it.send(&[0, 0xC0, 0, 0, 200]).unwrap(),
        [5, 6, 7, 8, 0x90, 0]
    );
}

#[test]
fn u2f_comes_as_it_does_over_usb_and_keeps_its_own_status() {
    let mut it = field();
    for le in [&[][..], &[0], &[0, 0], &[0, 0, 0], &[0, 0, 0, 0, 0]] {
        let request = start(&mut it, &[&[0, 3, 0, 0], le].concat());
        assert_eq!(
            (request.protocol(), request.message()),
            (Protocol::U2f, &[0, 3, 0, 0, 0, 0, 0][..])
        );
        assert_eq!(finish(&mut it, request, &NOT_NOW).unwrap(), NOT_NOW);
    }
    let data = pattern(300);
    it.send(&short([0x10, 2, 3, 0], &data[..240])).unwrap();
    let request = start(&mut it, &short([0, 2, 3, 0], &data[240..]));
    assert_eq!(request.message(), extended([0, 2, 3, 0], &data));
    let first = finish(&mut it, request, &[&data[..], &OK].concat()).unwrap();
    assert_eq!(first, [&data[..256], &[0x61, 44]].concat());
    assert_eq!(it.send(GET_RESPONSE).unwrap(), [&data[256..], &OK].concat());
}

#[test]
fn only_a_client_that_polls_gets_keepalives_and_it_can_cancel() {
    let mut it = field();
    let request = start(&mut it, &short(MSG, &[4]));
    assert_eq!((it.applet.deadline_ms(), it.wait(60_000)), (None, None));
    finish(&mut it, request, &[0]).unwrap();

    let request = start(&mut it, &short(POLLING, &[4]));
    assert_eq!(it.applet.deadline_ms(), Some(it.bus.now_ms + 500));
    assert_eq!(it.wait(500).unwrap(), KEEPALIVE);
    assert_eq!(
        (it.send(POLL), it.wait(500).unwrap()),
        (None, KEEPALIVE.to_vec())
    );
    assert_eq!(finish(&mut it, request, &[0, 7]), None);
    assert_eq!(it.send(POLL).unwrap(), [0, 7, 0x90, 0]);

    let request = start(&mut it, &short(POLLING, &[4]));
    it.wait(500).unwrap();
    assert!(!it.applet.is_cancelled());
    assert_eq!(it.send(&[0x80, 0x11, 0x11, 0, 0]), None);
    assert!(it.applet.is_cancelled());
    assert_eq!(finish(&mut it, request, &[0x2D]).unwrap(), [0x2D, 0x90, 0]);
    assert_is_free(&mut it);
}

#[test]
fn nfc_is_told_to_wait_while_usb_has_the_buffer_or_the_lock() {
    let mut it = field();
    let assert_busy = |it: &mut Field| {
        assert_eq!(it.send(SELECT).unwrap(), SELECTED);
        assert_eq!(it.send(&short(CHAINED, &[1; 200])).unwrap(), OK);
        assert_eq!(it.send(&short(MSG, &[1])).unwrap(), BUSY);
        for apdu in [&[0, 3, 0, 0], GET_RESPONSE, &[0x80, 0x11, 0x11, 0]] {
            assert_eq!(it.send(apdu).unwrap(), NOT_NOW);
        }
        it.leave();
        it.enter();
    };
    let reports = packets(1, CBOR, &pattern(100));
    it.bus.send_reports(&reports[..1]);
    assert_busy(&mut it);
    it.bus.send_reports(&reports[1..]);
    assert_busy(&mut it);
    let request = it.bus.transport.take_request().unwrap();
    assert_busy(&mut it);
    assert!(!it.bus.transport.is_cancelled());
    it.bus.transport.respond(request, 100);
    assert_busy(&mut it);

    // The end of a request whose start found the key busy is no request.
    it.send(&short(CHAINED, &[1])).unwrap();
    assert_eq!(it.bus.wait(0), reports);
    assert_eq!(it.send(&short(MSG, &[4])).unwrap(), BUSY);

    it.bus.send(1, LOCK, &[1]);
    assert_busy(&mut it);
    it.wait(1000);
    assert_is_free(&mut it);
}

#[test]
fn usb_is_told_to_wait_while_nfc_has_the_buffer_and_cannot_disturb_it() {
    let mut it = field();
    it.bus
        .send(1, PING, b"so that channel 1 was the last to be served");
    let disturb = |it: &mut Field| {
        assert_usb_is_busy(it);
        assert_eq!(
            it.bus.send_reports(&packets(1, PING, &[9; 100])[1..]),
            [[0; 64]; 0]
        );
        assert_eq!(it.bus.send(1, INIT, &[0; 8]).len(), 1);
        it.bus.transport.abort();
        assert!(it.bus.transport.take_request().is_none());
        assert_usb_is_busy(it);
    };
    it.send(&short(CHAINED, &[1, 2])).unwrap();
    disturb(&mut it);
    let request = start(&mut it, &short(MSG, &[3]));
    disturb(&mut it);
    assert!(request.message() == [1, 2, 3] && !it.applet.is_cancelled());
    finish(&mut it, request, &pattern(257));
    disturb(&mut it);
    assert_eq!(it.send(GET_RESPONSE).unwrap(), [5, 0x90, 0]);
    assert_is_free(&mut it);
}

#[test]
fn a_reader_that_pauses_for_two_seconds_loses_the_buffer() {
    let mut it = field();
    let pause = |it: &mut Field| {
        assert_eq!(it.applet.deadline_ms(), Some(it.bus.now_ms + 2000));
        it.wait(1999);
        assert_usb_is_busy(it);
        it.wait(1);
        assert_eq!(it.bus.send(1, PING, b"?"), packets(1, PING, b"?"));
    };
    it.send(&short(CHAINED, &[SCRATCH; 9])).unwrap();
    pause(&mut it);
    assert_eq!(it.send(&short(MSG, &[4])).unwrap(), [0x05, 0x90, 0]);
    run(&mut it, &short(MSG, &[4]), &pattern(600));
    pause(&mut it);
    assert_eq!(it.send(GET_RESPONSE).unwrap(), NOT_NOW);
    assert_is_free(&mut it);
}

#[test]
fn a_reader_that_never_pauses_keeps_usb_waiting_for_five_seconds() {
    let trickles_in = short(CHAINED, &[SCRATCH]);
    for (step, answers) in [(&trickles_in[..], false), (&[0, 0xC0, 0, 0, 1], true)] {
        let mut it = field();
        if answers {
            run(&mut it, &short(MSG, &[4]), &pattern(600));
        }
        for _ in 0..=50 {
            it.send(step).unwrap();
            assert_usb_is_busy(&mut it);
            it.bus.now_ms += 100;
        }
        it.send(step).unwrap();
        assert_eq!(it.bus.send(1, PING, b"?"), packets(1, PING, b"?"));
        it.send(SELECT).unwrap();
        // USB keeps its turn for as long as it has work.
        for _ in 0..20 {
            assert_eq!(it.bus.send(1, PING, b"?"), packets(1, PING, b"?"));
            it.wait(999);
            assert_eq!(it.send(&short(MSG, &[4])).unwrap(), BUSY);
        }
        it.wait(1);
        assert_eq!(run(&mut it, &short(MSG, &[4]), &[0]), [0, 0x90, 0]);
    }
}

#[test]
fn a_host_that_asks_seldom_or_is_served_in_between_takes_nothing_from_a_reader() {
    let mut it = field();
    for _ in 0..20 {
        it.send(&short(CHAINED, &[1])).unwrap();
        assert_usb_is_busy(&mut it);
        it.wait(1000);
    }
    for _ in 0..100 {
        let request = start(&mut it, &short(MSG, &[4]));
        assert_usb_is_busy(&mut it);
        it.wait(100);
        assert_eq!(finish(&mut it, request, &[0]).unwrap(), [0, 0x90, 0]);
        assert_eq!(it.bus.send(1, PING, b"?"), packets(1, PING, b"?"));
    }
}

#[test]
fn a_command_that_outlives_its_tap_keeps_the_buffer_and_gets_nothing_of_the_next() {
    let mut it = field();
    let request = start(&mut it, &short(MSG, &[4]));
    it.leave();
    it.enter();
    assert!(it.applet.is_cancelled() && !it.applet.take_tap(0));
    assert_usb_is_busy(&mut it);
    assert_eq!(it.send(&short(MSG, &[4])).unwrap(), BUSY);
    assert_eq!(finish(&mut it, request, &[0; 9]), None);
    assert_eq!(it.send(POLL).unwrap(), NOT_NOW);

    assert_eq!(it.send(&short(MSG, &[4])), None);
    assert!(it.applet.take_request().is_none() && it.applet.take_departure());
    let request = it.applet.take_request().unwrap();
    assert!(it.applet.take_tap(0));
    finish(&mut it, request, &[0]);
    assert_is_free(&mut it);
}

#[test]
fn selecting_again_does_not_renew_a_tap() {
    let mut it = field();
    for expected in [true, false] {
        it.enter();
        let request = start(&mut it, &short(MSG, &[4]));
        assert_eq!(it.applet.take_tap(0), expected);
        finish(&mut it, request, &[0]);
        it.send(&[0x80, 0x12, 1, 0]).unwrap();
    }
}
