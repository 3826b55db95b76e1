//! A credential's public key and signatures, from its seed.

use nestkey_ecc::{ed25519, p256};
use nestkey_hybrid::{Level, Workspace};
pub(crate) use nestkey_mldsa::Cancelled;

use super::algorithm::{Algorithm, Signer};
use super::random::Rng;
use crate::wire::sha256;
use crate::wire::status::{Result, Status};

/// The words of stack that ML-DSA gets at most: what 64 kB of RAM leave beside everything else.
pub const WORKSPACE_WORDS: usize = 11_520;

/// The secret that all of a credential's keys are derived from.
pub(crate) type Seed = [u8; 32];

/// Called between the steps of a long computation, which it can end.
pub(crate) type Checkpoint<'a> = &'a mut dyn FnMut() -> core::result::Result<(), Cancelled>;

/// Writes the public key to the start of `out`, and returns its length.
#[inline(never)]
pub(crate) fn public_key(
    algorithm: Algorithm,
    seed: &Seed,
    out: &mut [u8],
    checkpoint: Checkpoint,
) -> Result<usize> {
    // Each entry of the matrix is used once, so a cache would not help.
    let in_workspace = in_workspace::<{ Level::MlDsa87.min_workspace() }>;
    match algorithm.signer {
        Signer::Es256 => copy(&p256::SecretKey::from_seed(seed).public_key(), out),
        Signer::Ed25519 => copy(&ed25519::public_key(seed), out),
        Signer::MlDsa(level) => in_workspace(checkpoint, &mut |workspace| {
            Ok(nestkey_mldsa::public_key(level, seed, out, workspace)?)
        }),
        Signer::Hybrid(level) => in_workspace(checkpoint, &mut |workspace| {
            nestkey_hybrid::SecretKey::from_seed(level, seed).public_key(out, workspace)
        }),
    }
}

/// What is to be signed, and by whom.
pub(crate) struct Signing<'a> {
    pub(crate) algorithm: Algorithm,
    pub(crate) seed: &'a Seed,
    pub(crate) message: &'a [u8],
    /// Fresh random bytes, or `None` for a deterministic signature.
    pub(crate) hedge: Option<&'a [u8; 32]>,
}

impl Signing<'_> {
    /// Writes a signature to the start of `out`, all of which may be used, and returns its length.
    pub(crate) fn sign(&self, out: &mut [u8], checkpoint: Checkpoint) -> Result<usize> {
        const fn words(level: Level) -> usize {
            let useful = level.max_workspace();
            if useful < WORKSPACE_WORDS {
                useful
            } else {
                WORKSPACE_WORDS
            }
        }
        // Every word is cleared before and wiped after, so a level gets no more than it can use.
        self.sign_with(out, checkpoint, |level| match level {
            Level::MlDsa44 => in_workspace::<{ words(Level::MlDsa44) }>,
            Level::MlDsa65 => in_workspace::<{ words(Level::MlDsa65) }>,
            Level::MlDsa87 => in_workspace::<{ words(Level::MlDsa87) }>,
        })
    }

    /// As [`Self::sign`], with the caller's choice of workspace for each level.
    #[inline(always)]
    pub(super) fn sign_with(
        &self,
        out: &mut [u8],
        checkpoint: Checkpoint,
        workspace_for: impl FnOnce(Level) -> fn(Checkpoint, &mut Operation) -> Result<usize>,
    ) -> Result<usize> {
        match self.algorithm.signer {
            Signer::Es256 => self.es256(out),
            Signer::Ed25519 => self.ed25519(out),
            Signer::MlDsa(level) => workspace_for(level)(checkpoint, &mut |workspace| {
                self.ml_dsa(level, out, workspace)
            }),
            Signer::Hybrid(level) => workspace_for(level)(checkpoint, &mut |workspace| {
                self.hybrid(level, out, workspace)
            }),
        }
    }

    // Each signer has a frame of its own, so that none lies under another's workspace.

    #[inline(never)]
    fn es256(&self, out: &mut [u8]) -> Result<usize> {
        let key = p256::SecretKey::from_seed(self.seed);
        copy(
            key.sign(&sha256(&[self.message]), self.hedge).as_bytes(),
            out,
        )
    }

    #[inline(never)]
    fn ed25519(&self, out: &mut [u8]) -> Result<usize> {
        copy(&ed25519::sign(self.seed, &[self.message]), out)
    }

    #[inline(never)]
    fn ml_dsa(&self, level: Level, out: &mut [u8], workspace: &mut Workspace) -> Outcome {
        let (seed, message) = (self.seed, &[self.message]);
        let signed = nestkey_mldsa::sign(level, seed, message, &[], self.hedge, out, workspace);
        Ok(signed?)
    }

    #[inline(never)]
    fn hybrid(&self, level: Level, out: &mut [u8], workspace: &mut Workspace) -> Outcome {
        let key = nestkey_hybrid::SecretKey::from_seed(level, self.seed);
        key.sign(self.message, self.hedge, out, workspace)
    }
}

/// Signs the concatenation of `message` with a key that is not a credential's seed.
#[inline(never)]
pub(crate) fn sign_es256(
    rng: &mut Rng,
    key: &p256::SecretKey,
    message: &[&[u8]],
) -> p256::Signature {
    key.sign(
        &sha256(message),
        rng.hedge(&mut zeroize::Zeroizing::new([0; 32])),
    )
}

fn copy(bytes: &[u8], out: &mut [u8]) -> Result<usize> {
    let place = out.get_mut(..bytes.len()).ok_or(Status::Other)?;
    place.copy_from_slice(bytes);
    Ok(bytes.len())
}

type Outcome = core::result::Result<usize, nestkey_hybrid::Error>;
type Operation<'a> = dyn FnMut(&mut Workspace) -> Outcome + 'a;

/// The workspace is on the stack only during this call, so all other work recycles its room.
#[inline(never)]
pub(super) fn in_workspace<const WORDS: usize>(
    checkpoint: Checkpoint,
    operation: &mut Operation,
) -> Result<usize> {
    let mut words = [0; WORDS];
    Ok(operation(
        &mut Workspace::new(&mut words).with_checkpoint(checkpoint),
    )?)
}
