//! The group's operations for a Cortex-M4. Each gives the same result as in `portable`.

use super::Point;

core::arch::global_asm!(
    env!("CPU_DIRECTIVE"),
    include_str!("cortex_m4.s"),
    options(raw),
);

// The assembly reads each point, and writes only the first.
unsafe extern "C" {
    /// Doubles `point` that many times.
    #[link_name = "nestkey_p256_double"]
    pub safe fn double(point: &mut Point, times: usize);
    /// Adds `other` as if its z were one.
    #[link_name = "nestkey_p256_add_affine"]
    pub safe fn add_affine(sum: &mut Point, other: &Point);
    /// Adds `other`.
    #[link_name = "nestkey_p256_add_point"]
    pub safe fn add(sum: &mut Point, other: &Point);
}
