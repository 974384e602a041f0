//! Timelines and their tracker, over an in-order queue whose work ends only when it is waited for.

use crate::primitives::{Mutex, lock};
use crate::timeline::{DriverQueue, Fence, Status, Timeline};
use crate::tracker::Tracker;
use crate::{Result, check};
use loom::thread;
use std::sync::{Arc, Weak};

/// How many commands the driver has, and how many have ended.
type Progress = Arc<Mutex<(u64, u64)>>;

/// It ends with this many commands.
struct Event(Progress, u64);

impl Fence for Event {
    fn poll(&self) -> Status {
        if lock(&self.0).1 >= self.1 { Status::Complete } else { Status::Pending }
    }

    fn wait(&self) -> Result<()> {
        let mut progress = lock(&self.0);
        progress.1 = progress.1.max(self.1);
        Ok(())
    }
}

struct Queue {
    timeline: Arc<Timeline>,
    progress: Progress,
}

impl Queue {
    fn new() -> (Arc<Tracker>, Arc<Self>) {
        let tracker = Arc::default();
        let queue = Arc::new_cyclic(|this: &Weak<Self>| Self {
            timeline: Timeline::new(&tracker, this.clone(), true),
            progress: Arc::default(),
        });
        (tracker, queue)
    }

    fn submit(&self, addresses: &[usize]) -> u64 {
        let needs_fence = self.timeline.prepare(addresses, || self.marker()).unwrap();
        lock(&self.progress).0 += 1;
        self.timeline.record(addresses, needs_fence.then(|| self.marker().unwrap()))
    }

    fn ended(&self) -> u64 {
        lock(&self.progress).1
    }
}

impl DriverQueue for Queue {
    fn marker(&self) -> Result<Arc<dyn Fence>> {
        Ok(Arc::new(Event(self.progress.clone(), lock(&self.progress).0)))
    }
}

#[test]
fn a_free_waits_for_its_run_and_not_for_the_work_that_another_thread_adds() {
    check(|| {
        let (tracker, queue) = Queue::new();
        let last = [(); 2].map(|()| queue.submit(&[0x1000]))[1];
        let other = queue.clone();
        let other = thread::spawn(move || other.submit(&[0x2000]));
        tracker.wait_for_users(0x1000..0x1001);
        assert_eq!(queue.ended(), last);
        other.join().unwrap();
    });
}

#[test]
fn a_timeline_that_gets_work_while_it_leaves_the_list_is_not_lost() {
    check(|| {
        let (tracker, queue) = Queue::new();
        queue.submit(&[]);
        queue.timeline.wait().unwrap();
        let other = tracker.clone();
        let other = thread::spawn(move || other.stamp());
        queue.submit(&[]);
        let epoch = tracker.stamp().expect("the queue is busy");
        other.join().unwrap();
        assert!(tracker.poll() <= epoch);
    });
}

#[test]
fn a_marker_never_vouches_for_work_that_came_after_it() {
    check(|| {
        let (_tracker, queue) = Queue::new();
        queue.submit(&[]);
        let other = queue.clone();
        let other = thread::spawn(move || other.timeline.wait().unwrap());
        let index = queue.submit(&[]);
        other.join().unwrap();
        assert!(queue.ended() >= 1);
        assert!(!queue.timeline.has_passed(index) || queue.ended() == index);
    });
}

#[test]
fn what_is_deferred_goes_after_its_work_whichever_thread_polls() {
    struct Checked(Arc<Queue>);
    impl Drop for Checked {
        fn drop(&mut self) {
            assert_eq!(self.0.ended(), 1);
        }
    }
    check(|| {
        let (tracker, queue) = Queue::new();
        queue.submit(&[]);
        let other = tracker.clone();
        let other = thread::spawn(move || other.wait().unwrap());
        tracker.defer(Checked(queue.clone()));
        other.join().unwrap();
        tracker.collect();
        assert!(Arc::strong_count(&queue) == 1 && !tracker.has_deferred());
    });
}

#[test]
fn work_after_an_allocation_is_in_no_epoch_before_that() {
    check(|| {
        let (tracker, queue) = Queue::new();
        queue.submit(&[]);
        let other = tracker.clone();
        let other = thread::spawn(move || other.stamp());
        let born = tracker.open_epoch();
        queue.submit(&[]);
        let freed = tracker.stamp().unwrap();
        other.join().unwrap();
        assert!(tracker.unfinished_epochs().iter().any(|epoch| (born..=freed).contains(epoch)));
    });
}
