use crate::*;
use rur::core::trace::{subscribe_from_c, unsubscribe_from_c};
use rur::{Call, Code, Subscriber};
use rur_tracing::subscribers::CCall;
use std::ffi::c_void;
use std::sync::Mutex;
use std::sync::mpsc::{Sender, channel};

struct Tool(Queue, Sender<(&'static str, usize, Code, u64)>);

impl Subscriber for Tool {
    fn begin(&self, _: &Call) -> u64 {
        self.0.finish().map_or(0, |()| 7)
    }

    fn end(&self, call: &Call, result: Code, from_begin: u64) {
        self.1.send((call.name(), call.arguments().len(), result, from_begin)).unwrap();
    }
}

#[test]
fn a_subscriber_joins_a_running_program_and_is_not_told_of_its_own_calls() {
    let mut run = Run::idle(|| {
        let (queue, (sender, seen)) = (queue(), channel());
        let subscription = rur::subscribe(Tool(queue.clone(), sender));
        queue.finish().unwrap();
        drop(subscription);
        queue.finish().unwrap();
        assert_eq!(Vec::from_iter(seen), [("urQueueFinish", 1, Code::SUCCESS, 7)]);
    });
    run.command.env_remove("RUR_LAYERS").env_remove("RUR_TRACE");
    assert_eq!(run.stderr(), "");
}

/// What the callbacks of a C tool have done, whose begin takes `nap` milliseconds, when it has
/// unsubscribed during that. It must stay so.
fn steps_before_unsubscribing_returns(nap: usize) -> Vec<&'static str> {
    static STEPS: Mutex<Vec<&str>> = Mutex::new(Vec::new());
    extern "C" fn begin(_: *const CCall, nap: *mut c_void) -> u64 {
        STEPS.lock().unwrap().push("in begin");
        std::thread::sleep(Duration::from_millis(nap.addr() as u64));
        STEPS.lock().unwrap().push("out of begin");
        0
    }
    extern "C" fn end(_: *const CCall, _: Code, _: u64, _: *mut c_void) {
        STEPS.lock().unwrap().push("end");
    }
    let queue = queue();
    // SAFETY: the callbacks follow no pointer.
    let subscription =
        unsafe { subscribe_from_c(Some(begin), Some(end), std::ptr::without_provenance_mut(nap)) };
    let steps = std::thread::scope(|scope| {
        scope.spawn(|| queue.finish().unwrap());
        wait_until(|| !STEPS.lock().unwrap().is_empty());
        unsubscribe_from_c(Some(subscription));
        std::mem::take(&mut *STEPS.lock().unwrap())
    });
    assert!(STEPS.lock().unwrap().is_empty());
    steps
}

#[test]
fn no_callback_runs_after_a_c_tool_has_unsubscribed() {
    // The second outlasts the time that a call is given to get its end.
    let mut run = Run::idle(|| {
        for nap in [100, 1200] {
            assert_eq!(steps_before_unsubscribing_returns(nap)[..2], ["in begin", "out of begin"]);
        }
    });
    assert_eq!(run.stderr(), "");
}
