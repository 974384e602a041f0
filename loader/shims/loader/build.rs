//! Links the library with the name and the symbol version that libsycl asks for.

use std::{env, process::Command};

fn variable(name: &str) -> String {
    env::var(name).expect("cargo sets it")
}

fn main() {
    let sysroot = Command::new(variable("RUSTC")).args(["--print", "sysroot"]).output();
    let sysroot = String::from_utf8(sysroot.expect("rustc runs").stdout).expect("a UTF-8 path");
    // rustc passes a version script of its own, and GNU ld refuses a second; Rust's lld takes it.
    let arguments = [
        "-fuse-ld=lld".into(),
        format!("-B{}/lib/rustlib/{}/bin/gcc-ld", sysroot.trim(), variable("HOST")),
        "-Xlinker".into(),
        format!("--version-script={}/exports.map", variable("CARGO_MANIFEST_DIR")),
        "-Wl,-soname,libur_loader.so.0".into(),
        // Handles, callbacks and a thread point into the library, so it is never unloaded.
        "-Wl,-z,nodelete".into(),
    ];
    for argument in arguments {
        println!("cargo::rustc-link-arg-cdylib={argument}");
    }
    println!("cargo::rerun-if-changed=exports.map");
}
