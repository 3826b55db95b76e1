//! The conversions that give the keys `DecodePrivateKey` and `DecodePublicKey`.

use pkcs8::{KeyError, PrivateKeyInfoRef, SubjectPublicKeyInfoRef, spki};

use super::parameter_set::ParameterSet;
use super::signing_key::SigningKey;
use super::verifying_key::VerifyingKey;
use crate::der;

impl<P: ParameterSet, const WORDS: usize> TryFrom<PrivateKeyInfoRef<'_>> for SigningKey<P, WORDS> {
    type Error = pkcs8::Error;

    fn try_from(info: PrivateKeyInfoRef<'_>) -> pkcs8::Result<Self> {
        (info.algorithm).assert_algorithm_oid(der::algorithm(P::LEVEL).oid)?;
        let (_, seed) = der::private_key_of(&info).or(Err(KeyError::Invalid))?;
        Ok(Self::from_seed(seed))
    }
}

impl<P: ParameterSet, const WORDS: usize> TryFrom<SubjectPublicKeyInfoRef<'_>>
    for VerifyingKey<P, WORDS>
{
    type Error = spki::Error;

    fn try_from(info: SubjectPublicKeyInfoRef<'_>) -> spki::Result<Self> {
        (info.algorithm).assert_algorithm_oid(der::algorithm(P::LEVEL).oid)?;
        der::public_key_of(&info)
            .and_then(|(_, key)| key.try_into())
            .or(Err(spki::Error::KeyMalformed))
    }
}
