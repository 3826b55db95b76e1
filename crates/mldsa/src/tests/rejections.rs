//! Each way for an attempt to fail is reached, in each way of laying out the workspace.

use super::std::{vec, vec::Vec};

use ml_dsa::{ExpandedSigningKey, MlDsa44, MlDsa65, MlDsa87, MlDsaParams};

use crate::encode::pack_t0;
use crate::message::Message;
use crate::poly::Poly;
use crate::respond::Rejection;
use crate::ring::{D, N};
use crate::sample::sample_in_ball;
use crate::sign::Signer;
use crate::{Level, Workspace};

const SEED: [u8; 32] = [7; 32];

fn with_signer<T>(
    level: Level,
    words: usize,
    message: &[u8],
    run: impl FnOnce(&mut Signer) -> T,
) -> T {
    let (mut words, mut out) = (vec![0; words], vec![0; level.signature_len()]);
    let p = level.params();
    let mut signer = Signer::new(p, &mut words, &mut out);
    let message = Message::Pure {
        context: &[],
        message: &[message],
    };
    let prepared = signer.prepare(&SEED, &message, &[0; 32], &mut || Ok(()));
    prepared.unwrap();
    run(&mut signer)
}

fn attempt(signer: &mut Signer) -> Result<(), Rejection> {
    let result = signer.attempt(&mut || Ok(()));
    result.inspect_err(|_| signer.y.advance())
}

/// Finds a message that meets each rejection, and holds its signature to the `ml-dsa` crate's.
fn rejects_like_the_oracle<P: MlDsaParams>(level: Level) {
    let theirs = ExpandedSigningKey::<P>::from_seed(&SEED.into());
    let mut out = vec![0; level.signature_len()];
    let mut largest = vec![0; level.max_workspace()];
    for reason in [Rejection::R0, Rejection::Z, Rejection::Hint] {
        for words in [
            level.min_sign_workspace(),
            level.min_workspace(),
            level.max_workspace(),
        ] {
            let reasons = |signer: &mut Signer| -> Vec<_> {
                core::iter::from_fn(|| attempt(signer).err()).collect()
            };
            let message = (0..5000u32)
                .map(u32::to_le_bytes)
                .find(|message| with_signer(level, words, message, reasons).contains(&reason))
                .unwrap_or_else(|| panic!("{reason:?} is never reached"));
            let workspace = &mut Workspace::new(&mut largest[..words]);
            crate::sign(level, &SEED, &[&message], &[], None, &mut out, workspace).unwrap();
            let expected = theirs.sign_deterministic(&message, &[]).unwrap().encode();
            assert!(out[..] == expected[..], "{reason:?}");
        }
    }
}

#[test]
fn r0_z_and_the_hint_each_reject_attempts() {
    rejects_like_the_oracle::<MlDsa44>(Level::MlDsa44);
    rejects_like_the_oracle::<MlDsa65>(Level::MlDsa65);
    rejects_like_the_oracle::<MlDsa87>(Level::MlDsa87);
}

/// Only ML-DSA-44 has τ·2¹² ≥ γ2, and a real key meets the case about once in ten million
/// attempts. So t0 is replaced with one whose coefficients are all extreme.
#[test]
fn an_attempt_is_rejected_exactly_when_ct0_is_too_large() {
    let level = Level::MlDsa44;
    let p = level.params();
    let mut bits = [0; N];
    nestkey_keccak::Shake256::new().squeeze(&mut bits);
    let t0 = Poly(bits.map(|byte| if byte & 1 == 0 { 4096 } else { -4095 }));
    let schoolbook_norm = |c: &Poly| {
        let term = |i: usize, j: usize| c.0[j] * t0.0[(N + i - j) % N] * if j > i { -1 } else { 1 };
        let coefficient = |i| (0..N).map(|j| term(i, j)).sum::<i32>().abs();
        (0..N).map(coefficient).max().unwrap()
    };

    for words in [level.min_workspace(), level.max_workspace()] {
        let mut seen = [0; 2];
        with_signer(level, words, b"", |signer| {
            let t = Poly(t0.0.map(|t0| t0 + (1 << D)));
            (0..p.k).for_each(|i| pack_t0(&t, &mut signer.key.t0[i]));
            for _ in 0..600 {
                let result = attempt(signer).inspect(|()| signer.y.advance());
                if !matches!(result, Err(Rejection::R0 | Rejection::Z)) {
                    let mut c = Poly([0; N]);
                    sample_in_ball(p, &signer.c_tilde[..p.c_tilde_len], &mut c);
                    let too_large = schoolbook_norm(&c) >= p.rounding.gamma2;
                    assert_eq!(result == Err(Rejection::Ct0), too_large);
                    seen[usize::from(too_large)] += 1;
                }
            }
        });
        assert!(seen[0] > 0 && seen[1] > 0, "{seen:?}");
    }
}
