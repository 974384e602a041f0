//! What the layer knows of one handle.
//!
//! A record belongs to an address and is never freed: it outlives its object, which is how a stale
//! handle gets its story told, and serves the next object there. So it is read without a lock.

use crate::arguments::Arguments;
use crate::order::SharedPast;
use crate::site::Site;
use crate::sync::Link;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicUsize};
use ur_api::object::Kind;

/// It has cache lines of its own, since its neighbour may be another thread's.
#[derive(Default)]
#[repr(align(64))]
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
    /// A context's is itself.
    pub context: Link<Record>,
    pub created: Link<Site>,
    pub released: Link<Site>,
    /// The child whose query gave this handle when the application had no reference to it.
    lender: Link<Record>,
    lender_generation: AtomicU32,
    /// What is complete once this event is, or this queue is empty.
    pub past: SharedPast,
    /// What every later command of this queue waits for.
    pub floor: SharedPast,
    pub is_in_order: AtomicBool,
    /// Native code has this queue too, and may wait for it unseen.
    pub is_shared: AtomicBool,
    /// The buffer that owns this one's memory, and this one's range in it.
    pub root: Link<Record>,
    pub offset: AtomicUsize,
    pub size: AtomicUsize,
    pub arguments: Arguments,
}

impl Record {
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

    /// Whether the object is sure to be alive, and the application may pass its handle.
    #[inline]
    pub fn is_usable(&self) -> bool {
        self.count() > 0 || self.is_borrowed()
    }

    #[cold]
    fn is_borrowed(&self) -> bool {
        self.callbacks.load(Relaxed) > 0 || self.lender().is_some_and(Self::is_usable)
    }

    fn lender(&self) -> Option<&'static Self> {
        let generation = self.lender_generation.load(Relaxed);
        self.lender.get().filter(|lender| lender.generation.load(Relaxed) == generation)
    }

    /// A child keeps its parent alive, so a handle from its query is good for as long as its own.
    pub fn borrow_from(&self, child: &'static Self) {
        let mut lenders = std::iter::successors(Some(child), |it| it.lender());
        if !lenders.any(|it| std::ptr::eq(it, self)) {
            self.lender_generation.store(child.generation.load(Relaxed), Relaxed);
            self.lender.set(Some(child));
        }
    }

    #[inline]
    pub fn end_loan(&self) {
        self.lender.set(None);
    }

    #[inline]
    pub fn may_be_held(&self) -> bool {
        let is_holdable = |it: &Self| it.is_holdable.load(Relaxed);
        is_holdable(self) && self.context.get().is_none_or(is_holdable)
    }
}
