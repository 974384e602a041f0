//! What the cases are written with. A failed check panics, which ends the worker.

pub mod api;
mod commands;
mod graph;
mod indirect;
mod launch;
mod memory;
mod owned;
mod query;
mod rig;
mod runtime;
mod source;
mod status;
pub mod unsupported;
pub mod ze;

pub use commands::*;
pub use graph::*;
pub use indirect::*;
pub use launch::*;
pub use memory::*;
pub use owned::*;
pub use query::*;
pub use rig::*;
pub use runtime::*;
pub use source::opencl;
pub use status::*;

use std::time::{Duration, Instant};

/// Why a case ended early, without failing.
pub enum Skip {
    Unsupported(String),
    NotApplicable(String),
}

/// Ends the case as unsupported unless the device says that it has `capability`.
pub fn require(is_reported: bool, capability: &str) {
    if !is_reported {
        let reason = format!("the device reports no {capability}");
        std::panic::resume_unwind(Box::new(Skip::Unsupported(reason)));
    }
}

/// Skips a case that makes sense only under `condition`.
pub fn only_if(holds: bool, condition: &str) {
    if !holds {
        let reason = format!("it applies only if {condition}");
        std::panic::resume_unwind(Box::new(Skip::NotApplicable(reason)));
    }
}

/// Skips a case about a driver's fault on the test driver, whose disguise may hide the real driver
/// from the runtime's remedy.
pub fn only_if_undisguised() {
    only_if(std::env::var_os("RUR_TEST_OPENCL").is_none(), "the driver is in no disguise");
}

/// Waits for what the runtime does on a thread of its own.
#[track_caller]
pub fn eventually(what: &str, holds: impl FnMut() -> bool) {
    assert!(comes_true(holds), "it never happened that {what}");
}

pub fn comes_true(mut holds: impl FnMut() -> bool) -> bool {
    // What waits for a result would wait in vain on a driver that gives none.
    let deadline = Instant::now() + Duration::from_secs(if expects_no_result() { 0 } else { 20 });
    while !holds() {
        if Instant::now() >= deadline {
            return false;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    true
}

/// Like `assert_eq!`, but names the first difference instead of printing both lists.
#[track_caller]
pub fn assert_same<T: PartialEq + std::fmt::Debug>(got: &[T], expected: &[T], what: &str) {
    assert_eq!(got.len(), expected.len(), "the length of {what}");
    if let Some(at) = got.iter().zip(expected).position(|(got, expected)| got != expected) {
        panic!("item {at} of {what} is {:?} and should be {:?}", got[at], expected[at]);
    }
}
