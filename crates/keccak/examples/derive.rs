//! Derives two keys from one secret, by squeezing one sponge twice.

use nestkey_keccak::Shake256;

#[cfg_attr(test, test)]
fn main() {
    let (label, secret) = (b"my app's keys", [1; 32]); // The secret comes from a random generator.
    let (mut sending, mut receiving) = ([0; 16], [0; 16]);
    let mut sponge = Shake256::new();
    sponge.absorb(label).absorb(&secret);
    sponge.squeeze(&mut sending);
    sponge.squeeze(&mut receiving);
    println!("Sending:   {sending:02x?}\nReceiving: {receiving:02x?}");

    // The output is one stream, however it is cut. After a squeeze, absorbing begins a new message.
    let mut both = [0; 32];
    sponge.absorb(label).absorb(&secret).squeeze(&mut both);
    assert_eq!(both, [sending, receiving].as_flattened());
}
