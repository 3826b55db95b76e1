//! Any frames at any times. The card keeps to the reader's frame size and waiting time, sends no
//! scratch, and gives the buffer back.

#![no_main]

use nestkey_ctaphid::MESSAGE_LEN;
use nestkey_host_tests::hid::{PING, packets};
use nestkey_host_tests::nfc::{MSG, Radio, SELECT, SELECTED, extended};
use nestkey_nfc::Step;

const SCRATCH: u8 = 0x5E;
const FRAME_SIZES: [usize; 9] = [16, 24, 32, 40, 48, 64, 96, 128, 256];

libfuzzer_sys::fuzz_target!(|steps: Vec<(u8, u8, [u8; 8])>| {
    let mut buffer = [0; MESSAGE_LEN];
    let (mut it, mut running, mut frame_size) = (Radio::new(&mut buffer), None, 0);
    for (action, amount, raw) in steps {
        let (len, information) = (usize::from(amount), 0x02 | raw[0] & 0x11);
        let frame = match action % 14 {
            0 => Some(raw[..len % 9].to_vec()),
            1 => Some(vec![0xE0, amount]),
            2 => Some([&[0x02], SELECT].concat()),
            3 => Some([vec![information], extended(MSG, &vec![1; len])].concat()),
            4 => Some([&[information], &raw[1..][..len % 8]].concat()),
            5 => Some([vec![information], vec![1; len]].concat()),
            6..=8 => Some(vec![0xA2 | amount & 0x11]),
            9 => Some(vec![0xF2, 0x01]),
            10 if amount < 32 => {
                it.leave();
                None
            }
            10 | 11 => None,
            _ => {
                let applet = it.card.applet();
                applet.take_departure();
                if let Some(mut request) = applet.take_request() {
                    request.buffer().fill(SCRATCH);
                    running = Some(request);
                } else if let Some(mut request) = running.take() {
                    request.buffer()[..29 * len].fill(2);
                    applet.respond(request, 29 * len, &mut it.bus.transport, it.bus.now_ms);
                }
                None
            }
        };
        let sent = match &frame {
            Some(frame) => it.send(frame),
            None => it.wait(u64::from(raw[0]) << (raw[1] % 5)),
        };
        if let (Some([0xE0, parameter]), Some(_)) = (frame.as_deref(), &sent) {
            frame_size = FRAME_SIZES[usize::from(parameter >> 4).min(8)];
        }
        if let Some(sent) = sent {
            assert!(sent.len() + 2 <= frame_size);
            // One such byte may be a count of what is left.
            assert!(sent.iter().filter(|&&byte| byte == SCRATCH).count() < 2);
        }
        let now_ms = it.bus.now_ms;
        let wait_ms = it.card.deadline_ms().map(|due| due.saturating_sub(now_ms));
        assert!(wait_ms != Some(0) && (it.step != Step::Wait || wait_ms.unwrap() <= 25));
    }
    let applet = it.card.applet();
    applet.take_departure();
    if let Some(request) = running.or_else(|| applet.take_request()) {
        applet.respond(request, 0, &mut it.bus.transport, it.bus.now_ms);
    }
    it.wait(2000);
    assert_eq!(it.bus.send(1, PING, b"alive"), packets(1, PING, b"alive"));
    it.leave();
    it.send(&[0xE0, 0x80]).unwrap();
    assert_eq!(
        it.send(&[&[0x02], SELECT].concat()).unwrap()[1..],
        *SELECTED
    );
});
