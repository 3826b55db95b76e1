//! Every operation of the library crates on a secret, to see what it leaves on the stack.
//!
//! `tests/host.rs` runs them on the host, and `tests/onchip/test_dead_stack.py` on a Cortex-M4. Each
//! is a careful caller: it never moves a key, and it wipes the results that it is handed.

#![no_std]

use core::hint::black_box;

use nestkey_ecc::{ed25519, p256, x25519};
use nestkey_keccak::{Shake128, Shake256};
use nestkey_mldsa::{Cancelled, Level, MlDsa44, SigningKey, Workspace, der};
use zeroize::optimization_barrier;

/// What an operation works on. None of it is on the part of the stack that is compared.
pub struct Inputs<'a> {
    /// The parameter set, for those that have one.
    pub level: Level,
    /// The secret.
    pub seed: &'a [u8; 32],
    /// A P-256 public key.
    pub peer: &'a [u8; p256::PUBLIC_KEY_LEN],
    /// Room for any key or signature.
    pub out: &'a mut [u8],
    /// ML-DSA's workspace.
    pub words: &'a mut [u32],
}

/// A name, and what it stands for.
pub type Operation = (&'static str, fn(&mut Inputs));

/// The first one leaves its secret behind, to show that a test can see that.
pub const OPERATIONS: &[Operation] = &[
    ("careless", |it| _ = black_box(&mut { *it.seed })),
    ("SHAKE128", |it| {
        Shake128::new().absorb(it.seed).squeeze(it.out);
    }),
    ("SHAKE256 in pieces", |it| {
        let mut sponge = Shake256::new();
        for _ in 0..9 {
            sponge.absorb(&it.seed[1..]);
        }
        sponge.squeeze(&mut it.out[..3]);
        sponge.squeeze_block(it.words.first_chunk_mut().unwrap());
    }),
    ("P-256 from a seed", |it| {
        optimization_barrier(&p256::SecretKey::from_seed(it.seed));
    }),
    ("P-256 from bytes", |it| {
        optimization_barrier(&p256::SecretKey::from_bytes(it.seed));
    }),
    ("P-256 public key", |it| {
        wipe(&mut p256::SecretKey::from_seed(it.seed).public_key());
    }),
    ("P-256 signature", |it| {
        wipe(&mut p256::SecretKey::from_seed(it.seed).sign(&[1; 32], Some(it.seed)));
    }),
    ("P-256 ECDH", |it| {
        assert!(black_box(&p256::SecretKey::from_seed(it.seed).ecdh(it.peer)).is_ok());
    }),
    ("Ed25519 public key", |it| {
        wipe(&mut ed25519::public_key(it.seed));
    }),
    ("Ed25519 signature", |it| {
        wipe(&mut ed25519::sign(it.seed, &[&[1; 300]]));
    }),
    ("X25519", |it| {
        x25519::shared_secret(it.seed, &[9; 32], it.out.first_chunk_mut().unwrap()).unwrap();
    }),
    ("PKCS #8 written", |it| {
        der::encode_private_key(it.level, it.seed, it.out).unwrap();
    }),
    ("PKCS #8 read", |it| {
        let len = der::encode_private_key(it.level, it.seed, it.out).unwrap();
        assert!(black_box(der::decode_private_key(&it.out[..len])).is_ok());
    }),
    ("typed key", |it| {
        optimization_barrier(&SigningKey::<MlDsa44>::from_seed(it.seed));
    }),
    ("ML-DSA public key", |it| {
        let workspace = &mut Workspace::new(it.words);
        nestkey_mldsa::public_key(it.level, it.seed, it.out, workspace).unwrap();
    }),
    ("ML-DSA signature", |it| {
        let (hedge, workspace) = (Some(it.seed), &mut Workspace::new(it.words));
        nestkey_mldsa::sign(it.level, it.seed, &[b"m"], b"", hedge, it.out, workspace).unwrap();
    }),
    ("ML-DSA signature of mu", |it| {
        let (hedge, workspace) = (Some(it.seed), &mut Workspace::new(it.words));
        nestkey_mldsa::sign_mu(it.level, it.seed, &[1; 64], hedge, it.out, workspace).unwrap();
    }),
    ("ML-DSA signature, cancelled", |it| {
        let checkpoint = &mut cancel_midway();
        let workspace = &mut Workspace::new(it.words).with_checkpoint(checkpoint);
        nestkey_mldsa::sign(it.level, it.seed, &[b"m"], b"", None, it.out, workspace).unwrap_err();
    }),
    ("hybrid from a seed", |it| {
        optimization_barrier(&nestkey_hybrid::SecretKey::from_seed(it.level, it.seed));
    }),
    ("hybrid from halves", |it| {
        let (level, seed) = (it.level, it.seed);
        optimization_barrier(&nestkey_hybrid::SecretKey::from_halves(level, seed, seed));
    }),
    ("hybrid public key", |it| {
        let key = &nestkey_hybrid::SecretKey::from_seed(it.level, it.seed);
        let workspace = &mut Workspace::new(it.words);
        key.public_key(it.out, workspace).unwrap();
    }),
    ("hybrid signature", |it| {
        let key = &nestkey_hybrid::SecretKey::from_seed(it.level, it.seed);
        let workspace = &mut Workspace::new(it.words);
        // The result holds the signature's length, which depends on the key.
        let result = &mut key.sign(b"m", Some(it.seed), it.out, workspace);
        assert!(result.is_ok());
        *result = Ok(0);
        optimization_barrier(result);
    }),
    ("hybrid signature, cancelled", |it| {
        let key = &nestkey_hybrid::SecretKey::from_seed(it.level, it.seed);
        let checkpoint = &mut cancel_midway();
        let workspace = &mut Workspace::new(it.words).with_checkpoint(checkpoint);
        key.sign(b"m", None, it.out, workspace).unwrap_err();
    }),
];

/// Stops before the first attempt at a signature is over, at any level and in any workspace.
fn cancel_midway() -> impl FnMut() -> Result<(), Cancelled> {
    let mut calls = 0;
    move || {
        calls += 1;
        if calls < 12 { Ok(()) } else { Err(Cancelled) }
    }
}

/// Bytes and nothing else.
trait Flat {}
impl<const N: usize> Flat for [u8; N] {}
impl Flat for p256::Signature {}

fn wipe(result: &mut impl Flat) {
    optimization_barrier(result);
    // SAFETY: it has no pointer and no `Drop`, and zeros are a valid value of it.
    unsafe { zeroize::zeroize_flat_type(result) };
}
