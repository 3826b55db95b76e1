//! The wire layer: how requests and responses are encoded. It has no state.

pub(crate) mod auth_data;
pub(crate) mod cbor;
pub(crate) mod cose;
pub(crate) mod large_blob;
pub(crate) mod names;
pub(crate) mod status;
pub(crate) mod x509;

pub(crate) use nestkey_ctaphid::MESSAGE_LEN;
use sha2::{Digest, Sha256};

/// SHA-256 of a relying party's ID, which is how credentials name the relying party.
pub(crate) type RpIdHash = [u8; 32];

/// One copy for every caller, which also keeps the hash's state out of their frames.
#[inline(never)]
pub(crate) fn sha256(parts: &[&[u8]]) -> [u8; 32] {
    let mut hash = Sha256::new();
    parts.iter().for_each(|part| hash.update(part));
    hash.finalize().into()
}

pub(crate) fn hash_rp_id(rp_id: &str) -> RpIdHash {
    sha256(&[rp_id.as_bytes()])
}
