//! ISO-DEP, against a reader that follows ISO 14443-4's rules for readers. The tests stand in for the
//! authenticator.

use fastrand::Rng;
use nestkey_ctaphid::MESSAGE_LEN;
use nestkey_host_tests::hid::{PING, packets};
use nestkey_host_tests::nfc::*;
use nestkey_nfc::Step;

const RATS: &[u8] = &[0xE0, 0x80];
const ATS: &[u8] = &[0x05, 0x78, 0x80, 0x80, 0x00];
const WTX: &[u8] = &[0xF2, 0x01];
const DESELECT: &[u8] = &[0xC2];
const FRAME_SIZES: [usize; 10] = [16, 24, 32, 40, 48, 64, 96, 128, 256, 256];

fn radio() -> Radio<'static> {
    Radio::new(Box::leak(Box::new([0; MESSAGE_LEN])))
}

fn block(first: u8, bytes: &[u8]) -> Vec<u8> {
    [&[first], bytes].concat()
}

/// The reader's next block has the number 1.
fn selected() -> Radio<'static> {
    let mut it = radio();
    assert_eq!(it.send(RATS).unwrap(), ATS);
    assert_eq!(
        it.send(&block(0x02, SELECT)).unwrap(),
        block(0x02, SELECTED)
    );
    it
}

/// Answers a request with itself, and says whether a tap came with it.
fn echo(it: &mut Radio) -> Option<bool> {
    let applet = it.card.applet();
    applet.take_departure();
    let request = applet.take_request()?;
    let (len, tapped) = (request.message().len(), applet.take_tap(it.bus.now_ms));
    applet.respond(request, len, &mut it.bus.transport, it.bus.now_ms);
    Some(tapped)
}

fn usb_works(it: &mut Radio) -> bool {
    it.bus.send(1, PING, b"?") == packets(1, PING, b"?")
}

/// A reader whose frames, and the card's, are lost now and then.
struct Reader {
    radio: Radio<'static>,
    rng: Rng,
    frame_size: usize,
    number: u8,
    /// The field goes after this many more frames.
    frames_left: usize,
    losses_in_a_row: u8,
    commands_run: usize,
}

impl Reader {
    fn new(index: usize, seed: u64) -> Self {
        let mut reader = Self {
            radio: radio(),
            rng: Rng::with_seed(seed),
            frame_size: FRAME_SIZES[index],
            number: 0,
            frames_left: 0,
            losses_in_a_row: 0,
            commands_run: 0,
        };
        reader.tap(index);
        reader
    }

    fn tap(&mut self, index: usize) {
        (self.number, self.frames_left) = (0, usize::MAX);
        assert_eq!(self.radio.send(&[0xE0, (index as u8) << 4]).unwrap(), ATS);
        assert_eq!(self.exchange(SELECT).unwrap(), SELECTED);
    }

    /// Waits one waiting time for the card's frame. The command ends at a moment of its own.
    fn trade(&mut self, frame: &[u8]) -> Option<Vec<u8>> {
        let fate = if self.losses_in_a_row < 3 {
            self.rng.u8(..8)
        } else {
            u8::MAX
        };
        let mut answer = (fate != 0).then(|| self.radio.send(frame)).flatten();
        for _ in 0..77 {
            if answer.is_some() && fate != 1 {
                self.losses_in_a_row = 0;
                return answer;
            }
            if self.rng.u8(..60) == 0 && echo(&mut self.radio).is_some() {
                self.commands_run += 1;
            }
            answer = self.radio.wait(1);
        }
        assert!(fate <= 1, "the card was silent");
        self.losses_in_a_row += 1;
        None
    }

    /// `None` if the field went.
    fn exchange(&mut self, apdu: &[u8]) -> Option<Vec<u8>> {
        let mut pieces = apdu.chunks(self.rng.usize(1..=253)).peekable();
        let mut next_block = |number: u8| {
            let piece = pieces.next().unwrap();
            block(
                if pieces.peek().is_some() { 0x12 } else { 0x02 } | number,
                piece,
            )
        };
        let mut sent = next_block(self.number);
        let (mut frame, mut response) = (sent.clone(), vec![]);
        loop {
            self.frames_left = self.frames_left.checked_sub(1)?;
            let answer = self.trade(&frame).unwrap_or_default();
            assert!(answer.len() + 2 <= self.frame_size);
            frame = match answer[..] {
                // Rules 4 and 5.
                [] if response.is_empty() => vec![0xB2 | self.number],
                [] => vec![0xA2 | self.number],
                [0xF2, 1] => answer,
                // Rules 6 and 7.
                [ack @ (0xA2 | 0xA3)] => {
                    if ack & 1 == self.number {
                        self.number ^= 1;
                        sent = next_block(self.number);
                    }
                    sent.clone()
                }
                [first, ref bytes @ ..] => {
                    assert_eq!(first & !0x10, 0x02 | self.number);
                    self.number ^= 1;
                    response.extend(bytes);
                    if first & 0x10 == 0 {
                        return Some(response);
                    }
                    vec![0xA2 | self.number]
                }
            };
        }
    }

    fn check_echo(&mut self, len: usize) -> Option<()> {
        let message: Vec<_> = (0..len).map(|_| self.rng.u8(..)).collect();
        let before = self.commands_run;
        let response = self.exchange(&extended(MSG, &message))?;
        assert!(response == [&message[..], &OK].concat() && self.commands_run == before + 1);
        Some(())
    }
}

