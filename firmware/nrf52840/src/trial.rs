//! The trial of an image that the bootloader has just swapped in.
//!
//! Until the image confirms itself, any reset brings the last one back. A locked key has no other
//! way out of a bad image, so the image first shows that it can serve its owner and take the next
//! update.

use embedded_storage::nor_flash::{NorFlash, ReadNorFlash};
use nestkey_authenticator::{Activity, Cancelled, Link};
use nestkey_bootloader::partition;
use nestkey_layout::{NOTE, PAGE};

use crate::flash::SharedFlash;

/// A word of the note page, for a part that had failed. Later releases read it, so it is fixed.
const NOTED: [u8; 4] = *b"FAIL";

/// What is out of service. Without either of these, the key cannot check a PIN.
#[derive(Clone, Copy, Default)]
pub struct Faults {
    pub store: bool,
    pub noise: bool,
}

impl Faults {
    /// Tells the next image which faults are not of its making. Every update does this.
    pub fn note(self, flash: &SharedFlash) -> Result<(), ()> {
        let mut page = partition(flash, NOTE);
        page.erase(0, PAGE).map_err(drop)?;
        [(0, self.store), (4, self.noise)]
            .into_iter()
            .filter(|&(_, has_failed)| has_failed)
            .try_for_each(|(offset, _)| page.write(offset, &NOTED).map_err(drop))
    }

    fn noted(flash: &SharedFlash) -> Self {
        let is_noted = |offset| {
            let mut word = [0; 4];
            partition(flash, NOTE).read(offset, &mut word).is_ok() && word == NOTED
        };
        Self {
            store: is_noted(0),
            noise: is_noted(4),
        }
    }
}

/// Whether this image, which has started with `faults`, is fit to stay.
#[inline(never)]
pub fn passes(flash: &SharedFlash, faults: Faults) -> bool {
    let excused = Faults::noted(flash);
    (!faults.store || excused.store)
        && (!faults.noise || excused.noise)
        && nestkey_authenticator::self_test(&mut Unwatched)
        && nestkey_update::self_test()
}

/// Does not feed the watchdog, so a signer that never finds a signature fails too.
struct Unwatched;

impl Link for Unwatched {
    fn checkpoint(&mut self, _: Activity) -> Result<(), Cancelled> {
        Ok(())
    }
}
