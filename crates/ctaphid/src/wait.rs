//! How long USB has been waiting for the buffer that another transport has borrowed.

/// Longer than a ceremony over NFC takes, so that a host which happens to ask spoils none.
const PATIENCE_MS: u64 = 5_000;
/// A host that has not asked for this long has given up, or has finished.
const QUIET_MS: u64 = 1_000;

/// A run of requests, of which the first was refused.
pub(crate) struct Wait {
    began_ms: u64,
    /// When the run is over, unless another request comes.
    ends_ms: u64,
}

impl Wait {
    pub(crate) const NONE: Self = Self {
        began_ms: 0,
        ends_ms: 0,
    };

    pub(crate) fn note_refusal(&mut self, now_ms: u64) {
        if now_ms >= self.ends_ms {
            self.began_ms = now_ms;
        }
        self.ends_ms = now_ms.saturating_add(QUIET_MS);
    }

    /// A host that has had to wait in full keeps its turn, since its work may take many requests.
    pub(crate) fn note_service(&mut self, now_ms: u64) {
        self.ends_ms = match self.is_too_long(now_ms) {
            true => now_ms.saturating_add(QUIET_MS),
            false => 0,
        };
    }

    pub(crate) fn is_too_long(&self, now_ms: u64) -> bool {
        now_ms < self.ends_ms
            && self.ends_ms.saturating_sub(self.began_ms) >= PATIENCE_MS + QUIET_MS
    }
}
