//! Shorthand for the tests.

use nestkey_keccak::Shake256;
use nestkey_mldsa::{Error, Level, Workspace};

pub(crate) const LEVELS: [Level; 3] = [Level::MlDsa44, Level::MlDsa65, Level::MlDsa87];

/// Bytes that look random and are the same in every run.
pub(crate) fn bytes<const LEN: usize>(label: &str, index: usize) -> [u8; LEN] {
    let mut out = [0; LEN];
    Shake256::new()
        .absorb(label.as_bytes())
        .absorb(&(index as u32).to_le_bytes())
        .squeeze(&mut out);
    out
}

/// Runs `operation` in a dirty workspace, and checks that it comes back clean.
pub(crate) fn in_workspace<T>(len: usize, operation: impl FnOnce(&mut Workspace) -> T) -> T {
    let mut words = vec![0xdead_beef; len];
    let result = operation(&mut Workspace::new(&mut words));
    assert!(words.iter().all(|&word| word == 0), "workspace not wiped");
    result
}

pub(crate) fn public_key(level: Level, seed: &[u8; 32], words: usize) -> Vec<u8> {
    let mut key = vec![0xaa; level.public_key_len()];
    let len = in_workspace(words, |workspace| {
        nestkey_mldsa::public_key(level, seed, &mut key, workspace)
    });
    assert_eq!(len, Ok(key.len()));
    key
}

pub(crate) fn sign(
    level: Level,
    seed: &[u8; 32],
    message: &[u8],
    context: &[u8],
    hedge: Option<&[u8; 32]>,
    words: usize,
) -> Vec<u8> {
    let mut out = vec![0xaa; level.signature_len()];
    let len = in_workspace(words, |workspace| {
        nestkey_mldsa::sign(level, seed, &[message], context, hedge, &mut out, workspace)
    });
    assert_eq!(len, Ok(out.len()));
    out
}

pub(crate) fn verify(
    level: Level,
    key: &[u8],
    message: &[u8],
    context: &[u8],
    signature: &[u8],
) -> Result<(), Error> {
    let [narrow, wide] = [level.min_verify_workspace(), level.min_workspace()].map(|words| {
        in_workspace(words, |workspace| {
            nestkey_mldsa::verify(level, key, &[message], context, signature, workspace)
        })
    });
    assert_eq!(narrow, wide);
    wide
}
