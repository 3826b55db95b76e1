//! Any reports at any times. The transport never sticks, and a command's scratch never outlasts it.

#![no_main]

use nestkey_ctaphid::{MESSAGE_LEN, REPORT_LEN};
use nestkey_host_tests::hid::{Bus, PING, packets};

const SCRATCH: u8 = 0x5E;

libfuzzer_sys::fuzz_target!(|steps: Vec<(u8, u8, [u8; 3])>| {
    let mut buffer = [0; MESSAGE_LEN];
    let (mut bus, mut running) = (Bus::new(&mut buffer), None);
    for (action, amount, head) in steps {
        let channel = [0, 1, 1, 2, 3, u32::MAX][usize::from(amount) % 6];
        let sent = match action % 8 {
            0..=2 => {
                let mut report = [0; REPORT_LEN];
                report[..4].copy_from_slice(&channel.to_be_bytes());
                report[4..7].copy_from_slice(&head);
                bus.send_reports(&[report])
            }
            3 => {
                let len = usize::from(u16::from_be_bytes([head[1], head[2]])) % (MESSAGE_LEN + 1);
                bus.send(channel, head[0] & 0x7F, &vec![1; len])
            }
            4 => bus.wait(10 * u64::from(amount)),
            5 => {
                bus.transport.abort();
                continue;
            }
            _ => {
                if let Some(mut request) = bus.transport.take_request() {
                    let len = request.message().len();
                    assert!(!request.buffer()[len..].contains(&SCRATCH));
                    request.buffer().fill(SCRATCH);
                    running = Some(request);
                } else if let Some(mut request) = running.take() {
                    request.buffer()[..usize::from(amount)].fill(2);
                    bus.transport.respond(request, amount.into());
                }
                bus.wait(0)
            }
        };
        // One such byte may be a length or a channel.
        assert!(
            sent.iter()
                .all(|report| report.iter().filter(|&&byte| byte == SCRATCH).count() < 4)
        );
        assert!(sent.iter().all(|report| report[REPORT_LEN - 1] != SCRATCH));
    }
    if let Some(request) = running.or_else(|| bus.transport.take_request()) {
        bus.transport.respond(request, 0);
    }
    bus.wait(0);
    bus.wait(11_000);
    assert_eq!(bus.send(1, PING, b"alive"), packets(1, PING, b"alive"));
});
