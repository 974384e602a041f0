//! Makes a program's calls, each on its thread.

mod commands;
mod mix;
mod objects;

use super::program::{Action, Command, Id, Mixer, Program, Recorder, Span, Step, Storage};
use super::program::{Submission, Words, mixed};
use crate::harness::api::*;
use crate::harness::*;
use mix::{Kernels, Task};
use objects::Object;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock};
use ur_api::sys::*;

/// The step that each thread is at, for the watchdog and for a failure's message.
pub static POSITIONS: Mutex<Vec<Option<Id>>> = Mutex::new(Vec::new());

/// What a step has left for later ones.
#[derive(Default)]
struct Outcome {
    object: Option<Object>,
    event: EventHandle,
}

struct Run<'a> {
    rig: &'a Rig,
    /// Each is set when its step's call has returned.
    outcomes: Vec<OnceLock<Outcome>>,
    /// How many steps have yet to use each event. The last releases it.
    event_uses: Vec<AtomicUsize>,
    /// For launches that bring their arguments, which any threads may make at once.
    kernels: Kernels,
    tasks: Mutex<Vec<Arc<Task>>>,
}

struct Thread<'a> {
    run: &'a Run<'a>,
    /// For launches whose arguments are set beforehand.
    kernels: Kernels,
}

/// Unwinds with a [`Skip`] unless the device has all that a program may use.
pub unsafe fn check_device(t: &Rig) {
    USM_KINDS.into_iter().for_each(|kind| t.require_usm(kind));
    t.require(OfDevice::ENQUEUE_HOST_TASK_SUPPORT_EXP);
    t.require(OfDevice::GRAPH_RECORD_AND_REPLAY_SUPPORT_EXP);
    t.require(OfDevice::COMMAND_BUFFER_SUPPORT_EXP);
    t.new_queue(QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE | QueueFlags::PROFILING_ENABLE);
    Kernels::new(t);
}

pub unsafe fn run(rig: &Rig, program: &Program) {
    let run = &Run {
        rig,
        outcomes: program.steps.iter().map(|_| OnceLock::new()).collect(),
        event_uses: program.steps.iter().map(|_| AtomicUsize::new(0)).collect(),
        kernels: Kernels::new(rig),
        tasks: Mutex::default(),
    };
    for event in program.steps.iter().flat_map(|step| step.action.events()) {
        run.event_uses[*event].fetch_add(1, SeqCst);
    }
    *POSITIONS.lock().unwrap() = vec![None; program.threads];
    std::thread::scope(|scope| {
        for number in 0..program.threads {
            scope.spawn(move || {
                let thread = Thread { run, kernels: Kernels::new(rig) };
                let steps = program.steps.iter().enumerate();
                for (id, step) in steps.filter(|it| it.1.thread == number) {
                    POSITIONS.lock().unwrap()[number] = Some(id);
                    thread.take_step(id, step);
                }
                POSITIONS.lock().unwrap()[number] = None;
            });
        }
    });
}

impl Thread<'_> {
    unsafe fn take_step(&self, id: Id, step: &Step) {
        let Run { outcomes, event_uses, .. } = self.run;
        step.follows.iter().for_each(|earlier| _ = outcomes[*earlier].wait());
        let mut event = EventHandle::NULL;
        let is_used = event_uses[id].load(SeqCst) > 0;
        // A timestamp must have an event. Some other commands get one that nobody needs.
        let is_timestamp =
            matches!(step.action, Action::Submit(Submission { command: Command::Timestamp, .. }));
        let has_event = is_used || is_timestamp || id.is_multiple_of(4);
        let object =
            self.act(id, &step.action, if has_event { &raw mut event } else { null_mut() });
        if !is_used && !event.is_null() {
            urEventRelease(event).ok();
        }
        for &used in step.action.events() {
            if event_uses[used].fetch_sub(1, SeqCst) == 1 {
                urEventRelease(self.event(used)).ok();
            }
        }
        outcomes[id].get_or_init(|| Outcome { object, event });
    }

    unsafe fn act(&self, id: Id, action: &Action, event: *mut EventHandle) -> Option<Object> {
        let t = self.run.rig;
        match *action {
            Action::Submit(Submission { queue, ref command, ref waits, blocks }) => {
                let waits: Vec<_> = waits.iter().map(|it| self.event(*it)).collect();
                return self.enqueue(self.queue(queue), command, blocks.into(), &waits, event);
            }
            Action::NewQueue(flags) => return Some(Object::new_queue(t, flags)),
            Action::NewPool { is_ordered } => return Some(Object::new_pool(t, is_ordered)),
            Action::Allocate { storage, words, pool } => {
                return Some(Object::allocate(t, storage, words, self.pool(pool)));
            }
            Action::SubBuffer { of, start, words } => {
                return Some(Object::sub_buffer(self.buffer(of)?, start, words));
            }
            Action::Record(recorder, ref commands) => return Some(self.record(recorder, commands)),
            Action::Release(object) => self.object(object).release(t),
            Action::TakeNativeContext => urContextGetNativeHandle(t.context, unused()).ok(),
            Action::TakeNativeQueue(queue) => {
                urQueueGetNativeHandle(self.queue(queue), null_mut(), unused()).ok();
            }
            Action::Flush(queue) => urQueueFlush(self.queue(queue)).ok(),
            Action::Finish(queue) => urQueueFinish(self.queue(queue)).ok(),
            Action::Wait(event) => wait(&[self.event(event)]),
            Action::Poll(event) => {
                while !is_complete(self.event(event)) {
                    std::thread::sleep(std::time::Duration::from_micros(50));
                }
            }
            Action::WaitForDevice => urDeviceWaitExp(t.device).ok(),
            Action::Write(memory, Words(ref words)) => {
                self.address(Span::whole(memory))
                    .cast::<u32>()
                    .copy_from(words.as_ptr(), words.len());
            }
            Action::Check(memory, Words(ref expected)) => {
                let start = self.address(Span::whole(memory)).cast::<u32>();
                let found = std::slice::from_raw_parts(start, expected.len()).to_vec();
                assert_same(&found, expected, &format!("#{memory} in step {id}"));
            }
        }
        None
    }

    fn outcome(&self, step: Id) -> &Outcome {
        self.run.outcomes[step].get().expect("a step uses what no earlier step has made")
    }

    fn event(&self, step: Id) -> EventHandle {
        self.outcome(step).event
    }
}
