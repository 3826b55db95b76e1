//! ECDSA's nonces (RFC 6979, section 3.2), where the hash and the order both have 256 bits.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

/// K and V. They are only ever on stack that is wiped.
pub(crate) struct Nonces {
    /// HMAC with K, whose two hashes of the key serve every message.
    keyed: Hmac<Sha256>,
    value: [u8; 32],
}

impl Nonces {
    /// Steps b to g. `digest` is reduced modulo n, and `extra` is the k′ of section 3.6.
    #[inline(always)]
    pub(crate) fn new(secret: &[u8; 32], digest: &[u8; 32], extra: &[u8]) -> Self {
        let mut nonces = Self {
            keyed: keyed(&[0; 32]),
            value: [1; 32],
        };
        for separator in [0, 1] {
            nonces.rekey(&[&[separator], secret, digest, extra]);
        }
        nonces
    }

    /// Step h.2: the next value to try as k.
    pub(crate) fn candidate(&mut self) -> &[u8; 32] {
        self.value = self.mac(&[]);
        &self.value
    }

    /// Step h.3, after a candidate that gave no signature.
    pub(crate) fn reject(&mut self) {
        self.rekey(&[&[0]]);
    }

    #[inline(never)]
    fn rekey(&mut self, parts: &[&[u8]]) {
        self.keyed = keyed(&self.mac(parts));
        self.value = self.mac(&[]);
    }

    /// HMAC_K(V ‖ parts).
    #[inline(never)]
    fn mac(&self, parts: &[&[u8]]) -> [u8; 32] {
        let mut mac = self.keyed.clone();
        for part in [&self.value[..]].iter().chain(parts) {
            mac.update(part);
        }
        mac.finalize().into_bytes().into()
    }
}

#[inline(never)]
fn keyed(key: &[u8; 32]) -> Hmac<Sha256> {
    Hmac::new_from_slice(key).expect("HMAC takes any key")
}

#[cfg(test)]
mod tests {
    use p256::U256;

    use super::*;

    /// P-256 rejects one candidate in 2³², so no signature in a test gets that far.
    #[test]
    fn candidates_after_a_rejection_are_the_rfc6979_crates() {
        let (secret, digest, extra) = ([1; 32], [2; 32], [3; 32]);
        let mut theirs =
            rfc6979::KGenerator::<Sha256, U256>::new(&secret, &digest, &extra, &U256::MAX);
        let (mut ours, mut k) = (Nonces::new(&secret, &digest, &extra), [0; 32]);
        for _ in 0..3 {
            theirs.fill_next_k(&mut k);
            assert_eq!(ours.candidate(), &k);
            ours.reject();
        }
    }
}
