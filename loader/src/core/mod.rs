//! The loader: what the shims and the Rust API both stand on. It is no part of the public API.

pub mod ask;
pub mod backends;
pub mod config;
mod dispatch;
pub mod entry;
mod fingerprint;
pub mod fork;
mod lifecycle;
pub mod log;
pub mod release;
pub mod select;
pub mod trace;

pub use lifecycle::{has_intels_sanitizer, has_own_layers, layers_named};
