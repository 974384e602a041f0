//! One capture from its beginning to its end: its queues, and the order that each gives.

#![deny(unsafe_code)]

use super::{Content, State};
use crate::Object;
use crate::adapter::{Adapter, Queue, Work};
use crate::object::WeakRef;
use crate::sys::QueueFlags;

pub(super) struct Session<A: Adapter> {
    /// The first has begun it. The others are forks: they have waited for one of its events.
    pub members: Vec<Member<A>>,
    /// Earlier nodes are of earlier captures.
    pub first_node: u32,
    /// The graph was made for it, so its end gives the application the graph.
    pub owns_graph: bool,
}

pub(super) struct Member<A: Adapter> {
    pub queue: WeakRef<A::Queue>,
    is_in_order: bool,
    /// What all its later nodes come after.
    floor: Vec<u32>,
    /// Its nodes that no later one of its own is known to follow.
    pub open: Vec<u32>,
}

/// How a node stands to the others of an out-of-order queue.
#[derive(Clone, Copy)]
pub(super) struct Role {
    follows_all: bool,
    precedes_all: bool,
}

impl Role {
    pub fn of<A: Adapter>(content: &Content<A>, has_wait_list: bool) -> Self {
        Self {
            follows_all: !has_wait_list
                && matches!(content, Content::Work(Work::Marker | Work::Barrier)),
            precedes_all: matches!(content, Content::Work(Work::Barrier)),
        }
    }
}

impl<A: Adapter> Member<A> {
    pub fn new(queue: &Object<A::Queue>, floor: Vec<u32>) -> Self {
        let is_in_order = !queue.home().2.contains(QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE);
        Self { queue: queue.downgrade(), is_in_order, floor, open: Vec::new() }
    }

    /// The nodes that the queue itself puts before its next.
    pub fn before(&self, role: Role) -> impl Iterator<Item = u32> {
        self.floor.iter().chain(self.open.iter().filter(move |_| role.follows_all)).copied()
    }

    pub fn note(&mut self, node: u32, role: Role) {
        if self.is_in_order || role.precedes_all {
            self.floor = vec![node];
        }
        if self.is_in_order || role.follows_all {
            self.open.clear();
        }
        self.open.push(node);
    }
}

impl<A: Adapter> State<A> {
    /// Lets the queues run their commands again. The caller keeps the graph alive.
    pub(super) fn close(&mut self) -> Option<Session<A>> {
        let session = self.session.take()?;
        let queues = session.members.iter().filter_map(|member| member.queue.upgrade());
        queues.for_each(|queue| queue.capture().stop());
        Some(session)
    }

    pub(super) fn abandon(&mut self) {
        self.is_broken |= self.close().is_some();
    }
}
