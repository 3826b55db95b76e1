//! The memory that the caller lends, the way to cancel, and the wiping on every exit.

use zeroize::Zeroize;

use crate::checkpoint::{Cancelled, Checkpoint};
use crate::error::Error;

type Callback<'a> = &'a mut dyn FnMut() -> Result<(), Cancelled>;

/// The memory that an operation works in, and its way of being cancelled.
///
/// Every size that is large enough gives the same results, and [`Level`](crate::Level) has the sizes.
/// The words may hold anything beforehand, and are all zero after every call, whatever it returns.
///
/// ```
/// use nestkey_mldsa::{Cancelled, Error, Level, Workspace, public_key};
///
/// let mut words = [0; Level::MlDsa44.min_workspace()];
/// let mut user_gave_up = || Err(Cancelled);
/// let mut workspace = Workspace::new(&mut words).with_checkpoint(&mut user_gave_up);
/// let mut key = [0; Level::MlDsa44.public_key_len()];
/// let result = public_key(Level::MlDsa44, &[1; 32], &mut key, &mut workspace);
/// assert_eq!(result, Err(Error::Cancelled));
/// ```
pub struct Workspace<'a> {
    words: &'a mut [u32],
    checkpoint: Option<Callback<'a>>,
}

impl<'a> Workspace<'a> {
    /// A workspace whose operations run to their end.
    pub fn new(words: &'a mut [u32]) -> Self {
        Self {
            words,
            checkpoint: None,
        }
    }

    /// Has operations call `checkpoint` between their steps, and end if it returns an error.
    #[must_use]
    pub fn with_checkpoint(
        mut self,
        checkpoint: &'a mut dyn FnMut() -> Result<(), Cancelled>,
    ) -> Self {
        self.checkpoint = Some(checkpoint);
        self
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.words.len()
    }

    /// Runs `operation` on the words, then wipes them and the `STACK` bytes of stack that it takes
    /// on a Cortex-M4.
    pub(crate) fn lend<const STACK: usize>(
        &mut self,
        least_words: usize,
        operation: impl FnOnce(&mut [u32], &mut Checkpoint) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let result = if self.words.len() < least_words {
            Err(Error::WorkspaceTooSmall)
        } else {
            let mut checkpoint = || self.checkpoint.as_mut().map_or(Ok(()), |call| call());
            nestkey_wipe::stack_after::<STACK, _>(|| operation(self.words, &mut checkpoint))
        };
        nestkey_wipe::words(self.words);
        result
    }
}

/// Zeroes `bytes` in a way that the optimiser cannot remove.
pub(crate) fn wipe(bytes: &mut [u8]) {
    let (before, words, after) = bytemuck::pod_align_to_mut(bytes);
    nestkey_wipe::words(words);
    before.zeroize();
    after.zeroize();
}
