//! Dilithium 3.1, from the third round of NIST's process, with deterministic signing.
//!
//! It is here to reproduce results that were published before FIPS 204, and is not for new keys.
//! Modes 2, 3 and 5 are [`Level::MlDsa44`], [`Level::MlDsa65`] and [`Level::MlDsa87`]. Public keys
//! have the standard's sizes, [`Level::min_workspace`] is enough for every operation, and errors are
//! those of the standard's functions.

use crate::error::Error;
use crate::level::Level;
use crate::message::Message;
use crate::params::Params;
use crate::workspace::Workspace;

/// Beyond these, the standard added `rnd` and the prefix of the message.
const fn params(level: Level) -> Params {
    Params {
        c_tilde_len: 32,
        tr_len: 32,
        domain: &[],
        ..*level.params()
    }
}

/// The bytes in a signature.
pub const fn signature_len(level: Level) -> usize {
    params(level).signature_len()
}

/// As [`crate::public_key`].
pub fn public_key(
    level: Level,
    seed: &[u8; 32],
    out: &mut [u8],
    workspace: &mut Workspace,
) -> Result<usize, Error> {
    crate::keygen::public_key(&params(level), seed, out, workspace)
}

/// As [`crate::sign()`], with no context and no hedge.
pub fn sign(
    level: Level,
    seed: &[u8; 32],
    message: &[&[u8]],
    out: &mut [u8],
    workspace: &mut Workspace,
) -> Result<usize, Error> {
    let message = Message::Bare(message);
    crate::sign::sign(&params(level), seed, &message, &[], out, workspace)
}

/// As [`crate::verify()`], with no context.
pub fn verify(
    level: Level,
    public_key: &[u8],
    message: &[&[u8]],
    signature: &[u8],
    workspace: &mut Workspace,
) -> Result<(), Error> {
    let message = Message::Bare(message);
    crate::verify::verify(&params(level), public_key, &message, signature, workspace)
}
