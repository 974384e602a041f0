//! `libur_adapter_others.so`: the adapters of other makers, for a loader that is built into libsycl.
//!
//! That loader stops searching for plug-ins once it is given adapters by name, and takes one adapter
//! from each name. So `rur run` names this library several times, and each yields the next.

rur_shim_stub::adapter!(UNKNOWN);
