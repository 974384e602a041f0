//! How far the submissions of one driver queue have come.
//!
//! Submissions are numbered from 1. Out of order, each has a fence. In order, a fence stands for
//! all that came before it, so only those get one that a free may have to wait for: the ones that
//! name memory. A run of commands that name the same addresses shares one marker at its end.
//!
//! The reason for saving fences is that an event costs a GPU's driver microseconds. Other work gets
//! a marker only when somebody asks how far the queue has come.

use super::named::{Addresses, Uses};
use super::tracker::Tracker;
use crate::primitives::{AtomicU64, Mutex, MutexGuard, lock};
use smallvec::SmallVec;
use std::any::Any;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Weak};
use ur_api::Result;

/// A log is searched for ended work at this length, and then whenever it has doubled.
const SHORTEST_SWEEP: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Pending,
    Complete,
    /// It has ended, but earlier work may not have.
    Failed,
    /// The fence is a marker that will tell nothing, so it takes another.
    Unknown,
    /// The device is lost, and none of the queue's work will touch anything more.
    Lost,
}

/// The driver's sign that a submission has ended.
pub trait Fence: Any + Send + Sync {
    fn poll(&self) -> Status;
    fn wait(&self) -> Result<()>;
}

pub trait DriverQueue: Send + Sync {
    /// Starts what has been submitted.
    fn flush(&self) {}
    /// Whether a marker would have to wait for another thread's submission. A poll then asks for none.
    fn is_held_up(&self) -> bool {
        false
    }
    /// A fence behind all work so far, which has been started. Only in-order timelines ask.
    fn marker(&self) -> Result<Arc<dyn Fence>>;
}

#[derive(Default)]
struct Log {
    /// By index. `None` has ended before an earlier one.
    fences: VecDeque<(u64, Option<Arc<dyn Fence>>)>,
    uses: Uses,
    /// What the latest submission names.
    latest: Addresses,
    /// The index of the latest submission if it names memory and has no fence, and else zero.
    open_run: u64,
    /// How many fences have ended since `uses` was cleaned.
    retired: usize,
    sweep_at: usize,
    /// The tracker has it among its busy ones.
    is_listed: bool,
}

impl Log {
    /// `==` would call `memcmp`, which with AVX-512 takes 100 ns over an empty slice's dangling pointer.
    fn is_latest(&self, addresses: &[usize]) -> bool {
        self.latest.len() == addresses.len()
            && self.latest.iter().zip(addresses).all(|(a, b)| a == b)
    }

    fn position(&self, index: u64) -> Result<usize, usize> {
        self.fences.binary_search_by_key(&index, |(index, _)| *index)
    }

    fn pending(&self, from: u64) -> impl Iterator<Item = (u64, &Arc<dyn Fence>)> {
        let later = self.fences.range(self.position(from).unwrap_or_else(|at| at)..);
        later.filter_map(|(index, fence)| Some((*index, fence.as_ref()?)))
    }
}

pub struct Timeline {
    pub in_order: bool,
    submitted: AtomicU64,
    /// Every submission up to this one has ended.
    completed: AtomicU64,
    /// What `completed` was when the device was lost.
    lost_after: AtomicU64,
    log: Mutex<Log>,
    queue: Weak<dyn DriverQueue>,
    tracker: Weak<Tracker>,
}

impl Timeline {
    /// The queue must live until the timeline is idle, or its last submission has a fence.
    pub fn new(tracker: &Arc<Tracker>, queue: Weak<dyn DriverQueue>, in_order: bool) -> Arc<Self> {
        Arc::new(Self {
            in_order,
            submitted: AtomicU64::new(0),
            completed: AtomicU64::new(0),
            lost_after: AtomicU64::new(u64::MAX),
            log: Mutex::new(Log { sweep_at: SHORTEST_SWEEP, ..Log::default() }),
            queue,
            tracker: Arc::downgrade(tracker),
        })
    }

