//! Any APDUs at any times, beside USB. Neither transport sees the other's bytes or a command's
//! scratch, a tap is spent once, and nothing sticks.

#![no_main]

use nestkey_ctaphid::MESSAGE_LEN;
use nestkey_host_tests::hid::{PING, packets};
use nestkey_host_tests::nfc::{Field, MSG, SELECT, extended, short};

const SCRATCH: u8 = 0x5E;
const FROM_USB: u8 = 0x5D;
const FROM_NFC: u8 = 0x5C;
const TO_NFC: u8 = 0x5B;
const HEADERS: [[u8; 4]; 9] = [
    MSG,
    [0x80, 0x10, 0x80, 0],
    [0x90, 0x10, 0, 0],
    [0x80, 0x11, 0, 0],
    [0x80, 0x11, 0x11, 0],
    [0x80, 0x12, 1, 0],
    [0x00, 0xC0, 0, 0],
    [0x00, 0x02, 3, 0],
    [0x10, 0x02, 3, 0],
];

/// One or two such bytes may be a length or a status.
fn shows(bytes: &[u8], marks: &[u8]) -> bool {
    bytes.iter().filter(|byte| marks.contains(byte)).count() > 2
}

libfuzzer_sys::fuzz_target!(|steps: Vec<(u8, u8, [u8; 9])>| {
    let mut buffer = [0; MESSAGE_LEN];
    let (mut it, mut running, mut tapped) = (Field::new(&mut buffer), None, true);
    for (action, amount, raw) in steps {
        let (header, len) = (HEADERS[usize::from(raw[0]) % 9], usize::from(amount));
        let response = match action % 12 {
            0 => it.send(&raw[..len % 10]),
            1 | 2 => it.send(&short(header, &vec![FROM_NFC; len])),
            3 => it.send(&extended(header, &vec![FROM_NFC; 31 * len])),
            4 => it.send(&[&header[..], &raw[1..][..len % 9]].concat()),
            5 => it.send(SELECT),
            6 => it.wait(10 * u64::from(amount)),
            7 => {
                it.leave();
                it.enter();
                tapped = true;
                None
            }
            8 => {
                let reports = packets(1, PING, &[FROM_USB; 100]);
                let sent = it.bus.send_reports(&reports[len % 2..][..1]);
                assert!(!shows(sent.as_flattened(), &[SCRATCH, FROM_NFC, TO_NFC]));
                None
            }
            _ => {
                it.applet.take_departure();
                if let Some(mut request) = it.applet.take_request() {
                    let len = request.message().len();
                    assert!(request.buffer()[len..].iter().all(|&byte| byte == 0));
                    assert!(!request.message().windows(50).any(|it| it == [FROM_USB; 50]));
                    request.buffer().fill(SCRATCH);
                    assert!(running.replace(request).is_none());
                } else if let Some(mut request) = running.take() {
                    let spent = it.applet.take_tap(it.bus.now_ms);
                    assert!(!spent || std::mem::take(&mut tapped));
                    request.buffer()[..29 * len].fill(TO_NFC);
                    (it.applet).respond(request, 29 * len, &mut it.bus.transport, it.bus.now_ms);
                }
                it.wait(0)
            }
        };
        assert!(!shows(
            &response.unwrap_or_default(),
            &[SCRATCH, FROM_USB, FROM_NFC]
        ));
    }
    it.applet.take_departure();
    if let Some(request) = running.or_else(|| it.applet.take_request()) {
        (it.applet).respond(request, 0, &mut it.bus.transport, it.bus.now_ms);
    }
    it.wait(2000);
    it.bus.wait(500);
    assert_eq!(it.bus.send(1, PING, b"alive"), packets(1, PING, b"alive"));
    it.enter();
    assert_eq!(it.send(&short(MSG, &[4])), None);
    assert_eq!(it.applet.take_request().unwrap().message(), [4]);
});
