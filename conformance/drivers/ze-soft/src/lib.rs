//! A Level Zero driver for tests. README.md says how to set it up and what it refuses.
//!
//! A call comes in through `entry`, which counts it and injects faults, and `convert`, which turns its
//! handles and pointers into references. `api` does the work, and hands commands to `engine`.
//!
//! Locks are taken in this order: a command list, a kernel or module, the memory maps, the engine.

#![allow(non_snake_case, clippy::too_many_arguments)]

#[macro_use]
mod error;
#[macro_use]
mod objects;
mod old_race;

mod api;
mod cache;
mod clock;
mod config;
mod control;
mod convert;
mod engine;
mod entry;
mod extensions;
mod faults;
mod interface;
mod kept_builds;
mod opencl;
mod profiles;
mod program;
mod storage;

use std::sync::{Mutex, MutexGuard, PoisonError};

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
