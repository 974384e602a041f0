//! How a command is polled and waited for, with the remedy for [`Quirk::LostWaiters`]: a thread
//! waits inside such a driver only while no other thread of the process has given it work.

use crate::driver::ClEvent;
use opencl_sys::CL_COMPLETE;
use parking_lot::{Mutex, MutexGuard};
use rur_adapter_common::sync::{Fence, Status, timeout};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;
use ur_api::Result;

const NOBODY: usize = 0;
const SEVERAL: usize = 1;
/// A second thread has come, and lets the first leave the driver.
const JOINING: usize = 2;
/// The first may be waiting for what the second is about to submit.
const LONGEST_JOIN: Duration = Duration::from_millis(50);

/// One of the above, or the only thread that has submitted work.
static SUBMITTER: AtomicUsize = AtomicUsize::new(NOBODY);
static IN_DRIVER: Mutex<()> = Mutex::new(());

fn this_thread() -> usize {
    thread_local!(static ANCHOR: u8 = const { 0 });
    ANCHOR.with(|anchor| std::ptr::from_ref(anchor).addr())
}

/// Call it before each submission to such a driver.
pub fn note_submitter() {
    let (known, this) = (SUBMITTER.load(SeqCst), this_thread());
    let is_first = || SUBMITTER.compare_exchange(NOBODY, this, SeqCst, SeqCst).is_ok();
    if known != this && known != SEVERAL && !is_first() {
        note_another_submitter();
    }
}

/// Another thread will give the driver work, or let some go.
pub fn note_another_submitter() {
    if SUBMITTER.fetch_update(SeqCst, SeqCst, |it| (it != SEVERAL).then_some(JOINING)).is_ok() {
        drop(IN_DRIVER.try_lock_for(LONGEST_JOIN));
        SUBMITTER.store(SEVERAL, SeqCst);
    }
}

/// Leave to wait inside such a driver, for as long as it is held.
pub fn enter_driver() -> Option<MutexGuard<'static, ()>> {
    IN_DRIVER.try_lock().filter(|_| SUBMITTER.load(SeqCst) == this_thread())
}

/// A driver that cannot answer has not said that the command has ended.
pub fn status_of(event: &ClEvent) -> Status {
    match event.status() {
        Ok(CL_COMPLETE) => Status::Complete,
        Ok(..CL_COMPLETE) => Status::Failed,
        _ => Status::Pending,
    }
}

/// The fence of a command. Its queue must have been flushed before a wait.
pub struct Completion {
    pub event: ClEvent,
    /// It is on an out-of-order queue of such a driver.
    pub may_lose_waiter: bool,
}

impl Completion {
    /// For when the driver's wait or its callback is not to be had.
    pub fn wait_by_polling(event: &ClEvent) -> Result<()> {
        let mut status = Ok(CL_COMPLETE);
        timeout::poll_for(
            || Duration::MAX,
            || {
                status = event.status();
                !matches!(status, Ok(1..))
            },
        );
        // A command that has failed gets the driver's own error.
        if status? == CL_COMPLETE { Ok(()) } else { event.wait() }
    }

    fn wait_outside_driver(&self) -> Result<()> {
        if status_of(&self.event) == Status::Pending {
            let (running, ended) = std::sync::mpsc::channel::<()>();
            _ = self.event.notify(CL_COMPLETE, running, |running, _| drop(running));
            _ = ended.recv();
        }
        Self::wait_by_polling(&self.event)
    }
}

impl Fence for Completion {
    fn poll(&self) -> Status {
        status_of(&self.event)
    }

    fn wait(&self) -> Result<()> {
        match self.may_lose_waiter.then(enter_driver) {
            Some(None) => self.wait_outside_driver(),
            _leave => self.event.wait(),
        }
    }
}
