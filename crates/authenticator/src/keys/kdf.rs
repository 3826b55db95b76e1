//! Secrets from secrets. Stored credentials depend on every label and on the order of the inputs.

use nestkey_keccak::Shake256;

/// What a derived secret is for.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    /// From the master key: a credential ID's tag, then its seed.
    Credential = 1,
    /// From a seed: hmac-secret's key, without and with user verification.
    HmacSecret = 2,
    HmacSecretVerified = 3,
    /// From a seed.
    LargeBlobKey = 4,
    /// From the master key: what getInfo's encrypted members hold.
    Identifier = 5,
    StoreState = 6,
    /// From the generator's state: its next state, then its output.
    Random = 7,
    /// From the master key: the seed of this key's own recovery key.
    RecoveryKey = 8,
}

/// SHAKE256 over a label, the purpose and the key, ready for further input.
pub(crate) fn keyed<'a>(
    sponge: &'a mut Shake256,
    key: &[u8; 32],
    purpose: Purpose,
) -> &'a mut Shake256 {
    sponge
        .absorb(b"nestkey-kdf-v1\0")
        .absorb(&[purpose as u8])
        .absorb(key)
}

#[inline(never)]
pub(crate) fn derive(key: &[u8; 32], purpose: Purpose, out: &mut [u8]) {
    keyed(&mut Shake256::new(), key, purpose).squeeze(out);
}
