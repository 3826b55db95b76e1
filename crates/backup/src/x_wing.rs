//! HPKE's key encapsulation MLKEM768-X25519, which is also called X-Wing.
//!
//! ML-KEM's steps each have a frame of their own, so that their stacks do not add up.

use ml_kem::{Decapsulate, DecapsulationKey768, EncapsulationKey768, KeyExport};
use nestkey_ecc::x25519;
use nestkey_keccak::Shake256;
use sha3::{Digest, Sha3_256};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, transmute_mut, transmute_ref};
use zeroize::Zeroizing;

use crate::error::Error;

/// The bytes in a public recovery key.
pub const PUBLIC_KEY_LEN: usize = size_of::<Halves<1184>>();
pub(crate) const CIPHERTEXT_LEN: usize = size_of::<Halves<1088>>();
const LABEL: &[u8] = br"\.//^\";

/// Called between the slow steps, so that keepalives can go out.
pub type Checkpoint<'a> = &'a dyn Fn();
/// What ML-KEM and X25519 each agree on.
type Secrets = Zeroizing<[[u8; 32]; 2]>;

/// A public key, a ciphertext, an expanded seed or the randomness of an encapsulation.
#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
struct Halves<const N: usize> {
    lattice: [u8; N],
    curve: [u8; 32],
}

pub(crate) fn public_key(seed: &[u8; 32], out: &mut [u8; PUBLIC_KEY_LEN], checkpoint: Checkpoint) {
    let expanded = expand(seed);
    let secret: &Halves<64> = transmute_ref!(&*expanded);
    let out: &mut Halves<1184> = transmute_mut!(out);
    with_lattice_key(&secret.lattice, &mut |key| {
        out.lattice = key.encapsulation_key().to_bytes().into();
    });
    checkpoint();
    out.curve = x25519::public_key(&secret.curve);
}

pub(crate) fn encapsulate(
    public_key: &[u8; PUBLIC_KEY_LEN],
    randomness: &[u8; 64],
    ciphertext: &mut [u8; CIPHERTEXT_LEN],
    shared: &mut [u8; 32],
    checkpoint: Checkpoint,
) -> Result<(), Error> {
    let public_key: &Halves<1184> = transmute_ref!(public_key);
    let randomness: &Halves<32> = transmute_ref!(randomness);
    let ciphertext: &mut Halves<1088> = transmute_mut!(ciphertext);
    let secrets = &mut Secrets::default();
    let [of_lattice, of_curve] = &mut **secrets;
    encapsulate_lattice(public_key, &randomness.lattice, ciphertext, of_lattice)?;
    checkpoint();
    x25519::shared_secret(&randomness.curve, &public_key.curve, of_curve)
        .or(Err(Error::InvalidKey))?;
    checkpoint();
    ciphertext.curve = x25519::public_key(&randomness.curve);
    checkpoint();
    combine(secrets, &ciphertext.curve, &public_key.curve, shared);
    Ok(())
}

pub(crate) fn decapsulate(
    seed: &[u8; 32],
    ciphertext: &[u8; CIPHERTEXT_LEN],
    shared: &mut [u8; 32],
    checkpoint: Checkpoint,
) -> Result<(), Error> {
    let expanded = expand(seed);
    let secret: &Halves<64> = transmute_ref!(&*expanded);
    let ciphertext: &Halves<1088> = transmute_ref!(ciphertext);
    let secrets = &mut Secrets::default();
    let [of_lattice, of_curve] = &mut **secrets;
    with_lattice_key(&secret.lattice, &mut |key| {
        checkpoint();
        *of_lattice = key.decapsulate((&ciphertext.lattice).into()).into();
    });
    checkpoint();
    x25519::shared_secret(&secret.curve, &ciphertext.curve, of_curve).or(Err(Error::Damaged))?;
    checkpoint();
    let ours = x25519::public_key(&secret.curve);
    checkpoint();
    combine(secrets, &ciphertext.curve, &ours, shared);
    Ok(())
}

fn expand(seed: &[u8; 32]) -> Zeroizing<[u8; size_of::<Halves<64>>()]> {
    let mut expanded = Zeroizing::new([0; _]);
    Shake256::new().absorb(seed).squeeze(&mut *expanded);
    expanded
}

#[inline(never)]
fn with_lattice_key(seed: &[u8; 64], work: &mut dyn FnMut(&DecapsulationKey768)) {
    work(&generate_lattice_key(seed));
}

#[inline(never)]
fn generate_lattice_key(seed: &[u8; 64]) -> DecapsulationKey768 {
    DecapsulationKey768::from_seed((*seed).into())
}

#[inline(never)]
fn encapsulate_lattice(
    public_key: &Halves<1184>,
    message: &[u8; 32],
    ciphertext: &mut Halves<1088>,
    secret: &mut [u8; 32],
) -> Result<(), Error> {
    let key = EncapsulationKey768::new((&public_key.lattice).into());
    let key = key.as_ref().or(Err(Error::InvalidKey))?;
    let (sent, shared) = key.encapsulate_deterministic(message.into());
    ciphertext.lattice = sent.into();
    *secret = shared.into();
    Ok(())
}

#[inline(never)]
fn combine(secrets: &Secrets, ciphertext: &[u8; 32], public_key: &[u8; 32], out: &mut [u8; 32]) {
    let mut hash = Sha3_256::new();
    for part in &[secrets.as_flattened(), ciphertext, public_key, LABEL] {
        hash.update(part);
    }
    hash.finalize_into(out.into());
}
