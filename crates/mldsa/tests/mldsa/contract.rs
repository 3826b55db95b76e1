//! What the API promises about buffers, errors, cancelling and wiping.

use crate::common::{LEVELS, bytes, in_workspace, public_key, sign, verify};
use nestkey_mldsa::{self as mldsa, Cancelled, Error, Level, Workspace};

const SEED: [u8; 32] = [3; 32];

fn is_zero(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte == 0)
}

#[test]
fn sizes_are_those_of_the_standard() {
    assert_eq!(LEVELS.map(Level::public_key_len), [1312, 1952, 2592]);
    assert_eq!(LEVELS.map(Level::signature_len), [2420, 3309, 4627]);
}

#[test]
fn the_first_releases_smallest_workspaces_keep_their_sizes() {
    assert_eq!(LEVELS.map(Level::min_workspace), [1792, 2304, 2816]);
}

#[test]
fn any_number_of_rows_at_a_time_gives_the_same_key_and_verdicts() {
    for level in LEVELS {
        let key = public_key(level, &SEED, level.max_workspace());
        let signature = sign(level, &SEED, b"m", b"", None, level.max_workspace());
        let (verifying, least) = (
            level.min_verify_workspace(),
            level.min_public_key_workspace(),
        );
        let check = |words, message: &[u8]| {
            in_workspace(words, |w| {
                mldsa::verify(level, &key, &[message], b"", &signature, w)
            })
        };
        for words in (least..level.min_workspace()).step_by(150) {
            assert_eq!(public_key(level, &SEED, words), key);
        }
        for words in (verifying..level.min_workspace())
            .step_by(150)
            .chain([least - 1, least])
        {
            assert_eq!(check(words, b"m"), Ok(()));
            assert_eq!(check(words, b"n"), Err(Error::InvalidSignature));
        }
        assert_eq!(check(verifying - 1, b"m"), Err(Error::WorkspaceTooSmall));
        let out = &mut key.clone();
        let result = in_workspace(least - 1, |w| mldsa::public_key(level, &SEED, out, w));
        assert_eq!(result, Err(Error::WorkspaceTooSmall));
    }
}

#[test]
fn any_length_and_alignment_of_the_buffer_gives_the_same_signature() {
    for level in LEVELS {
        let (min, max) = (level.min_sign_workspace(), level.max_workspace());
        let expected = sign(level, &SEED, b"message", b"", None, min);
        for (offset, extra) in [(1, 0), (2, 1), (3, 767), (0, 2700), (1, 50_000)] {
            for words in [min, (min + max) / 2, max, max + 1000] {
                let mut buffer = vec![0xaa; offset + expected.len() + extra];
                let out = &mut buffer[offset..];
                let parts: [&[u8]; 3] = [b"mess", b"", b"age"];
                let len = in_workspace(words, |workspace| {
                    mldsa::sign(level, &SEED, &parts, b"", None, out, workspace).unwrap()
                });
                assert!(out[..len] == expected && is_zero(&out[len..]));
            }
        }
    }
}

#[test]
fn a_public_key_leaves_the_rest_of_its_buffer_alone() {
    let level = Level::MlDsa44;
    let mut out = vec![0xaa; level.public_key_len() + 1];
    let len = in_workspace(level.min_workspace(), |workspace| {
        mldsa::public_key(level, &SEED, &mut out, workspace).unwrap()
    });
    assert_eq!(out[len..], [0xaa]);
}

