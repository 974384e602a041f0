fn main() {
    // libsycl finds the loaded library by this name.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libur_adapter_opencl.so.0");
    println!("cargo::rerun-if-changed=build.rs");
}
