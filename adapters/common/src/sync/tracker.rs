//! The work of all queues of one driver context, and what must outlast it.
//!
//! A kernel or a host task can reach any memory of its context. So what the program releases is
//! stamped with an [`Epoch`], which stands for a sync point on each busy timeline, and is kept until
//! all of those have passed. No timer decides that.

use super::reaper::{self, Chore};
use super::timeline::{DriverQueue, Timeline};
use super::timeout;
use crate::primitives::{AtomicBool, AtomicU32, AtomicU64, Mutex, lock};
use smallvec::SmallVec;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, OnceLock, Weak};
use ur_api::Result;

/// How many of the oldest sync points a poll looks at, so that their markers run at once.
const LOOKAHEAD: usize = 8;

/// All work that had been submitted at one moment. Epochs end in the order of their numbers.
pub type Epoch = u64;

/// What native code can do with a context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NativeUse {
    None,
    /// It has a handle. Its work is one more timeline, on which the adapter can put a marker.
    Watched,
    /// It may have queues that no marker reaches. Only the driver's blocking free knows of those.
    Unseen,
}

/// The submissions that one timeline has added to an epoch.
#[derive(Clone)]
struct SyncPoint {
    epoch: Epoch,
    timeline: Arc<Timeline>,
    indices: Range<u64>,
}

#[derive(Default)]
struct State {
    /// The timelines that may have work, by address, with their first submission in no epoch.
    busy: Vec<(Arc<Timeline>, u64)>,
    /// Oldest first.
    points: VecDeque<SyncPoint>,
    /// Something has been stamped with the open epoch, and there was no memory to close that.
    is_overdue: bool,
}

#[derive(Default)]
pub struct Tracker {
    state: Mutex<State>,
    /// `busy` is not empty.
    has_work: AtomicBool,
    /// The epoch that new submissions belong to.
    open: AtomicU64,
    native_use: AtomicU32,
    native: OnceLock<Arc<Timeline>>,
    deferred: Mutex<VecDeque<(Epoch, Box<dyn Send>)>>,
    has_deferred: AtomicBool,
    waits_for_rest: AtomicBool,
    /// Held while the reaper polls.
    reaping: Mutex<()>,
}

impl Tracker {
    #[inline]
    pub fn native_use(&self) -> NativeUse {
        match self.native_use.load(Relaxed) {
            0 => NativeUse::None,
            1 => NativeUse::Watched,
            _ => NativeUse::Unseen,
        }
    }

    #[inline]
    pub fn is_exposed(&self) -> bool {
        self.native_use() != NativeUse::None
    }

    /// Notes for good that native code has the context. `queues` marks the work that it submits.
    pub fn expose(self: &Arc<Self>, native_use: NativeUse, queues: Weak<dyn DriverQueue>) {
        self.native.get_or_init(|| Timeline::new(self, queues, true)).record(&[], None);
        self.native_use.fetch_max(native_use as u32, Relaxed);
    }

    fn is_native(&self, timeline: &Arc<Timeline>) -> bool {
        self.native.get().is_some_and(|native| Arc::ptr_eq(native, timeline))
    }

    /// The native timeline stays, since it may have work at any time.
    fn unlist_idle(&self, state: &mut State) {
        state.busy.retain(|(timeline, _)| self.is_native(timeline) || !timeline.unlist());
    }

    pub(super) fn list(&self, timeline: &Arc<Timeline>) {
        let state = &mut *lock(&self.state);
        if state.busy.len() == state.busy.capacity() {
            self.unlist_idle(state);
            state.busy.reserve(state.busy.len());
        }
        let busy = &mut state.busy;
        let at = busy.partition_point(|(other, _)| Arc::as_ptr(other) < Arc::as_ptr(timeline));
        busy.insert(at, (timeline.clone(), 1));
        self.has_work.store(true, Release);
    }

    /// Each busy timeline but native code's, with no lock held in between and no allocation.
    fn busy(&self) -> impl Iterator<Item = Arc<Timeline>> {
        let after = |previous: *const Timeline| {
            let busy = &lock(&self.state).busy;
            let later = &busy[busy.partition_point(|(it, _)| Arc::as_ptr(it) <= previous)..];
            later
                .iter()
                .find(|(it, _)| !it.is_idle() && !self.is_native(it))
                .map(|(it, _)| it.clone())
        };
        let first = self.may_have_work().then(|| after(std::ptr::null())).flatten();
        std::iter::successors(first, move |previous| after(Arc::as_ptr(previous)))
    }

    /// `false` means that all work so far is known to have ended.
    #[inline]
    pub fn may_have_work(&self) -> bool {
        self.has_work.load(Acquire)
    }

    /// Waits for the commands that name an address in `block`, and for no other work.
    pub fn wait_for_users(&self, block: Range<usize>) {
        self.busy().for_each(|timeline| timeline.wait_for_users(&block));
    }

    /// Polls, and says whether all of rur's own submissions have ended.
    pub fn is_idle(&self) -> bool {
        self.busy().all(|timeline| {
            timeline.poll();
            timeline.is_idle()
        })
    }

    /// The earliest epoch that work submitted from now on can be in.
    #[inline]
    pub fn open_epoch(&self) -> Epoch {
        self.open.load(Acquire)
    }

