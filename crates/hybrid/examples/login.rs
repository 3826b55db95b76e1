//! A security key signs a login, and a relying party checks it with the key's COSE form.

use std::error::Error;

use nestkey_hybrid::{
    Level, SecretKey, Workspace, cose_algorithm, max_signature_len, public_key_len, verify_cose,
};

const LEVEL: Level = Level::MlDsa65;

// The COSE key's labels, and its type: an algorithm key pair.
const KEY_TYPE: i32 = 1;
const ALGORITHM: i32 = 3;
const PUBLIC_KEY: i32 = -1;
const AKP: i32 = 7;

#[cfg_attr(test, test)]
fn main() -> Result<(), Box<dyn Error>> {
    let (seed, hedge) = ([1; 32], [2; 32]); // Both come from a random generator.
    let mut words = [0; LEVEL.min_workspace()];
    let workspace = &mut Workspace::new(&mut words);
    let secret = SecretKey::from_seed(LEVEL, &seed);

    // At registration, the relying party stores this.
    let (mut key, mut cose_key) = ([0; public_key_len(LEVEL)], [0; public_key_len(LEVEL) + 13]);
    secret.public_key(&mut key, workspace)?;
    let mut cbor = minicbor::Encoder::new(&mut cose_key[..]);
    cbor.map(3)?.i32(KEY_TYPE)?.i32(AKP)?;
    cbor.i32(ALGORITHM)?.i32(cose_algorithm(LEVEL))?;
    cbor.i32(PUBLIC_KEY)?.bytes(&key)?;

    // In a real login, the message is the authenticator data and then the client data's hash.
    let mut out = [0; max_signature_len(LEVEL)];
    let len = secret.sign(b"a login", Some(&hedge), &mut out, workspace)?;
    let level = verify_cose(&cose_key, b"a login", &out[..len])?;
    println!("A signature of {len} bytes verifies, with ECDSA and {level:?}.");

    let refusal = verify_cose(&cose_key, b"another", &out[..len]).unwrap_err();
    println!("For another message: {refusal}.");
    Ok(())
}
