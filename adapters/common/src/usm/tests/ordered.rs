//! Allocation in queue order, where a driver fails or is full.

use super::*;
use crate::sync::{Fence, Status};
use crate::usm::ordered::{Free, Name, Turn};
use ur_api::sys::UsmPoolInfo;

const POOL: Name = (8, false);
const OUT_OF_ORDER: usize = 9;

type Event = Mutex<Status>;

impl Fence for Event {
    fn poll(&self) -> Status {
        POLLS.set(POLLS.get() + 1);
        *lock(self)
    }

    fn wait(&self) -> Result<()> {
        unreachable!("allocation in queue order never waits")
    }
}

thread_local!(static POLLS: std::cell::Cell<usize> = const { std::cell::Cell::new(0) });

fn submit(fake: &Fake, queue: usize, size: usize, outcome: Result<()>) -> Result<usize> {
    let turn = Turn { queue: Some(queue).filter(|it| *it != OUT_OF_ORDER), events: &[] };
    Ok(fake.pool.allocate_in_order(fake, (&(), want(size)), POOL, turn, |_| outcome)?.0)
}

fn take(fake: &Fake, queue: usize, size: usize) -> Result<usize> {
    submit(fake, queue, size, Ok(()))
}

fn free(fake: &Fake, queue: usize, address: usize) -> Arc<Event> {
    let status = Arc::new(Event::new(Status::Pending));
    let (event, fence, _queue) = (Arc::as_ptr(&status).addr(), status.clone(), Box::new(()));
    let free = Free { queue, is_in_order: queue != OUT_OF_ORDER, event, fence, _queue };
    // SAFETY: there is no memory behind the address.
    unsafe { fake.pool.free_in_order(fake, address, || Ok((free, status))) }.unwrap()
}

fn figures(fake: &Fake) -> [Option<usize>; 2] {
    [UsmPoolInfo::USED_CURRENT_EXP, UsmPoolInfo::RESERVED_CURRENT_EXP]
        .map(|name| fake.pool.figure(POOL, name))
}

#[test]
fn a_full_device_offers_a_larger_block_and_never_waits_for_another_queues() {
    let fake = Driver::new(MIB).context(1 << 30);
    let block = take(&fake, 1, MIB).unwrap();
    free(&fake, 1, block);
    assert_eq!(take(&fake, 2, KIB).unwrap_err().code(), Code::OUT_OF_DEVICE_MEMORY);
    assert_eq!(take(&fake, 1, KIB).unwrap(), block);
}

#[test]
fn a_block_that_a_reuse_has_passed_over_goes_before_the_driver_is_asked_for_more() {
    let fake = Driver::new(usize::MAX).context(0);
    let blocks = [KIB, MIB].map(|size| take(&fake, 1, size).unwrap());
    blocks.into_iter().for_each(|block| *lock(&free(&fake, 1, block)) = Status::Complete);
    assert_eq!(take(&fake, 2, KIB).unwrap(), blocks[0]);
    fake.allocate(want(KIB));
    assert_eq!(fake.driver.bytes(), 2 * KIB);
}

#[test]
fn a_full_device_takes_back_what_a_threshold_keeps_for_any_context() {
    let driver = Driver::new(MIB);
    let (fake, other) = (driver.context(1 << 30), driver.context(1 << 30));
    fake.pool.set_figure(POOL, UsmPoolInfo::RELEASE_THRESHOLD_EXP, MIB).unwrap();
    *lock(&free(&fake, 1, take(&fake, 1, MIB).unwrap())) = Status::Complete;
    assert_eq!(figures(&fake), [Some(0), Some(MIB)]);
    other.allocate(want(MIB));
    assert_eq!(figures(&fake), [Some(0); 2]);
}

#[test]
fn an_allocation_whose_command_fails_leaves_the_block_waiting_for_its_free() {
    let fake = Driver::new(usize::MAX).context(1 << 30);
    let block = take(&fake, 1, MIB).unwrap();
    free(&fake, 1, block);
    submit(&fake, 1, MIB, Err(Error::unsupported("no"))).unwrap_err();
    assert_eq!((figures(&fake), fake.find(block)), ([Some(0), Some(MIB)], Allocation::NONE));
    assert_ne!(take(&fake, 2, MIB).unwrap(), block);
    assert_eq!(take(&fake, 1, MIB).unwrap(), block);
}

#[test]
fn the_block_of_a_free_that_has_failed_waits_for_all_queues() {
    let fake = Driver::new(usize::MAX).context(1 << 30);
    let (queue, block) = (fake.queue(), take(&fake, 1, MIB).unwrap());
    queue.submit(&[]);
    *lock(&free(&fake, 1, block)) = Status::Failed;
    assert_ne!(take(&fake, 2, MIB).unwrap(), block);
    queue.finish();
    fake.allocate(want(KIB));
    assert_eq!(fake.driver.bytes(), MIB + KIB);
}

#[test]
fn frees_that_pile_up_on_an_out_of_order_queue_cost_a_constant_number_of_polls_each() {
    let fake = Driver::new(usize::MAX).context(1 << 30);
    (0..2000).for_each(|_| _ = free(&fake, OUT_OF_ORDER, take(&fake, OUT_OF_ORDER, 64).unwrap()));
    assert!(POLLS.get() < 2000 * 50, "{}", POLLS.get());
}

#[test]
fn threads_on_one_queue_never_hold_the_same_block_and_leave_nothing() {
    let fake = Driver::new(usize::MAX).context(MIB);
    let held = Mutex::new(std::collections::BTreeSet::new());
    let work = |thread: usize| {
        for round in 0..500 {
            let (queue, size) = (1 + thread % 2, 1 << (round % 22));
            let block = take(&fake, queue, size).unwrap();
            assert!(lock(&held).insert(block) && fake.find(block + size - 1).base == block);
            lock(&held).remove(&block);
            match round % 5 {
                0 => fake.free(block).unwrap(),
                _ => {
                    *lock(&free(&fake, queue, block)) =
                        [Status::Pending, Status::Complete][round % 2]
                }
            }
        }
    };
    std::thread::scope(|scope| (0..4).for_each(|thread| _ = scope.spawn(move || work(thread))));
    assert_eq!(figures(&fake)[0], Some(0));
    let driver = fake.driver;
    drop(fake);
    assert_eq!((driver.allocations(), driver.budget.kept()), (0, 0));
}
