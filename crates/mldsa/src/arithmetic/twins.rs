//! Runs either form of an inner loop on plain words, so that tests on the chip can compare them.

use bytemuck::{cast_slice, cast_slice_mut};

use super::{cortex_m4, portable};
use crate::ring::N;

macro_rules! twin {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        pub fn $name(operation: u32, out: &mut [i32; N], a: &[i32], b: &[i32]) {
            match operation {
                0 => $name::ntt(out),
                1 => $name::inverse_ntt(out),
                2 => $name::multiply(out, &a.as_chunks().0[0]),
                _ => {
                    let row = &mut cast_slice_mut(&mut out[..3 * N / 4])[0];
                    $name::accumulate(row, cast_slice(a), cast_slice(b));
                }
            }
        }
    };
}

twin! {
    /// The assembly's NTT, inverse NTT, product or sum of products, by number.
    cortex_m4
}
twin! {
    /// The same, in portable code.
    portable
}
