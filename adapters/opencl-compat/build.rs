fn main() {
    // A loader may close its layers at exit, while exit handlers still call our extension functions.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed=build.rs");
}
