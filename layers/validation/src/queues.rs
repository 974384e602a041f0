//! The queues that the application or the quarantine has a reference to.

use crate::record::Record;
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use ur_api::lock;
use ur_api::sys::{QueueHandle, Table};

static OWNED: Mutex<BTreeMap<usize, &'static Record>> = Mutex::new(BTreeMap::new());

pub fn add(queue: &'static Record) {
    lock(&OWNED).insert(queue.address(), queue);
}

/// Call it before the last reference goes.
pub fn remove(address: usize) {
    lock(&OWNED).remove(&address);
}

/// Native code has the queue from now on.
pub fn share(queue: &Record) {
    queue.context.get().into_iter().chain([queue]).for_each(|it| it.is_shared.store(true, Relaxed));
}

/// Waits for the chosen queues. A failure of their work is left for the application's own wait.
pub fn finish(below: &Table, is_chosen: impl Fn(&Record) -> bool) {
    let retain = |(address, _): (&usize, _)| {
        let queue = QueueHandle(*address as _);
        // SAFETY: its reference cannot go while we have the lock.
        unsafe { (below.urQueueRetain)(queue) };
        queue
    };
    let chosen = Vec::from_iter(lock(&OWNED).iter().filter(|(_, it)| is_chosen(it)).map(retain));
    for queue in chosen {
        // SAFETY: we own a reference.
        unsafe {
            (below.urQueueFinish)(queue);
            (below.urQueueRelease)(queue);
        }
    }
}
