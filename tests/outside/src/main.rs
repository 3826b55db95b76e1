//! A program of someone who uses the ML-DSA crate. On a chip it has no allocator, and the emulator
//! calls its `bench_` functions.

#![cfg_attr(target_os = "none", no_std, no_main)]

mod check;

use core::slice;

use nestkey_mldsa::pkcs8::{DecodePrivateKey, DecodePublicKey};
use nestkey_mldsa::signature::{Keypair, Signer, Verifier};
use nestkey_mldsa::{
    Level, MlDsa44, MlDsa65, MlDsa87, ParameterSet, Signature, SigningKey, VerifyingKey, der,
};

const ROOM: usize = 8192;

/// Takes a PKCS #8 key, its SPKI and its signature of "hello", one after another. If that verifies,
/// it writes both keys again, with its own signature of "reply", and gives the length.
fn exchange(input: &[u8], out: &mut [u8; ROOM]) -> Option<usize> {
    let (private, rest) = input.split_at_checked(der::PRIVATE_KEY_LEN)?;
    match der::decode_private_key(private).ok()?.0 {
        Level::MlDsa44 => reply::<MlDsa44>(private, rest, out),
        Level::MlDsa65 => reply::<MlDsa65>(private, rest, out),
        Level::MlDsa87 => reply::<MlDsa87>(private, rest, out),
    }
}

#[inline(never)]
fn reply<P: ParameterSet>(private: &[u8], rest: &[u8], out: &mut [u8]) -> Option<usize> {
    let (public, signature) = rest.split_at_checked(der::public_key_len(P::LEVEL))?;
    let theirs = VerifyingKey::<P>::from_public_key_der(public).ok()?;
    let signature = Signature::try_from(signature).ok()?;
    theirs.verify(b"hello", &signature).ok()?;

    let key = SigningKey::<P>::from_pkcs8_der(private).ok()?;
    let mut len = der::encode_private_key(P::LEVEL, key.as_seed(), out).ok()?;
    len += der::encode_public_key(P::LEVEL, key.verifying_key().as_ref(), &mut out[len..]).ok()?;
    let end = len + P::LEVEL.signature_len();
    out[len..end].copy_from_slice(key.try_sign(b"reply").ok()?.as_ref());
    Some(end)
}

/// The length of the reply, or 0.
#[unsafe(no_mangle)]
unsafe extern "C" fn bench_exchange(input: *const u8, len: usize, out: &mut [u8; ROOM]) -> usize {
    // SAFETY: the emulator passes a buffer and its length.
    exchange(unsafe { slice::from_raw_parts(input, len) }, out).unwrap_or(0)
}

/// The example bootloader: the length of the slot's image, or 0.
#[unsafe(no_mangle)]
unsafe extern "C" fn bench_boot(
    key: &[u8; check::LEVEL.public_key_len()],
    slot: *const u8,
    len: usize,
) -> usize {
    // SAFETY: the emulator passes a buffer and its length.
    let slot = unsafe { slice::from_raw_parts(slot, len) };
    let read = &mut |at: usize, out: &mut [u8]| out.copy_from_slice(&slot[at..][..out.len()]);
    check::signed_image_len(key, len, read).unwrap_or(0)
}

#[cfg(target_os = "none")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: it stops the emulator.
    unsafe { core::arch::asm!("udf #0", options(noreturn)) }
}

#[cfg(not(target_os = "none"))]
fn main() -> std::io::Result<()> {
    use std::io::{Read, Write, stdin, stdout};

    let (mut input, mut out) = (Vec::new(), [0; ROOM]);
    stdin().read_to_end(&mut input)?;
    let len = exchange(&input, &mut out).unwrap_or(0);
    stdout().write_all(&out[..len])
}
