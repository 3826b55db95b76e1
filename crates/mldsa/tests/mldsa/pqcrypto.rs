//! PQClean's code verifies our signatures, and we verify its. It cannot make a key from a seed.

use crate::common::{bytes, public_key, sign, verify};
use nestkey_mldsa::{Error, Level};
use pqcrypto_traits::sign::{DetachedSignature, PublicKey};

macro_rules! both_ways {
    ($name:ident, $level:expr, $theirs:ident) => {
        #[test]
        fn $name() {
            use pqcrypto_mldsa::$theirs as theirs;
            let words = $level.max_workspace();
            for index in 0..25 {
                let message = &bytes::<500>("message", index)[..20 * index];
                let context = &bytes::<255>("context", index)[..index % 4 * 85];

                let (seed, hedge) = (bytes("seed", index), bytes("hedge", index));
                let key = PublicKey::from_bytes(&public_key($level, &seed, words)).unwrap();
                let ours = sign($level, &seed, message, context, Some(&hedge), words);
                let ours = DetachedSignature::from_bytes(&ours).unwrap();
                let check = |m| theirs::verify_detached_signature_ctx(&ours, m, context, &key);
                assert!(check(message).is_ok());
                assert!(check(b"another").is_err());

                let (key, secret) = theirs::keypair();
                let signature = theirs::detached_sign_ctx(message, context, &secret);
                let check = |m| verify($level, key.as_bytes(), m, context, signature.as_bytes());
                assert_eq!(check(message), Ok(()));
                assert_eq!(check(b"another"), Err(Error::InvalidSignature));
            }
        }
    };
}

both_ways!(ml_dsa_44_verifies_both_ways, Level::MlDsa44, mldsa44);
both_ways!(ml_dsa_65_verifies_both_ways, Level::MlDsa65, mldsa65);
both_ways!(ml_dsa_87_verifies_both_ways, Level::MlDsa87, mldsa87);
