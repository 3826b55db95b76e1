//! The members that most of a response is made of.

use crate::wire::cbor::Writer;
use crate::wire::status::Result;

/// Writes `numbers` as the members from `first` on.
#[inline(never)]
pub(super) fn numbers(out: &mut Writer, first: i32, numbers: &[u16]) -> Result<()> {
    for (label, &number) in (first..).zip(numbers) {
        out.i32(label)?.i32(number.into())?;
    }
    Ok(())
}

#[inline(never)]
pub(super) fn flag(out: &mut Writer, label: i32, flag: bool) -> Result<()> {
    out.i32(label)?.bool(flag)?;
    Ok(())
}
