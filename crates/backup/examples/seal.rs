//! Seals a piece of a backup to a recovery key, and opens it with that key.

use nestkey_backup::{FileKey, PUBLIC_KEY_LEN, SEALED_KEY_LEN, TAG_LEN, recovery};

fn main() -> Result<(), nestkey_backup::Error> {
    // Use random bytes for all three.
    let (seed, file_key, randomness) = ([1; 32], FileKey([2; 32]), [3; 64]);
    let (mut public_key, mut sealed_key) = ([0; PUBLIC_KEY_LEN], [0; SEALED_KEY_LEN]);
    recovery::public_key(&seed, &mut public_key, &|| {});
    recovery::seal(&public_key, &file_key, &randomness, &mut sealed_key, &|| {})?;
    let mut piece = [7; 5 + TAG_LEN];
    file_key.seal_piece(0, true, &mut piece)?;

    let mut opened = FileKey([0; 32]);
    recovery::open(&seed, &sealed_key, &mut opened, &|| {})?;
    assert_eq!(opened.open_piece(0, true, &mut piece)?, [7; 5]);
    println!("The recovery key opened the piece.");
    Ok(())
}