#[test]
fn what_is_too_short_or_too_long_is_refused_and_wiped() {
    for level in LEVELS {
        let (min, len) = (level.min_sign_workspace(), level.signature_len());
        for (words, short_by, context, error) in [
            (0, 0, 0, Error::WorkspaceTooSmall),
            (min - 1, 0, 0, Error::WorkspaceTooSmall),
            (min, 1, 0, Error::BufferTooSmall),
            (min, 0, 256, Error::ContextTooLong),
        ] {
            let (mut out, context) = (vec![0xaa; len - short_by], vec![0; context]);
            let result = in_workspace(words, |workspace| {
                mldsa::sign(level, &SEED, &[], &context, None, &mut out, workspace)
            });
            assert_eq!(result, Err(error));
            assert!(is_zero(&out));
        }
        let mut out = vec![0; level.public_key_len() - 1];
        let result = in_workspace(min, |w| mldsa::public_key(level, &SEED, &mut out, w));
        assert_eq!(result, Err(Error::BufferTooSmall));
    }
}

/// Cancels `operation` at each of its checkpoints in turn, and returns how many it has.
fn cancel_everywhere(
    words: usize,
    out_len: usize,
    operation: impl Fn(&mut [u8], &mut Workspace) -> Result<(), Error>,
) -> usize {
    let finishes = |&allowed: &usize| {
        let (mut words, mut out, mut calls) = (vec![1; words], vec![1; out_len], 0);
        let mut checkpoint = || {
            calls += 1;
            if calls > allowed {
                Err(Cancelled)
            } else {
                Ok(())
            }
        };
        let workspace = &mut Workspace::new(&mut words).with_checkpoint(&mut checkpoint);
        let result = operation(&mut out, workspace);
        assert!(words.iter().all(|&word| word == 0));
        if calls > allowed {
            assert_eq!((result, calls), (Err(Error::Cancelled), allowed + 1));
            assert!(is_zero(&out));
        }
        result.is_ok()
    };
    (0..1000).find(finishes).unwrap()
}

#[test]
fn a_cancel_at_any_checkpoint_ends_the_work_and_leaves_nothing() {
    for level in LEVELS {
        for words in [level.min_sign_workspace(), level.max_workspace()] {
            let key = public_key(level, &SEED, words);
            let signature = sign(level, &SEED, b"m", b"", None, words);
            let check = |_: &mut [u8], w: &mut Workspace| {
                mldsa::verify(level, &key, &[b"m"], b"", &signature, w)
            };
            let counts = [
                cancel_everywhere(words, key.len(), |out, w| {
                    mldsa::public_key(level, &SEED, out, w).map(drop)
                }),
                cancel_everywhere(words, signature.len() + 2000, |out, w| {
                    mldsa::sign(level, &SEED, &[b"m"], b"", None, out, w).map(drop)
                }),
                cancel_everywhere(words, 0, check),
                cancel_everywhere(level.min_verify_workspace(), 0, check),
            ];
            assert!(counts.iter().all(|&count| count >= 8), "{counts:?}");
        }
    }
}

#[test]
fn a_changed_key_signature_or_context_does_not_verify() {
    for level in LEVELS {
        let words = level.max_workspace();
        let key = public_key(level, &SEED, words);
        let signature = sign(level, &SEED, b"m", b"site", None, words);
        let refused = |key: &[u8], context: &[u8], signature: &[u8]| {
            verify(level, key, b"m", context, signature) == Err(Error::InvalidSignature)
        };
        assert!(!refused(&key, b"site", &signature));
        assert!(refused(&key, b"", &signature));
        assert!(refused(&key[1..], b"site", &signature));
        assert!(refused(&key, b"site", &[&signature[..], &[0]].concat()));
        assert!(refused(&[], b"site", &[]));

        let flipped = |bytes: &[u8], at: usize| {
            let mut bytes = bytes.to_vec();
            bytes[at] ^= 1 << (at % 8);
            bytes
        };
        for at in (0..key.len()).step_by(97) {
            assert!(refused(&flipped(&key, at), b"site", &signature), "{at}");
        }
        let hint = signature.len() - 90;
        for at in (0..hint).step_by(61).chain(hint..signature.len()) {
            assert!(refused(&key, b"site", &flipped(&signature, at)), "{at}");
        }
        for index in 0..20 {
            let noise = &bytes::<4627>("noise", index)[..signature.len()];
            assert!(refused(&key, b"site", noise));
        }
    }
}
