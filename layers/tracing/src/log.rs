//! The readable log. Its lines begin like those of Intel's loader, which scripts look for.

use std::ffi::c_void;
use std::sync::{PoisonError, RwLock};
use std::time::{Duration, Instant};
use ur_api::edge::report::last_error;
use ur_api::print;
use ur_api::reflect::Signature;
use ur_api::sys::Code;

/// Takes a line without its end, which may hold any characters of the application's.
pub type Sink = fn(&str);

static SINK: RwLock<Option<Sink>> = RwLock::new(None);

/// Call it before the layer is stacked.
pub fn send_to(sink: Option<Sink>) {
    *SINK.write().unwrap_or_else(PoisonError::into_inner) = sink;
}

fn sink() -> Option<Sink> {
    *SINK.read().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn is_on() -> bool {
    sink().is_some()
}

/// `earlier` is how long the call has lasted already.
///
/// # Safety
/// `params` must point to the values of the call's parameters.
pub(crate) unsafe fn around(
    signature: &Signature,
    params: &[*const c_void],
    earlier: Duration,
    call: impl FnOnce() -> Code,
) -> Code {
    let Some(write) = sink() else { return call() };
    // SAFETY: it has no preconditions.
    let (name, thread) = (signature.c_name, unsafe { libc::gettid() });
    // This line names the call that hangs or crashes.
    write(&format!("   ---> {name}"));
    let begin = Instant::now();
    let result = call();
    let micros = (earlier + begin.elapsed()).as_secs_f64() * 1e6;
    // SAFETY: the caller's promise. A failed call has written no outputs, and may have failed
    // because of a pointer or a count, so none is followed.
    let params = unsafe {
        match result {
            Code::SUCCESS => print::params(signature, params.as_ptr()),
            _ => print::params_shallow(signature, params.as_ptr()),
        }
    };
    let cause = last_error().filter(|(failed, error)| *failed == name && error.code() == result);
    let cause = cause.map(|(_, error)| format!(": {}", error.message())).unwrap_or_default();
    write(&format!(
        "   <--- {name}({params}) -> {result:?}; {micros:.3} us on thread {thread}{cause}"
    ));
    result
}
