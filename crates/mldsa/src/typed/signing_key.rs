//! The traits for signing.

use core::marker::PhantomData;

use signature::rand_core::TryCryptoRng;
use signature::{
    DigestSigner, Keypair, MultipartSigner, RandomizedDigestSigner, RandomizedMultipartSigner,
    RandomizedSigner, Signer,
};
use zeroize::{ZeroizeOnDrop, Zeroizing};

use super::encoded::Signature;
use super::parameter_set::{Bytes, ParameterSet};
use super::verifying_key::{VerifyingKey, mu_of};
use crate::message::Message;
use crate::mu::MuHasher;
use crate::workspace::Workspace;

type Signed<P> = signature::Result<Signature<P>>;

/// A seed. It signs with an empty context, in `WORDS` words of workspace on the stack.
///
/// The traits that take a random generator sign hedged, as FIPS 204 prefers, and the others
/// deterministically. The seed is wiped when the key is dropped. Moving a key leaves a copy, so
/// borrow it instead.
///
/// A workspace that is too small for the level does not compile:
///
/// ```compile_fail,E0080
/// use nestkey_mldsa::{MlDsa87, SigningKey, signature::Signer};
///
/// SigningKey::<MlDsa87, 100>::from_seed(&[1; 32]).sign(b"hello");
/// ```
pub struct SigningKey<P: ParameterSet, const WORDS: usize = 4096> {
    seed: Zeroizing<[u8; 32]>,
    set: PhantomData<P>,
}

impl<P: ParameterSet, const WORDS: usize> SigningKey<P, WORDS> {
    /// The key of `seed`, which must come from a random generator.
    pub fn from_seed(seed: &[u8; 32]) -> Self {
        Self {
            seed: Zeroizing::new(*seed),
            set: PhantomData,
        }
    }

    /// The secret, to store it or to pass it to this crate's functions.
    pub fn as_seed(&self) -> &[u8; 32] {
        &self.seed
    }

    /// It has a frame of its own, so that a caller who needs two workspaces in turn pays for one.
    #[inline(never)]
    fn in_workspace<T>(operation: impl FnOnce(&mut Workspace) -> T) -> T {
        const { assert!(WORDS >= P::LEVEL.min_sign_workspace(), "too few words") };
        operation(&mut Workspace::new(&mut [0; WORDS]))
    }

    fn sign_message(&self, message: &Message, rnd: &[u8; 32]) -> Signed<P> {
        let (p, mut signature) = (P::LEVEL.params(), P::Signature::ZERO);
        Self::in_workspace(|workspace| {
            crate::sign::sign(p, &self.seed, message, rnd, signature.as_mut(), workspace)
        })?;
        Ok(Signature(signature))
    }

    fn sign_parts(&self, message: &[&[u8]], rnd: &[u8; 32]) -> Signed<P> {
        let context = b"";
        self.sign_message(&Message::Pure { context, message }, rnd)
    }

    fn sign_stream(
        &self,
        feed: impl Fn(&mut MuHasher) -> signature::Result<()>,
        rnd: &[u8; 32],
    ) -> Signed<P> {
        let mu = mu_of(self.verifying_key().as_ref(), feed)?;
        self.sign_message(&Message::Mu(&mu), rnd)
    }
}

fn hedged<P: ParameterSet, R: TryCryptoRng + ?Sized>(
    rng: &mut R,
    sign: impl FnOnce(&[u8; 32]) -> Signed<P>,
) -> Signed<P> {
    let mut rnd = Zeroizing::new([0; 32]);
    (rng.try_fill_bytes(&mut *rnd)).map_err(|_| signature::Error::new())?;
    sign(&rnd)
}

impl<P: ParameterSet, const WORDS: usize> ZeroizeOnDrop for SigningKey<P, WORDS> {}

/// The public key is computed on each call.
impl<P: ParameterSet, const WORDS: usize> Keypair for SigningKey<P, WORDS> {
    type VerifyingKey = VerifyingKey<P, WORDS>;

    fn verifying_key(&self) -> Self::VerifyingKey {
        let mut key = P::PublicKey::ZERO;
        Self::in_workspace(|workspace| {
            crate::public_key(P::LEVEL, &self.seed, key.as_mut(), workspace)
        })
        .expect("the sizes are the level's, and nothing can cancel");
        VerifyingKey(key)
    }
}

impl<P: ParameterSet, const WORDS: usize> Signer<Signature<P>> for SigningKey<P, WORDS> {
    fn try_sign(&self, message: &[u8]) -> Signed<P> {
        self.try_multipart_sign(&[message])
    }
}

impl<P: ParameterSet, const WORDS: usize> MultipartSigner<Signature<P>> for SigningKey<P, WORDS> {
    fn try_multipart_sign(&self, parts: &[&[u8]]) -> Signed<P> {
        self.sign_parts(parts, &[0; 32])
    }
}

impl<P: ParameterSet, const WORDS: usize> DigestSigner<MuHasher, Signature<P>>
    for SigningKey<P, WORDS>
{
    fn try_sign_digest<F: Fn(&mut MuHasher) -> signature::Result<()>>(&self, feed: F) -> Signed<P> {
        self.sign_stream(feed, &[0; 32])
    }
}

impl<P: ParameterSet, const WORDS: usize> RandomizedSigner<Signature<P>> for SigningKey<P, WORDS> {
    fn try_sign_with_rng<R: TryCryptoRng + ?Sized>(
        &self,
        rng: &mut R,
        message: &[u8],
    ) -> Signed<P> {
        self.try_multipart_sign_with_rng(rng, &[message])
    }
}

impl<P: ParameterSet, const WORDS: usize> RandomizedMultipartSigner<Signature<P>>
    for SigningKey<P, WORDS>
{
    fn try_multipart_sign_with_rng<R: TryCryptoRng + ?Sized>(
        &self,
        rng: &mut R,
        parts: &[&[u8]],
    ) -> Signed<P> {
        hedged(rng, |rnd| self.sign_parts(parts, rnd))
    }
}

impl<P: ParameterSet, const WORDS: usize> RandomizedDigestSigner<MuHasher, Signature<P>>
    for SigningKey<P, WORDS>
{
    fn try_sign_digest_with_rng<R, F>(&self, rng: &mut R, feed: F) -> Signed<P>
    where
        R: TryCryptoRng + ?Sized,
        F: Fn(&mut MuHasher) -> signature::Result<()>,
    {
        hedged(rng, |rnd| self.sign_stream(feed, rnd))
    }
}
