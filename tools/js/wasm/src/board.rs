//! The key's surroundings, with nothing imported from the host: a run depends on its seed alone.

use embedded_storage::nor_flash::{
    ErrorType, MultiwriteNorFlash, NorFlash, NorFlashErrorKind, ReadNorFlash, check_erase,
    check_read, check_write,
};
use nestkey_authenticator::{Activity, Cancelled, Clock, Entropy, EntropyUnavailable, Link, User};
use nestkey_keccak::Shake256;
use nestkey_store::REGION_LEN;

const PAGE_LEN: usize = 4096;
const ERASED: u8 = 0xFF;

/// Memory as NOR flash. Its bytes are those of a virtual key's file.
pub(crate) struct Flash(pub(crate) &'static mut [u8; REGION_LEN]);

impl ErrorType for Flash {
    type Error = NorFlashErrorKind;
}

impl ReadNorFlash for Flash {
    const READ_SIZE: usize = 1;

    fn read(&mut self, offset: u32, out: &mut [u8]) -> Result<(), Self::Error> {
        check_read(self, offset, out.len())?;
        out.copy_from_slice(&self.0[offset as usize..][..out.len()]);
        Ok(())
    }

    fn capacity(&self) -> usize {
        REGION_LEN
    }
}

impl NorFlash for Flash {
    const WRITE_SIZE: usize = 4;
    const ERASE_SIZE: usize = PAGE_LEN;

    fn erase(&mut self, from: u32, to: u32) -> Result<(), Self::Error> {
        check_erase(self, from, to)?;
        self.0[from as usize..to as usize].fill(ERASED);
        Ok(())
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Self::Error> {
        check_write(self, offset, bytes.len())?;
        let stored = self.0[offset as usize..].iter_mut();
        stored.zip(bytes).for_each(|(stored, new)| *stored &= new);
        Ok(())
    }
}

impl MultiwriteNorFlash for Flash {}

/// Noise that is the expansion of a seed.
pub(crate) struct Noise(pub(crate) Shake256);

impl Entropy for Noise {
    fn fill(&mut self, bytes: &mut [u8]) -> Result<(), EntropyUnavailable> {
        self.0.squeeze(bytes);
        Ok(())
    }
}

/// Milliseconds that pass only while the key waits, so that no wait takes real time.
pub(crate) struct Time(pub(crate) u64);

impl Clock for Time {
    fn now_ms(&mut self) -> u64 {
        self.0
    }

    fn sleep(&mut self, ms: u32) {
        self.0 += u64::from(ms);
    }
}

/// A user who presses at once, and a host that never cancels. JavaScript plays any other kind.
pub(crate) struct Willing;

impl User for Willing {
    fn begin_prompt(&mut self) {}

    fn pressed(&mut self) -> bool {
        true
    }

    fn end_prompt(&mut self) {}
}

impl Link for Willing {
    fn checkpoint(&mut self, _: Activity) -> Result<(), Cancelled> {
        Ok(())
    }
}
