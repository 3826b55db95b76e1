//! A locked key's bootloader: it swaps in an update that the application has verified, and
//! swaps it out again if the next boot finds that it never confirmed itself.
//!
//! It takes no input, uses no pin, and is the same on every board.

#![no_std]
#![no_main]

use core::cell::RefCell;

use cortex_m::peripheral::SCB;
use cortex_m_rt::{entry, exception};
use embassy_boot_nrf::{BootLoader, BootLoaderConfig, WatchdogFlash};
use embassy_nrf::nvmc::Nvmc;
use embassy_nrf::pac::approtect::vals::Forceprotect;
use embassy_nrf::pac::{APPROTECT, FICR};
use embassy_nrf::peripherals::{NVMC, WDT};
use embassy_sync::blocking_mutex::NoopMutex;
use nestkey_bootloader::{
    StatePage, debug_port_is_closed, partition, watchdog_config, write_protect,
};
use nestkey_layout::MAP;

/// Chips from this build code on have a software half to their access port protection.
const FIRST_HARDENED_BUILD_CODE: u8 = b'F';

#[entry]
fn main() -> ! {
    write_protect();
    let build_code = FICR.info().variant().read().to_le_bytes()[1];
    if debug_port_is_closed() && build_code >= FIRST_HARDENED_BUILD_CODE {
        // Until the next reset, no software can open the port.
        APPROTECT
            .forceprotect()
            .write(|w| w.set_forceprotect(Forceprotect::Force));
    }

    // SAFETY: nothing else runs. `embassy_nrf::init` is left to the application, so that it finds
    // the clocks and UICR as a reset leaves them.
    let (nvmc, wdt) = unsafe { (NVMC::steal(), WDT::steal()) };
    let flash = WatchdogFlash::start(Nvmc::new(nvmc), wdt, watchdog_config());
    let flash = NoopMutex::new(RefCell::new(flash));
    let bootloader: BootLoader = BootLoader::prepare(BootLoaderConfig {
        active: partition(&flash, MAP.active),
        dfu: partition(&flash, MAP.update),
        state: StatePage::new(&flash),
    });
    // SAFETY: the active slot holds the image that was installed at locking or a verified update.
    // If an update does not start, the watchdog or its fault brings us back here to undo it.
    unsafe { bootloader.load(MAP.active.start) }
}

#[exception(trampoline = false)]
unsafe fn HardFault() -> ! {
    SCB::sys_reset()
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    SCB::sys_reset()
}
