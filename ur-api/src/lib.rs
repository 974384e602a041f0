//! Unified Runtime's C ABI ([`sys`]), the traits that an adapter implements ([`adapter`]), and the
//! [`edge`] that turns one into the other.
//!
//! This crate is internal to rur. Programs use the `rur` crate.

#[macro_use]
pub mod sys;

pub mod adapter;
#[deny(unsafe_code)]
pub mod addresses;
#[doc(hidden)]
pub mod counters;
pub mod edge;
mod error;
pub mod exception;
pub mod kernel_name;
pub mod layer;
pub mod libsycl;
pub mod object;
pub mod output;
pub mod poll;
pub mod print;
pub mod query;
#[doc(hidden)]
pub mod rank;
pub mod reflect;
pub mod spirv;
pub mod text;

pub use error::{Error, Result};
pub use object::{Object, Ref};
pub use query::Answer;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks even after a panic: the edge has reported that, and later calls must still work.
#[inline]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
