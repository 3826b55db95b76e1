//! Random bytes: the platform's noise, tested for health, feeding a generator built on SHAKE256.
//!
//! The generator replaces its state at every use, so what it gave cannot be had from it later.

use nestkey_ecc::p256;
use nestkey_keccak::Shake256;
use zeroize::Zeroizing;

use super::kdf::{Purpose, keyed};
use crate::platform::Entropy;
use crate::wire::status::{Result, Status, require};

/// 256 bits of entropy, at the four bits a byte that a source must give.
const BATCH_LEN: usize = 64;
/// SP 800-90B's tests (section 4.4), with cutoffs for that entropy and one false alarm in 2⁴⁰.
const REPETITION_CUTOFF: u8 = 11;
const PROPORTION_WINDOW: usize = 512;
const PROPORTION_CUTOFF: u8 = 78;
/// A batch with more than three quarters of its bits alike cannot have that entropy either.
const BALANCED_ONES: core::ops::RangeInclusive<u32> = 2 * BATCH_LEN as u32..=6 * BATCH_LEN as u32;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Condition {
    Unseeded,
    Sound,
    /// For good, until the next power-up.
    Failed,
}

/// The generator and its noise source, for the length of one command.
pub(crate) struct Rng<'a> {
    drbg: &'a mut Drbg,
    entropy: &'a mut dyn Entropy,
}

impl<'a> Rng<'a> {
    pub(crate) fn new(drbg: &'a mut Drbg, entropy: &'a mut dyn Entropy) -> Self {
        Self { drbg, entropy }
    }

    #[inline(never)]
    pub(crate) fn fill(&mut self, out: &mut [u8]) -> Result<()> {
        self.drbg.fill(self.entropy, out)
    }

    /// As [`Self::fill`], for a secret that will last: the noise source is tested and used anew.
    pub(crate) fn fill_fresh(&mut self, out: &mut [u8]) -> Result<()> {
        self.drbg.reseed(self.entropy)?;
        self.fill(out)
    }

    pub(crate) fn p256_key(&mut self) -> Result<p256::SecretKey> {
        let mut seed = Zeroizing::new([0; 32]);
        self.fill(&mut *seed)?;
        Ok(p256::SecretKey::from_seed(&seed))
    }

    /// The random input of a signature, if there is any to be had. Deterministic signatures are
    /// safe too, so a failed noise source locks nobody out.
    pub(crate) fn hedge<'h>(&mut self, room: &'h mut [u8; 32]) -> Option<&'h [u8; 32]> {
        self.fill(room).ok().map(|()| &*room)
    }
}

/// The deterministic random bit generator, which lasts from one command to the next.
pub(crate) struct Drbg {
    state: [u8; 32],
    condition: Condition,
    /// The source gave nothing when it was last asked. That fails one request, and not the next.
    is_starved: bool,
    health: Health,
}

impl Drbg {
    pub(crate) const fn new() -> Self {
        Self {
            state: [0; 32],
            condition: Condition::Unseeded,
            is_starved: false,
            health: Health::new(),
        }
    }

    fn has_failed(&self) -> bool {
        self.condition == Condition::Failed
    }

    /// Whether the source has failed its health tests, or did not deliver the last time.
    pub(crate) fn lacks_noise(&self) -> bool {
        self.has_failed() || self.is_starved
    }

    /// Forgets a request for noise that came to nothing, and says whether there was one.
    pub(crate) fn take_starvation(&mut self) -> bool {
        core::mem::take(&mut self.is_starved)
    }

    fn fill(&mut self, entropy: &mut dyn Entropy, out: &mut [u8]) -> Result<()> {
        if self.condition == Condition::Unseeded {
            // A whole window is tested before the first output.
            for _ in 0..PROPORTION_WINDOW / BATCH_LEN {
                self.reseed(entropy)?;
            }
            self.condition = Condition::Sound;
        }
        require(!self.has_failed(), Status::EntropyFailed)?;
        self.step(&[], out);
        Ok(())
    }

    /// Mixes in fresh noise, as is done before each lasting secret.
    #[inline(never)]
    fn reseed(&mut self, entropy: &mut dyn Entropy) -> Result<()> {
        let mut noise = Zeroizing::new([0; BATCH_LEN]);
        require(!self.has_failed(), Status::EntropyFailed)?;
        self.is_starved = entropy.fill(&mut *noise).is_err();
        require(!self.is_starved, Status::EntropyFailed)?;
        if !self.health.passes(&noise) {
            self.condition = Condition::Failed;
            return Err(Status::EntropyFailed);
        }
        self.step(&*noise, &mut []);
        Ok(())
    }

    #[inline(never)]
    fn step(&mut self, input: &[u8], out: &mut [u8]) {
        let mut sponge = Shake256::new();
        keyed(&mut sponge, &self.state, Purpose::Random).absorb(input);
        sponge.squeeze(&mut self.state);
        sponge.squeeze(out);
    }
}

/// The continuous tests. They count with arithmetic, since the noise is secret.
struct Health {
    last: u8,
    repetitions: u8,
    first_of_window: u8,
    recurrences: u8,
    position: usize,
}

impl Health {
    const fn new() -> Self {
        Self {
            last: 0,
            repetitions: 0,
            first_of_window: 0,
            recurrences: 0,
            position: 0,
        }
    }

    fn passes(&mut self, noise: &[u8; BATCH_LEN]) -> bool {
        use subtle::{ConstantTimeEq, ConstantTimeLess};
        if self.position == 0 {
            (self.first_of_window, self.recurrences) = (noise[0], 0);
        }
        self.position = (self.position + BATCH_LEN) % PROPORTION_WINDOW;
        let mut passes = subtle::Choice::from(1);
        let mut ones = 0;
        for byte in noise {
            self.repetitions = self.repetitions * byte.ct_eq(&self.last).unwrap_u8() + 1;
            self.recurrences += byte.ct_eq(&self.first_of_window).unwrap_u8();
            self.last = *byte;
            passes &= self.repetitions.ct_lt(&REPETITION_CUTOFF);
            ones += byte.count_ones();
        }
        bool::from(passes) && self.recurrences < PROPORTION_CUTOFF && BALANCED_ONES.contains(&ones)
    }
}
