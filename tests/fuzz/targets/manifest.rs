//! Update manifests: one that the update key signs is judged by its fields, and no other passes.

#![no_main]

use nestkey_host_tests::key::FIRMWARE;
use nestkey_host_tests::wire::sha256;
use nestkey_hybrid::{Level, SecretKey, Workspace, max_signature_len};
use nestkey_update::{Manifest, UPDATE_KEY_LEN};

const LEVEL: Level = Level::MlDsa87;
const CAPACITY: u32 = 1 << 18;

/// Each field is a distance from a limit or the right value, so that a short pass gets to both sides.
type Input = (Option<[u8; 5]>, i8, bool, i8, Option<i8>, Vec<(u16, u8)>);

libfuzzer_sys::fuzz_target!(|input: Input| {
    let (board, newer, large, longer, growth, flips) = input;
    let (board, growth) = (board.unwrap_or_default(), growth.unwrap_or_default());
    let mut running = FIRMWARE;
    running.version = 0x01_02_03;
    let version = running.version.wrapping_add_signed(newer.into());
    let len = (u32::from(large) * CAPACITY).wrapping_add_signed(longer.into());
    let (secret, mut words) = (
        SecretKey::from_seed(LEVEL, &[1; 32]),
        vec![0; LEVEL.max_workspace()],
    );
    let (workspace, mut key) = (&mut Workspace::new(&mut words), [0; UPDATE_KEY_LEN]);
    secret.public_key(&mut key, workspace).unwrap();
    let name = std::array::from_fn::<_, 5, _>(|at| b"test\0"[at] ^ board[at]);
    let fields: [&[u8]; _] = [
        b"nestkey-firmware-manifest-v1\0\0\0\0",
        &sha256(key),
        &name,
        &[0; 27],
        &version.to_le_bytes(),
        &len.to_le_bytes(),
        &[0; 32],
    ];
    let (manifest, mut signature) = (fields.concat(), [0; max_signature_len(LEVEL)]);
    let signature_len = secret
        .sign(&manifest, None, &mut signature, workspace)
        .unwrap();
    let signed = [&manifest, &signature[..signature_len]].concat();

    let mut sent = signed.clone();
    sent.resize(
        signed
            .len()
            .saturating_add_signed(isize::from(growth) * isize::from(growth).abs()),
        0,
    );
    for (at, bits) in flips {
        sent.get_mut(usize::from(at))
            .into_iter()
            .for_each(|byte| *byte ^= bits);
    }
    let fits = board == [0; 5] && version >= running.version && (1..=CAPACITY).contains(&len);
    let accepted = Manifest::verify(&sent, &key, &running, CAPACITY as usize).is_ok();
    assert_eq!(accepted, fits && sent == signed);

    // Whatever else is right about it, a key with the next version refuses it.
    running.version = version + 1;
    assert!(Manifest::verify(&signed, &key, &running, CAPACITY as usize).is_err());
});
