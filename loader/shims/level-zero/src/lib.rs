//! `libur_adapter_level_zero.so`: rur's Level Zero adapter, for a loader that is built into libsycl.

rur_shim_stub::adapter!(LEVEL_ZERO);
