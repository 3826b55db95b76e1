//! Backups that are properly sealed and hold anything: none panics the key, changes what it had,
//! turns backup on, or leaves a passkey that it cannot use or that shares an ID or an account.

#![no_main]

use std::collections::HashSet;
use std::sync::LazyLock;

use nestkey_host_tests::backup::{File, PIN, blob_entry, exported};
use nestkey_host_tests::client::{Ceremony, Client, Signed};
use nestkey_host_tests::key::Key;
use nestkey_host_tests::pin::Token;
use nestkey_host_tests::wire::{Value, bytes, encode, get, number};
use nestkey_keccak::Shake256;
use nestkey_store::sim::SimFlash;

const RP_IDS: [&str; 2] = ["example.com", "example.org"];

/// The flash of a key with one passkey and one large blob, its public recovery key, and that ID.
static START: LazyLock<(Vec<u8>, Vec<u8>, Vec<u8>)> = LazyLock::new(|| {
    let mut key = Key::with_pin(0);
    let id = key.enroll(Ceremony::at(RP_IDS[0]).passkey(0)).id;
    let token = key.token(2, PIN, Token::WRITE_BLOB, None).unwrap();
    key.write_blob(b"\x81\x61x", Some(&token)).unwrap();
    let own = key.become_spare();
    (key.flash.image(), own, id)
});

/// A passkey's relying party, user, nonce and large blob's length, from few enough values to clash.
type Passkey = (bool, u8, u8, Option<u8>);
/// Sound passkeys, and then changes to their bytes and bytes to add.
type Piece = (Vec<Passkey>, Vec<(u16, u8)>, Option<Vec<u8>>);

fn plaintext((passkeys, changes, extra): &Piece, our_id: &[u8]) -> Vec<u8> {
    let mut bytes = vec![];
    for &(rp, user, nonce, blob_len) in passkeys.iter().take(19) {
        let mut large_blob_key = [0; 32];
        let mut sponge = Shake256::new();
        sponge.absorb(b"nestkey-kdf-v1\0\x04").absorb(&[nonce; 32]);
        sponge.squeeze(&mut large_blob_key);
        let entry = blob_len.map(|len| blob_entry(&large_blob_key, &vec![0; 8 * usize::from(len)]));
        let entry = entry.as_ref().map(encode).unwrap_or_default();
        let id = if nonce % 8 == 0 {
            &our_id[..16]
        } else {
            &[nonce; 16]
        };
        bytes.extend(exported(
            RP_IDS[usize::from(rp)],
            u16::from(user % 16),
            id,
            nonce,
            &entry,
        ));
    }
    for &(at, bits) in changes.iter().take(3) {
        let at = usize::from(at) % bytes.len().max(1);
        bytes.get_mut(at).into_iter().for_each(|byte| *byte ^= bits);
    }
    bytes.extend(extra.iter().flatten());
    bytes.truncate(7400);
    bytes
}

libfuzzer_sys::fuzz_target!(|input: (Vec<Piece>, u8)| {
    let ((pieces, master_keys), (image, own, our_id)) = (input, &*START);
    let first = (0..master_keys % 12).flat_map(|it| [it / 2; 32]).collect();
    let others = pieces.iter().take(4).map(|it| plaintext(it, our_id));
    let file = File::seal(own, &[first].into_iter().chain(others).collect::<Vec<_>>());
    let mut key = Key::on(SimFlash::from_image(image), 1);
    let before = key.records();

    let Ok(tally) = key.restore(&file) else {
        return assert!(key.records() == before);
    };
    let after = key.records();
    assert!(after[0] == before[0] && after[500..502] == before[500..502]);
    let array: Vec<Value> = ciborium::from_reader(&after[503][..]).unwrap();
    assert!(array[0] == "x".into() && array.len() as u64 == 1 + tally.entries);
    assert!(key.recovery_keys().is_empty());
    assert_eq!(number(&key.backup_status(), 3), tally.added);
    for rp_id in RP_IDS {
        let token = key.token(2, PIN, Token::GET_ASSERTION, None).unwrap();
        if let Ok(first) = key.log_in(&Ceremony::at(rp_id).with(&token).silent()) {
            let total = get(&first.response, 5).map_or(1, |_| number(&first.response, 5));
            let mut all = vec![first];
            all.extend((1..total).map(|_| key.next_assertion().unwrap()));
            let ids: HashSet<_> = all.iter().map(|it| &it.id).collect();
            let user_id = |it: &Signed| bytes(get(&it.response, 4).unwrap(), "id");
            let users: HashSet<_> = all.iter().map(user_id).collect();
            assert_eq!((ids.len(), users.len()), (all.len(), all.len()));
        }
    }
    assert!(key.restore(&file).is_ok() && key.records() == after);
});
