//! What the holder of the update key signs.

use nestkey_authenticator::Firmware;
use nestkey_hybrid::{Level, Workspace};
use sha2::{Digest, Sha256};
use zerocopy::little_endian::U32;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use crate::Refusal;

pub(crate) const LEVEL: Level = Level::MlDsa87;

/// The bytes in the public key that updates are checked with.
pub const UPDATE_KEY_LEN: usize = nestkey_hybrid::public_key_len(LEVEL);

/// What a login signs starts with the hash of an RP ID, and no RP ID is known to hash to this.
const DOMAIN: &[u8; 32] = b"nestkey-firmware-manifest-v1\0\0\0\0";

/// A description of one image.
#[derive(FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct Manifest {
    domain: [u8; 32],
    /// The SHA-256 of the public key, which tells another signer from a broken signature.
    signer: [u8; 32],
    /// Padded with zeros.
    board: [u8; 32],
    version: U32,
    pub(crate) len: U32,
    pub(crate) sha256: [u8; 32],
}

impl Manifest {
    /// Accepts a manifest and its signature only if `key` signed it, for the board that `running`
    /// is on, at that version or a later one, and with at most `capacity` bytes of image.
    ///
    /// # Errors
    /// The first of those that does not hold.
    #[inline(never)]
    pub fn verify<'a>(
        signed: &'a [u8],
        key: &[u8; UPDATE_KEY_LEN],
        running: &Firmware,
        capacity: usize,
    ) -> Result<&'a Self, Refusal> {
        let (manifest, signature) = Self::ref_from_prefix(signed).or(Err(Refusal::Malformed))?;
        Refusal::Malformed.unless(manifest.domain == *DOMAIN)?;
        Refusal::OtherSigner.unless(Sha256::digest(key) == manifest.signer)?;

        let mut words = [0; LEVEL.min_workspace()];
        let workspace = &mut Workspace::new(&mut words);
        match nestkey_hybrid::verify(LEVEL, key, manifest.as_bytes(), signature, workspace) {
            Ok(()) => {}
            Err(nestkey_hybrid::Error::BadEcdsa) => return Err(Refusal::BadEcdsa),
            Err(nestkey_hybrid::Error::BadMlDsa) => return Err(Refusal::BadMlDsa),
            Err(_) => return Err(Refusal::Malformed),
        }

        let board = manifest.board.split(|&byte| byte == 0).next();
        Refusal::OtherBoard.unless(board == Some(running.board.as_bytes()))?;
        Refusal::Older.unless(manifest.version.get() >= running.version)?;
        Refusal::Short.unless(manifest.len.get() > 0)?;
        Refusal::TooLarge.unless(manifest.len.get() as usize <= capacity)?;
        Ok(manifest)
    }
}
