//! The security key on a bare nRF52840.
//!
//! Commands run in thread mode, as straight-line code. USB, NFC and the panel are tasks in a
//! software interrupt above it.

#![no_std]
#![no_main]

mod chip;
mod flash;
mod header;
mod link;
mod nfc;
mod panel;
mod platform;
mod plug;
mod trial;
mod update;
mod usb;
mod wipe;

use embassy_executor::InterruptExecutor;
use embassy_nrf::interrupt::{InterruptExt, Priority};
use embassy_nrf::peripherals::{NFCT, USBD};
use embassy_nrf::{Peri, interrupt};
use nestkey_authenticator::{Authenticator, Config, Firmware, Platform, Transport};
use nestkey_bootloader::{partition, write_protect};
use nestkey_layout::{BOARD, LOCKED, MAP};
use nestkey_store::{LogStore, REGION_LEN};

use crate::flash::Flash;
use crate::link::NoLink;
use crate::panel::Person;
use crate::platform::{Noise, Rtc};
use crate::plug::Plug;
use crate::trial::Faults;
use crate::update::{Idle, Updates};

core::arch::global_asm!(include_str!("memory.s"), options(raw));

const _: () = assert!((MAP.store.end - MAP.counter.start) as usize == REGION_LEN);

const CONFIG: Config = match BOARD.antenna {
    true => Config::DEFAULT.with_transports(&[Transport::Usb, Transport::Nfc]),
    false => Config::DEFAULT,
};

static TASKS: InterruptExecutor = InterruptExecutor::new();

#[interrupt]
unsafe fn EGU0_SWI0() {
    // SAFETY: this is the interrupt that the executor was started on.
    unsafe { TASKS.on_interrupt() }
}

#[cortex_m_rt::entry]
fn main() -> ! {
    if LOCKED {
        write_protect();
    }
    let peripherals = chip::init();
    chip::start_watchdog(peripherals.WDT);
    link::init();
    start_tasks(peripherals.USBD, peripherals.NFCT);

    let flash = Flash::shared(peripherals.NVMC);
    let firmware = Firmware {
        version: header::version(),
        board: BOARD.name,
        tier: chip::tier(&flash),
    };
    let mut store = LogStore::new(partition(&flash, MAP.counter.start..MAP.store.end), 0);
    let mut updates = Updates::new(&flash, firmware);
    if updates.is_on_trial() {
        store.mount_on_trial(&mut chip::feed_watchdog);
    } else {
        store.mount(&mut chip::feed_watchdog);
    }
    let mut authenticator = Authenticator::with_config(firmware, &CONFIG);
    let mut plug = Plug::at_start(&mut authenticator);
    let mut noise = Noise::new(peripherals.RNG);

    // Mounting and the first call of `idle` handle secrets too.
    let mut stack_is_clean = false;
    let mut settings_are_known = false;
    loop {
        chip::feed_watchdog();
        let mut platform = Platform {
            link: &mut NoLink,
            records: &mut store,
            entropy: &mut noise,
            clock: &mut Rtc,
            user: &mut Person,
        };
        authenticator.idle(&mut platform);
        let faults = Faults {
            store: platform.records.status().is_err(),
            noise: authenticator.entropy_has_failed(),
        };
        panel::show_fault(faults.store || faults.noise);
        if updates.idle(faults) == Idle::JustConfirmed {
            // The last image can no longer come back, so the store may move to a newer format.
            store.mount(&mut chip::feed_watchdog);
            (stack_is_clean, settings_are_known) = (false, false);
            continue;
        }
        if !core::mem::replace(&mut settings_are_known, true) {
            nfc::follow_setting(&mut authenticator, &mut platform);
        }
        if nfc::idle(&mut authenticator, &mut platform) {
            stack_is_clean = false;
        }
        if !core::mem::replace(&mut stack_is_clean, true) {
            wipe::dead_stack();
        }
        wipe::after_traffic();
        plug.watch(&mut authenticator, &mut platform);
        let Some((mut request, mut link)) = link::next_request() else {
            link::doze();
            continue;
        };

        settings_are_known = nfc::keeps_setting(&request);
        platform.link = &mut link;
        // The command may be a guess, which a crash must not take back.
        plug::keep_wrong_pins(authenticator.wrong_pins() + 1);
        let len = authenticator.answer_with(&mut platform, &mut request, &mut updates);
        plug::keep_wrong_pins(authenticator.wrong_pins());
        wipe::dead_stack();
        link.respond(request, len);
    }
}

#[inline(never)]
fn start_tasks(usbd: Peri<'static, USBD>, nfct: Peri<'static, NFCT>) {
    // The drivers' own interrupts only wake tasks. At one priority none nests on another, which
    // bounds the stack.
    for line in [
        interrupt::EGU0_SWI0,
        interrupt::USBD,
        interrupt::CLOCK_POWER,
        interrupt::RTC1,
        interrupt::RNG,
    ] {
        line.set_priority(Priority::P1);
    }
    let spawner = TASKS.start(interrupt::EGU0_SWI0);
    spawner.spawn(usb::run(usbd).expect("spawned once"));
    spawner.spawn(panel::run().expect("spawned once"));
    if BOARD.antenna {
        nfc::init(nfct, Priority::P1);
        spawner.spawn(nfc::run().expect("spawned once"));
    }
}
