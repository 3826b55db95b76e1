//! What the bootloader and the application must agree on.
//!
//! A locked key's bootloader is never replaced, so every later application is bound by this file
//! and by the flash map.

#![no_std]
#![forbid(unsafe_code)]

use core::cell::RefCell;
use core::ops::Range;

use embassy_boot::State;
use embassy_embedded_hal::flash::partition::BlockingPartition;
use embassy_nrf::pac::acl::vals::Write;
use embassy_nrf::pac::uicr::vals::Pall;
use embassy_nrf::pac::{ACL, UICR};
use embassy_nrf::wdt;
use embassy_sync::blocking_mutex::NoopMutex;
use embassy_sync::blocking_mutex::raw::NoopRawMutex;
use embedded_storage::nor_flash::{ErrorType, NorFlash, ReadNorFlash};
use nestkey_layout::MAP;

/// The watchdog runs on through a soft reset, and that is how a probe starts to reflash a board.
/// Erasing and writing the largest image takes 10 s, which the timeout has to outlast.
const WATCHDOG_SECONDS: u32 = 16;

/// The watchdog's settings, which nothing can change once it runs.
pub fn watchdog_config() -> wdt::Config {
    let mut config = wdt::Config::default();
    config.timeout_ticks = WATCHDOG_SECONDS * 32_768;
    config.action_during_sleep = wdt::SleepConfig::Run;
    config.action_during_debug_halt = wdt::HaltConfig::Pause;
    config
}

/// Whether UICR says that the debug port is to stay closed.
pub fn debug_port_is_closed() -> bool {
    UICR.approtect().read().pall() == Pall::Enabled
}

/// Until the next reset, no code can write to or erase the bootloader or the update key.
///
/// The application calls this too, since the first release's bootloader does not.
pub fn write_protect() {
    let region = ACL.acl(0);
    if region.size().read() == 0 {
        region.addr().write_value(MAP.bootloader.start);
        region
            .size()
            .write_value(MAP.update_key.end - MAP.bootloader.start);
        region.perm().write(|w| w.set_write(Write::Disable));
    }
}

/// One range of the flash. Offsets count from its start, and none can leave it.
pub type Partition<'a, F> = BlockingPartition<'a, NoopRawMutex, F>;

/// The `range` of `flash`.
pub fn partition<F: NorFlash>(
    flash: &NoopMutex<RefCell<F>>,
    range: Range<u32>,
) -> Partition<'_, F> {
    Partition::new(flash, range.start, range.end - range.start)
}

/// embassy-boot's state page, made safe against a power cut while it is being erased.
///
/// The page holds the order to swap and, behind it, the swap's progress. Half an erase could leave
/// the order and lose some progress, and the next boot would then shuffle the two images together.
/// So the order is zeroed first, which is one write.
pub struct StatePage<'a, F: NorFlash>(Partition<'a, F>);

impl<'a, F: NorFlash> StatePage<'a, F> {
    /// The state page of `flash`.
    pub fn new(flash: &'a NoopMutex<RefCell<F>>) -> Self {
        Self(partition(flash, MAP.state))
    }

    /// Withdraws the order to swap, if there is one. Whatever is in the active slot stays there.
    pub fn withdraw_swap(&mut self) -> Result<(), <Self as ErrorType>::Error> {
        let mut order = [0; 4];
        self.0.read(0, &mut order)?;
        match State::from(order) {
            State::Swap => self.0.write(0, &[0; 4]),
            _ => Ok(()),
        }
    }
}

impl<'a, F: NorFlash> ErrorType for StatePage<'a, F> {
    type Error = <Partition<'a, F> as ErrorType>::Error;
}

impl<F: NorFlash> ReadNorFlash for StatePage<'_, F> {
    const READ_SIZE: usize = F::READ_SIZE;

    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), Self::Error> {
        self.0.read(offset, bytes)
    }

    fn capacity(&self) -> usize {
        self.0.capacity()
    }
}

impl<F: NorFlash> NorFlash for StatePage<'_, F> {
    const WRITE_SIZE: usize = F::WRITE_SIZE;
    const ERASE_SIZE: usize = F::ERASE_SIZE;

    fn erase(&mut self, from: u32, to: u32) -> Result<(), Self::Error> {
        self.withdraw_swap()?;
        self.0.erase(from, to)
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Self::Error> {
        self.0.write(offset, bytes)
    }
}
