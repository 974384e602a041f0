fn main() {
    // The loader closes its drivers at teardown, while the engine's thread and the counters live on.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
