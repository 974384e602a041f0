//! The end of an out-of-order queue on a driver with [`Quirk::LostWorkers`]. A thread of rur's
//! gives up the last reference, some time after the queue's work has ended.

use super::Quirk;
use crate::Device;
use crate::driver::{ClEvent, ClQueue, api};
use opencl_sys::CL_COMPLETE;
use rur_adapter_common::lock;
use rur_adapter_common::patience::patiently;
use std::collections::VecDeque;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Condvar, Mutex, Once, PoisonError};
use std::time::{Duration, Instant};
use ur_api::adapter::Native;
use ur_api::{Object, Ref, Result};

/// No call tells when a worker has let go of a command. It needs microseconds, once it gets to run.
const GRACE: Duration = Duration::from_secs(1);
/// Beyond this the oldest go early. Each takes about 6 KiB.
const MOST_KEPT: usize = 4096;
/// The driver may run a kernel on a thread that releases a queue.
const STACK: usize = 8 << 20;

struct Kept {
    _queue: ClQueue,
    /// The driver does not keep a sub-device alive.
    _device: Ref<Device>,
}

struct Ended {
    /// With the time at which each may go.
    queues: VecDeque<(Instant, Kept)>,
    has_thread: bool,
}

static ENDED: Mutex<Ended> = Mutex::new(Ended { queues: VecDeque::new(), has_thread: false });
static IS_FULL: Condvar = Condvar::new();
// These are no lock, which a forked child could find taken when it exits.
static IS_RELEASING: AtomicBool = AtomicBool::new(false);
static IS_EXITING: AtomicBool = AtomicBool::new(false);

/// For a queue whose work has ended. The finish costs nothing then, so it guards every driver.
pub fn finish_before_release(queue: &ClQueue, device: &Object<Device>) {
    // SAFETY: the queue is live.
    let finish = || unsafe { call!(api(), clFinish(queue.raw())) };
    // A failure, such as a lack of memory, may pass.
    _ = finish().or_else(|_| finish());
    if device.has(Quirk::LostWorkers) {
        _ = Kept::new(queue, device).or_else(|_| Kept::new(queue, device)).map(Kept::release_late);
    }
}

/// For a queue whose work ends with `marker`.
pub fn keep_until_finished(
    queue: &ClQueue,
    device: &Object<Device>,
    marker: &ClEvent,
) -> Result<()> {
    if !device.has(Quirk::LostWorkers) {
        return Ok(());
    }
    let kept = Kept::new(queue, device)?;
    marker.notify(CL_COMPLETE, kept, Kept::release_late).map_err(|(error, _)| error)
}

/// Call it before a queue is made: queues also end in exit handlers, where it would come too late.
pub fn watch_exit(device: &Device) {
    static BEFORE_QUEUES: Once = Once::new();
    if device.has(Quirk::LostWorkers) {
        BEFORE_QUEUES.call_once(stop_at_exit);
    }
}

/// Keeps late releases from running beside the exit handlers that the driver has so far.
fn stop_at_exit() {
    static PROCESS: AtomicU32 = AtomicU32::new(0);
    extern "C" fn stop() {
        IS_EXITING.store(true, SeqCst);
        // A forked child has the flag, and not the thread.
        patiently(|| !IS_RELEASING.load(SeqCst) || PROCESS.load(SeqCst) != std::process::id());
    }
    PROCESS.store(std::process::id(), SeqCst);
    // SAFETY: the handler only uses statics, and runs before this code could be unloaded.
    unsafe { libc::atexit(stop) };
}

impl Kept {
    fn new(queue: &ClQueue, device: &Object<Device>) -> Result<Self> {
        let native = Native { handle: queue.raw() as usize, owned: false };
        // SAFETY: the queue is live.
        Ok(Self { _queue: unsafe { ClQueue::import(native) }?, _device: device.share() })
    }

    /// It does not call the driver, which may be the caller.
    fn release_late(self) {
        let mut ended = lock(&ENDED);
        ended.queues.push_back((Instant::now() + GRACE, self));
        if ended.queues.len() > MOST_KEPT {
            IS_FULL.notify_one();
        }
        // If no thread starts, the next queue tries again.
        if !ended.has_thread && !IS_EXITING.load(SeqCst) {
            let thread = std::thread::Builder::new().name("rur-release".into()).stack_size(STACK);
            ended.has_thread = thread.spawn(release_all).is_ok();
        }
    }
}

fn release_all() {
    // The driver has added handlers at its first build and launch.
    static AFTER_WORK: Once = Once::new();
    AFTER_WORK.call_once(stop_at_exit);
    let mut ended = lock(&ENDED);
    while let Some(&(due, _)) = ended.queues.front() {
        let rest = due.saturating_duration_since(Instant::now());
        let waited = IS_FULL.wait_timeout_while(ended, rest, |it| it.queues.len() <= MOST_KEPT);
        let oldest = waited.unwrap_or_else(PoisonError::into_inner).0.queues.pop_front();
        IS_RELEASING.store(true, SeqCst);
        if IS_EXITING.load(SeqCst) {
            std::mem::forget(oldest);
        } else {
            drop(oldest);
        }
        IS_RELEASING.store(false, SeqCst);
        ended = lock(&ENDED);
    }
    ended.has_thread = false;
}
