//! The table of signature algorithms.

use nestkey_ecc::{ed25519, p256};
use nestkey_hybrid::{Level, cose_algorithm};

use crate::wire::cose::KeyType;

/// An algorithm's number is in credential IDs and in the store, so rows are only ever appended.
/// The last column is the known answer that `self_test` expects.
#[rustfmt::skip]
static TABLE: &[Row] = &[
    row(0, -7,  Signer::Es256,                 0x14a0_07a0_f30e_ec5e),
    row(1, -8,  Signer::Ed25519,               0x8a7d_3cc5_6671_bef3),
    row(2, -48, Signer::MlDsa(Level::MlDsa44), 0x3f12_7033_0519_985e),
    row(3, -49, Signer::MlDsa(Level::MlDsa65), 0x7988_e0fd_7ff2_4671),
    row(4, -50, Signer::MlDsa(Level::MlDsa87), 0xe425_2f4c_5d2a_c8d1),
    hybrid(5, Level::MlDsa44,                  0x55ff_1a7e_3516_153a),
    hybrid(6, Level::MlDsa65,                  0x51d6_ca7e_53d8_6e7b),
    hybrid(7, Level::MlDsa87,                  0x5d4f_2aa2_3c7c_27ad),
];

/// The settings have a bit for each of this many algorithms.
pub(crate) const MAX_ALGORITHMS: usize = 32;

/// The longest public key or signature of any algorithm.
pub(super) const MAX_OUTPUT_LEN: usize = {
    assert!(TABLE.len() <= MAX_ALGORITHMS);
    let (mut longest, mut index) = (0, 0);
    while index < TABLE.len() {
        let row = &TABLE[index];
        assert!(row.number as usize == index, "numbers count from zero");
        if longest < row.public_key_len {
            longest = row.public_key_len;
        }
        if longest < row.max_signature_len {
            longest = row.max_signature_len;
        }
        index += 1;
    }
    longest
};

/// The code that signs. No `match` on this has a catch-all arm, so that for a new one the compiler
/// names every place that needs to know.
#[derive(Clone, Copy)]
pub(crate) enum Signer {
    Es256,
    Ed25519,
    MlDsa(Level),
    Hybrid(Level),
}

impl Signer {
    /// Whether it mixes random bytes into a signature.
    pub(crate) fn is_hedged(self) -> bool {
        match self {
            Self::Es256 | Self::MlDsa(_) | Self::Hybrid(_) => true,
            Self::Ed25519 => false,
        }
    }
}

/// All that is known of one algorithm.
pub(crate) struct Row {
    /// What stands for it in credential IDs and in the store.
    pub(crate) number: u8,
    /// Its COSE identifier.
    pub(crate) cose: i32,
    pub(crate) signer: Signer,
    pub(crate) key_type: KeyType,
    pub(crate) public_key_len: usize,
    pub(crate) max_signature_len: usize,
    pub(super) known_answer: u64,
}

impl Row {
    /// Whether older clients know it. One that they do not can fail their reading of getInfo.
    pub(crate) fn is_widely_known(&self) -> bool {
        match self.signer {
            Signer::Es256 | Signer::Ed25519 => true,
            Signer::MlDsa(_) | Signer::Hybrid(_) => false,
        }
    }

    pub(crate) fn is_hybrid(&self) -> bool {
        match self.signer {
            Signer::Hybrid(_) => true,
            Signer::Es256 | Signer::Ed25519 | Signer::MlDsa(_) => false,
        }
    }
}

const fn row(number: u8, cose: i32, signer: Signer, known_answer: u64) -> Row {
    let (key_type, public_key_len, max_signature_len) = match signer {
        Signer::Es256 => (KeyType::P256, p256::PUBLIC_KEY_LEN, p256::MAX_SIGNATURE_LEN),
        Signer::Ed25519 => (
            KeyType::Ed25519,
            ed25519::PUBLIC_KEY_LEN,
            ed25519::SIGNATURE_LEN,
        ),
        Signer::MlDsa(level) => (KeyType::Akp, level.public_key_len(), level.signature_len()),
        Signer::Hybrid(level) => (
            KeyType::Akp,
            nestkey_hybrid::public_key_len(level),
            nestkey_hybrid::max_signature_len(level),
        ),
    };
    Row {
        number,
        cose,
        signer,
        key_type,
        public_key_len,
        max_signature_len,
        known_answer,
    }
}

const fn hybrid(number: u8, level: Level, known_answer: u64) -> Row {
    let cose = cose_algorithm(level);
    row(number, cose, Signer::Hybrid(level), known_answer)
}

/// An algorithm is its row of the table.
pub(crate) type Algorithm = &'static Row;

/// The algorithm of U2F and of attestation certificates.
pub(crate) const ES256: Algorithm = &TABLE[0];

/// In the order of their numbers.
pub(crate) fn all() -> core::slice::Iter<'static, Row> {
    TABLE.iter()
}

pub(crate) fn by_number(number: u8) -> Option<Algorithm> {
    TABLE.get(usize::from(number))
}

pub(crate) fn by_cose(cose: i128) -> Option<Algorithm> {
    all().find(|it| cose == it.cose.into())
}
