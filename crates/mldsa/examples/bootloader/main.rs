//! A bootloader that verifies an image in flash, without ever holding it in RAM.
//!
//! Run it with `cargo run -p nestkey-mldsa --example bootloader`. `check.rs` is what goes on the
//! chip, and this file plays the maker and the flash.
//!
//! A real bootloader also refuses an older version. If others can write the flash, it checks the
//! copy that it will run.

mod check;

use check::{CONTEXT, LEVEL, signed_image_len};
use nestkey_mldsa::{Error, Workspace, public_key, sign};

const SLOT_LEN: usize = 256 * 1024;
const ERASED: u8 = 0xff;

#[cfg_attr(test, test)]
fn main() -> Result<(), Error> {
    // The maker builds the public key into the bootloader, and signs each release.
    let (seed, hedge) = ([1; 32], [2; 32]); // Both come from a random generator.
    let mut words = vec![0; LEVEL.max_workspace()];
    let workspace = &mut Workspace::new(&mut words);
    let mut key = [0; LEVEL.public_key_len()];
    public_key(LEVEL, &seed, &mut key, workspace)?;

    let image = b"firmware".repeat(25_000);
    let mut slot = [&(image.len() as u32).to_le_bytes()[..], &image].concat();
    let (hedge, out) = (Some(&hedge), &mut [0; LEVEL.signature_len()]);
    sign(LEVEL, &seed, &[&slot], CONTEXT, hedge, out, workspace)?;
    slot.extend_from_slice(out);
    slot.resize(SLOT_LEN, ERASED);

    let boot = |flash: &[u8]| {
        signed_image_len(&key, SLOT_LEN, &mut |offset, buffer| {
            buffer.copy_from_slice(&flash[offset..][..buffer.len()]);
        })
    };
    assert_eq!(boot(&slot), Some(image.len()));
    println!("The signed image of {} bytes starts.", image.len());

    slot[123_456] ^= 1;
    assert_eq!(boot(&slot), None);
    assert_eq!(boot(&vec![ERASED; SLOT_LEN]), None);
    println!("With one bit changed it does not, and nor does an erased slot.");
    Ok(())
}
