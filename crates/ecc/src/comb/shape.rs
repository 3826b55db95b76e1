// The shape of the comb that multiplies a generator. The build script includes this file too.

/// The digits that one table entry stands for.
pub(crate) const TEETH: usize = 5;
/// Half of the sign patterns. The others are these negated.
pub(crate) const ENTRIES: usize = 1 << (TEETH - 1);
pub(crate) const TABLES: usize = 4;
pub(crate) const PASSES: usize = 13;

/// The digit under a tooth in the last pass.
pub(crate) const fn position(table: usize, tooth: usize) -> usize {
    PASSES * (table + TABLES * tooth)
}
