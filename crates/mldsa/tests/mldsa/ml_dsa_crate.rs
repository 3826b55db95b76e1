//! Public keys and signatures equal those of RustCrypto's `ml-dsa`.

use crate::common::{bytes, public_key, sign, verify};
use ml_dsa::{ExpandedSigningKey, MlDsa44, MlDsa65, MlDsa87, MlDsaParams};
use nestkey_mldsa::Level;

const SEEDS: usize = 200;

fn agrees<P: MlDsaParams>(level: Level) {
    let (min, max) = (level.min_workspace(), level.max_workspace());
    for index in 0..SEEDS {
        let seed = bytes("seed", index);
        let message = &bytes::<{ 2 * SEEDS }>("message", index)[..2 * index];
        let context = &bytes::<255>("context", index)[..index % 4 * 85];
        let theirs = ExpandedSigningKey::<P>::from_seed(&seed.into());
        let key = theirs.verifying_key().encode();
        let signature = theirs
            .sign_deterministic(message, context)
            .unwrap()
            .encode();

        // The third size sweeps the range, and so meets every layout.
        for words in [min, max, min + (max - min) * index / SEEDS] {
            let ours = sign(level, &seed, message, context, None, words);
            assert!(ours == signature[..], "seed {index}, {words} words");
            assert!(public_key(level, &seed, words) == key[..], "seed {index}");
        }
        assert_eq!(verify(level, &key, message, context, &signature), Ok(()));

        if index % 10 == 0 {
            let rnd = bytes("hedge", index);
            let formatted: [&[u8]; 3] = [&[0, context.len() as u8], context, message];
            let hedged = theirs.sign_internal(&formatted, &rnd.into()).encode();
            let ours = sign(level, &seed, message, context, Some(&rnd), max);
            assert!(ours == hedged[..], "seed {index}, hedged");
        }
    }
}

#[test]
fn ml_dsa_44_agrees_at_every_workspace_size() {
    agrees::<MlDsa44>(Level::MlDsa44);
}

#[test]
fn ml_dsa_65_agrees_at_every_workspace_size() {
    agrees::<MlDsa65>(Level::MlDsa65);
}

#[test]
fn ml_dsa_87_agrees_at_every_workspace_size() {
    agrees::<MlDsa87>(Level::MlDsa87);
}