#[test]
fn messages_cross_whole_and_run_once_at_every_frame_size_though_frames_are_lost() {
    for (index, size) in FRAME_SIZES.into_iter().enumerate() {
        let mut reader = Reader::new(index, index as u64);
        for len in (1..3 * size).chain([MESSAGE_LEN]) {
            reader.check_echo(len).unwrap();
        }
    }
}

#[test]
fn losing_the_field_at_any_frame_frees_a_wiped_buffer_and_the_next_tap_works() {
    for frames in 0.. {
        let mut reader = Reader::new(5, 1);
        reader.frames_left = frames;
        let finished = reader.check_echo(1000).is_some();
        reader.radio.leave();
        let usb = &mut reader.radio.bus.transport;
        let buffer = usb.lend_buffer(0).unwrap();
        assert!(buffer.iter().all(|&byte| byte == 0));
        usb.return_buffer(buffer);
        reader.tap(5);
        reader.check_echo(300).unwrap();
        if finished {
            assert!(frames > 20);
            break;
        }
    }
}

#[test]
fn activation_takes_rats_first_and_pps_only_next() {
    let mut it = radio();
    for frame in [&[0x50, 0x00][..], &block(0x02, SELECT), &[0xE0, 0x8F], &[]] {
        assert_eq!((it.send(frame), it.step), (None, Step::Sleep));
    }
    assert_eq!(it.send(RATS).unwrap(), ATS);
    for frame in [RATS, &[0xD0, 0x11, 0x05]] {
        assert_eq!((it.send(frame), it.step), (None, Step::Listen));
    }
    assert_eq!(it.send(&[0xD0, 0x11, 0x00]).unwrap(), [0xD0]);
    assert_eq!(it.send(&[0xD0, 0x11, 0x00]), None);
}

#[test]
fn a_frame_that_breaks_the_rules_is_ignored() {
    let mut it = selected();
    let with_cid_or_nad = [
        &[0x0B, 0, 0, 0, 0, 0][..],
        &[0x07, 0, 0, 0, 0, 0],
        &[0xCA, 0],
    ];
    let others = [
        &[][..],
        &[0x03; 255],
        &[0xA3],
        &[0xB2, 0],
        WTX,
        &[0xC2, 0],
        &[0x43],
    ];
    for frame in with_cid_or_nad.into_iter().chain(others) {
        assert_eq!(
            (it.send(frame), it.step),
            (None, Step::Listen),
            "{frame:x?}"
        );
    }
    assert_eq!(it.send(&[0xB2]).unwrap(), block(0x02, SELECTED));
}

#[test]
fn a_running_command_asks_for_time_every_25_ms_and_its_response_goes_at_once() {
    let mut it = selected();
    assert_eq!(it.send(&block(0x03, &short(MSG, &[4]))), None);
    for _ in 0..1000 {
        assert_eq!(it.card.deadline_ms(), Some(it.bus.now_ms + 25));
        assert_eq!((it.wait(24), it.step), (None, Step::Wait));
        assert_eq!(it.wait(1).unwrap(), WTX);
        assert_eq!(it.send(WTX), None);
    }
    echo(&mut it);
    assert_eq!(it.wait(0).unwrap(), [0x03, 4, 0x90, 0]);
}

#[test]
fn a_reader_that_keeps_checking_for_the_card_does_not_keep_usb_waiting() {
    let mut it = selected();
    it.send(&block(0x03, &short(MSG, &[4])));
    echo(&mut it);
    let last = it.wait(0).unwrap();
    it.wait(399);
    assert_eq!(it.send(&[0xB2]).unwrap(), [0xA3]);
    assert_eq!(it.send(&[0xB3]).unwrap(), last);
    assert!(!usb_works(&mut it));
    assert_eq!(it.card.deadline_ms(), Some(400));
    it.wait(1);
    assert!(usb_works(&mut it));
    assert_eq!(it.send(&[0xB3]).unwrap(), [0x03, 0x6F, 0x00]);
    assert_eq!(it.send(&[0x02]).unwrap(), [0x02]);
    assert_eq!(it.send(&[0xB2]).unwrap(), [0x02]);
    assert_eq!(
        it.send(&block(0x03, SELECT)).unwrap(),
        block(0x03, SELECTED)
    );
}

#[test]
fn deselecting_ends_the_selection_and_only_a_new_field_is_a_new_tap() {
    let mut it = selected();
    for (leaves_field, tapped) in [(false, true), (false, false), (true, true)] {
        assert_eq!(
            (it.send(DESELECT).unwrap(), it.step),
            (DESELECT.to_vec(), Step::Sleep)
        );
        assert!(usb_works(&mut it) && it.card.applet().take_departure());
        if leaves_field {
            it.leave();
        }
        it.send(RATS).unwrap();
        assert_eq!(
            it.send(&block(0x02, &short(MSG, &[4]))).unwrap(),
            [0x02, 0x69, 0x85]
        );
        it.send(&block(0x03, SELECT)).unwrap();
        it.send(&block(0x02, &short(MSG, &[4])));
        assert_eq!(echo(&mut it), Some(tapped));
    }
}
