//! Holds the sponge to RustCrypto's, however its input and output are cut.

use nestkey_keccak::{Shake, Shake128, Shake256};
use shake::digest::ExtendableOutput;

fn message(len: usize) -> Vec<u8> {
    (0..len).map(|i| (i * 151 + len) as u8).collect()
}

fn expected<X: ExtendableOutput + Default>(input: &[u8], len: usize) -> Vec<u8> {
    let mut out = vec![0; len];
    X::digest_xof(input, &mut out);
    out
}

fn in_pieces<const WORDS: usize>(input: &[u8], len: usize, piece: usize) -> Vec<u8> {
    let mut sponge = Shake::<WORDS>::new();
    for part in input.chunks(piece) {
        sponge.absorb(part);
    }
    let mut out = vec![0; len];
    for part in out.chunks_mut(piece) {
        sponge.squeeze(part);
    }
    out
}

#[test]
fn every_length_and_cut_gives_the_standard_output() {
    for len in 0..=2 * Shake128::RATE + 1 {
        let input = message(len);
        for piece in [1, 3, 8, 13, 135, 136, 167, 168, 169, 1000] {
            let out = in_pieces::<42>(&input, 400, piece);
            assert_eq!(out, expected::<shake::Shake128>(&input, 400));
            let out = in_pieces::<34>(&input, 400, piece);
            assert_eq!(out, expected::<shake::Shake256>(&input, 400));
        }
    }
}

#[test]
fn blocks_are_the_output_as_little_endian_words() {
    let input = message(34);
    let mut sponge = Shake128::new();
    sponge.absorb(&input);
    for bytes in expected::<shake::Shake128>(&input, 3 * Shake128::RATE).chunks(Shake128::RATE) {
        let mut block = [0; Shake128::RATE_WORDS];
        sponge.squeeze_block(&mut block);
        assert_eq!(block.map(u32::to_le_bytes).as_flattened(), bytes);
    }
}

#[test]
fn a_block_skips_what_is_left_of_the_one_before() {
    let all = expected::<shake::Shake256>(b"", 3 * Shake256::RATE);
    let (mut bytes, mut block) = ([0; 5], [0; Shake256::RATE_WORDS]);
    let mut sponge = Shake256::new();
    sponge.squeeze(&mut bytes);
    sponge.squeeze_block(&mut block);
    assert_eq!(block[0].to_le_bytes(), all[Shake256::RATE..][..4]);
    sponge.squeeze(&mut bytes);
    assert_eq!(bytes, all[2 * Shake256::RATE..][..5]);
}

#[test]
fn absorbing_after_a_squeeze_begins_a_new_message() {
    let mut out = [0; 5];
    let mut sponge = Shake256::new();
    sponge.absorb(b"first").squeeze(&mut out);
    sponge.absorb(b"two").squeeze(&mut out);
    assert_eq!(out[..], expected::<shake::Shake256>(b"two", 5));
}

#[cfg(feature = "unstable-sha3")]
#[test]
fn sha3_gives_the_standard_digest_at_every_length() {
    fn check<const LEN: usize, Theirs: sha3::Digest>(input: &[u8]) {
        let (mut ours, mut digest) = (nestkey_keccak::Sha3::<LEN>::default(), [0; LEN]);
        input.chunks(13).for_each(|part| ours.absorb(part));
        ours.finish(&mut digest);
        assert_eq!(digest[..], Theirs::digest(input)[..]);
    }
    for input in (0..300).map(message) {
        check::<32, sha3::Sha3_256>(&input);
        check::<48, sha3::Sha3_384>(&input);
        check::<64, sha3::Sha3_512>(&input);
    }
}
