//! Tests that need more than the public functions.

extern crate std;

mod layouts;
mod rejections;
mod wycheproof;
