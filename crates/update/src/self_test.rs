//! A known-answer test of the verifier, which an image runs before it confirms itself.
//!
//! A key and a signature would take 7 kB of flash. So both are made here, and held to their hashes.

use nestkey_authenticator::{Firmware, Tier};
use nestkey_hybrid::{SecretKey, Workspace, max_signature_len};
use sha2::{Digest, Sha256};

use crate::manifest::LEVEL;
use crate::{Manifest, Refusal, UPDATE_KEY_LEN};

/// The two halves of an update key that guards nothing.
const SECRETS: [[u8; 32]; 2] = [[1; 32], [2; 32]];
/// As `nestkey update sign` writes it with that key, whose hash it holds, for 4,096 zero bytes.
const MANIFEST: &[u8; size_of::<Manifest>()] = b"\
    nestkey-firmware-manifest-v1\0\0\0\0\
    \x75\x01\x8c\x62\x20\xdc\xaa\x88\xb4\xeb\xe9\xf0\xa4\x49\x69\xc6\
    \xb6\xb3\x1f\x17\x91\x15\x88\xbc\xa3\x72\xdc\xd1\x5f\xa6\x85\x72\
    self-test\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\
    \x03\x02\x01\x00\x00\x10\x00\x00\
    \xad\x7f\xac\xb2\x58\x6f\xc6\xe9\x66\xc0\x04\xd7\xd1\xd1\x6b\x02\
    \x4f\x58\x05\xff\x7c\xb4\x7c\x7a\x85\xda\xbd\x8b\x48\x89\x2c\xa7";
const VERSION_OFFSET: usize = 96;
const IMAGE_LEN: usize = 4096;
const RUNNING: Firmware = Firmware {
    version: 0x01_02_03,
    board: "self-test",
    tier: Tier::Locked,
};
/// Of the deterministic signature.
const SIGNATURE_SHA256: &[u8; 32] = b"\
    \xe2\x2c\x88\x7d\xe8\x1e\xdc\xfa\x44\xfd\xe5\xc5\xb6\x18\x69\x68\
    \x5d\xd5\x16\x00\x7b\x5d\x21\xa8\xa6\x9a\xbc\x47\xd6\x2d\x5e\xac";

const SIGNED_LEN: usize = MANIFEST.len() + max_signature_len(LEVEL);

/// Whether [`Manifest::verify`] accepts a known update, and refuses it once it has been changed.
#[inline(never)]
pub fn self_test() -> bool {
    let (mut key, mut signed) = ([0; UPDATE_KEY_LEN], [0; SIGNED_LEN]);
    let Some(signed) = sign(&mut key, &mut signed) else {
        return false;
    };
    let is_known = Sha256::digest(&signed[MANIFEST.len()..]) == *SIGNATURE_SHA256;
    let ml_dsa_offset = signed.len() - LEVEL.signature_len();
    let cases = [
        (0, 0, None),
        (VERSION_OFFSET, 4, Some(Refusal::BadEcdsa)),
        (ml_dsa_offset, 1, Some(Refusal::BadMlDsa)),
    ];
    is_known
        && cases.into_iter().all(|(offset, change, refusal)| {
            signed[offset] ^= change;
            let verdict = Manifest::verify(signed, &key, &RUNNING, IMAGE_LEN).err();
            signed[offset] ^= change;
            verdict == refusal
        })
}

/// Writes the public key, and gives the manifest with its signature behind it.
#[inline(never)]
fn sign<'s>(
    key: &mut [u8; UPDATE_KEY_LEN],
    signed: &'s mut [u8; SIGNED_LEN],
) -> Option<&'s mut [u8]> {
    let mut words = [0; LEVEL.min_workspace()];
    let workspace = &mut Workspace::new(&mut words);
    let secret = SecretKey::from_halves(LEVEL, &SECRETS[0], &SECRETS[1]).ok()?;
    secret.public_key(key, workspace).ok()?;
    let (manifest, signature) = signed.split_at_mut(MANIFEST.len());
    manifest.copy_from_slice(MANIFEST);
    let len = secret.sign(MANIFEST, None, signature, workspace).ok()?;
    Some(&mut signed[..MANIFEST.len() + len])
}

#[cfg(test)]
mod tests {
    use ml_dsa::MlDsa87;
    use p256::ecdsa::signature::Verifier;

    use super::*;

    #[test]
    fn the_known_answer_is_met_and_outside_verifiers_accept_it() {
        let (mut key, mut signed) = ([0; UPDATE_KEY_LEN], [0; SIGNED_LEN]);
        let signature = &sign(&mut key, &mut signed).unwrap()[MANIFEST.len()..];
        assert_eq!(Sha256::digest(signature)[..], SIGNATURE_SHA256[..]);
        assert!(self_test());

        let (point, ml_dsa_key) = key.split_at(65);
        let (inner, outer) = signature.split_at(signature.len() - LEVEL.signature_len());
        let message = [&b"nestkey-hybrid-v1-P256-ML-DSA-87"[..], MANIFEST].concat();
        let ecdsa = p256::ecdsa::VerifyingKey::from_sec1_bytes(point).unwrap();
        let der = p256::ecdsa::Signature::from_der(inner).unwrap();
        ecdsa.verify(&message, &der).unwrap();
        let ml_dsa = ml_dsa::VerifyingKey::<MlDsa87>::decode(ml_dsa_key.try_into().unwrap());
        let outer = ml_dsa::Signature::try_from(outer).unwrap();
        assert!(ml_dsa.verify_with_context(&[&message, inner].concat(), &[], &outer));
    }
}
