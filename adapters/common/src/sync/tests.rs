//! Timelines and trackers over queues whose work ends when the test says so, or when it is waited for.

use super::named::Uses;
use super::*;
use crate::lock;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use ur_api::Result;

#[derive(Default)]
pub struct Device {
    /// The commands that have not completed.
    unfinished: Mutex<BTreeMap<u64, Status>>,
    pub waits: AtomicUsize,
    pub fences: AtomicUsize,
    pub polls: AtomicUsize,
}

struct Command {
    device: Arc<Device>,
    index: u64,
    in_order: bool,
}

impl Command {
    fn end(&self) {
        let mut unfinished = lock(&self.device.unfinished);
        unfinished.remove(&self.index);
        while self.in_order
            && unfinished
                .first_entry()
                .filter(|it| *it.key() < self.index)
                .map(|it| it.remove())
                .is_some()
        {}
    }
}

impl Fence for Command {
    fn poll(&self) -> Status {
        self.device.polls.fetch_add(1, Relaxed);
        lock(&self.device.unfinished).get(&self.index).copied().unwrap_or(Status::Complete)
    }

    fn wait(&self) -> Result<()> {
        self.device.waits.fetch_add(1, Relaxed);
        ur_api::ensure!(self.poll() == Status::Pending, IN_EVENT_LIST_EXEC_STATUS, "it has failed");
        self.end();
        Ok(())
    }
}

pub struct Queue {
    pub timeline: Arc<Timeline>,
    pub device: Arc<Device>,
}

impl Queue {
    pub fn new(tracker: &Arc<Tracker>, in_order: bool) -> Arc<Self> {
        Arc::new_cyclic(|this: &Weak<Self>| Self {
            timeline: Timeline::new(tracker, this.clone(), in_order),
            device: Arc::default(),
        })
    }

    fn command(&self, index: u64) -> Command {
        Command { device: self.device.clone(), index, in_order: self.timeline.in_order }
    }

    pub fn submit(&self, addresses: &[usize]) -> u64 {
        let needs_fence = self.timeline.prepare(addresses, || self.marker()).unwrap();
        let index = self.timeline.submitted() + 1;
        lock(&self.device.unfinished).insert(index, Status::Pending);
        self.timeline.record(addresses, needs_fence.then(|| self.fence(index)))
    }

    fn fence(&self, index: u64) -> Arc<dyn Fence> {
        self.device.fences.fetch_add(1, Relaxed);
        Arc::new(self.command(index))
    }

    /// Nobody sees that until the driver is asked.
    pub fn end(&self, index: u64) {
        self.command(index).end();
    }

    pub fn finish(&self) {
        lock(&self.device.unfinished).clear();
        self.timeline.reach(self.timeline.submitted());
    }

    pub fn set_status(&self, index: u64, status: Status) {
        lock(&self.device.unfinished).insert(index, status);
    }

    pub fn has_ended(&self, index: u64) -> bool {
        !lock(&self.device.unfinished).contains_key(&index)
    }
}

impl DriverQueue for Queue {
    fn marker(&self) -> Result<Arc<dyn Fence>> {
        Ok(self.fence(self.timeline.submitted()))
    }
}

fn queue(in_order: bool) -> (Arc<Tracker>, Arc<Queue>) {
    let tracker = Arc::default();
    let queue = Queue::new(&tracker, in_order);
    (tracker, queue)
}

#[test]
fn a_free_waits_for_the_commands_that_name_its_block_and_for_no_later_one() {
    for in_order in [true, false] {
        let (tracker, queue) = queue(in_order);
        let users = [0x1000, 0x1000, 0x1000, 0x10ff].map(|address| queue.submit(&[address, 8]));
        let others = [&[0x1100][..], &[0xfff], &[]].map(|addresses| queue.submit(addresses));
        tracker.wait_for_users(0x1000..0x1100);
        assert_eq!(users.map(|it| queue.has_ended(it)), [true; 4]);
        assert_eq!(others.map(|it| queue.has_ended(it)), [false; 3]);
    }
}

