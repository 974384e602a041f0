//! Turns a failure into a code for the caller, a message for `urAdapterGetLastError`, and a log
//! event whose `backend` field is the number of a [`Backend`].

use crate::sys::{Backend, Code};
use crate::{Error, Result, error};
use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use tracing::level_filters::LevelFilter;

#[derive(Default)]
struct LastError {
    failure: Option<(&'static str, Error)>,
    /// What the caller was last given. It stays valid until the thread asks again.
    message: CString,
}

thread_local! {
    static LAST_ERROR: RefCell<LastError> = RefCell::default();
    /// The call, if the last failure was of a function that rur lacks. libsycl makes one such call
    /// for each launch, so it costs no more than this.
    static LACKED: Cell<Option<&'static str>> = const { Cell::new(None) };
}

const LACKING: &str = "rur does not support this function";

/// Runs the body of the C function `call`, so that no panic crosses the ABI.
#[inline]
pub fn guard(backend: Backend, call: &'static str, body: impl FnOnce() -> Result<()>) -> Code {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => Code::SUCCESS,
        Ok(Err(error)) => fail(backend, call, error),
        Err(panic) => fail(backend, call, panicked(panic)),
    }
}

#[cold]
fn panicked(panic: Box<dyn Any + Send>) -> Error {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
    error!(UNKNOWN, "a bug in rur: {text}")
}

#[inline(never)]
pub fn fail(backend: Backend, call: &'static str, error: Error) -> Code {
    // libsycl probes for features all the time, so a refusal is no error of the program's.
    if matches!(error.code(), Code::UNSUPPORTED_FEATURE | Code::UNSUPPORTED_ENUMERATION) {
        tracing::debug!(backend = backend.0, "{call}: {error}");
    } else {
        tracing::error!(backend = backend.0, "{call}: {error}");
    }
    remember(call, error)
}

/// Keeps the error message without logging it, which takes no lock.
pub fn remember(call: &'static str, error: Error) -> Code {
    let code = error.code();
    LACKED.set(None);
    // An exit handler may call after the thread's storage is gone.
    let _ = LAST_ERROR.try_with(|last| last.borrow_mut().failure = Some((call, error)));
    code
}

pub(crate) fn unsupported(call: &'static str) -> Code {
    if LevelFilter::current() >= LevelFilter::DEBUG {
        return log_unsupported(call);
    }
    LACKED.set(Some(call));
    Code::UNSUPPORTED_FEATURE
}

#[cold]
fn log_unsupported(call: &'static str) -> Code {
    fail(Backend::UNKNOWN, call, Error::unsupported(LACKING))
}

/// This thread's last failure, with the name of its call.
pub fn last_error() -> Option<(&'static str, Error)> {
    let lacked = LACKED.get().map(|call| (call, Error::unsupported(LACKING)));
    lacked.or_else(|| LAST_ERROR.try_with(|last| last.borrow().failure.clone()).ok().flatten())
}

/// The last failure's error message, and the driver's code.
pub(super) fn last_message() -> (*const c_char, i32) {
    let Some((call, error)) = last_error() else { return (c"".as_ptr(), 0) };
    let text = format!("{call}: {}", error.message()).replace('\0', " ");
    let kept = LAST_ERROR.try_with(|last| {
        let message = &mut last.borrow_mut().message;
        if message.as_bytes() != text.as_bytes() {
            *message = CString::new(text).unwrap_or_default();
        }
        message.as_ptr()
    });
    (kept.unwrap_or(c"".as_ptr()), error.driver_code())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_code_and_a_message() {
        assert_eq!(guard(Backend::OPENCL, "urQueueFlush", || panic!("broken")), Code::UNKNOWN);
        // SAFETY: the error message lives until this thread asks again.
        let message = unsafe { std::ffi::CStr::from_ptr(last_message().0) };
        assert_eq!(message, c"urQueueFlush: a bug in rur: broken");
    }

    #[test]
    fn the_last_failure_counts_whether_or_not_its_function_is_supported() {
        let last = || last_error().map(|(call, error)| (call, error.code()));
        for _ in 0..2 {
            fail(Backend::OPENCL, "urEventWait", error!(INVALID_VALUE, "no event"));
            assert_eq!(last(), Some(("urEventWait", Code::INVALID_VALUE)));
            unsupported("urEnqueueReadHostPipe");
            assert_eq!(last(), Some(("urEnqueueReadHostPipe", Code::UNSUPPORTED_FEATURE)));
        }
    }
}
