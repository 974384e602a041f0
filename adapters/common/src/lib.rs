//! What every adapter needs. Nothing here calls a driver.

pub mod callbacks;
pub mod devices;
pub mod discovery;
pub mod facts;
pub mod fill;
pub mod library;
pub mod local_size;
pub mod pool;
pub mod progress;
pub mod spirv;
pub mod spirv_types;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks even after a panic: the edge has reported that, and the object must stay usable.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
