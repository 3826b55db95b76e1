//! Which channels exist, and which one holds the lock.

pub(crate) const BROADCAST: u32 = u32::MAX;

/// IDs count up from 1, so there is no table to fill, and no client evicts another.
pub(crate) struct Channels {
    latest: u32,
    highest: u32,
    /// How many have been allocated since the last response. `None` once any other message has come.
    newcomers: Option<u8>,
    locked_by: u32,
    locked_until_ms: u64,
}

impl Channels {
    pub(crate) const fn new() -> Self {
        Self {
            latest: 0,
            highest: 0,
            newcomers: None,
            locked_by: 0,
            locked_until_ms: 0,
        }
    }

    pub(crate) fn allocate(&mut self) -> u32 {
        self.latest = self.latest % (BROADCAST - 1) + 1;
        self.highest = self.highest.max(self.latest);
        self.newcomers = self.newcomers.map(|count| count.saturating_add(1));
        self.latest
    }

    /// Starts to count the channels that are allocated from now on.
    pub(crate) fn count_newcomers(&mut self) {
        self.newcomers = Some(0);
    }

    pub(crate) fn forget_newcomers(&mut self) {
        self.newcomers = None;
    }

    pub(crate) fn is_newcomer(&self, channel: u32) -> bool {
        self.latest.wrapping_sub(channel) < self.newcomers.unwrap_or(0).into()
    }

    pub(crate) fn is_allocated(&self, channel: u32) -> bool {
        (1..=self.highest).contains(&channel)
    }

    pub(crate) fn lock(&mut self, channel: u32, until_ms: u64) {
        self.locked_by = channel;
        self.locked_until_ms = until_ms;
    }

    pub(crate) fn unlock(&mut self) {
        self.locked_until_ms = 0;
    }

    pub(crate) fn is_locked(&self, now_ms: u64) -> bool {
        now_ms < self.locked_until_ms
    }

    pub(crate) fn is_locked_out(&self, channel: u32, now_ms: u64) -> bool {
        self.is_locked(now_ms) && channel != self.locked_by
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_wrap_past_the_reserved_ones_and_stay_valid() {
        let mut channels = Channels::new();
        channels.latest = BROADCAST - 2;
        assert_eq!(channels.allocate(), BROADCAST - 1);
        assert_eq!(channels.allocate(), 1);
        assert!(channels.is_allocated(BROADCAST - 1));
        assert!(!channels.is_allocated(0) && !channels.is_allocated(BROADCAST));
    }
}
