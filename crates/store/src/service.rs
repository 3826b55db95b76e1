//! What both stores do about being in service.

use crate::{Checkpoint, Error, Large, Records};

/// Keeps [`Records`] to this crate's stores, so that it can grow.
pub trait Sealed {}

impl<S: Service> Sealed for S {}

pub(crate) trait Service: Sized {
    fn status_mut(&mut self) -> &mut Result<(), Error>;

    /// Runs `operation` if the store is in service, and takes it out of service if need be.
    fn guarded<T>(
        &mut self,
        operation: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        (*self.status_mut())?;
        operation(self).inspect_err(|&error| {
            if matches!(error, Error::Flash | Error::FailedClosed) {
                *self.status_mut() = Err(error);
            }
        })
    }
}

/// The last step of mounting.
pub(crate) fn tidy_large_values(records: &mut dyn Records, checkpoint: Checkpoint) {
    for large in Large::ALL {
        // Whatever matters about a failure here is in the status.
        let _ = large.tidy(records, checkpoint);
    }
}
