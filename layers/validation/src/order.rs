//! Which of the latest transfers are sure to be complete before an event, a command, or now.
//!
//! Each queue numbers its own transfers (copies and fills), so queues that do not wait for each
//! other share nothing here. What does not fit a set is taken for complete everywhere: that can
//! hide a hazard, and never makes one up. A checked launch that could race is numbered as a transfer.
//!
//! The host knows of an end by a wait, a blocking command, a status that reads complete, or a callback.
//! What a host task waits for counts as complete from its call on.

#![deny(unsafe_code)]

use crate::call::Call;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

/// How many of a timeline's latest transfers are followed.
const WINDOW: u32 = u32::BITS;
/// Queues take these in turn.
const TIMELINE_COUNT: usize = 64;
const NUMBER_BITS: u32 = u32::BITS - TIMELINE_COUNT.ilog2();
/// How many timelines a set can have transfers of.
const WIDTH: usize = 4;

#[repr(align(128))]
struct Timeline {
    latest: AtomicU64,
    /// What some thread has waited for. Which thread is not asked: they may have told each other.
    seen_by_host: AtomicU64,
}

static TIMELINES: [Timeline; TIMELINE_COUNT] =
    [const { Timeline { latest: AtomicU64::new(0), seen_by_host: AtomicU64::new(0) } }; _];

pub fn next_timeline() -> u8 {
    static QUEUES: AtomicUsize = AtomicUsize::new(0);
    (QUEUES.fetch_add(1, Relaxed) % TIMELINE_COUNT) as u8
}

/// Names one transfer.
#[derive(Clone, Copy)]
pub struct TransferId {
    timeline: u8,
    number: u64,
}

impl TransferId {
    #[inline]
    pub fn take(timeline: u8) -> Self {
        Self {
            timeline,
            number: TIMELINES[timeline as usize % TIMELINE_COUNT].latest.fetch_add(1, AcqRel) + 1,
        }
    }

    /// Whether it is complete, or no longer followed. Ask this after any set that may have it,
    /// since a set drops such transfers.
    #[inline]
    pub fn is_settled(self) -> bool {
        let timeline = Run::only(self).timeline();
        Run(timeline.seen_by_host.load(Acquire)).has(self)
            || timeline.latest.load(Acquire) - self.number >= WINDOW.into()
    }
}

/// Transfers of one timeline: from the top, its index, the low bits of a number, and a bit `i` for each
/// transfer with that number less `i`. Zero is the empty one.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Run(u64);

impl Run {
    const EMPTY: Self = Self(0);

    #[inline]
    fn only(TransferId { timeline, number }: TransferId) -> Self {
        Self((u64::from(timeline) << NUMBER_BITS | (number % (1 << NUMBER_BITS))) << WINDOW | 1)
    }

    #[inline]
    fn timeline_index(self) -> usize {
        (self.0 >> (WINDOW + NUMBER_BITS)) as usize
    }

    #[inline]
    fn timeline(self) -> &'static Timeline {
        &TIMELINES[self.timeline_index()]
    }

    #[inline]
    fn bits(self) -> u32 {
        self.0 as u32
    }

    /// How far its number is behind `latest`. Numbers wrap.
    #[inline]
    fn age(self, latest: u64) -> u32 {
        (latest.wrapping_sub(self.0 >> WINDOW) % (1 << NUMBER_BITS)) as u32
    }

    #[inline]
    fn has(self, id: TransferId) -> bool {
        let place = Self::only(id).age(self.0 >> WINDOW);
        self.timeline_index() == id.timeline.into() && self.bits().unbounded_shr(place) & 1 != 0
    }

    /// `self` is empty or of the same timeline.
    #[inline]
    fn with(self, other: Self) -> Self {
        if self == other || self == Self::EMPTY {
            return other;
        }
        let latest = other.timeline().latest.load(Acquire);
        let is_newer = self.age(latest) < other.age(latest);
        let (new, old) = if is_newer { (self, other) } else { (other, self) };
        Self(new.0 | u64::from(old.bits().unbounded_shl(old.age(latest) - new.age(latest))))
    }

    fn is_settled(self) -> bool {
        let (seen, latest) = (&self.timeline().seen_by_host, &self.timeline().latest);
        let (seen, latest) = (Self(seen.load(Acquire)), latest.load(Acquire));
        let now = |run: Self| run.bits().unbounded_shl(run.age(latest));
        now(self) & !now(seen) == 0
    }

    /// Writes only if that changes something.
    fn settle(self) {
        let merge = |word| Some(Self(word).with(self).0).filter(|new| *new != word);
        _ = self.timeline().seen_by_host.fetch_update(AcqRel, Acquire, merge);
    }

    /// What a set's place that holds `self` becomes with `other`, if it can take that.
    #[inline]
    fn taking(self, other: Self) -> Option<Self> {
        if self == Self::EMPTY || self.timeline_index() == other.timeline_index() {
            return Some(self.with(other));
        }
        self.is_settled().then_some(other)
    }
}

/// A set of transfers. Its empty places come last.
#[derive(Clone, Copy)]
pub struct Past([Run; WIDTH]);

