//! Unified Runtime in Rust.

#[doc(hidden)]
pub mod core;
