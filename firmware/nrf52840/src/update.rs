//! Signed updates, joined to the flash map and to the bootloader's state page.

use cortex_m::peripheral::SCB;
use embassy_boot::{BlockingFirmwareState, State};
use embassy_time::{Duration, Instant};
use nestkey_authenticator::{Consent, Firmware, Vendor, VendorRequest};
use nestkey_bootloader::{Partition, StatePage, partition};
use nestkey_layout::{LOCKED, MAP};
use nestkey_update::{Progress, Refusal, UPDATE_KEY_LEN, Updater, is_update};

use crate::flash::{Flash, SharedFlash};
use crate::link;

/// Long enough for the last response to reach the host.
const RESET_DELAY: Duration = Duration::from_millis(100);

pub struct Updates<'f> {
    flash: &'f SharedFlash,
    /// Only under our bootloader: a factory one would never swap.
    updater: Option<Updater<'static, Partition<'f, Flash>>>,
    confirmed: bool,
    reset_at: Option<Instant>,
}

impl<'f> Updates<'f> {
    pub fn new(flash: &'f SharedFlash, running: Firmware) -> Self {
        // SAFETY: the page is in flash, and is written only at locking, when no code runs.
        let key = || unsafe { &*(MAP.update_key.start as *const [u8; UPDATE_KEY_LEN]) };
        let slot = partition(flash, MAP.update);
        Self {
            flash,
            updater: LOCKED.then(|| Updater::new(slot, MAP.active.len(), key(), running)),
            confirmed: false,
            reset_at: None,
        }
    }

    /// An image has proved itself once its store is mounted and a host has configured it. Until
    /// then, any reset brings the last one back.
    pub fn idle(&mut self) {
        if LOCKED && !self.confirmed && link::is_connected() {
            self.confirmed = self.with_state(|state| match state.get_state() {
                Ok(State::Boot) => true,
                _ => state.mark_booted().is_ok(),
            });
        }
        if self.reset_at.is_some_and(|at| Instant::now() > at) {
            SCB::sys_reset();
        }
    }

    fn serve(&mut self, consent: &mut Consent, request: &VendorRequest) -> Result<(), u8> {
        let updater = self.updater.as_mut().filter(|_| LOCKED);
        let updater = updater.ok_or(Refusal::NotLocked)?;
        // The slot holds the way back, or the image that is about to be swapped in.
        if !self.confirmed || self.reset_at.is_some() {
            return Err(Refusal::OutOfOrder.into());
        }
        if updater.serve(consent, request.channel(), request.message())? == Progress::Verified {
            self.with_state(|state| state.mark_updated())
                .or(Err(Refusal::Flash))?;
            self.reset_at = Some(Instant::now() + RESET_DELAY);
        }
        Ok(())
    }

    fn with_state<T>(
        &self,
        access: impl FnOnce(&mut BlockingFirmwareState<StatePage<Flash>>) -> T,
    ) -> T {
        access(&mut BlockingFirmwareState::new(
            StatePage::new(self.flash),
            &mut [0; 4],
        ))
    }
}

impl Vendor for Updates<'_> {
    fn run(
        &mut self,
        consent: &mut Consent,
        request: &mut VendorRequest,
    ) -> Option<Result<usize, u8>> {
        is_update(request.message()).then(|| self.serve(consent, request).map(|()| 0))
    }
}
