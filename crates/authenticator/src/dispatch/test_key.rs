//! What the test key for JavaScript needs in order to misbehave on purpose.
//!
//! No request leads here, and no firmware turns the `unstable-test-key` feature on.

use zeroize::Zeroizing;

use super::Authenticator;
use crate::platform::Platform;
use crate::policy::credential::Credential;

impl Authenticator {
    /// Signs any message with a credential, with no PIN and no press, and gives away its seed.
    /// Returns the length of the signature in `out`, or `None` if there is no such credential.
    #[doc(hidden)]
    pub fn sign_unchecked(
        &mut self,
        platform: &mut Platform,
        (rp_id_hash, id): (&[u8; 32], &[u8]),
        message: &[u8],
        out: &mut [u8],
    ) -> Option<(usize, Zeroizing<[u8; 32]>)> {
        self.lend(platform, |it| {
            let credential = Credential::find(&mut it.vault, rp_id_hash, id, true).ok()??;
            let len = credential.sign(&mut it.rng, &mut it.prompt, message, out);
            Some((len.ok()?, credential.seed.clone()))
        })
    }
}
