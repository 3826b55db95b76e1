//! Slows writes that need no press, so that neither a host nor a reader can wear the flash out.
//! docs/store.md has the arithmetic.

/// The writes that go through with no delay.
const BURST: u64 = 600;
/// How long it takes to earn one more.
const WRITE_MS: u64 = 20_000;
/// What a press earns, so that someone who is using the key never waits.
const WRITES_PER_PRESS: u64 = 16;

pub(super) struct Throttle {
    /// When all the writes so far will have been earned.
    even_at_ms: u64,
}

impl Throttle {
    pub(super) const fn new() -> Self {
        Self { even_at_ms: 0 }
    }

    /// When that many more writes may be made.
    pub(super) fn due_ms(&self, writes: usize) -> u64 {
        (self.even_at_ms + writes as u64 * WRITE_MS).saturating_sub(BURST * WRITE_MS)
    }

    pub(super) fn spend(&mut self, writes: usize, now_ms: u64) {
        self.even_at_ms = self.even_at_ms.max(now_ms) + writes as u64 * WRITE_MS;
    }

    /// Spends one write, or says false if it is not due yet.
    pub(super) fn try_spend(&mut self, now_ms: u64) -> bool {
        let is_due = now_ms >= self.due_ms(1);
        if is_due {
            self.spend(1, now_ms);
        }
        is_due
    }

    pub(super) fn note_press(&mut self) {
        self.even_at_ms = self.even_at_ms.saturating_sub(WRITES_PER_PRESS * WRITE_MS);
    }
}
