//! Signs a manifest as `nestkey update sign` does, and offers it to three keys.

use nestkey_authenticator::{Firmware, Tier};
use nestkey_hybrid::{Error, Level, SecretKey, Workspace, max_signature_len};
use nestkey_update::{Manifest, Refusal, UPDATE_KEY_LEN};
use sha2::{Digest, Sha256};

const LEVEL: Level = Level::MlDsa87;
const SLOT_LEN: usize = 288 * 1024;

fn padded(name: &str) -> Vec<u8> {
    format!("{name:\0<32}").into_bytes()
}

#[cfg_attr(test, test)]
fn main() -> Result<(), Error> {
    let (seed, hedge) = ([1; 32], [2; 32]); // Both come from a random generator.
    let mut words = [0; LEVEL.min_workspace()];
    let workspace = &mut Workspace::new(&mut words);
    let (secret, mut key) = (SecretKey::from_seed(LEVEL, &seed), [0; UPDATE_KEY_LEN]);
    secret.public_key(&mut key, workspace)?;

    let (image, version) = ([0x42; 8192], 7u32);
    let manifest = [
        &padded("nestkey-firmware-manifest-v1")[..],
        &Sha256::digest(key),
        &padded("my-board"),
        &version.to_le_bytes(),
        &(image.len() as u32).to_le_bytes(),
        &Sha256::digest(image),
    ]
    .concat();
    let mut signature = [0; max_signature_len(LEVEL)];
    let len = secret.sign(&manifest, Some(&hedge), &mut signature, workspace)?;
    let signed = [&manifest, &signature[..len]].concat();

    // An `Updater` makes this check before it asks the owner, and then takes the image's pages.
    for (board, version, expected) in [
        ("my-board", 6, None),
        ("my-board", 8, Some(Refusal::Older)),
        ("another", 6, Some(Refusal::OtherBoard)),
    ] {
        let running = Firmware {
            version,
            board,
            tier: Tier::Locked,
        };
        let refusal = Manifest::verify(&signed, &key, &running, SLOT_LEN).err();
        assert_eq!(refusal, expected);
        match refusal {
            None => println!("{board} at version {version} takes it."),
            Some(why) => println!("{board} at version {version} refuses it: {why:?}."),
        }
    }
    Ok(())
}
