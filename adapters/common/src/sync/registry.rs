//! A registry of driver queues, so that `urDeviceWaitExp` can wait for all of a device's. It is
//! locked only for that, and when a queue is created.

use crate::lock;
use std::sync::{Arc, Mutex, Weak};
use ur_api::Result;

/// A driver queue outlives its UR queue while it has work, so it is found here until that ends.
pub struct QueueRegistry<Q>(Mutex<Vec<Weak<Q>>>);

impl<Q> QueueRegistry<Q> {
    #[allow(clippy::new_without_default, reason = "it is only ever a static")]
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    pub fn add(&self, queue: &Arc<Q>) {
        let queues = &mut *lock(&self.0);
        if queues.len() == queues.capacity() {
            queues.retain(|queue| queue.strong_count() > 0);
            queues.reserve(queues.len());
        }
        queues.push(Arc::downgrade(queue));
    }

    /// Runs `wait` for each queue, with no lock held. All end before a failure is reported.
    pub fn wait(&self, wait: impl Fn(&Q) -> Result<()>) -> Result<()> {
        let queues = lock(&self.0).clone();
        queues.iter().filter_map(Weak::upgrade).map(|it| wait(&it)).fold(Ok(()), Result::and)
    }
}
