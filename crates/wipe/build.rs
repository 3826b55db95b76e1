//! Decides, for all our crates, whether this target gets the assembly. It also says how much deeper
//! than usual this build's stack is.

use std::path::Path;
use std::{env, fs};

/// The Armv8-M cores that the compiler takes to have the DSP extension.
const CORES_WITH_DSP: [&str; 5] = [
    "cortex-m33",
    "cortex-m35p",
    "cortex-m52",
    "cortex-m55",
    "cortex-m85",
];

fn main() {
    println!("cargo::rustc-check-cfg=cfg(cortex_m4)");
    println!("cargo::rerun-if-changed=build.rs");
    let target = env::var("TARGET").unwrap();
    let is_cortex_m4 = target.starts_with("thumbv7em-");
    // `cortex_m4` stands for that core's instructions, which a Cortex-M33 with DSP also has.
    if is_cortex_m4 || target.starts_with("thumbv8m.main-") && has_dsp() {
        let core = if is_cortex_m4 { "m4" } else { "m33" };
        println!("cargo::rustc-cfg=cortex_m4");
        // The other build scripts read this as DEP_NESTKEY_WIPE_CPU. The assembler must be told the
        // core, since link-time optimisation hides the compiler's flags from it. It must be the
        // right one, since it then holds for the rest of the program's assembly too.
        println!("cargo::metadata=cpu=cortex-{core}");
    }

    let is_64_bit = env::var("CARGO_CFG_TARGET_POINTER_WIDTH").is_ok_and(|bits| bits == "64");
    // Any other 32-bit target may be a microcontroller too, with little stack to spare.
    // Unoptimised, SHA-256 alone takes 5 kB, however shallow its caller is.
    let (factor, extra) = match (env::var("OPT_LEVEL").unwrap().as_str(), is_64_bit) {
        ("3", _) if is_cortex_m4 => (1, 0),
        ("0", false) => (4, 4096),
        (_, false) => (2, 0),
        ("0", true) => (32, 0),
        (_, true) => (8, 0),
    };
    let path = Path::new(&env::var("OUT_DIR").unwrap()).join("depth.rs");
    fs::write(path, format!("({factor}, {extra})")).unwrap();
}

/// Whether the user has told the compiler that the chip has the DSP extension, which is optional in
/// Armv8-M. Stable Rust has no `cfg` for it, so this reads the flags, of which the last one counts.
fn has_dsp() -> bool {
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let flags = flags.replace('_', "-");
    let values = |option| {
        let last_first = flags.rsplit('\x1f');
        last_first.filter_map(move |flag| Some(flag.split_once(option)?.1))
    };
    let mut features = values("target-feature=").flat_map(|list| list.rsplit(','));
    match features.find(|&feature| feature == "+dsp" || feature == "-dsp") {
        Some(feature) => feature == "+dsp",
        None => (values("target-cpu=").next()).is_some_and(|core| CORES_WITH_DSP.contains(&core)),
    }
}
