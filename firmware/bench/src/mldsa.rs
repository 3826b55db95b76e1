//! ML-DSA and the hybrid. Signing is deterministic, and the context is empty.
//!
//! A result is a length, or 1 for a valid signature. It is 0 for any error.

use nestkey_hybrid::SecretKey;
use nestkey_mldsa::{Workspace, twins};

use crate::arguments::{Buffer, level};

/// In words: the least that verifies, that computes a public key and that signs, a small workspace,
/// the firmware's, and the most that is of use.
#[unsafe(no_mangle)]
extern "C" fn bench_mldsa_workspaces(number: u32, out: &mut [usize; 6]) {
    let level = level(number);
    let most = level.max_workspace();
    *out = [
        level.min_verify_workspace(),
        level.min_public_key_workspace(),
        level.min_sign_workspace(),
        level.min_workspace(),
        most.min(nestkey_authenticator::WORKSPACE_WORDS),
        most,
    ];
}

macro_rules! scheme {
    ($public_key:ident $sign:ident $verify:ident, $public:expr, $signer:expr, $verifier:expr) => {
        #[unsafe(no_mangle)]
        extern "C" fn $public_key(
            n: u32,
            seed: &[u8; 32],
            out: Buffer<u8>,
            words: Buffer<u32>,
        ) -> usize {
            $public(level(n), seed, out.get(), &mut Workspace::new(words.get())).unwrap_or(0)
        }

        #[unsafe(no_mangle)]
        extern "C" fn $sign(
            n: u32,
            seed: &[u8; 32],
            message: Buffer<u8>,
            out: Buffer<u8>,
            words: Buffer<u32>,
        ) -> usize {
            let workspace = &mut Workspace::new(words.get());
            $signer(level(n), seed, &*message.get(), out.get(), workspace).unwrap_or(0)
        }

        #[unsafe(no_mangle)]
        extern "C" fn $verify(
            n: u32,
            key: Buffer<u8>,
            message: Buffer<u8>,
            signature: Buffer<u8>,
            words: Buffer<u32>,
        ) -> u32 {
            let (key, signature) = (&*key.get(), &*signature.get());
            let workspace = &mut Workspace::new(words.get());
            $verifier(level(n), key, &*message.get(), signature, workspace)
                .is_ok()
                .into()
        }
    };
}

scheme!(
    bench_mldsa_public_key bench_mldsa_sign bench_mldsa_verify,
    nestkey_mldsa::public_key,
    |level, seed, message, out, room| nestkey_mldsa::sign(level, seed, &[message], &[], None, out, room),
    |level, key, message, sigma, room| nestkey_mldsa::verify(level, key, &[message], &[], sigma, room)
);
scheme!(
    bench_hybrid_public_key bench_hybrid_sign bench_hybrid_verify,
    |level, seed, out, room| SecretKey::from_seed(level, seed).public_key(out, room),
    |level, seed, message, out, room| SecretKey::from_seed(level, seed).sign(message, None, out, room),
    nestkey_hybrid::verify
);

/// Runs an inner loop on `out[0]` in assembly, and on `out[1]` in portable code.
#[unsafe(no_mangle)]
extern "C" fn bench_mldsa_twins(
    operation: u32,
    out: &mut [[i32; 256]; 2],
    a: Buffer<i32>,
    b: Buffer<i32>,
) {
    let (a, b) = (a.get(), b.get());
    twins::cortex_m4(operation, &mut out[0], a, b);
    twins::portable(operation, &mut out[1], a, b);
}
