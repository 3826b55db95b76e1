//! Turns the assembly on where nestkey-wipe's build script has found its instructions.

fn main() {
    println!("cargo::rustc-check-cfg=cfg(cortex_m4)");
    println!("cargo::rerun-if-changed=build.rs");
    if let Ok(cpu) = std::env::var("DEP_NESTKEY_WIPE_CPU") {
        println!("cargo::rustc-cfg=cortex_m4");
        println!("cargo::rustc-env=CPU_DIRECTIVE=.cpu {cpu}");
    }
}
