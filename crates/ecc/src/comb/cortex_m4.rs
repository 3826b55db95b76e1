//! The table look-up for a Cortex-M4. It gives the same result as in `portable`.

use super::{Column, ENTRIES};
use crate::integer::Limbs;

const _: () = assert!(ENTRIES == 16, "the assembly counts on it");

core::arch::global_asm!(
    env!("CPU_DIRECTIVE"),
    include_str!("cortex_m4.s"),
    options(raw),
);

// The assembly reads all of `column`, and writes only `out`.
unsafe extern "C" {
    /// The entry whose bit is the one that `selector` has set.
    #[link_name = "nestkey_ecc_select"]
    pub safe fn select(out: &mut Limbs, column: &Column, selector: u32);
}
