//! What is known, without asking the driver, of how far a queue has come.

use crate::lock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex};

/// Two numbers of a queue's commands, which any thread reads without a lock. Both only grow.
#[derive(Default)]
// Queues on different threads must not write to one cache line.
#[repr(align(64))]
pub struct Gauge {
    latest: AtomicU64,
    reached: AtomicU64,
}

impl Gauge {
    #[inline]
    pub fn latest(&self) -> u64 {
        self.latest.load(Acquire)
    }

    /// Notes a new command. Call it under the lock that orders the queue's submissions.
    #[inline]
    pub fn submit(&self, number: u64) {
        self.latest.store(number, Release);
    }

    /// Notes that this command and all before it have ended.
    #[inline]
    pub fn reach(&self, number: u64) {
        self.reached.fetch_max(number, AcqRel);
    }

    #[inline]
    pub fn covers(&self, number: u64) -> bool {
        self.reached.load(Acquire) >= number
    }

    /// `false` means only that it is not known.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.covers(self.latest())
    }
}

/// Where a busy queue stood.
#[derive(Clone, Copy)]
pub struct Mark {
    gauge: usize,
    number: u64,
}

/// The gauges of a context's queues. One outlives its queue, and later serves another.
#[derive(Default)]
pub struct Gauges {
    all: boxcar::Vec<Arc<Gauge>>,
    leasing: Mutex<()>,
}

impl Gauges {
    /// An idle gauge for a new queue, which numbers its commands on from [`Gauge::latest`].
    pub fn lease(&self) -> Arc<Gauge> {
        let _leasing = lock(&self.leasing);
        let vacant = self.all.iter().find(|(_, it)| Arc::strong_count(it) == 1 && it.is_idle());
        self.all[vacant.map_or_else(|| self.all.push(Arc::default()), |(index, _)| index)].clone()
    }

    #[inline]
    pub fn are_idle(&self) -> bool {
        (0..self.all.count()).all(|index| self.all.get(index).is_none_or(|it| it.is_idle()))
    }

    /// Where each busy queue stands.
    pub fn marks(&self) -> impl Iterator<Item = Mark> {
        self.all.iter().filter_map(|(index, gauge)| {
            let number = gauge.latest();
            (!gauge.covers(number)).then_some(Mark { gauge: index, number })
        })
    }

    #[inline]
    pub fn have_passed(&self, marks: &[Mark]) -> bool {
        marks.iter().all(|mark| self.all[mark.gauge].covers(mark.number))
    }
}

/// A command's place in its queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(u64);

/// Keep it under the lock that orders the queue's submissions.
pub struct Progress {
    gauge: Arc<Gauge>,
    /// Every command up to this one has ended.
    finished: u64,
    /// How many later ones have ended too.
    finished_later: u64,
}

impl Progress {
    pub fn new(gauge: Arc<Gauge>) -> Self {
        let latest = gauge.latest();
        Self { gauge, finished: latest, finished_later: 0 }
    }

    pub fn gauge(&self) -> &Arc<Gauge> {
        &self.gauge
    }

    #[inline]
    pub fn submit(&mut self) -> Ticket {
        let number = self.gauge.latest.load(Relaxed) + 1;
        self.gauge.submit(number);
        Ticket(number)
    }

    #[inline]
    pub fn latest(&self) -> Ticket {
        Ticket(self.gauge.latest())
    }

    /// Notes that this command and all before it have ended.
    pub fn reached(&mut self, Ticket(ticket): Ticket) {
        if ticket > self.finished {
            // The later ones are not told apart, so those beyond `ticket` are forgotten.
            (self.finished, self.finished_later) = (ticket, 0);
            self.gauge.reach(ticket);
        }
    }

    /// Notes that this command alone has ended. Call it once for each.
    pub fn ended(&mut self, Ticket(ticket): Ticket) {
        self.finished_later += u64::from(ticket > self.finished);
        if self.is_idle() {
            self.reached(self.latest());
        }
    }

    /// `false` means only that it is not known.
    pub fn is_idle(&self) -> bool {
        self.finished + self.finished_later == self.gauge.latest()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_queue_is_idle_only_when_every_command_is_accounted_for() {
        let mut progress = Progress::new(Arc::default());
        let [first, second, third] = [(); 3].map(|()| progress.submit());
        progress.ended(first);
        progress.reached(second);
        progress.ended(second);
        assert!(!progress.is_idle());
        progress.ended(third);
        assert!(progress.is_idle());
        progress.submit();
        assert!(!progress.is_idle());
    }

    #[test]
    fn a_mark_on_an_out_of_order_queue_is_passed_only_when_all_before_it_has_ended() {
        let gauges = Gauges::default();
        let mut progress = Progress::new(gauges.lease());
        let [first, second] = [(); 2].map(|()| progress.submit());
        let marks: Vec<_> = gauges.marks().collect();
        progress.ended(second);
        assert!(!gauges.have_passed(&marks) && !gauges.are_idle());
        progress.ended(first);
        assert!(gauges.have_passed(&marks) && gauges.are_idle());
    }

    #[test]
    fn a_gauge_serves_another_queue_only_once_the_first_is_gone_and_its_work_has_ended() {
        let gauges = Gauges::default();
        let first = Arc::as_ptr(&gauges.lease());
        Progress::new(gauges.lease()).submit();
        let second = gauges.lease();
        assert_ne!(Arc::as_ptr(&second), first);
        gauges.all[0].reach(1);
        let mut progress = Progress::new(gauges.lease());
        assert_eq!((Arc::as_ptr(&progress.gauge), progress.submit()), (first, Ticket(2)));
    }
}