    /// The epoch of all work so far, or `None` if that is known to have ended.
    pub fn stamp(&self) -> Option<Epoch> {
        if !self.may_have_work() {
            return None;
        }
        // Native code may have submitted anything.
        self.native.get().inspect(|native| _ = native.record(&[], None));
        let state = &mut *lock(&self.state);
        self.unlist_idle(state);
        if state.busy.is_empty() {
            self.has_work.store(false, Release);
            return None;
        }
        let epoch = self.open_epoch();
        self.close_epoch(state);
        Some(epoch)
    }

    fn close_epoch(&self, state: &mut State) {
        state.is_overdue = state.points.try_reserve(state.busy.len()).is_err();
        if state.is_overdue {
            return;
        }
        let epoch = self.open_epoch();
        for (timeline, first) in &mut state.busy {
            let end = timeline.submitted() + 1;
            if *first < end {
                let indices = std::mem::replace(first, end)..end;
                state.points.push_back(SyncPoint { epoch, timeline: timeline.clone(), indices });
            }
        }
        self.open.store(epoch + 1, Release);
    }

    /// All epochs before this one are known to have ended. It does not ask the driver.
    pub fn first_unfinished(&self) -> Epoch {
        let state = &mut *lock(&self.state);
        if state.is_overdue {
            self.close_epoch(state);
        }
        let has_passed = |point: &mut SyncPoint| point.timeline.has_passed(point.indices.end - 1);
        while state.points.pop_front_if(has_passed).is_some() {}
        state.points.front().map_or(self.open_epoch(), |point| point.epoch)
    }

    /// Asks the driver about the oldest epochs, and drops what has been deferred for those that have
    /// ended. Returns [`Self::first_unfinished`].
    pub fn poll(&self) -> Epoch {
        loop {
            let state = lock(&self.state);
            let oldest = state.points.iter().take(LOOKAHEAD).map(|it| it.timeline.clone());
            let (mut oldest, front) =
                (SmallVec::<[_; LOOKAHEAD]>::from_iter(oldest), state.points.front().cloned());
            drop(state);
            oldest.sort_unstable_by_key(Arc::as_ptr);
            oldest.dedup_by_key(|timeline| Arc::as_ptr(timeline));
            oldest.iter().for_each(|timeline| _ = timeline.poll());
            let has_moved = front.is_some_and(|it| it.timeline.has_passed(it.indices.end - 1));
            let unfinished = self.first_unfinished();
            if !has_moved {
                if self.has_deferred() && self.may_release() {
                    self.release_before(unfinished);
                }
                return unfinished;
            }
        }
    }

    fn release_before(&self, unfinished: Epoch) {
        let next = || {
            let mut deferred = lock(&self.deferred);
            self.has_deferred.store(!deferred.is_empty(), Release);
            deferred.pop_front_if(|(epoch, _)| *epoch < unfinished)
        };
        std::iter::from_fn(next).for_each(drop);
    }

    /// For a context in which a drop may block until later work has ended too, which may be the
    /// caller's own host task. From now on, what is deferred goes only while rur's queues are idle.
    pub fn release_only_at_rest(&self) {
        self.waits_for_rest.store(true, Relaxed);
    }

    pub fn may_release(&self) -> bool {
        !self.waits_for_rest.load(Relaxed) || self.is_idle()
    }

    /// Drops all that has been deferred, for a caller who knows that the work has ended.
    pub fn release_all(&self) {
        let _reaping = lock(&self.reaping);
        self.release_before(Epoch::MAX);
    }

    /// Drops what has been deferred for work that has ended.
    #[inline]
    pub fn collect(&self) {
        if self.has_deferred() {
            self.poll();
        }
    }

    /// Waits for all of rur's own submissions so far. All end before a failure is reported.
    pub fn wait(&self) -> Result<()> {
        let waited = self.busy().map(|timeline| timeline.wait()).fold(Ok(()), Result::and);
        self.collect();
        waited
    }

    /// Asks the driver about every epoch. Returns, in order, those whose own work has not ended.
    pub fn unfinished_epochs(&self) -> Vec<Epoch> {
        let (points, open) = {
            let state = lock(&self.state);
            (state.points.clone(), self.open_epoch())
        };
        let is_running = |point: &SyncPoint| !point.timeline.have_ended(point.indices.clone());
        let mut epochs = Vec::from_iter(points.into_iter().filter(is_running).map(|it| it.epoch));
        epochs.push(open);
        epochs
    }

    /// Drops `value` once all work so far has ended: at once if it can, and else in a later poll.
    pub fn defer(self: &Arc<Self>, value: impl Send + 'static) {
        let Some(epoch) = self.stamp().filter(|epoch| *epoch >= self.poll()) else { return };
        let mut deferred = lock(&self.deferred);
        deferred.push_back((epoch, Box::new(value)));
        self.has_deferred.store(true, Release);
        drop(deferred);
        reaper::add(self.clone());
    }

    /// If only markers on native code's queues are left, gives them a moment: those are mostly empty.
    pub fn let_markers_pass(&self) {
        let epoch = self.open_epoch();
        if self.is_exposed() && self.is_idle() {
            timeout::poll_for(|| timeout::MARKER, || self.poll() >= epoch);
        }
    }

    #[inline]
    pub fn has_deferred(&self) -> bool {
        self.has_deferred.load(Acquire)
    }
}

impl Chore for Tracker {
    fn run(&self) {
        let _reaping = lock(&self.reaping);
        self.poll();
    }

    fn is_done(&self) -> bool {
        !self.has_deferred()
    }
}
