//! Runs either form of an inner loop on plain words, so that tests on the chip can compare them.

use bytemuck::{cast_slice, cast_slice_mut, must_cast_mut};

use super::{cortex_m4, portable};
use crate::poly::SmallProduct;
use crate::ring::N;
use crate::rounding::Rounding;

macro_rules! twin {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        pub fn $name(operation: u32, out: &mut [i32; N], a: &[i32], b: &[i32]) {
            match operation {
                0 => $name::ntt(out),
                1 => $name::inverse_ntt(out),
                2 => $name::multiply(out, &a.as_chunks().0[0]),
                3 => $name::product(out, &a.as_chunks().0[0], &b.as_chunks().0[0]),
                4 => $name::dot(out, cast_slice(a), cast_slice(b)),
                12 => $name::unpack_fields(b[0] as usize, cast_slice(a), out),
                _ => {
                    // A row, then other output, and last a result. `b` may hold numbers.
                    let (row, rest) = out.split_at_mut(3 * N / 4);
                    let (row, [other @ .., result]) = (&mut cast_slice_mut(row)[0], rest) else {
                        return;
                    };
                    let (poly, rounding) = (|| &cast_slice(a)[0], || Rounding::new(b[0]));
                    match operation {
                        5 => $name::accumulate_two(row, &cast_slice(a)[0], &cast_slice(b)[0]),
                        6 => $name::accumulate(&mut row.0, cast_slice(a), cast_slice(b)),
                        7 => $name::decompose(rounding(), poly(), row, first(other)),
                        8 => {
                            let cs2 = SmallProduct::pair(poly())[b[1] as usize];
                            *result = $name::subtract(rounding(), row, cs2, b[2]).into();
                        }
                        9 => *result = $name::hint(rounding(), row, poly(), first(other)).into(),
                        10 => *result = $name::count_clear(cast_slice(a)) as i32,
                        13 => {
                            let (bits, bytes) = (b[0] as usize, row.bytes_mut());
                            let cs1 = SmallProduct::pair(poly())[b[1] as usize];
                            *result = $name::add_to_fields(bits, bytes, cs1, 0..N, b[2]).into();
                        }
                        _ => {
                            let [j, sign] = [b[0], b[1]].map(i32::cast_unsigned);
                            *must_cast_mut(result) = $name::exchange(first(other), j, sign);
                        }
                    }
                }
            }
        }
    };
}

fn first<T: bytemuck::Pod>(words: &mut [i32]) -> &mut T {
    &mut cast_slice_mut(&mut words[..size_of::<T>() / 4])[0]
}

twin! {
    /// One of the assembly's routines, by number.
    cortex_m4
}
twin! {
    /// The same, in portable code.
    portable
}
