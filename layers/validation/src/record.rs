//! What the layer knows of one handle.
//!
//! A record belongs to an address and is never freed: it outlives its object, which is how a stale
//! handle gets its story told, and serves the next object there. So it is read without a lock.

#![deny(unsafe_code)]

use crate::arguments::Arguments;
use crate::hazards::History;
use crate::order::SharedPast;
use crate::site::Site;
use crate::sync::Link;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicUsize};
use ur_api::lock;
use ur_api::object::Kind;

/// It has cache lines of its own, since its neighbour may be another thread's. An event mostly
/// needs only the first, which ends with the start of `past`.
#[derive(Default)]
#[repr(C, align(64))]
pub struct Record {
    pub address: AtomicUsize,
    pub kind: AtomicU8,
    pub backend: AtomicU8,
    /// A platform or a root device, whose references mean nothing.
    pub is_permanent: AtomicBool,
    /// Nobody can tell if the object ends later than its last release.
    pub is_holdable: AtomicBool,
    /// The application's references.
    pub references: AtomicU32,
    /// How many objects have been at this address.
    pub generation: AtomicU32,
    /// How many callbacks are running that were given this event.
    pub callbacks: AtomicU32,
    is_lent: AtomicBool,
    pub is_in_order: AtomicBool,
    /// Native code has this queue, or one of this context's, and may use it and wait for it unseen.
    pub is_shared: AtomicBool,
    /// Where this queue's transfers get their numbers.
    pub timeline: AtomicU8,
    /// A context's is itself.
    pub context: Link<Record>,
    pub created: Link<Site>,
    pub released: Link<Site>,
    /// What is complete once this event is, or this out-of-order queue is empty.
    pub past: SharedPast,
    /// What every later command of this queue waits for.
    pub floor: SharedPast,
    /// The buffer that owns this one's memory, and this one's range in it.
    pub root: Link<Record>,
    pub offset: AtomicUsize,
    pub size: AtomicUsize,
    /// The driver's handle of this context if native code has it, and else zero.
    pub native: AtomicUsize,
    /// How many queues of this context the application has.
    pub queues: AtomicU32,
    pub arguments: Arguments,
    pub history: History,
    /// The children whose queries gave this handle when the application had no reference to it.
    lenders: Mutex<Vec<Life>>,
}

/// One object of those that a record describes in turn.
#[derive(Clone, Copy)]
pub struct Life {
    pub record: &'static Record,
    generation: u32,
}

impl Life {
    /// `None` once another object has the address.
    #[inline]
    pub fn current(self) -> Option<&'static Record> {
        (self.record.generation.load(Relaxed) == self.generation).then_some(self.record)
    }

    fn is_owned(self) -> bool {
        self.current().is_some_and(|it| it.count() > 0 || it.callbacks.load(Relaxed) > 0)
    }
}

impl Record {
    /// Native code has this queue from now on.
    pub fn share(&self) {
        self.context
            .get()
            .into_iter()
            .chain([self])
            .for_each(|it| it.is_shared.store(true, Relaxed));
    }

    #[inline]
    pub fn address(&self) -> usize {
        self.address.load(Relaxed)
    }

    #[inline]
    pub fn is(&self, kind: Kind) -> bool {
        self.kind.load(Relaxed) == kind as u8
    }

    #[inline]
    pub fn count(&self) -> u32 {
        self.references.load(Relaxed)
    }

    #[inline]
    pub fn timeline(&self) -> u8 {
        self.timeline.load(Relaxed)
    }

    #[inline]
    pub fn life(&'static self) -> Life {
        Life { record: self, generation: self.generation.load(Relaxed) }
    }

    /// What is complete once this event is, or this queue is empty.
    #[inline]
    pub fn whole_past(&self) -> &SharedPast {
        let is_chain = self.is(Kind::Queue) && self.is_in_order.load(Relaxed);
        if is_chain { &self.floor } else { &self.past }
    }

    /// Whether the object is sure to be alive, and the application may pass its handle.
    #[inline]
    pub fn is_usable(&self) -> bool {
        self.count() > 0 || self.is_borrowed()
    }

    #[cold]
    fn is_borrowed(&self) -> bool {
        self.callbacks.load(Relaxed) > 0 || lock(&self.lenders).iter().rev().any(|it| it.is_owned())
    }

    /// A child keeps its parent alive, so a handle from its query is good for as long as its own.
    pub fn borrow_from(&self, child: &'static Self) {
        let theirs = lock(&child.lenders).clone();
        let mut lenders = lock(&self.lenders);
        if lenders.len() + theirs.len() >= lenders.capacity() {
            // One without references may be borrowed itself, and be retained yet.
            lenders.retain(|it| it.is_owned() || it.record.is_lent.load(Relaxed));
            lenders.retain(|it| it.current().is_some());
            lenders.sort_by_key(|it| it.record.address());
            lenders.dedup_by_key(|it| it.record.address());
            let kept = lenders.len();
            lenders.reserve(kept);
        }
        lenders.extend(theirs.into_iter().chain([child.life()]));
        self.is_lent.store(true, Relaxed);
    }

    #[inline]
    pub fn end_loans(&self) {
        if self.is_lent.load(Relaxed) {
            self.forget_lenders();
        }
    }

    #[cold]
    fn forget_lenders(&self) {
        let mut lenders = lock(&self.lenders);
        lenders.clear();
        self.is_lent.store(false, Relaxed);
    }

    /// The bytes that work may use of this buffer. libsycl makes sub-buffers too short, and the edge
    /// lets its work go on in the whole buffer.
    pub fn reach(&self) -> usize {
        match self.root.get().filter(|_| ur_api::libsycl::is_loaded()) {
            Some(root) => root.size.load(Relaxed).saturating_sub(self.offset.load(Relaxed)),
            None => self.size.load(Relaxed),
        }
    }

    /// Whether the two contexts are one to the driver.
    pub fn is_same_context(&self, other: &Self) -> bool {
        let native = |it: &Self| (it.backend.load(Relaxed), it.native.load(Relaxed));
        std::ptr::eq(self, other) || native(self).1 != 0 && native(self) == native(other)
    }

    #[inline]
    pub fn may_be_held(&self) -> bool {
        let is_holdable = |it: &Self| it.is_holdable.load(Relaxed);
        is_holdable(self) && self.context.get().is_none_or(is_holdable)
    }
}