impl Past {
    pub const NONE: Self = Self([Run::EMPTY; WIDTH]);

    #[inline]
    fn runs(&self) -> impl Iterator<Item = Run> {
        self.0.iter().copied().take_while(|run| *run != Run::EMPTY)
    }

    #[inline]
    pub fn has(&self, id: TransferId) -> bool {
        self.runs().any(|run| run.has(id))
    }

    #[inline]
    pub fn add_transfer(&mut self, id: TransferId) {
        self.add_run(Run::only(id));
    }

    #[inline(always)]
    pub fn add(&mut self, other: &SharedPast) {
        if !other.is_empty() {
            self.add_all(other);
        }
    }

    fn add_all(&mut self, other: &SharedPast) {
        other.runs().for_each(|run| self.add_run(run));
    }

    #[inline]
    fn add_run(&mut self, run: Run) {
        if !self.0.iter_mut().any(|place| place.taking(run).map(|new| *place = new).is_some()) {
            run.settle();
        }
    }

    /// The host knows that these are complete.
    #[inline]
    pub fn settle(&self) {
        self.runs().for_each(Run::settle);
    }
}

/// Each place is a true set by itself, so threads need not see them all at one time.
#[derive(Default)]
pub struct SharedPast([AtomicU64; WIDTH]);

impl SharedPast {
    #[inline(always)]
    fn is_empty(&self) -> bool {
        self.0[0].load(Relaxed) == 0
    }

    #[inline]
    fn runs(&self) -> impl Iterator<Item = Run> {
        self.0.iter().map(|word| Run(word.load(Acquire))).take_while(|run| *run != Run::EMPTY)
    }

    #[inline]
    pub fn has(&self, id: TransferId) -> bool {
        self.runs().any(|run| run.has(id))
    }

    #[inline]
    pub fn get(&self) -> Past {
        let mut past = Past::NONE;
        past.0.iter_mut().zip(self.runs()).for_each(|(place, run)| *place = run);
        past
    }

    /// For a record that no other thread has yet.
    #[inline]
    pub fn set(&self, past: &Past) {
        self.0.iter().zip(past.0).for_each(|(word, run)| word.store(run.0, Release));
    }

    #[inline(always)]
    pub fn clear(&self) {
        if !self.is_empty() {
            self.set(&Past::NONE);
        }
    }

    /// Writes only if that changes something.
    #[inline]
    pub fn add(&self, past: &Past) {
        for run in past.runs() {
            let takes = |place: &AtomicU64| {
                let mut fits = false;
                _ = place.fetch_update(AcqRel, Acquire, |word| {
                    let new = Run(word).taking(run);
                    fits = new.is_some();
                    new.map(|it| it.0).filter(|new| *new != word)
                });
                fits
            };
            if !self.0.iter().any(takes) {
                run.settle();
            }
        }
    }
}

/// For when native code may have waited for anything.
pub fn settle_all() {
    for (timeline, state) in (0..).zip(&TIMELINES) {
        let latest = Run::only(TransferId { timeline, number: state.latest.load(Acquire) });
        Run(latest.0 | u64::from(u32::MAX)).settle();
    }
}

/// Gives a command's past to its queue and to the event that it has made.
#[inline(always)]
pub fn submitted(call: &mut Call) {
    if call.past.0[0] != Run::EMPTY || call.first.is_some_and(|queue| !queue.floor.is_empty()) {
        pass_on(call);
    }
}

fn pass_on(call: &mut Call) {
    let Some(queue) = call.first else { return };
    // Each run of a graph waits for the ordinary events that its commands were captured with.
    call.capture().inspect(|graph| graph.past.add(&call.past));
    call.past.add(&queue.floor);
    queue.whole_past().add(&call.past);
    call.made.inspect(|event| event.past.set(&call.past));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set_of(ids: &[TransferId]) -> SharedPast {
        let (shared, mut past) = (SharedPast::default(), Past::NONE);
        ids.iter().for_each(|id| past.add_transfer(*id));
        shared.add(&past);
        shared
    }

    #[test]
    fn sets_merge_across_the_wrap_of_numbers_and_what_is_old_is_settled() {
        TIMELINES[1].latest.store((1 << NUMBER_BITS) - 2, Relaxed);
        let [before, between, after] = [1; 3].map(TransferId::take);
        for set in [set_of(&[before, after]), set_of(&[after, before])] {
            assert_eq!([before, between, after].map(|it| set.has(it)), [true, false, true]);
        }
        (2..WINDOW).for_each(|_| _ = TransferId::take(1));
        assert!(before.is_settled() && !between.is_settled());
    }

    #[test]
    fn a_full_set_settles_what_it_cannot_take_and_reuses_the_places_of_what_is_settled() {
        let ids = [10, 11, 12, 13, 14].map(TransferId::take);
        let set = set_of(&ids);
        assert_eq!(ids.map(TransferId::is_settled), [false, false, false, false, true]);
        set_of(&ids[1..2]).get().settle();
        let later = TransferId::take(15);
        set.add(&set_of(&[later]).get());
        assert!(set.has(later) && !later.is_settled() && set.has(ids[3]));
    }
}
