//! Brings the chip up, and works out how well it is protected.

use cortex_m::peripheral::SCB;
use embassy_nrf::config::{Config, Debug, HfclkSource, Reg0Voltage};
use embassy_nrf::pac::{NVMC, UICR};
use embassy_nrf::peripherals::WDT;
use embassy_nrf::wdt::{Watchdog, WatchdogHandle};
use embassy_nrf::{Peri, Peripherals, WriteResult};
use embedded_storage::nor_flash::ReadNorFlash;
use nestkey_authenticator::Tier;
use nestkey_bootloader::{debug_port_is_closed, watchdog_config};
use nestkey_layout::{BOARD, IMAGE, MAP, RESET_PIN};

use crate::flash::SharedFlash;

const ERASED: u32 = u32::MAX;

const REGULATOR: Option<Reg0Voltage> = match BOARD.millivolts {
    None => None,
    Some(1800) => Some(Reg0Voltage::_1V8),
    Some(2100) => Some(Reg0Voltage::_2V1),
    Some(2400) => Some(Reg0Voltage::_2V4),
    Some(2700) => Some(Reg0Voltage::_2V7),
    Some(3000) => Some(Reg0Voltage::_3V0),
    Some(3300) => Some(Reg0Voltage::_3V3),
    Some(_) => panic!("the regulator gives 1800 to 3300 mV, in steps of 300"),
};

/// Starts the clocks. On a board's first boot this writes UICR and resets the chip.
pub fn init() -> Peripherals {
    // The cache is off at reset, and without it every jump in flash waits.
    NVMC.icachecnf().write(|w| w.set_cacheen(true));

    let mut config = Config::default();
    // USB needs the crystal's accuracy.
    config.hfclk_source = HfclkSource::ExternalXtal;
    config.dcdc.reg0_voltage = REGULATOR;
    // Closing the port is the owner's decision. Recent chips close it unless each boot opens it.
    config.debug = if debug_port_is_closed() {
        Debug::NotConfigured
    } else {
        Debug::Allowed
    };
    let peripherals = embassy_nrf::init(config);
    if BOARD.reset_pin {
        connect_reset_pin();
    }
    peripherals
}

fn connect_reset_pin() {
    let results = [0, 1].map(|copy| {
        // SAFETY: the address is a word of UICR, and nothing else is using the flash controller.
        unsafe { embassy_nrf::uicr_write(UICR.pselreset(copy).as_ptr().cast(), RESET_PIN.into()) }
    });
    if results.contains(&WriteResult::Written) {
        SCB::sys_reset();
    }
}

/// Starts the watchdog, or takes over the one that the bootloader or the last boot started.
pub fn start_watchdog(wdt: Peri<'static, WDT>) {
    if Watchdog::try_new::<_, 1>(wdt, watchdog_config()).is_err() {
        // Other firmware left it running with its own settings. Only its own reset clears them.
        // Those may pause it while the core sleeps, so the core must not.
        loop {
            cortex_m::asm::nop();
        }
    }
}

/// Only thread mode calls this, so a hang there or in any interrupt ends in a reset.
pub fn feed_watchdog() {
    // SAFETY: `start_watchdog` enabled this one handle, and feeding it is a single write.
    unsafe { WatchdogHandle::steal::<WDT>(0) }.pet();
}

/// The tier, from the state of the chip: no setting of ours can claim a better one.
pub fn tier(flash: &SharedFlash) -> Tier {
    let under_our_bootloader = IMAGE == MAP.active;
    if under_our_bootloader && debug_port_is_closed() && !has_factory_bootloader(flash) {
        Tier::Locked
    } else {
        Tier::Evaluation
    }
}

/// Factory bootloaders live at the top of flash, and as a rule UICR points to them.
fn has_factory_bootloader(flash: &SharedFlash) -> bool {
    let mut flash = flash.borrow().borrow_mut();
    let mut words = [0; 64];
    let top_is_erased = (MAP.store.end..flash.capacity() as u32)
        .step_by(words.len())
        .all(|address| flash.read(address, &mut words).is_ok() && words == [0xFF; 64]);
    UICR.nrffw(0).read() != ERASED || !top_is_erased
}
