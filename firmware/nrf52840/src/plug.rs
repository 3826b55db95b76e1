//! Tells being plugged in from any other start.
//!
//! Plugging the key in shows that a person is there. It forgets tokens, lifts the block after three
//! wrong PINs and allows a reset for ten seconds, so nothing that a host can cause may pass for it.
//! And a DK on its debugger's port keeps running when its own cable is pulled, which must count.
//!
//! GPREGRET2 outlasts a software reset or a lockup, and nothing else. It holds a mark until the
//! cable is pulled, and the count of wrong PINs. A kit on a battery keeps both too, since PINs also
//! come by NFC.

use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use cortex_m::peripheral::SCB;
use embassy_nrf::interrupt::typelevel::{CLOCK_POWER, Handler};
use embassy_nrf::pac::POWER;
use nestkey_authenticator::{Authenticator, Platform};

use crate::link;

// Nordic's bootloader has a use for the bits outside 0x56.
const STARTED: u8 = 0x40;
const WRONG_PINS_SHIFT: u32 = 1;
const MAX_WRONG_PINS: u8 = 3;

static VBUS_WENT: AtomicBool = AtomicBool::new(false);

/// Must come before the driver's handler, which clears the event. The USB task would hear of it
/// too, but not in the middle of a control transfer.
pub struct InterruptHandler;

impl Handler<CLOCK_POWER> for InterruptHandler {
    unsafe fn on_interrupt() {
        if POWER.events_usbremoved().read() != 0 {
            VBUS_WENT.store(true, Relaxed);
            link::set_connected(false);
        }
    }
}

pub struct Plug {
    is_in: bool,
}

impl Plug {
    /// Tells a new `key` how the chip came to start.
    ///
    /// A board's first boot resets itself before it gets here. It has left no mark, so the second
    /// still counts as plugging in.
    pub fn at_start(key: &mut Authenticator) -> Self {
        let reasons = POWER.resetreas().read();
        let retained = POWER.gpregret2().read().gpregret();
        // The reset pin may set other reasons too (erratum 136).
        if !reasons.resetpin() {
            if reasons.dog() {
                key.resume(MAX_WRONG_PINS);
            } else if retained & STARTED != 0 {
                key.resume(retained >> WRONG_PINS_SHIFT & MAX_WRONG_PINS);
            }
        }
        keep_wrong_pins(key.wrong_pins());
        // Reasons add up until they are cleared.
        POWER.resetreas().write_value(reasons);
        Self { is_in: has_vbus() }
    }

    /// Call just before taking a request. No flash operation is under way then.
    ///
    /// Losing VBUS resets the chip, which wipes RAM and leaves the USB controller as a power-up
    /// does. An update that is still on trial is rolled back, as it is when a dongle is pulled.
    pub fn watch(&mut self, key: &mut Authenticator, platform: &mut Platform) {
        if VBUS_WENT.swap(false, Relaxed) && self.is_in {
            retain(0);
            SCB::sys_reset();
        }
        if !self.is_in && has_vbus() {
            self.is_in = true;
            key.replug(platform);
            keep_wrong_pins(key.wrong_pins());
        }
    }
}

/// Sets the count that the next start will find, unless the key is plugged in anew.
pub fn keep_wrong_pins(count: u8) {
    retain(STARTED | count.min(MAX_WRONG_PINS) << WRONG_PINS_SHIFT);
}

pub fn has_vbus() -> bool {
    POWER.usbregstatus().read().vbusdetect()
}

fn retain(value: u8) {
    POWER.gpregret2().write(|w| w.set_gpregret(value));
}
