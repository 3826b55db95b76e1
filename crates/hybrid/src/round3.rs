//! The hybrid of Ghinea et al., "Hybrid Post-Quantum Signatures in Hardware Security Keys", byte
//! for byte: the same nesting, on Dilithium 3.1 and under their label. It is not for new keys.

use nestkey_mldsa::{Level, Workspace, round3 as dilithium};

use crate::error::Error;
use crate::nesting;
use crate::scheme::{SecretKey, public_key_len};

const LABEL: &[u8; 32] = b"\x2b\xfd\x20\xfa\x13\x33\x18\xed\x8a\x31\x2f\xb6\x04\xc2\x85\xb7\
                           \xb1\xda\x73\x3a\x5c\x75\x2d\xac\x9c\x05\xd6\xb0\xf8\x67\x37\xd8";

/// As [`SecretKey::public_key`].
pub fn public_key(
    key: &SecretKey,
    out: &mut [u8],
    workspace: &mut Workspace,
) -> Result<usize, Error> {
    let (point, rest) = out.split_first_chunk_mut().ok_or(Error::BufferTooSmall)?;
    dilithium::public_key(key.level, &key.ml_dsa_seed, rest, workspace)?;
    *point = key.ecdsa.public_key();
    Ok(public_key_len(key.level))
}

/// As [`SecretKey::sign`], with no hedge.
pub fn sign(
    key: &SecretKey,
    message: &[u8],
    out: &mut [u8],
    workspace: &mut Workspace,
) -> Result<usize, Error> {
    nesting::sign(&key.ecdsa, LABEL, message, None, out, |parts, out| {
        dilithium::sign(key.level, &key.ml_dsa_seed, parts, out, workspace)
    })
}

/// As [`crate::verify`].
pub fn verify(
    level: Level,
    public_key: &[u8],
    message: &[u8],
    signature: &[u8],
    workspace: &mut Workspace,
) -> Result<(), Error> {
    let outer_len = dilithium::signature_len(level);
    let signed = nesting::Signed::split(level, outer_len, public_key, signature)?;
    signed.verify(LABEL, message, |key, parts, outer| {
        dilithium::verify(level, key, parts, outer, workspace)
    })
}
