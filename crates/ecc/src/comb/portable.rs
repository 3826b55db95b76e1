//! The table look-up for any processor.

use super::Column;
use crate::integer::{self, Limbs};

/// The entry whose bit is the one that `selector` has set. It reads every entry.
#[inline(never)]
pub fn select(out: &mut Limbs, column: &Column, selector: u32) {
    for (index, entry) in column.iter().enumerate() {
        integer::replace_if(selector >> index & 1, out, entry);
    }
}
