//! Calls that the driver may make fail, as a careful program would make them.

use crate::driver::DRIVER;
use crate::prelude::*;
use std::cell::{Cell, RefCell};

/// What both drivers are told to fail with.
pub const INJECTED: Code = Code::OUT_OF_HOST_MEMORY;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reaction {
    /// Makes the same call again, and goes on.
    Retry,
    /// Releases all that it has.
    GiveUp,
}

pub struct GaveUp;

thread_local! {
    /// `None` while no failure is expected.
    static REACTION: Cell<Option<Reaction>> = const { Cell::new(None) };
    static SITUATION: RefCell<String> = const { RefCell::new(String::new()) };
}

/// One call from now on may fail. `situation` goes into the message of a test that fails.
pub fn expect_failure(reaction: Reaction, situation: String) {
    REACTION.set(Some(reaction));
    SITUATION.set(situation);
}

/// Whether a call has failed since then.
pub fn take_failure() -> bool {
    REACTION.take().is_none()
}

pub fn situation() -> String {
    SITUATION.try_with(|it| it.borrow().clone()).unwrap_or_default()
}

/// The call's status, or the next attempt's if it met the fault, for which `may_give_up` unwinds.
#[track_caller]
pub unsafe fn attempt(may_give_up: bool, mut call: impl FnMut() -> Status) -> Status {
    let status = call();
    // That function has no code to pass on.
    let lacks_svm =
        status.code == Code::OUT_OF_DEVICE_MEMORY && DRIVER.failed_function() == Some("clSVMAlloc");
    if status.code != INJECTED && !lacks_svm {
        return status;
    }
    let reaction = REACTION.take().expect("a call failed with no fault to cause it");
    let cause = DRIVER.failed_function().unwrap_or("ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY");
    status.is(status.code).naming(cause.trim_end_matches("KHR"));
    if may_give_up && reaction == Reaction::GiveUp {
        std::panic::resume_unwind(Box::new(GaveUp));
    }
    call()
}

/// A call that must succeed, at the second attempt if not at the first.
macro_rules! must {
    ($call:expr) => {
        $crate::attempt::attempt(true, || $call).ok()
    };
}

/// The same for cleaning up, which cannot be given up.
macro_rules! insist {
    ($call:expr) => {
        $crate::attempt::attempt(false, || $call).ok()
    };
}

/// The output of a call, given without its last parameter.
macro_rules! got {
    ($function:ident($($argument:expr),* $(,)?)) => {
        output(|out| $crate::attempt::attempt(true, || $function($($argument,)* out)))
    };
}

/// The same for an object.
macro_rules! made {
    ($($call:tt)*) => {
        Owned::new(got!($($call)*))
    };
}

/// An `urEnqueue*` call with no wait list and no event.
macro_rules! queued {
    ($($call:tt)*) => {
        must!(enqueue!($($call)*))
    };
}
