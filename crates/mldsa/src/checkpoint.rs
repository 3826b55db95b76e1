//! How a caller cancels long work.

/// What a checkpoint returns to end the operation that called it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cancelled;

/// What long work calls between its steps.
pub(crate) type Checkpoint<'a> = dyn FnMut() -> Result<(), Cancelled> + 'a;
