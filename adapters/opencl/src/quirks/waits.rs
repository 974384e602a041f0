//! How a command is polled and waited for, with the remedy for [`Quirk::LostWaiters`]: while a
//! thread waits inside such a driver for an out-of-order queue, no other waits inside it.
//!
//! The others wait for the driver's callback. Native code's own waits cannot be seen, so once it
//! has a handle and a second thread has submitted work or a host task has been queued, every wait
//! for an out-of-order queue takes the callback. A wait for an imported event is not guarded.
//!
//! [`Quirk::LostWaiters`]: super::Quirk::LostWaiters

use crate::driver::ClEvent;
use opencl_sys::CL_COMPLETE;
use parking_lot::{Mutex, RwLock};
use rur_adapter_common::sync::{Fence, Status, timeout};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::Duration;
use ur_api::Result;

const NOBODY: usize = 0;
const SEVERAL: usize = 1;

/// One of the above, or the only thread that has submitted work.
static SUBMITTER: AtomicUsize = AtomicUsize::new(NOBODY);
static HAS_NATIVE_WAITERS: AtomicBool = AtomicBool::new(false);
static IN_DRIVER: RwLock<()> = RwLock::new(());
/// The threads that wait outside, and would go in when another leaves.
static OUTSIDE: Mutex<BTreeMap<usize, SyncSender<()>>> = Mutex::new(BTreeMap::new());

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

/// Another thread will run the application's code.
pub fn note_another_submitter() {
    SUBMITTER.store(SEVERAL, SeqCst);
}

/// Native code has such a driver's handles, so any thread of the application's may wait unseen.
pub fn note_native_waiters() {
    HAS_NATIVE_WAITERS.store(true, SeqCst);
}

/// Whom a thread may meet while it waits inside the driver.
#[derive(Clone, Copy, PartialEq)]
pub enum Company {
    Anybody,
    InOrderWaiters,
    Nobody,
}

impl Company {
    /// Runs the driver's `wait`, unless that is unsafe right now. This driver has its waiters run
    /// kernels, so a core stays idle while none is inside.
    pub fn wait_inside<T>(self, wait: impl FnOnce() -> T) -> Option<T> {
        let may_meet_native =
            || HAS_NATIVE_WAITERS.load(SeqCst) && SUBMITTER.load(SeqCst) != this_thread();
        let waited = match self {
            Self::Anybody => return Some(wait()),
            Self::InOrderWaiters => IN_DRIVER.try_read().map(|_inside| wait()),
            Self::Nobody if may_meet_native() => None,
            Self::Nobody => IN_DRIVER.try_write().map(|_inside| wait()),
        };
        waited.inspect(|_| OUTSIDE.lock().values().for_each(|it| _ = it.try_send(())))
    }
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
    pub company: Company,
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

    /// Waits for the driver's callback, and goes inside after all if the place comes free.
    fn wait_outside_driver(&self) -> Result<()> {
        let ((wake, woken), has_ended) = (sync_channel(1), Arc::new(AtomicBool::new(false)));
        let at_end = |(wake, has_ended): (SyncSender<()>, Arc<AtomicBool>), _| {
            has_ended.store(true, SeqCst);
            _ = wake.try_send(());
        };
        if status_of(&self.event) == Status::Pending
            && self.event.notify(CL_COMPLETE, (wake.clone(), has_ended.clone()), at_end).is_ok()
        {
            OUTSIDE.lock().insert(this_thread(), wake);
            let waited = loop {
                let waited = self.company.wait_inside(|| self.event.wait());
                if waited.is_some() || woken.recv().is_err() || has_ended.load(SeqCst) {
                    break waited;
                }
            };
            OUTSIDE.lock().remove(&this_thread());
            if let Some(waited) = waited {
                return waited;
            }
        }
        Self::wait_by_polling(&self.event)
    }
}

impl Fence for Completion {
    fn poll(&self) -> Status {
        status_of(&self.event)
    }

    fn wait(&self) -> Result<()> {
        self.company.wait_inside(|| self.event.wait()).unwrap_or_else(|| self.wait_outside_driver())
    }
}
