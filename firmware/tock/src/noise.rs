//! The kernel's random bytes, which have had no bias correction and come at no promised pace.

use nestkey_authenticator::{Entropy, EntropyUnavailable};
use zeroize::Zeroizing;

use crate::alarm::Alarm;
use crate::hid::Hid;
use crate::syscall::{Driver, Refused, Result, Upcall};

const DRIVER: Driver = Driver(0x40001);
const FILL: u32 = 1;
/// This many raw bytes are XORed into one. A hash would hide a stuck source from the health tests.
const FOLD: usize = 8;
const BATCH_LEN: usize = 64;
/// The raw bytes that the authenticator takes at power-up: a window of its health tests.
pub const STOCK_LEN: usize = 512 * FOLD;
/// As long as a client waits for a press. A source that takes longer fails one command after
/// another at once, so that logins go on, until it does deliver.
const PATIENCE_MS: u64 = 30_000;
const POLL_MS: u32 = 5;

static FILLED: Upcall = Upcall::new();

pub struct Noise<'a> {
    alarm: &'a Alarm,
    hid: &'a Hid<'a>,
    /// While the kernel owes an upcall: when to stop waiting for it.
    deadline_ms: Option<u64>,
}

impl<'a> Noise<'a> {
    pub fn new(alarm: &'a Alarm, hid: &'a Hid) -> Result<Self> {
        DRIVER.subscribe(0, &FILLED).map(|()| Self {
            alarm,
            hid,
            deadline_ms: None,
        })
    }

    /// Has the kernel gather `raw` while `work` runs, and gives a source that draws on that first.
    pub fn stock_during<'s>(
        &'s mut self,
        raw: &'s mut [u8; STOCK_LEN],
        work: impl FnOnce(),
    ) -> Stocked<'s, 'a> {
        let mut work = Some(work);
        let mut run = || work.take().map_or((), |work| work());
        let gathered = self.gather(raw, &mut run);
        // The kernel may have refused before the work began.
        run();
        Stocked {
            raw: gathered.map_or(&[], |()| raw),
            source: self,
        }
    }

    fn gather(&mut self, raw: &mut [u8], meanwhile: &mut dyn FnMut()) -> Result {
        // The upcall of a request that was given up on would pass for this one's.
        self.await_upcall()?;
        let len = raw.len() as u32;
        DRIVER.lending(0, raw, || {
            DRIVER.command(FILL, len, 0)?;
            self.deadline_ms = Some(self.alarm.now_ms() + PATIENCE_MS);
            meanwhile();
            self.await_upcall()
        })
    }

    /// The host gets its keepalives meanwhile, and can cancel.
    fn await_upcall(&mut self) -> Result {
        while let Some(deadline_ms) = self.deadline_ms {
            self.hid.pump();
            if FILLED.take(Upcall::ANY) {
                self.deadline_ms = None;
            } else if self.hid.transport().is_cancelled() || self.alarm.now_ms() > deadline_ms {
                return Err(Refused);
            } else {
                self.alarm.sleep(POLL_MS);
            }
        }
        Ok(())
    }
}

impl Entropy for Noise<'_> {
    fn fill(&mut self, bytes: &mut [u8]) -> core::result::Result<(), EntropyUnavailable> {
        let mut raw = Zeroizing::new([0; BATCH_LEN * FOLD]);
        for batch in bytes.chunks_mut(BATCH_LEN) {
            self.gather(&mut *raw, &mut || {})
                .or(Err(EntropyUnavailable))?;
            fold(&*raw, batch);
        }
        Ok(())
    }
}

/// Raw bytes that were gathered ahead, each used once, and the source for when they run out.
pub struct Stocked<'s, 'a> {
    raw: &'s [u8],
    source: &'s mut Noise<'a>,
}

impl Entropy for Stocked<'_, '_> {
    fn fill(&mut self, bytes: &mut [u8]) -> core::result::Result<(), EntropyUnavailable> {
        let Some(raw) = self.raw.split_off(..bytes.len() * FOLD) else {
            return self.source.fill(bytes);
        };
        fold(raw, bytes);
        Ok(())
    }
}

fn fold(raw: &[u8], bytes: &mut [u8]) {
    for (byte, group) in bytes.iter_mut().zip(raw.chunks(FOLD)) {
        *byte = group.iter().fold(0, |sum, it| sum ^ it);
    }
}
