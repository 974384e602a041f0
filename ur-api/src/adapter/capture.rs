//! Whether a queue's commands go into a graph instead of running.

#![deny(unsafe_code)]

use super::Adapter;
use crate::edge::Graph;
use crate::{Object, Ref, lock};
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// A queue's part in a capture. The adapter only keeps it. The edge changes it under the graph's lock.
pub struct Capture<A: Adapter> {
    is_on: AtomicBool,
    graph: Mutex<Option<Ref<Graph<A>>>>,
}

impl<A: Adapter> Default for Capture<A> {
    fn default() -> Self {
        Self { is_on: false.into(), graph: Mutex::default() }
    }
}

impl<A: Adapter> Capture<A> {
    #[inline]
    pub fn is_on(&self) -> bool {
        self.is_on.load(Relaxed)
    }

    pub(crate) fn graph(&self) -> Option<Ref<Graph<A>>> {
        lock(&self.graph).clone()
    }

    /// `false` if the queue has a graph already.
    pub(crate) fn start(&self, graph: &Object<Graph<A>>) -> bool {
        let mut place = lock(&self.graph);
        let is_free = place.is_none();
        place.get_or_insert_with(|| graph.share());
        self.is_on.store(true, Relaxed);
        is_free
    }

    pub(crate) fn stop(&self) {
        let mut place = lock(&self.graph);
        self.is_on.store(false, Relaxed);
        *place = None;
    }
}
