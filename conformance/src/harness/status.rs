//! Checks what a call returned.

use super::{api, is_rur, last_message, only_if};
use std::cell::UnsafeCell;
use ur_api::sys::Code;

#[must_use]
#[derive(Clone, Copy)]
pub struct Status {
    pub call: &'static str,
    pub code: Code,
}

impl Status {
    #[track_caller]
    pub unsafe fn ok(self) {
        let is_optional = self.call.contains("NativeHandle") || self.call.ends_with("Deleter");
        let is_declined = is_optional && self.code == Code::UNSUPPORTED_FEATURE && !is_rur();
        only_if(!is_declined, "the adapter has a call that the specification lets it decline");
        self.is(Code::SUCCESS);
    }

    /// For a code that the specification demands. rur must also give a message about this call.
    #[track_caller]
    pub unsafe fn is(self, expected: Code) -> Refusal {
        let Self { call, code } = self;
        let message = if code == Code::SUCCESS { None } else { last_message() };
        let said = message.as_deref().unwrap_or_default();
        assert!(code == expected, "{call} gave {code:?} and should give {expected:?}. {said}");
        let message = message.filter(|_| is_rur());
        if let Some(message) = &message {
            let cause = message.strip_prefix(call).and_then(|rest| rest.strip_prefix(": "));
            let has_cause = cause.is_some_and(|cause| !cause.is_empty());
            assert!(has_cause, "{call} gave {code:?} with the message {message:?}");
        }
        Refusal { message }
    }

    /// Where the specification leaves the code open: rur gives `rurs`, and others any error.
    #[track_caller]
    pub unsafe fn fails(self, rurs: Code) -> Refusal {
        self.is(if is_rur() || self.code == Code::SUCCESS { rurs } else { self.code })
    }
}

/// Whether a failure's text is that of a call's wrong code or message, and not of a wrong result.
pub fn is_about_a_call(failure: &str) -> bool {
    let marks = [" gave UR_RESULT_", "\" does not name \"", "`left == right` failed: ze"];
    marks.iter().any(|mark| failure.contains(mark))
}

pub struct Refusal {
    /// Only rur's: the specification asks for none.
    message: Option<String>,
}

impl Refusal {
    /// rur's error message must name this cause.
    #[track_caller]
    pub fn naming(self, cause: impl ToString) {
        let cause = cause.to_string();
        if let Some(message) = self.message {
            assert!(message.contains(&cause), "the message {message:?} does not name {cause:?}");
        }
    }
}

/// What a call that must succeed writes to its output.
#[track_caller]
pub unsafe fn output<T: Default>(call: impl FnOnce(*mut T) -> Status) -> T {
    let mut value = T::default();
    call(&mut value).ok();
    value
}

/// What a call lists, given the room, the array and the place for the count.
#[track_caller]
pub unsafe fn listed<T: Default + Clone>(call: impl Fn(u32, *mut T, *mut u32) -> Status) -> Vec<T> {
    let count = output(|count| call(0, std::ptr::null_mut(), count));
    let mut items = vec![T::default(); count as usize];
    if count > 0 {
        call(count, items.as_mut_ptr(), std::ptr::null_mut()).ok();
    }
    items
}

/// Room for 256 bytes whose contents do not matter, as for the output of a call that is to fail.
pub fn unused<T>() -> *mut T {
    thread_local!(static ROOM: UnsafeCell<[u64; 32]> = const { UnsafeCell::new([0; 32]) });
    ROOM.with(|room| room.get().cast())
}

/// Calls an `urEnqueue*` function with no wait list and no event.
macro_rules! enqueue {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $function($($argument,)* 0, std::ptr::null(), std::ptr::null_mut())
    };
}
pub(crate) use enqueue;

#[track_caller]
pub unsafe fn wait(events: &[ur_api::sys::EventHandle]) {
    api::urEventWait(events.len() as u32, events.as_ptr()).ok();
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_excused_on_an_idle_driver(check: fn()) -> bool {
        let panic = std::panic::catch_unwind(check).unwrap_err();
        !is_about_a_call(panic.downcast_ref::<String>().unwrap())
    }

    #[test]
    fn a_driver_that_does_no_work_excuses_a_wrong_result_and_no_wrong_answer() {
        assert!(is_excused_on_an_idle_driver(|| crate::harness::assert_same(&[0], &[1], "it")));
        assert!(!is_excused_on_an_idle_driver(|| {
            // SAFETY: a success has no error message to ask the library for.
            unsafe { Status { call: "urQueueFlush", code: Code::SUCCESS }.is(Code::UNKNOWN) };
        }));
        assert!(!is_excused_on_an_idle_driver(|| {
            Refusal { message: Some("urQueueFlush: no".into()) }.naming("hQueue")
        }));
    }
}
