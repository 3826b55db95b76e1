//! What Nordic's own driver does for the USB controller's quirks, and embassy-nrf 0.11 does not.

use core::task::Poll;

use crate::link;

// The errata sheet gives these registers no names.
const DMA_MODE: *mut u32 = 0x4002_7C1C as _;
const UNLOCK: *mut u32 = 0x4006_EC00 as _;
const WAKE_MODE: *mut u32 = 0x4006_ED14 as _;

const TAKES_TASKS_DURING_DMA: u32 = 0x82;
const UNLOCK_KEY: u32 = 0x9375;
const WAKES_ON_ANY_ACTIVITY: u32 = 3;

/// Runs a step that may start a DMA, and that then waits for its end.
///
/// The controller loses tasks during a DMA unless it is told beforehand (erratum 199). And a DMA
/// that starts while the bus is suspended never ends, so the step is then held back. No waker is
/// needed for that, since the same task handles the resume.
pub fn with_dma<T>(step: impl FnOnce() -> Poll<T>) -> Poll<T> {
    if link::is_suspended() {
        return Poll::Pending;
    }
    write(DMA_MODE, TAKES_TASKS_DURING_DMA);
    let result = step();
    write(DMA_MODE, 0);
    result
}

/// Without this, the controller sleeps on if a host wakes the bus with no resume signal (erratum
/// 211).
pub fn wake_on_any_activity(on: bool) {
    write(UNLOCK, UNLOCK_KEY);
    write(WAKE_MODE, if on { WAKES_ON_ANY_ACTIVITY } else { 0 });
    write(UNLOCK, UNLOCK_KEY);
}

fn write(register: *mut u32, value: u32) {
    // SAFETY: each is one of the registers above, which only the USB task touches.
    unsafe { register.write_volatile(value) }
}
