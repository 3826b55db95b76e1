//! A whole port of the key to a new platform.
//!
//! Run it with `cargo run -p nestkey-authenticator --example port`. The board is pretended, and
//! each comment says what a real one does in its place.

use std::time::{Duration, Instant};

use nestkey_authenticator::{
    Activity, Authenticator, Cancelled, Clock, Config, Entropy, EntropyUnavailable, Firmware, Link,
    Platform, Tier, User,
};
use nestkey_ctaphid::{Keepalive, MESSAGE_LEN, REPORT_LEN, Report, Transport};
use nestkey_store::{LogStore, sim::SimFlash};

const AAGUID: [u8; 16] = *b"sixteen of yours";
static CONFIG: Config = Config::DEFAULT.with_aaguid(AAGUID);
const FIRMWARE: Firmware = Firmware {
    version: 1,
    board: "example",
    tier: Tier::Virtual,
};

/// The board's timer, noise source and button. It holds the time of power-up.
struct Board(Instant);

impl Clock for Board {
    fn now_ms(&mut self) -> u64 {
        self.0.elapsed().as_millis() as u64
    }
    fn sleep(&mut self, ms: u32) {
        std::thread::sleep(Duration::from_millis(ms.into()));
    }
}

impl Entropy for Board {
    fn fill(&mut self, bytes: &mut [u8]) -> Result<(), EntropyUnavailable> {
        getrandom::fill(bytes).or(Err(EntropyUnavailable))
    }
}

/// A real one blinks during a prompt, and reports only a press that began after the prompt did.
impl User for Board {
    fn begin_prompt(&mut self) {}
    fn pressed(&mut self) -> bool {
        true
    }
    fn end_prompt(&mut self) {}
}

/// CTAPHID over two queues, where a board has its USB endpoints.
struct Usb<'b> {
    transport: Transport<'b>,
    clock: Board,
    from_host: Option<Report>,
    to_host: Vec<Report>,
}

impl Usb<'_> {
    fn move_reports(&mut self) {
        let now_ms = self.clock.now_ms();
        if let Some(report) = self.from_host.take() {
            self.to_host.extend(self.transport.receive(&report, now_ms));
        }
        while let Some(report) = self.transport.transmit(now_ms) {
            self.to_host.push(report);
        }
    }
}

impl Link for Usb<'_> {
    fn checkpoint(&mut self, activity: Activity) -> Result<(), Cancelled> {
        self.transport.set_keepalive(match activity {
            Activity::Processing => Keepalive::Processing,
            Activity::UserPresenceNeeded => Keepalive::UserPresenceNeeded,
        });
        self.move_reports();
        match self.transport.is_cancelled() {
            true => Err(Cancelled),
            false => Ok(()),
        }
    }
}

#[cfg_attr(test, test)]
fn main() {
    // Any `NorFlash` does, with `REGION_LEN` bytes free from the given offset.
    let mut store = LogStore::new(SimFlash::new(), 0);
    store.mount(&mut || {});
    let mut key = Authenticator::with_config(FIRMWARE, &CONFIG);
    let (power_up, mut buffer) = (Instant::now(), [0; MESSAGE_LEN]);
    let mut usb = Usb {
        transport: Transport::new(&mut buffer, [0, 0, 1]),
        clock: Board(power_up),
        from_host: None,
        to_host: Vec::new(),
    };

    // The main loop, which on a board never ends. This host opens a channel and sends getInfo.
    let init: &[u8] = b"\xff\xff\xff\xff\x86\0\x08a nonce!";
    for sent in [init, b"\0\0\0\x01\x90\0\x01\x04"] {
        usb.from_host.insert([0; REPORT_LEN])[..sent.len()].copy_from_slice(sent);
        usb.move_reports();
        let request = usb.transport.take_request();
        let platform = &mut Platform {
            link: &mut usb,
            records: &mut store,
            entropy: &mut Board(power_up),
            clock: &mut Board(power_up),
            user: &mut Board(power_up),
        };
        key.idle(platform);
        if let Some(mut request) = request {
            let len = key.answer(platform, &mut request);
            // A board zeroes its unused stack here, since the command had secrets on it.
            usb.transport.respond(request, len);
            usb.move_reports();
        }
    }

    let payloads: Vec<&[u8]> = usb.to_host.iter().map(|report| &report[5..]).collect();
    assert!(payloads.concat().windows(16).any(|it| it == AAGUID));
    println!("The key answered getInfo with its own AAGUID.");
}