#[test]
fn a_run_of_commands_with_the_same_addresses_costs_two_fences() {
    for later in [None, Some(&[][..]), Some(&[0x2000])] {
        let (tracker, queue) = queue(true);
        let last = (0..1000).fold(0, |_, _| queue.submit(&[0x1000]));
        let later = later.map(|addresses| (queue.submit(addresses), addresses.len()));
        tracker.wait_for_users(0x1000..0x1001);
        assert!(queue.has_ended(last) && later.is_none_or(|(index, _)| !queue.has_ended(index)));
        assert_eq!(queue.device.fences.load(Relaxed), 2 + later.map_or(0, |it| it.1));
    }
}

#[test]
fn an_epoch_ends_only_with_all_earlier_work_and_whatever_later_work_does() {
    let (tracker, queue) = queue(false);
    let [first, second] = [(); 2].map(|()| queue.submit(&[]));
    let epoch = tracker.stamp().unwrap();
    queue.submit(&[]);
    queue.end(second);
    assert!(tracker.poll() <= epoch);
    queue.end(first);
    assert!(tracker.poll() > epoch);
}

#[test]
fn a_failed_command_says_nothing_of_those_before_it() {
    let (tracker, queue) = queue(true);
    let running = queue.submit(&[]);
    let failed = queue.submit(&[0x1000]);
    queue.set_status(failed, Status::Failed);
    tracker.wait_for_users(0x1000..0x1001);
    assert!(!queue.timeline.has_passed(running));
    queue.end(failed);
    assert!(tracker.is_idle());
}

#[test]
fn the_work_of_a_lost_device_has_ended_and_not_completed() {
    let (tracker, queue) = queue(true);
    let [done, lost, last] = [1, 2, 3].map(|address| queue.submit(&[address]));
    queue.end(done);
    queue.set_status(lost, Status::Lost);
    assert!(tracker.is_idle());
    assert_eq!([done, lost, last].map(|it| queue.timeline.has_completed(it)), [true, false, false]);
}

#[test]
fn what_is_deferred_goes_after_its_work_with_no_further_call() {
    let (tracker, queue) = queue(true);
    let (value, index) = (Arc::new(()), queue.submit(&[]));
    tracker.defer(value.clone());
    std::thread::sleep(3 * reaper::TICK);
    assert_eq!(Arc::strong_count(&value), 2);
    queue.end(index);
    assert!(timeout::poll_for(|| 100 * timeout::SHORT, || Arc::strong_count(&value) == 1));
    tracker.defer(value.clone());
    assert_eq!(Arc::strong_count(&value), 1);
}

#[test]
fn native_code_may_have_work_at_any_moment() {
    let (tracker, native) = (Arc::<Tracker>::default(), queue(true).1);
    tracker.expose(NativeUse::Watched, Arc::<Queue>::downgrade(&native));
    for _ in 0..3 {
        let index = native.submit(&[]);
        let epoch = tracker.stamp().unwrap();
        assert!(tracker.poll() <= epoch && tracker.is_idle());
        native.end(index);
        assert!(tracker.poll() > epoch);
    }
}

#[test]
fn the_log_stays_as_short_as_the_unfinished_work_at_a_constant_cost_for_each_command() {
    for (in_order, is_blocked) in [(true, false), (true, true), (false, false), (false, true)] {
        let (_tracker, queue) = queue(in_order);
        queue.submit(&[1]);
        for address in 2..10_000 {
            let index = queue.submit(&[address]);
            if !(in_order && is_blocked) {
                queue.end(index);
            }
            if !is_blocked {
                queue.end(1);
            }
        }
        let most = if in_order && is_blocked { 10_000 } else { 128 };
        assert!(queue.timeline.fences(0..u64::MAX).len() <= most);
        assert!(queue.device.polls.load(Relaxed) <= 20_000);
    }
}

proptest::proptest! {
    #[test]
    fn a_search_finds_the_greatest_use_below_its_limit(steps: Vec<(u8, u8, u8)>) {
        let (mut uses, mut model) = (Uses::default(), std::collections::BTreeSet::new());
        for (index, (action, address, other)) in (0..).zip(steps) {
            let limit = (usize::from(address), u64::from(other));
            match action % 8 {
                0 => {
                    uses.retain(|index| index % 3 > 0);
                    model.retain(|(_, index)| index % 3 > 0);
                }
                1..4 => assert_eq!(uses.last_below(limit), model.range(..limit).next_back().copied()),
                _ => {
                    uses.add(&[address.into(), other.into()], index);
                    model.extend([(address.into(), index), (other.into(), index)]);
                }
            }
        }
    }
}
