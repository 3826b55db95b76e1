//! Signed updates, joined to the flash map and to the bootloader's state page.

use cortex_m::peripheral::SCB;
use embassy_boot::{BlockingFirmwareState, State};
use embassy_time::{Duration, Instant};
use embedded_storage::nor_flash::NorFlash;
use nestkey_authenticator::{Consent, Firmware, Vendor, VendorRequest};
use nestkey_bootloader::{Partition, StatePage, partition};
use nestkey_layout::{LOCKED, MAP, PAGE};
use nestkey_update::{Progress, Refusal, UPDATE_KEY_LEN, Updater, is_update};

use crate::flash::{Flash, SharedFlash};
use crate::link;
use crate::trial::{self, Faults};

/// Long enough for the last response to reach the host.
const RESET_DELAY: Duration = Duration::from_millis(100);

/// The vendor command that asks how the last update has fared, and its answers.
const STATUS: u8 = 0x54;
const CONFIRMED: u8 = 0;
const UNDECIDED: u8 = 1;
const ROLLED_BACK: u8 = 2;

/// Where the running image stands.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// On trial, and yet to test itself.
    Untested,
    /// On trial, until a host configures the key.
    AwaitingHost,
    Confirmed,
    /// A verified image is in the slot, and the key restarts at this time.
    Restarting(Instant),
}

/// What [`Updates::idle`] has done.
#[derive(PartialEq, Eq)]
pub enum Idle {
    Nothing,
    JustConfirmed,
}

pub struct Updates<'f> {
    flash: &'f SharedFlash,
    /// Only under our bootloader: a factory one would never swap.
    updater: Option<Updater<'static, Partition<'f, Flash>>>,
    stage: Stage,
    /// As they were before the running command.
    faults: Faults,
}

impl<'f> Updates<'f> {
    pub fn new(flash: &'f SharedFlash, running: Firmware) -> Self {
        // SAFETY: the page is in flash, and is written only at locking, when no code runs.
        let key = || unsafe { &*(MAP.update_key.start as *const [u8; UPDATE_KEY_LEN]) };
        let slot = partition(flash, MAP.update);
        // The order to swap outlasts the swap, and is what makes the next reset swap back.
        let is_on_trial = LOCKED && state_is(flash, State::Swap);
        Self {
            flash,
            updater: LOCKED.then(|| Updater::new(slot, MAP.active.len(), key(), running)),
            stage: match is_on_trial {
                true => Stage::Untested,
                false => Stage::Confirmed,
            },
            faults: Faults::default(),
        }
    }

    /// Whether a reset would bring the last image back, which must then find the store readable.
    pub fn is_on_trial(&self) -> bool {
        LOCKED && matches!(self.stage, Stage::Untested | Stage::AwaitingHost)
    }

    /// Takes the trial a step further, or restarts into an update. Call it before each command.
    pub fn idle(&mut self, faults: Faults) -> Idle {
        self.faults = faults;
        match self.stage {
            _ if !LOCKED => {}
            Stage::Untested if trial::passes(self.flash, faults) => {
                self.stage = Stage::AwaitingHost;
                return self.confirm();
            }
            Stage::Untested => SCB::sys_reset(),
            Stage::AwaitingHost => return self.confirm(),
            Stage::Restarting(at) if Instant::now() > at => SCB::sys_reset(),
            Stage::Restarting(_) | Stage::Confirmed => {}
        }
        Idle::Nothing
    }

    /// One write confirms, so a power cut leaves the image either kept or rolled back.
    fn confirm(&mut self) -> Idle {
        if !link::is_connected() || StatePage::new(self.flash).withdraw_swap().is_err() {
            return Idle::Nothing;
        }
        self.stage = Stage::Confirmed;
        Idle::JustConfirmed
    }

    fn status(&self) -> u8 {
        match self.stage {
            Stage::Confirmed if state_is(self.flash, State::Revert) => ROLLED_BACK,
            Stage::Confirmed => CONFIRMED,
            _ => UNDECIDED,
        }
    }

    fn serve(&mut self, consent: &mut Consent, request: &VendorRequest) -> Result<(), u8> {
        let updater = self.updater.as_mut().filter(|_| LOCKED);
        let updater = updater.ok_or(Refusal::NotLocked)?;
        // The slot holds the way back, or the image that is about to be swapped in.
        if self.stage != Stage::Confirmed {
            return Err(Refusal::OutOfOrder.into());
        }
        if updater.serve(consent, request.channel(), request.message())? == Progress::Verified {
            self.faults.note(self.flash).or(Err(Refusal::Flash))?;
            // embassy-boot writes to the page before it erases it, and a power cut in an earlier
            // update may have left it half erased.
            let erased = StatePage::new(self.flash).erase(0, PAGE);
            erased.or(Err(Refusal::Flash))?;
            with_state(self.flash, |state| state.mark_updated()).or(Err(Refusal::Flash))?;
            self.stage = Stage::Restarting(Instant::now() + RESET_DELAY);
        }
        Ok(())
    }
}

fn state_is(flash: &SharedFlash, expected: State) -> bool {
    with_state(flash, |state| state.get_state()).is_ok_and(|state| state == expected)
}

fn with_state<T>(
    flash: &SharedFlash,
    access: impl FnOnce(&mut BlockingFirmwareState<StatePage<Flash>>) -> T,
) -> T {
    access(&mut BlockingFirmwareState::new(
        StatePage::new(flash),
        &mut [0; 4],
    ))
}

impl Vendor for Updates<'_> {
    fn run(
        &mut self,
        consent: &mut Consent,
        request: &mut VendorRequest,
    ) -> Option<Result<usize, u8>> {
        if LOCKED && request.message() == [STATUS] {
            request.response()[0] = self.status();
            return Some(Ok(1));
        }
        is_update(request.message()).then(|| self.serve(consent, request).map(|()| 0))
    }
}
