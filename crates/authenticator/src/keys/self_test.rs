//! A known-answer test of every signer, which shows that a build can still sign as it should.

use super::algorithm::{self, Algorithm, MAX_OUTPUT_LEN};
use super::signer::{self, Cancelled, Checkpoint, Seed, Signing, WORKSPACE_WORDS, in_workspace};
use crate::platform::{Activity, Link};
use crate::wire::sha256;
use crate::wire::status::Result;

const SEED: &Seed = b"nestkey's known-answer test seed";
const MESSAGE: &[u8] = b"self-test";
/// The output is on the stack here, and not in the message buffer, so the workspace gives way.
const WORDS: usize = WORKSPACE_WORDS - MAX_OUTPUT_LEN.div_ceil(4);

/// Whether every algorithm makes the expected public key and signature from a fixed seed.
///
/// A runner calls this between commands, before it confirms a new image. It needs no more stack
/// than a login. The link gets its checkpoints, but cannot cancel.
#[inline(never)]
pub fn self_test(link: &mut dyn Link) -> bool {
    let checkpoint = &mut || -> core::result::Result<(), Cancelled> {
        let _ = link.checkpoint(Activity::Processing);
        Ok(())
    };
    algorithm::all().all(|it| answer(it, checkpoint) == Ok(it.known_answer))
}

/// The start of SHA-256 over the public key's hash and the deterministic signature.
fn answer(algorithm: Algorithm, checkpoint: Checkpoint) -> Result<u64> {
    let _ = checkpoint();
    let out = &mut [0; MAX_OUTPUT_LEN];
    let len = signer::public_key(algorithm, SEED, out, checkpoint)?;
    let key_hash = sha256(&[&out[..len]]);
    let signing = Signing {
        algorithm,
        seed: SEED,
        message: MESSAGE,
        hedge: None,
    };
    let len = signing.sign_with(out, checkpoint, |_| in_workspace::<WORDS>)?;
    let hash = sha256(&[&key_hash, &out[..len]]);
    Ok(u64::from_be_bytes(hash.as_chunks().0[0]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_algorithm_gives_its_known_answer() {
        for it in algorithm::all() {
            let (answer, number) = (answer(it, &mut || Ok(())).unwrap(), it.number);
            assert!(answer == it.known_answer, "{number} gives {answer:#018x}");
        }
    }
}
