//! Runs host tasks on threads of rur's, as many as run at once.
//!
//! The adapter queues a command that ends when the task may start, and one that holds later work
//! back until the task has ended. A task may block, so a thread that takes one first makes sure
//! that another is free. The driver's callback, which hands a task on, thus never starts a thread.

use crate::lock;
use crate::sync::exit;
use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use ur_api::adapter::HostTask;
use ur_api::{Result, error};

/// How long a thread waits for a task while another does too.
const LINGER: Duration = Duration::from_secs(5);
/// What a thread of a C program has.
const STACK: usize = 8 << 20;

/// Holds later work back until it is dropped.
pub trait Gate: Send + 'static {
    /// Whether the work before the task, which has ended, has failed.
    fn has_failed(&self) -> bool;
}

/// A task that waits for earlier work. If it is dropped, later work goes on without it.
pub struct Waiting {
    task: Option<HostTask>,
    gate: Box<dyn Gate>,
    _counted: Counted,
}

static UNFINISHED: AtomicUsize = AtomicUsize::new(0);

struct Counted;

impl Counted {
    fn new() -> Self {
        UNFINISHED.fetch_add(1, Relaxed);
        Self
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        UNFINISHED.fetch_sub(1, Relaxed);
    }
}

/// Whether any task of the process is queued or running.
pub(crate) fn are_unfinished() -> bool {
    UNFINISHED.load(Relaxed) > 0
}

/// Whether this thread is inside a task.
pub(crate) fn is_calling() -> bool {
    let look = |running: &Cell<Option<_>>| {
        let gate = running.take();
        let is_inside = gate.is_some();
        running.set(gate);
        is_inside
    };
    RUNNING.try_with(look).unwrap_or(false)
}

struct Threads {
    ready: VecDeque<Waiting>,
    /// Those that run no task, or are starting.
    free: usize,
}

static THREADS: Mutex<Threads> = Mutex::new(Threads { ready: VecDeque::new(), free: 0 });
static HAS_TASK: Condvar = Condvar::new();

thread_local! {
    /// Here, since `exit` drops it first: exit handlers may wait for the task that has called it.
    static RUNNING: Cell<Option<Box<dyn Gate>>> = const { Cell::new(None) };
}

impl Waiting {
    /// Starts a thread if need be, so that [`Self::start`] cannot fail.
    pub fn new(task: HostTask, gate: impl Gate) -> Result<Self> {
        let kept = keep_one_free(&mut lock(&THREADS));
        kept.map(|()| Self { task: Some(task), gate: Box::new(gate), _counted: Counted::new() })
    }

    /// Call it when the earlier work has ended or failed. It waits for nothing.
    pub fn start(self) {
        lock(&THREADS).ready.push_back(self);
        HAS_TASK.notify_one();
    }

    /// Like [`Self::start`], but only to drop the gate outside the driver.
    pub fn skip(self) {
        Self { task: None, ..self }.start();
    }

    fn run(self) {
        let task = self.task.filter(|_| !exit::awaits(|| self.gate.has_failed()));
        RUNNING.set(Some(self.gate));
        if let Some(task) = task {
            task.run();
        }
        exit::awaits(|| drop(RUNNING.take()));
    }
}

fn keep_one_free(threads: &mut Threads) -> Result<()> {
    if threads.free == 0 {
        let thread = std::thread::Builder::new().name("rur-host-task".into()).stack_size(STACK);
        thread.spawn(serve).map_err(|cause| {
            error!(OUT_OF_RESOURCES, "cannot start a thread for host tasks: {cause}")
        })?;
        threads.free += 1;
    }
    Ok(())
}

fn serve() {
    let mut threads = lock(&THREADS);
    loop {
        threads = wait_for_task(threads);
        threads.free -= 1;
        let Some(waiting) = threads.ready.pop_front() else { return };
        // Without another thread, the next task waits for a running one.
        _ = keep_one_free(&mut threads);
        drop(threads);
        waiting.run();
        threads = lock(&THREADS);
        threads.free += 1;
    }
}

/// Returns with no task only if another thread is free.
fn wait_for_task(threads: MutexGuard<Threads>) -> MutexGuard<Threads> {
    let lingered = HAS_TASK.wait_timeout_while(threads, LINGER, |it| it.ready.is_empty());
    let (threads, _) = lingered.unwrap_or_else(PoisonError::into_inner);
    let is_needed = |it: &mut Threads| it.ready.is_empty() && it.free == 1;
    HAS_TASK.wait_while(threads, is_needed).unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::mpsc::{Sender, channel};

    /// Like a driver's call whose thread is preempted after the call has taken effect.
    struct SlowGate(Sender<()>);

    impl Gate for SlowGate {
        fn has_failed(&self) -> bool {
            false
        }
    }

    impl Drop for SlowGate {
        fn drop(&mut self) {
            self.0.send(()).unwrap();
            std::thread::sleep(Duration::from_millis(200));
            println!("left the driver");
        }
    }

    #[test]
    fn an_exit_lets_the_end_of_a_task_leave_the_driver() {
        let printed = exit::tests::printed_by_child(|| {
            let (opened, is_open) = channel();
            exit::watch();
            keep_one_free(&mut lock(&THREADS)).unwrap();
            let gate = Box::new(SlowGate(opened));
            Waiting { task: None, gate, _counted: Counted::new() }.start();
            is_open.recv().unwrap();
        });
        assert!(printed.contains("left the driver"), "{printed}");
    }
}
