//! ECDSA with SHA-256, and ECDH, on P-256.

mod der;
pub(crate) mod field;
mod multiply;
mod nonce;
pub(crate) mod point;

use nestkey_wipe::stack_after;
use sha2::{Digest, Sha256};
use zeroize::Zeroizing;

pub use self::der::{MAX_SIGNATURE_LEN, Signature};
use self::multiply::{generator_times, times};
use self::nonce::Nonces;
pub use self::point::PUBLIC_KEY_LEN;
use self::point::Point;
use crate::error::Error;
use crate::integer::{self, Limbs};
use crate::scalar::P256 as ORDER;

const SEED_LABEL: &[u8] = b"nestkey-v1-P256-secret";

// The bytes of stack that each operation takes on a Cortex-M4, and wipes.
const FROM_SEED_STACK: usize = 640;
const FROM_BYTES_STACK: usize = 192;
const PUBLIC_KEY_STACK: usize = 1024;
const SIGN_STACK: usize = 1824;
const ECDH_STACK: usize = 2816;

/// A secret scalar, wiped when it is dropped.
pub struct SecretKey(Zeroizing<Limbs>);

impl SecretKey {
    /// Derives a key from a seed. Stored credentials depend on this derivation.
    pub fn from_seed(seed: &[u8; 32]) -> Self {
        stack_after::<FROM_SEED_STACK, _>(|| {
            let mut counter = 0u8;
            loop {
                let mut hash = Sha256::new();
                for part in [SEED_LABEL, seed, &[counter]] {
                    hash.update(part);
                }
                if let Some(key) = Self::in_range(&hash.finalize().into()) {
                    return key;
                }
                counter = counter.wrapping_add(1);
            }
        })
    }

    /// Takes a big-endian scalar, which must be above zero and below the group order.
    pub fn from_bytes(bytes: &[u8; 32]) -> Result<Self, Error> {
        stack_after::<FROM_BYTES_STACK, _>(|| Self::in_range(bytes).ok_or(Error::InvalidSecret))
    }

    fn in_range(bytes: &[u8; 32]) -> Option<Self> {
        let limbs = integer::from_be_bytes(bytes);
        ORDER
            .has_in_range(&limbs)
            .then(|| Self(Zeroizing::new(limbs)))
    }

    /// The uncompressed public point.
    pub fn public_key(&self) -> [u8; PUBLIC_KEY_LEN] {
        stack_after::<PUBLIC_KEY_STACK, _>(|| generator_times(&self.0).encode())
    }

    /// Signs a SHA-256 digest. The nonce is RFC 6979's, with `hedge` as its additional data.
    pub fn sign(&self, digest: &[u8; 32], hedge: Option<&[u8; 32]>) -> Signature {
        stack_after::<SIGN_STACK, _>(|| {
            let (d, e) = (&*self.0, reduced(digest));
            let hedge = hedge.map_or(&[][..], |hedge| hedge);
            let mut nonces =
                Nonces::new(&integer::to_be_bytes(d), &integer::to_be_bytes(&e), hedge);
            loop {
                let k = integer::from_be_bytes(nonces.candidate());
                if ORDER.has_in_range(&k) {
                    let r = reduced(&generator_times(&k).affine_x());
                    let s =
                        ORDER.product(&ORDER.inverse(&k), &ORDER.sum(&e, &ORDER.product(&r, d)));
                    if ORDER.has_in_range(&r) && ORDER.has_in_range(&s) {
                        return Signature::encode([&r, &s]);
                    }
                }
                nonces.reject();
            }
        })
    }

    /// The x coordinate of the product of this key and `peer`, which must be on the curve.
    pub fn ecdh(&self, peer: &[u8; PUBLIC_KEY_LEN]) -> Result<Zeroizing<[u8; 32]>, Error> {
        stack_after::<ECDH_STACK, _>(|| {
            let shared = times(&Point::decode(peer)?, &self.0);
            Ok(Zeroizing::new(shared.affine_x()))
        })
    }
}

/// Checks a strict DER signature over a SHA-256 digest. Either value of s is accepted.
pub fn verify(
    public_key: &[u8; PUBLIC_KEY_LEN],
    digest: &[u8; 32],
    signature: &[u8],
) -> Result<(), Error> {
    let key = Point::decode(public_key)?;
    let [r, s] = der::decode(signature)
        .filter(|both| both.iter().all(|it| ORDER.has_in_range(it)))
        .ok_or(Error::MalformedSignature)?;
    let w = ORDER.inverse(&s);
    let (u1, u2) = (ORDER.product(&reduced(digest), &w), ORDER.product(&r, &w));
    let mut point = times(&key, &u2);
    if ORDER.has_in_range(&u1) {
        let both = point.plus_public(&generator_times(&u1));
        point = both.ok_or(Error::BadSignature)?;
    }
    let matches = reduced(&point.affine_x()) == r;
    matches.then_some(()).ok_or(Error::BadSignature)
}

/// A big-endian integer, modulo the order, which is more than half of 2²⁵⁶.
#[inline(never)]
fn reduced(bytes: &[u8; 32]) -> Limbs {
    integer::reduce_once(&integer::from_be_bytes(bytes), 0, &ORDER.n)
}
