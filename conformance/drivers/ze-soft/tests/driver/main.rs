//! Drives ze-soft through the real loader. These need the rig: `cargo xtask test ze-soft` runs them.

#![cfg(any(feature = "rig", clippy))]

#[macro_use]
mod harness;

mod devices;
mod faults;
mod images;
mod kernels;
mod memory;
mod ordering;
mod profiles;
mod sharing;
mod violations;
