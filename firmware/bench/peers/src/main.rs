//! Other people's crates as routines. ML-DSA's have the arguments of ours in `../src/mldsa.rs`.
//!
//! Each signs from the seed, deterministically and with an empty context, in a function of its own
//! for each level, so that its stack is that level's alone.

#![no_std]
#![no_main]

#[path = "../../src/frame.rs"]
mod frame;
mod p256;

const MESSAGE_LEN: usize = 69;

macro_rules! routine {
    ($name:ident, $len:literal, |$seed:ident, $message:ident, $out:ident| $body:block) => {
        #[unsafe(no_mangle)]
        extern "C" fn $name($seed: &[u8; 32], $message: &[u8; MESSAGE_LEN], $out: &mut [u8; $len]) $body
    };
}

macro_rules! level {
    ($len:literal, $rustcrypto:ident: $params:ident, $libcrux:ident, $fips204:ident: $module:ident) => {
        routine!($rustcrypto, $len, |seed, message, out| {
            let key = ml_dsa::ExpandedSigningKey::<ml_dsa::$params>::from_seed(seed.into());
            out.copy_from_slice(&key.sign_deterministic(message, &[]).unwrap().encode());
        });
        routine!($libcrux, $len, |seed, message, out| {
            let key = libcrux_ml_dsa::$module::portable::generate_key_pair(*seed).signing_key;
            let signature = libcrux_ml_dsa::$module::portable::sign(&key, message, &[], [0; 32]);
            *out = *signature.unwrap().as_ref();
        });
        routine!($fips204, $len, |seed, message, out| {
            use fips204::traits::{KeyGen, Signer};
            let (_, key) = fips204::$module::KG::keygen_from_seed(seed);
            *out = key.try_sign_with_seed(&[0; 32], message, &[]).unwrap();
        });
    };
}

level!(2420, bench_ml_dsa_44: MlDsa44, bench_libcrux_ml_dsa_44, bench_fips204_44: ml_dsa_44);
level!(3309, bench_ml_dsa_65: MlDsa65, bench_libcrux_ml_dsa_65, bench_fips204_65: ml_dsa_65);
level!(4627, bench_ml_dsa_87: MlDsa87, bench_libcrux_ml_dsa_87, bench_fips204_87: ml_dsa_87);
