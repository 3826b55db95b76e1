//! The hybrid as WebAuthn carries it.

use minicbor::Decoder;
use nestkey_mldsa::{Level, Workspace};

use crate::error::Error;
use crate::scheme;

const KEY_TYPE: i32 = 1;
const ALGORITHM: i32 = 3;
const PUBLIC_KEY: i32 = -1;
const AKP: i32 = 7;

/// The level's COSE algorithm identifier, from the range for private use.
pub const fn cose_algorithm(level: Level) -> i32 {
    match level {
        Level::MlDsa44 => -65644,
        Level::MlDsa65 => -65665,
        Level::MlDsa87 => -65687,
    }
}

/// Verifies a signature with the COSE key that a credential was registered with, and returns the
/// key's level. In WebAuthn, `message` is the authenticator data and then the client data's hash.
///
/// It takes about 14 kB of stack.
///
/// ```
/// use nestkey_hybrid::{Error, verify_cose};
///
/// assert_eq!(verify_cose(b"\xa0", b"message", b"signature"), Err(Error::MalformedCoseKey));
/// ```
///
/// # Errors
/// One that names the cause: see [`Error`].
pub fn verify_cose(cose_key: &[u8], message: &[u8], signature: &[u8]) -> Result<Level, Error> {
    let (algorithm, public_key) = parse(cose_key).ok_or(Error::MalformedCoseKey)?;
    let level = [Level::MlDsa44, Level::MlDsa65, Level::MlDsa87]
        .into_iter()
        .find(|&level| cose_algorithm(level) == algorithm)
        .ok_or(Error::UnknownAlgorithm)?;
    let mut words = [0; Level::MlDsa87.min_workspace()];
    let workspace = &mut Workspace::new(&mut words);
    scheme::verify(level, public_key, message, signature, workspace).map(|()| level)
}

fn parse(cose_key: &[u8]) -> Option<(i32, &[u8])> {
    let mut decoder = Decoder::new(cose_key);
    let (mut key_type, mut algorithm, mut public_key) = (None, None, None);
    for _ in 0..decoder.map().ok()?? {
        let label = decoder.probe().i32().ok();
        decoder.skip().ok()?;
        let repeated = match label {
            Some(KEY_TYPE) => key_type.replace(decoder.i32().ok()?).is_some(),
            Some(ALGORITHM) => algorithm.replace(decoder.i32().ok()?).is_some(),
            Some(PUBLIC_KEY) => public_key.replace(decoder.bytes().ok()?).is_some(),
            _ => decoder.skip().map(|()| false).ok()?,
        };
        if repeated {
            return None;
        }
    }
    (key_type? == AKP && decoder.position() == cose_key.len()).then_some((algorithm?, public_key?))
}
