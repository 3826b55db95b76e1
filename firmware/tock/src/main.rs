//! The security key as a Tock application. docs/tock.md says what the kernel must provide.

#![no_std]
#![no_main]

mod alarm;
mod complaint;
mod hid;
mod noise;
mod panel;
mod runtime;
mod storage;
mod syscall;

use core::convert::Infallible;

use nestkey_authenticator::{Authenticator, Firmware, Platform, Tier};
use nestkey_ctaphid::{MESSAGE_LEN, REPORT_LEN, Report, Transport};
use nestkey_layout::VERSION;
use nestkey_store::MirrorStore;

use crate::alarm::Alarm;
use crate::hid::Hid;
use crate::noise::Noise;
use crate::panel::Person;
use crate::storage::Nonvolatile;

include!(concat!(env!("OUT_DIR"), "/board.rs"));

/// How often an idle key looks at its button, which U2F needs between its polls.
const IDLE_MS: u32 = 15;
/// More than the bytes of stack that moving a report takes.
const PUMP_STACK: usize = 768;

/// The signer works faster in a buffer that is aligned to words.
#[repr(C, align(4))]
struct Buffers {
    message: [u8; MESSAGE_LEN],
    reports: [Report; 2],
}

extern "C" fn main() -> ! {
    static mut BUFFERS: Buffers = Buffers {
        message: [0; MESSAGE_LEN],
        reports: [[0; REPORT_LEN]; 2],
    };
    let buffers = &raw mut BUFFERS;
    // SAFETY: only the start-up code calls this function, once, and nothing else names the static.
    let Err(missing) = serve(unsafe { &mut *buffers });
    complaint::stop(missing)
}

/// Returns only to say what the kernel lacks. Every driver is looked for before storage is used.
fn serve(buffers: &'static mut Buffers) -> Result<Infallible, &'static str> {
    let alarm = &Alarm::new().or(Err("the alarm driver"))?;
    panel::LEDS.exists().then_some(()).ok_or("the LED driver")?;
    panel::BUTTONS
        .exists()
        .then_some(())
        .ok_or("the button driver")?;
    let [_, version @ ..] = VERSION.to_be_bytes();
    let transport = Transport::new(&mut buffers.message, version);
    let hid = &Hid::new(transport, &mut buffers.reports, alarm).or(Err("the CTAP HID driver"))?;
    let mut noise = Noise::new(alarm, hid).or(Err("the RNG driver"))?;
    let storage = Nonvolatile::new(hid).or(Err("the storage driver, with 512 KiB"))?;

    let mut store = MirrorStore::new(storage);
    let mut person = Person::new(alarm);
    let mut authenticator = Authenticator::new(Firmware {
        version: VERSION,
        board: BOARD,
        tier: Tier::Evaluation,
    });
    start(
        &mut authenticator,
        &mut store,
        &mut noise,
        &mut person,
        hid,
        alarm,
    );
    runtime::wipe_dead_stack();

    loop {
        let mut request = hid.transport().take_request();
        let mut platform = Platform {
            link: &mut { hid },
            records: &mut store,
            entropy: &mut noise,
            clock: &mut { alarm },
            user: &mut person,
        };
        authenticator.idle(&mut platform);
        let len = request
            .as_mut()
            .map(|request| authenticator.answer(&mut platform, request));
        person.panel.faulty =
            platform.records.status().is_err() || authenticator.entropy_has_failed();
        let is_quiet = hid.transport().active_channel().is_none();
        match request.zip(len) {
            Some((request, len)) => {
                runtime::wipe_dead_stack();
                hid.transport().respond(request, len);
            }
            // What mounting left for later, a few reads at a time.
            None if is_quiet && store.check_next(&mut || {}) => runtime::wipe_dead_stack(),
            None => alarm.sleep(IDLE_MS),
        }
        // The pump copies reports, and a response can hold a secret.
        nestkey_wipe::stack_after::<PUMP_STACK, _>(|| hid.pump());
        if hid.transport().take_wink() {
            person.panel.wink();
        }
        person.sample();
    }
}

/// Mounts the store and seeds the generator. Each takes up to half a second, so the kernel gathers
/// the noise while the app mounts. Secrets are left on the stack.
#[inline(never)]
fn start(
    authenticator: &mut Authenticator,
    store: &mut MirrorStore<Nonvolatile>,
    noise: &mut Noise,
    person: &mut Person,
    mut hid: &Hid,
    mut alarm: &Alarm,
) {
    let mut raw = [0; noise::STOCK_LEN];
    // The storage driver sees to the keepalives.
    let mut stocked = noise.stock_during(&mut raw, || store.mount_quickly(&mut || {}));
    authenticator.idle(&mut Platform {
        link: &mut hid,
        records: store,
        entropy: &mut stocked,
        clock: &mut alarm,
        user: person,
    });
}
