//! Makes the product's own files use this crate's `sync`, so that they need not know of loom.

use std::path::Path;

const FILES: [&str; 7] = [
    "ur-api/src/object.rs",
    "ur-api/src/addresses.rs",
    "layers/tracing/src/process.rs",
    "layers/tracing/src/recorder.rs",
    "layers/tracing/src/link.rs",
    "layers/tracing/src/device/cache.rs",
    "layers/validation/src/sync.rs",
];

fn main() -> std::io::Result<()> {
    let out = std::env::var_os("OUT_DIR").expect("cargo sets it");
    for file in FILES {
        println!("cargo::rerun-if-changed=../../{file}");
        let source = std::fs::read_to_string(Path::new("../..").join(file))?;
        let code = source.split("#[cfg(test)]").next().unwrap_or_default();
        let code = code.replace("//!", "//").replace("std::sync::", "crate::sync::");
        std::fs::write(Path::new(&out).join(file.replace('/', "-")), code)?;
    }
    Ok(())
}
