//! A whole port of the key to a new platform, with a vendor command of its own.
//!
//! Run it with `cargo run -p nestkey-authenticator --example port`. The board is pretended, and
//! each comment says what a real one does in its place.

use std::time::{Duration, Instant};

use nestkey_authenticator::{
    Activity, Authenticator, Cancelled, Clock, Config, Consent, Entropy, EntropyUnavailable,
    Firmware, Link, Platform, Tier, User, Vendor, VendorRequest,
};
use nestkey_ctaphid::{Keepalive, MESSAGE_LEN, REPORT_LEN, Report, Transport};
use nestkey_store::{LogStore, sim::SimFlash};

const AAGUID: [u8; 16] = *b"sixteen of yours";
static CONFIG: Config = Config::DEFAULT.with_aaguid(AAGUID);

/// A timer that starts at power-up.
struct Timer(Instant);

impl Clock for Timer {
    fn now_ms(&mut self) -> u64 {
        self.0.elapsed().as_millis() as u64
    }

    fn sleep(&mut self, ms: u32) {
        std::thread::sleep(Duration::from_millis(ms.into()));
    }
}

/// The chip's raw noise source.
struct Noise;

impl Entropy for Noise {
    fn fill(&mut self, bytes: &mut [u8]) -> Result<(), EntropyUnavailable> {
        getrandom::fill(bytes).or(Err(EntropyUnavailable))
    }
}

/// A real one blinks during a prompt, and reports only a press that began after the prompt did.
struct Button;

impl User for Button {
    fn begin_prompt(&mut self) {}

    fn pressed(&mut self) -> bool {
        true
    }

    fn end_prompt(&mut self) {}
}

/// CTAPHID over two queues, where a board has its USB endpoints.
struct Usb<'b> {
    transport: Transport<'b>,
    timer: Timer,
    from_host: Option<Report>,
    to_host: Vec<Report>,
}

impl Usb<'_> {
    fn move_reports(&mut self) {
        let now_ms = self.timer.now_ms();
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

/// Command 0x70 says hello, after a press.
struct Greeter;

impl Vendor for Greeter {
    fn run(&mut self, owner: &mut Consent, it: &mut VendorRequest) -> Option<Result<usize, u8>> {
        (it.message() == [0x70]).then(|| {
            owner.await_press()?;
            it.response()[..5].copy_from_slice(b"hello");
            Ok(5)
        })
    }
}

#[cfg_attr(test, test)]
fn main() {
    // Any `NorFlash` does, with `REGION_LEN` bytes free from the given offset.
    let mut store = LogStore::new(SimFlash::new(), 0);
    store.mount(&mut || {});
    let (version, board, tier) = (1, "example", Tier::Virtual);
    let mut key = Authenticator::with_config(
        Firmware {
            version,
            board,
            tier,
        },
        &CONFIG,
    );
    let (power_up, mut buffer) = (Instant::now(), [0; MESSAGE_LEN]);
    let mut usb = Usb {
        transport: Transport::new(&mut buffer, [0, 0, 1]),
        timer: Timer(power_up),
        from_host: None,
        to_host: Vec::new(),
    };

    // The main loop, which on a board never ends. This host sends INIT, getInfo and 0x70.
    let init = b"\xff\xff\xff\xff\x86\0\x08a nonce!";
    for sent in [
        &init[..],
        b"\0\0\0\x01\x90\0\x01\x04",
        b"\0\0\0\x01\x90\0\x01\x70",
    ] {
        usb.from_host.insert([0; REPORT_LEN])[..sent.len()].copy_from_slice(sent);
        usb.move_reports();
        let request = usb.transport.take_request();
        let platform = &mut Platform {
            link: &mut usb,
            records: &mut store,
            entropy: &mut Noise,
            clock: &mut Timer(power_up),
            user: &mut Button,
        };
        key.idle(platform);
        if let Some(mut request) = request {
            let len = key.answer_with(platform, &mut request, &mut Greeter);
            // A board zeroes its unused stack here, since the command had secrets on it.
            usb.transport.respond(request, len);
            usb.move_reports();
        }
    }

    let heard: Vec<u8> = usb
        .to_host
        .iter()
        .flat_map(|it| &it[5..])
        .copied()
        .collect();
    assert!(heard.windows(16).any(|it| it == AAGUID));
    assert!(heard.windows(6).any(|it| it == b"\0hello"));
    println!("The key named its own AAGUID, and said hello.");
}
