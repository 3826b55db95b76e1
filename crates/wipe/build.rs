//! Turns the assembly on where it runs, and says how much deeper than usual this build's stack is.

use std::path::Path;
use std::{env, fs};

fn main() {
    println!("cargo::rustc-check-cfg=cfg(cortex_m4)");
    println!("cargo::rerun-if-changed=build.rs");
    let is_cortex_m4 = env::var("TARGET").is_ok_and(|target| target.starts_with("thumbv7em-"));
    if is_cortex_m4 {
        println!("cargo::rustc-cfg=cortex_m4");
    }
    let is_64_bit = env::var("CARGO_CFG_TARGET_POINTER_WIDTH").is_ok_and(|bits| bits == "64");
    // Any other 32-bit target may be a microcontroller too, with little stack to spare.
    let factor: usize = match (env::var("OPT_LEVEL").unwrap().as_str(), is_64_bit) {
        ("3", _) if is_cortex_m4 => 1,
        ("0", false) => 4,
        (_, false) => 2,
        ("0", true) => 32,
        (_, true) => 8,
    };
    let path = Path::new(&env::var("OUT_DIR").unwrap()).join("factor.rs");
    fs::write(path, factor.to_string()).unwrap();
}