    fn log(&self) -> MutexGuard<'_, Log> {
        lock(&self.log)
    }

    #[inline]
    pub fn submitted(&self) -> u64 {
        self.submitted.load(Acquire)
    }

    /// Whether this submission and all before it are known to have ended.
    #[inline]
    pub fn has_passed(&self, index: u64) -> bool {
        self.completed.load(Acquire) >= index
    }

    /// Like [`Self::has_passed`], but not for work that was lost with its device.
    #[inline]
    pub fn has_completed(&self, index: u64) -> bool {
        self.has_passed(index) && index <= self.lost_after.load(Acquire)
    }

    /// `false` means only that it is not known.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.has_passed(self.submitted())
    }

    /// Says whether the next submission needs a fence. Call it, submit and [`Self::record`] under
    /// the queue's lock. `marker` is [`DriverQueue::marker`] for a caller who has that lock.
    pub fn prepare(
        &self,
        addresses: &[usize],
        marker: impl FnOnce() -> Result<Arc<dyn Fence>>,
    ) -> Result<bool> {
        if !self.in_order {
            return Ok(true);
        }
        let log = self.log();
        let (is_same, run) = (log.is_latest(addresses), log.open_run);
        drop(log);
        if !is_same && !self.has_passed(run) {
            self.add_marker(run, marker()?);
        }
        Ok(!is_same && !addresses.is_empty())
    }

    /// Notes a submission that the driver has taken, and returns its index.
    pub fn record(self: &Arc<Self>, addresses: &[usize], fence: Option<Arc<dyn Fence>>) -> u64 {
        debug_assert!(self.in_order || fence.is_some());
        let mut log = self.log();
        let index = self.submitted() + 1;
        log.open_run = if fence.is_none() && !addresses.is_empty() { index } else { 0 };
        if fence.is_some() {
            log.fences.push_back((index, fence));
            log.uses.add(addresses, index);
        } else if !addresses.is_empty() {
            // For the marker that a free may add.
            log.fences.reserve(1);
            log.uses.reserve(addresses.len());
        }
        if !log.is_latest(addresses) {
            log.latest = Addresses::from_slice(addresses);
        }
        self.submitted.store(index, Release);
        let was_listed = std::mem::replace(&mut log.is_listed, true);
        let is_long = log.fences.len() >= log.sweep_at;
        drop(log);
        if !was_listed && let Some(tracker) = self.tracker.upgrade() {
            tracker.list(self);
        }
        if is_long {
            self.sweep();
        }
        index
    }

    /// Leaves the tracker's list if it is idle.
    pub(super) fn unlist(&self) -> bool {
        self.is_idle() && {
            let mut log = self.log();
            log.is_listed = !self.is_idle();
            !log.is_listed
        }
    }

    /// Gives submission `index` a fence that was enqueued after it, unless it has one.
    fn add_marker(&self, index: u64, marker: Arc<dyn Fence>) {
        let log = &mut *self.log();
        if let (false, Err(at)) = (self.has_passed(index), log.position(index)) {
            log.fences.insert(at, (index, Some(marker)));
            if log.open_run == index {
                log.open_run = 0;
                log.uses.add(&log.latest, index);
            }
        }
    }

    /// Puts a fence behind the latest submission.
    fn mark(&self) -> Result<()> {
        let index = self.submitted();
        let Some(queue) = self.queue.upgrade() else { return Ok(()) };
        crate::heap::check_room()?;
        queue.marker().map(|marker| self.add_marker(index, marker))
    }

    /// Notes that this submission and all before it have ended.
    pub fn reach(&self, index: u64) {
        if !self.has_passed(index) {
            self.retire(self.log(), index);
        }
    }

    /// Notes what has been learnt of one submission.
    pub fn note(&self, index: u64, status: Status) {
        if status == Status::Pending || self.has_passed(index) {
            return;
        }
        if status == Status::Lost {
            return self.abandon();
        }
        let mut log = self.log();
        let at = log.position(index).ok();
        let _ended = at.and_then(|at| log.fences[at].1.take());
        let is_next =
            status == Status::Complete || status == Status::Failed && self.has_passed(index - 1);
        self.retire(log, if self.in_order && is_next { index } else { 0 });
    }

    /// Notes that what has not ended so far never will, and touches nothing more.
    pub fn abandon(&self) {
        let log = self.log();
        self.lost_after.fetch_min(self.completed.load(Acquire), Release);
        self.retire(log, self.submitted());
    }

    /// Lets go of the fences up to `index`, a few at a time and outside the lock.
    fn retire<'a>(&'a self, mut log: MutexGuard<'a, Log>, index: u64) {
        loop {
            let mut ended = SmallVec::<[_; 16]>::new();
            while ended.len() < ended.inline_size()
                && let Some(gone) = log.fences.pop_front_if(|it| it.0 <= index || it.1.is_none())
            {
                ended.push(gone);
            }
            let before_first = log.fences.front().map_or(self.submitted(), |it| it.0 - 1);
            let completed = if self.in_order { index } else { before_first.max(index) };
            if !self.has_passed(completed) {
                self.completed.store(completed, Release);
            }
            log.retired += ended.len();
            if log.retired > log.fences.len() {
                (log.retired, log.sweep_at) = (0, SHORTEST_SWEEP.max(2 * log.fences.len()));
                log.uses.retain(|index| !self.has_passed(index));
            }
            drop(log);
            if ended.len() < ended.inline_size() {
                return;
            }
            drop(ended);
            log = self.log();
        }
    }

    fn next_pending(&self, from: u64) -> Option<(u64, Arc<dyn Fence>)> {
        self.log().pending(from).next().map(|(index, fence)| (index, fence.clone()))
    }

    /// Polls the fences among `indices` up to the first that is pending, and returns its index.
    fn first_unfinished(&self, mut indices: Range<u64>) -> Option<u64> {
        while let Some((index, fence)) = self.next_pending(indices.start)
            && index < indices.end
        {
            match fence.poll() {
                Status::Pending => return Some(index),
                status => self.note(index, status),
            }
            indices.start = index + 1;
        }
        None
    }

    /// Keeps the log as short as the unfinished work, for a program that never waits.
    fn sweep(&self) {
        // In order, one late fence mostly vouches for all before it.
        let late = self.log().fences.iter().nth_back(2).map(|it| it.0).filter(|_| self.in_order);
        late.inspect(|late| _ = self.first_unfinished(*late..u64::MAX));
        let mut from = 0;
        while let Some(index) = self.first_unfinished(from..u64::MAX).filter(|_| !self.in_order) {
            from = index + 1;
        }
        let Log { fences, uses, sweep_at, .. } = &mut *self.log();
        fences.retain(|(_, fence)| fence.is_some());
        uses.retain(|index| fences.binary_search_by_key(&index, |it| it.0).is_ok());
        *sweep_at = SHORTEST_SWEEP.max(2 * fences.len());
    }

    fn flush(&self) {
        self.queue.upgrade().inspect(|queue| queue.flush());
    }

    /// Asks the driver how far the queue has come. Work with no fence gets a marker, which a later
    /// poll will find complete; the result says whether that has just happened.
    pub fn poll(&self) -> bool {
        if self.is_idle() {
            return false;
        }
        self.flush();
        let has_no_fence = self.first_unfinished(0..u64::MAX).is_none() && !self.is_idle();
        let may_mark = || self.queue.upgrade().is_some_and(|queue| !queue.is_held_up());
        let is_marked = has_no_fence && self.in_order && may_mark() && self.mark().is_ok();
        if is_marked {
            self.first_unfinished(0..u64::MAX);
        }
        is_marked
    }

    /// Polls, and says whether these submissions have ended, whatever earlier ones do.
    pub(super) fn have_ended(&self, indices: Range<u64>) -> bool {
        if self.in_order && !self.has_passed(indices.end - 1) {
            self.poll();
        }
        self.has_passed(indices.end - 1)
            || !self.in_order && self.first_unfinished(indices).is_none()
    }

    /// The fences of the submissions among `indices` that are not known to have ended.
    pub fn fences(&self, indices: Range<u64>) -> Vec<Arc<dyn Fence>> {
        let log = self.log();
        log.pending(indices.start)
            .take_while(|it| it.0 < indices.end)
            .map(|it| it.1.clone())
            .collect()
    }

    /// Waits for one submission. This is where every wait of a timeline ends up.
    fn wait_for(&self, index: u64, fence: &dyn Fence) -> Result<()> {
        let waited = match fence.poll() {
            Status::Complete => Ok(()),
            _ => {
                self.flush();
                fence.wait()
            }
        };
        self.note(index, if waited.is_ok() { Status::Complete } else { fence.poll() });
        waited
    }

    /// Waits for all submissions so far. All end before a failure is reported.
    pub fn wait(&self) -> Result<()> {
        let (last, mut from) = (self.submitted(), 0);
        if self.in_order && !self.has_passed(last) && self.next_pending(last).is_none() {
            self.mark()?;
        }
        let mut outcome = Ok(());
        // The last one first, since the others have mostly ended by then.
        if let Some((index, fence)) =
            self.next_pending(last).filter(|it| self.in_order || it.0 == last)
        {
            outcome = self.wait_for(index, &*fence);
        }
        while let Some((index, fence)) = self.next_pending(from).filter(|it| it.0 < last) {
            (outcome, from) = (outcome.and(self.wait_for(index, &*fence)), index + 1);
        }
        outcome
    }

    /// Waits for the submissions that name an address in `block`, and for no later ones. One that
    /// fails has ended too.
    pub fn wait_for_users(&self, block: &Range<usize>) {
        let log = self.log();
        let is_in_run =
            !self.has_passed(log.open_run) && log.latest.iter().any(|it| block.contains(it));
        drop(log);
        if is_in_run {
            // A lack of memory may pass.
            _ = self.mark().or_else(|_| self.mark());
        }
        let mut limit = (block.end, 0);
        loop {
            let mut log = self.log();
            let found = log.uses.last_below(limit).filter(|it| it.0 >= block.start);
            let Some((address, index)) = found else { return };
            let fence = log.position(index).ok().and_then(|at| log.fences[at].1.clone());
            drop(log);
            fence.inspect(|fence| _ = self.wait_for(index, &**fence));
            limit = (address, if self.has_passed(index) { 0 } else { index });
        }
    }
}
