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
    /// μ itself, which the caller has computed.
    Mu(&'a [u8; 64]),
}

/// The first byte of M′, which keeps the two algorithms' signatures apart.
#[derive(Clone, Copy)]
pub(crate) enum Variant {
    Pure = 0,
    PreHashed = 1,
}

impl Variant {
    /// Absorbs the start of M′, for a context that passed [`check_context`].
    #[inline(always)]
    pub(crate) fn absorb_prefix(self, h: &mut Shake256, context: &[u8]) {
        h.absorb(&[self as u8, context.len() as u8]).absorb(context);
    }
}

pub(crate) fn check_context(context: &[u8]) -> Result<(), Error> {
    match u8::try_from(context.len()) {
        Ok(_) => Ok(()),
        Err(_) => Err(Error::ContextTooLong),
    }
}

impl Message<'_> {
    /// Refuses a context that has no encoding, before any work is spent on it.
    pub(crate) fn check(&self) -> Result<(), Error> {
        match self {
            Self::Pure { context, .. } => check_context(context),
            _ => Ok(()),
        }
    }

    /// Whether μ is still to be computed, and so the public key must be hashed.
    pub(crate) fn needs_tr(&self) -> bool {
        !matches!(self, Self::Mu(_))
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
                Variant::Pure.absorb_prefix(&mut h, context);
                message
            }
            #[cfg(feature = "round3")]
            Self::Bare(message) => message,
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
