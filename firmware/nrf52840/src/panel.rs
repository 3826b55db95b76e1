//! The button and the LED. A task samples one and drives the other, whatever a command is doing.

use core::cell::RefCell;

use embassy_nrf::gpio::{AnyPin, Input, Level, Output, OutputDrive, Pull};
use embassy_sync::blocking_mutex::CriticalSectionMutex;
use embassy_time::{Instant, Timer};
use nestkey_authenticator::User;
use nestkey_layout::BOARD;
use nestkey_panel::{FAULT_BLINK_MS, Panel};

/// The task also wakes thread mode from every sleep, so no sleep is longer than this.
const SAMPLE_MS: u64 = 5;
const FAULT_BLINKS_BEFORE_RESET: u32 = 4;
const CYCLES_PER_MS: u32 = 64_000;

static PANEL: CriticalSectionMutex<RefCell<Panel>> =
    CriticalSectionMutex::new(RefCell::new(Panel::NEW));

fn panel<R>(access: impl FnOnce(&mut Panel) -> R) -> R {
    PANEL.lock(|cell| access(&mut cell.borrow_mut()))
}

/// The person at the key, as a command sees them.
pub struct Person;

impl User for Person {
    fn begin_prompt(&mut self) {
        panel(Panel::begin_prompt);
    }

    fn pressed(&mut self) -> bool {
        panel(|panel| panel.pressed())
    }

    fn end_prompt(&mut self) {
        panel(Panel::end_prompt);
    }

    fn begin_long_prompt(&mut self) {
        panel(Panel::begin_long_prompt);
    }

    fn held_ms(&mut self) -> u32 {
        panel(|panel| panel.held_ms())
    }
}

pub fn wink() {
    panel(Panel::wink);
}

/// Shows the fault pattern for as long as the key cannot do its job.
pub fn show_fault(faulty: bool) {
    panel(|panel| panel.faulty = faulty);
}

/// Shows the fault pattern for half a second, with no timer, interrupt or static.
pub fn flicker_without_ram() {
    let mut led = led();
    for _ in 0..2 * FAULT_BLINKS_BEFORE_RESET {
        led.toggle();
        // One turn of this delay takes at least three cycles.
        cortex_m::asm::delay(FAULT_BLINK_MS * CYCLES_PER_MS / 3);
    }
}

#[embassy_executor::task]
pub async fn run() -> ! {
    // SAFETY: the board's file gives this pin to the button, and no other code takes it.
    let pin = Input::new(unsafe { AnyPin::steal(BOARD.button) }, Pull::Up);
    let mut led = led();
    let mut is_lit = false;
    loop {
        // Not a ticker: after a flash stall it would catch up with samples that are no time apart.
        Timer::after_millis(SAMPLE_MS).await;
        let (now_ms, down) = (Instant::now().as_millis(), pin.is_low());
        let lit = panel(|panel| panel.sample(now_ms, down));
        if lit != is_lit {
            is_lit = lit;
            led.set_level(if lit { Level::Low } else { Level::High });
        }
    }
}

/// The LED, dark.
fn led() -> Output<'static> {
    // SAFETY: the board's file gives this pin to the LED. The fault handler takes it a second time,
    // but the task never runs again after that.
    let pin = unsafe { AnyPin::steal(BOARD.led) };
    Output::new(pin, Level::High, OutputDrive::Standard)
}
