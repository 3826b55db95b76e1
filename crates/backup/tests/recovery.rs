//! Recovery keys against RustCrypto's X-Wing. The tests in Python hold whole files to another HPKE.

use nestkey_backup::{Error, FileKey, PUBLIC_KEY_LEN, SEALED_KEY_LEN, recovery};
use x_wing::{DecapsulationKey, Decapsulator, KeyExport};

fn bytes<const N: usize>(seed: u8) -> [u8; N] {
    std::array::from_fn(|at| (at as u8 ^ seed).wrapping_mul(seed | 1).rotate_left(3))
}

fn sealed_to(seed: u8) -> ([u8; PUBLIC_KEY_LEN], [u8; SEALED_KEY_LEN]) {
    let (mut public_key, mut sealed) = ([0; _], [0; _]);
    recovery::public_key(&bytes(seed), &mut public_key, &|| {});
    recovery::seal(
        &public_key,
        &FileKey([seed; 32]),
        &bytes(!seed),
        &mut sealed,
        &|| {},
    )
    .unwrap();
    (public_key, sealed)
}

#[test]
fn public_keys_and_ciphertexts_are_x_wings() {
    for seed in 0..100 {
        let (public_key, sealed) = sealed_to(seed);
        let theirs = DecapsulationKey::from(bytes::<32>(seed));
        let theirs = theirs.encapsulation_key();
        assert_eq!(theirs.to_bytes()[..], public_key);
        let (ciphertext, _) = theirs.encapsulate_deterministic(&bytes::<64>(!seed).into());
        assert!(sealed.starts_with(&ciphertext));

        let mut opened = FileKey([0xFF; 32]);
        recovery::open(&bytes(seed), &sealed, &mut opened, &|| {}).unwrap();
        assert_eq!(opened.0, [seed; 32]);
    }
}

#[test]
fn a_change_to_either_half_or_to_the_wrapped_key_is_refused() {
    let (_, sealed) = sealed_to(1);
    for at in (0..SEALED_KEY_LEN).step_by(11).chain([1119]) {
        let (mut changed, mut opened) = (sealed, FileKey([0; 32]));
        changed[at] ^= 0x80;
        assert_eq!(
            recovery::open(&bytes(1), &changed, &mut opened, &|| {}),
            Err(Error::Damaged)
        );
        assert_eq!(opened.0, [0; 32]);
    }
}
