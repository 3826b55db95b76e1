//! From a message to its representative μ.

use nestkey_keccak::Shake256;

use crate::checkpoint::Checkpoint;
use crate::error::Error;

/// The bytes hashed between two checkpoints: about thirty permutations.
const STRIDE: usize = 4096;

pub(crate) enum Message<'a> {
    /// A message as ML-DSA.Sign and ML-DSA.Verify (algorithms 2 and 3) format it.
    Pure {
        context: &'a [u8],
        message: &'a [&'a [u8]],
    },
    /// A message with nothing put before it.
    #[cfg(feature = "round3")]
    Bare(&'a [&'a [u8]]),
    /// μ itself, which is all that some test vectors give.
    #[cfg(test)]
    Mu(&'a [u8; 64]),
}

impl Message<'_> {
    /// Refuses a context that has no encoding, before any work is spent on it.
    pub(crate) fn check(&self) -> Result<(), Error> {
        match self {
            Self::Pure { context, .. } if context.len() > u8::MAX.into() => {
                Err(Error::ContextTooLong)
            }
            _ => Ok(()),
        }
    }

    /// μ ← H(tr ‖ M′, 64), for a message that passed [`check`](Self::check).
    #[inline(never)]
    pub(crate) fn representative(
        &self,
        tr: &[u8],
        mu: &mut [u8; 64],
        checkpoint: &mut Checkpoint,
    ) -> Result<(), Error> {
        let mut h = Shake256::new();
        h.absorb(tr);
        let parts = match *self {
            Self::Pure { context, message } => {
                h.absorb(&[0, context.len() as u8]).absorb(context);
                message
            }
            #[cfg(feature = "round3")]
            Self::Bare(message) => message,
            #[cfg(test)]
            Self::Mu(given) => {
                *mu = *given;
                return Ok(());
            }
        };
        for piece in parts.iter().flat_map(|part| part.chunks(STRIDE)) {
            checkpoint()?;
            h.absorb(piece);
        }
        h.squeeze(mu);
        Ok(())
    }
}
