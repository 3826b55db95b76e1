//! NFC, on a board with an antenna: a task that carries frames between the radio and the link.
//!
//! The task runs in an interrupt, so the reader is asked for more time during any computation.

mod radio;

use core::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use embassy_futures::select::select;
use embassy_nrf::interrupt::typelevel::{self, Handler};
use embassy_nrf::interrupt::{self, InterruptExt, Priority};
use embassy_nrf::peripherals::NFCT;
use embassy_nrf::{Peri, bind_interrupts, nfct};
use embassy_time::{Instant, Timer};
use nestkey_authenticator::{Authenticator, Nfc, Platform};
use nestkey_ctaphid::{Protocol, Request};
use nestkey_layout::BOARD;
use nestkey_nfc::Step;

use crate::link;
use radio::{Event, Radio};

/// A UID that starts with this is a random one (ISO 14443-3), which tells no key from another.
const RANDOM_UID: u8 = 0x08;
/// CTAP2's command for a login.
const GET_ASSERTION: u8 = 0x02;

static IS_ON: AtomicBool = AtomicBool::new(false);
/// The UID for the next field. The task cannot draw one, since commands use the noise source.
static UID: AtomicU32 = AtomicU32::new(0);
static UID_IS_FRESH: AtomicBool = AtomicBool::new(false);

// embassy's handler masks the block's events, until the task asks for some again.
bind_interrupts!(struct Irqs {
    NFCT => nfct::InterruptHandler, InterruptHandler;
});

struct InterruptHandler;

impl Handler<typelevel::NFCT> for InterruptHandler {
    unsafe fn on_interrupt() {
        link::wake_card();
    }
}

/// Sets the block up, and leaves it off.
pub fn init(nfct: Peri<'static, NFCT>, priority: Priority) {
    interrupt::NFCT.set_priority(priority);
    radio::init(nfct, Irqs);
}

/// Switches the radio as the owner's setting says. Call it whenever that may have changed.
#[inline(never)]
pub fn follow_setting(key: &mut Authenticator, platform: &mut Platform) {
    if !BOARD.antenna {
        return;
    }
    let setting = key.nfc(platform);
    link::card(|card, _| card.applet().offer_u2f(setting == Nfc::WithU2f));
    let is_on = setting != Nfc::Off;
    if is_on {
        draw_uid(platform);
    }
    if IS_ON.swap(is_on, Relaxed) != is_on {
        link::wake_card();
    }
}

/// Whether `request` is sure to leave the setting alone. That spares a login two reads of the store.
pub fn keeps_setting(request: &Request) -> bool {
    request.protocol() == Protocol::U2f || request.message().starts_with(&[GET_ASSERTION])
}

/// Call between commands. It has the key forget a reader that has gone, and says if one had.
#[inline(never)]
pub fn idle(key: &mut Authenticator, platform: &mut Platform) -> bool {
    if !BOARD.antenna {
        return false;
    }
    if IS_ON.load(Relaxed) {
        draw_uid(platform);
    }
    let has_gone = link::card(|card, _| card.applet().take_departure());
    if has_gone {
        key.end_tap();
    }
    has_gone
}

fn draw_uid(platform: &mut Platform) {
    if !UID_IS_FRESH.load(Relaxed) {
        let mut uid = [RANDOM_UID, 0, 0, 0];
        // A noise source that has failed is no reason to refuse a login.
        let _ = platform.entropy.fill(&mut uid[1..]);
        UID.store(u32::from_be_bytes(uid), Relaxed);
        UID_IS_FRESH.store(true, Relaxed);
    }
}

fn take_uid() -> u32 {
    UID_IS_FRESH.store(false, Relaxed);
    UID.load(Relaxed)
}

#[embassy_executor::task]
pub async fn run() -> ! {
    let mut radio = Radio::OFF;
    loop {
        match serve(&mut radio) {
            Some(deadline) => _ = select(link::card_woken(), Timer::at(deadline)).await,
            None => link::card_woken().await,
        }
    }
}

/// Does what is due, and gives the time of the next call if nothing happens before it.
#[inline(never)]
fn serve(radio: &mut Radio) -> Option<Instant> {
    let event = radio.poll(IS_ON.load(Relaxed), take_uid);
    let now_ms = Instant::now().as_millis();
    let deadline_ms = link::card(|card, usb| {
        match event {
            Some(Event::FieldLost) => card.leave_field(usb),
            Some(Event::Frame(len)) => {
                card.receive(&radio.frame()?[..len], usb, now_ms);
                radio.wipe();
            }
            None => {}
        }
        match card.poll(radio.frame()?, usb, now_ms) {
            Step::Send(len) => {
                radio.send(len);
                return None;
            }
            Step::Listen => radio.ignore(),
            Step::Sleep => radio.rest(),
            Step::Wait => {}
        }
        card.deadline_ms()
    });
    link::note_traffic();
    // The clock's ticks are no whole part of a millisecond, and the time must have come.
    let deadline =
        deadline_ms.map(|ms| Instant::from_ticks(Instant::from_millis(ms).as_ticks() + 1));
    radio.watch().or(deadline)
}
