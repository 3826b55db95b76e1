//! What the emulator passes to a routine.

use nestkey_mldsa::Level;

/// A buffer argument: the emulator passes its address, and then its length in elements.
#[repr(C)]
pub(crate) struct Buffer<T>(*mut T, usize);

impl<T> Buffer<T> {
    pub(crate) fn get(self) -> &'static mut [T] {
        // SAFETY: the emulator gives each argument memory of its own, for the length of the call.
        unsafe { core::slice::from_raw_parts_mut(self.0, self.1) }
    }
}

pub(crate) fn level(number: u32) -> Level {
    match number {
        44 => Level::MlDsa44,
        65 => Level::MlDsa65,
        _ => Level::MlDsa87,
    }
}
