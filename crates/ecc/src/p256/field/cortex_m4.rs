//! The field's operations for a Cortex-M4. Each gives the same result as in `portable`.

use super::Element;

core::arch::global_asm!(
    env!("CPU_DIRECTIVE"),
    include_str!("cortex_m4.s"),
    options(raw),
);

// The assembly reads eight words through each reference, and writes only its result.
unsafe extern "C" {
    /// a + b modulo p.
    #[link_name = "nestkey_p256_add"]
    pub safe fn add(a: &Element, b: &Element) -> Element;
    /// a − b modulo p.
    #[link_name = "nestkey_p256_subtract"]
    pub safe fn subtract(a: &Element, b: &Element) -> Element;
    /// a/2 modulo p.
    #[cfg(feature = "unstable-twins")]
    #[link_name = "nestkey_p256_halve"]
    pub safe fn halve(a: &Element) -> Element;
    /// a·b/2²⁵⁶ modulo p.
    #[link_name = "nestkey_p256_multiply"]
    pub safe fn multiply(a: &Element, b: &Element) -> Element;
    /// a²/2²⁵⁶ modulo p.
    #[link_name = "nestkey_p256_square"]
    pub safe fn square(a: &Element) -> Element;
}
