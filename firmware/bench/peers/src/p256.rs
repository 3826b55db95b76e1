//! p256-cm4, the Rust port of P256-Cortex-M4. Integers are little-endian, and 1 is success.

type Integer = [u32; 8];

#[unsafe(no_mangle)]
extern "C" fn bench_p256_cm4_public_key(secret: &Integer, [x, y]: &mut [Integer; 2]) -> u32 {
    p256_cm4::keygen(x, y, secret).into()
}

#[unsafe(no_mangle)]
extern "C" fn bench_p256_cm4_ecdh(
    secret: &Integer,
    [x, y]: &[Integer; 2],
    out: &mut [u8; 32],
) -> u32 {
    p256_cm4::ecdh_calc_shared_secret(out, secret, x, y).into()
}
