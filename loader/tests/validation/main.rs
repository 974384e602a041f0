//! The validation layer through the C ABI, on the first device of the rig:
//! `eval "$(cargo xtask env intel-cpu)"`. Each case runs in a process of its own.
// Every call is a program's raw call to the ABI, and some are wrong on purpose.
#![allow(unsafe_op_in_unsafe_fn, clippy::undocumented_unsafe_blocks)]

#[macro_use]
mod rig;
mod captures;
mod findings;
mod hazards;
mod lifetimes;
mod ordered;
mod quarantine;
mod recorded;
mod reports;
