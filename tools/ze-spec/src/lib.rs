//! Makes the `ze-sys` crate in two steps.
//!
//! [`extract()`] reads Level Zero's headers and keeps the facts that `spec/selection.txt` asks for in
//! `spec/facts.jsonl`. [`generate()`] turns those into Rust and needs no header. [`verify()`] holds the
//! result against what a C compiler makes of any release of the headers.

#![deny(unsafe_code)]

mod extract;
mod facts;
mod generate;
mod header;
mod verify;

pub use extract::extract;
pub use generate::generate;
pub use verify::verify;

/// The `ze-sys` crate, from the root of the workspace.
const CRATE: &str = "adapters/level-zero/sys";
