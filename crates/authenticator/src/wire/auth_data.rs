//! The start of authenticator data (WebAuthn, section 6.1), which U2F signs too.

use zerocopy::IntoBytes;

use super::RpIdHash;

pub(crate) const HEAD_LEN: usize = 37;

const USER_PRESENT: u8 = 0x01;
const USER_VERIFIED: u8 = 0x04;
const BACKUP_ELIGIBLE: u8 = 0x08;
const BACKED_UP: u8 = 0x10;
const ATTESTED_CREDENTIAL: u8 = 0x40;
const EXTENSIONS: u8 = 0x80;

#[derive(Clone, Copy, IntoBytes)]
#[repr(C)]
pub(crate) struct Flags {
    pub(crate) present: bool,
    pub(crate) verified: bool,
    pub(crate) backup_eligible: bool,
    pub(crate) backed_up: bool,
    pub(crate) attested: bool,
    pub(crate) extensions: bool,
}

impl Flags {
    pub(crate) const NONE: Self = Self {
        present: false,
        verified: false,
        backup_eligible: false,
        backed_up: false,
        attested: false,
        extensions: false,
    };
}

pub(crate) fn head(rp_id_hash: &RpIdHash, flags: Flags, counter: u32) -> [u8; HEAD_LEN] {
    let bit = |set: bool, bit: u8| if set { bit } else { 0 };
    let mut head = [0; HEAD_LEN];
    head[..32].copy_from_slice(rp_id_hash);
    head[32] = bit(flags.present, USER_PRESENT)
        | bit(flags.verified, USER_VERIFIED)
        | bit(flags.backup_eligible, BACKUP_ELIGIBLE)
        | bit(flags.backed_up, BACKED_UP)
        | bit(flags.attested, ATTESTED_CREDENTIAL)
        | bit(flags.extensions, EXTENSIONS);
    head[33..].copy_from_slice(&counter.to_be_bytes());
    head
}
