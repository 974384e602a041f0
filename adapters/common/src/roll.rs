//! The queues of all contexts, for a wait for a whole device. Only a queue's start comes here.

use crate::lock;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use ur_api::object::WeakRef;
use ur_api::{Object, Result};

/// Work that goes on after its queue's end. Whoever learns that it has ended drops this.
pub trait Remains: Send + Sync {
    fn wait(&self) -> Result<()>;
}

type Departure = OnceLock<Option<Weak<dyn Remains>>>;

/// A part of a queue. A wait that finds the queue at its end goes on when this is dropped.
#[derive(Default)]
pub struct Presence(Arc<Departure>);

impl Presence {
    pub fn leave(&self, remains: Weak<dyn Remains>) {
        _ = self.0.set(Some(remains));
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        _ = self.0.set(None);
    }
}

struct Entry<Q> {
    /// The addresses of the queue's device, and of each that this is a part of.
    lineage: Vec<usize>,
    queue: WeakRef<Q>,
    departure: Arc<Departure>,
}

impl<Q> Entry<Q> {
    fn is_over(&self) -> bool {
        self.departure.get().is_some_and(|it| it.as_ref().is_none_or(|it| it.strong_count() == 0))
    }
}

pub struct Roll<Q>(Mutex<Vec<Arc<Entry<Q>>>>);

impl<Q> Roll<Q> {
    #[allow(clippy::new_without_default, reason = "it is only ever a static")]
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    pub fn add<'a, D: 'a>(
        &self,
        queue: &Object<Q>,
        presence: &Presence,
        lineage: impl Iterator<Item = &'a D>,
    ) {
        let lineage = lineage.map(|device| std::ptr::from_ref(device).addr()).collect();
        let entry = Entry { lineage, queue: queue.downgrade(), departure: presence.0.clone() };
        let mut entries = lock(&self.0);
        if entries.len() == entries.capacity() {
            entries.retain(|entry| !entry.is_over());
        }
        entries.push(Arc::new(entry));
    }

    /// Waits for each queue of `device` and of its parts, with no lock held. All end before a
    /// failure is reported.
    pub fn wait<D>(&self, device: &D, finish: impl Fn(&Q) -> Result<()>) -> Result<()> {
        let device = std::ptr::from_ref(device).addr();
        let is_wanted = |entry: &&Arc<Entry<Q>>| entry.lineage.contains(&device);
        let entries = Vec::from_iter(lock(&self.0).iter().filter(is_wanted).cloned());
        let wait = |entry: &Arc<Entry<Q>>| match entry.queue.upgrade() {
            Some(queue) => finish(&queue),
            None => entry
                .departure
                .wait()
                .as_ref()
                .and_then(Weak::upgrade)
                .map_or(Ok(()), |it| it.wait()),
        };
        entries.iter().map(wait).fold(Ok(()), Result::and)
    }
}
