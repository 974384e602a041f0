//! Allocation in queue order, where a driver fails or is full.

use super::*;
use crate::pool::ordered::{Free, Name, Turn};
use ur_api::sys::UsmPoolInfo;

const POOL: Name = (8, false);

/// Negative for a failure, zero while pending.
type Status = Arc<Mutex<i32>>;

impl Fence for Status {
    fn has_ended(&self) -> Result<bool> {
        ur_api::ensure!(*lock(self) >= 0, IN_EVENT_LIST_EXEC_STATUS, "it has failed");
        Ok(*lock(self) > 0)
    }
}

fn submit(fake: &Fake, queue: usize, size: usize, outcome: Result<()>) -> Result<usize> {
    let turn = Turn { queue: Some(queue), events: &[] };
    Ok(fake.pool.allocate_in_order(fake, (&(), want(size)), POOL, turn, |_| outcome)?.0)
}

fn take(fake: &Fake, queue: usize, size: usize) -> Result<usize> {
    submit(fake, queue, size, Ok(()))
}

fn free(fake: &Fake, queue: usize, address: usize) -> Status {
    let status = Status::default();
    let (event, fence) = (Arc::as_ptr(&status).addr(), Box::new(status.clone()));
    let free = Free { queue, is_in_order: true, event, fence };
    // SAFETY: there is no memory behind the address.
    unsafe { fake.pool.free_in_order(fake, address, || Ok((free, status))) }.unwrap()
}

fn figures(fake: &Fake) -> [Option<usize>; 2] {
    [UsmPoolInfo::USED_CURRENT_EXP, UsmPoolInfo::RESERVED_CURRENT_EXP]
        .map(|name| fake.pool.figure(fake, POOL, name))
}

#[test]
fn a_full_device_offers_a_larger_block_and_never_waits_for_another_queues() {
    let fake = Driver::new(MIB).context(1 << 30);
    let block = take(&fake, 1, MIB).unwrap();
    free(&fake, 1, block);
    assert_eq!(take(&fake, 2, KIB).unwrap_err().code(), Code::OUT_OF_DEVICE_MEMORY);
    assert_eq!((take(&fake, 1, KIB).unwrap(), fake.driver.frees_in_use()), (block, 0));
}

#[test]
fn a_block_that_a_reuse_has_passed_over_goes_before_the_driver_is_asked_for_more() {
    let fake = Driver::new(usize::MAX).context(0);
    let blocks = [KIB, MIB].map(|size| take(&fake, 1, size).unwrap());
    blocks.into_iter().for_each(|block| *lock(&free(&fake, 1, block)) = 1);
    assert_eq!(take(&fake, 2, KIB).unwrap(), blocks[0]);
    fake.allocate(want(KIB));
    assert_eq!(fake.driver.bytes(), 2 * KIB);
}

#[test]
fn a_full_device_takes_back_what_a_threshold_keeps_for_any_context() {
    let driver = Driver::new(MIB);
    let (fake, other) = (driver.context(1 << 30), driver.context(1 << 30));
    fake.pool.set_figure(&**fake, POOL, UsmPoolInfo::RELEASE_THRESHOLD_EXP, MIB).unwrap();
    *lock(&free(&fake, 1, take(&fake, 1, MIB).unwrap())) = 1;
    assert_eq!(figures(&fake), [Some(0), Some(MIB)]);
    other.allocate(want(MIB));
    assert_eq!((figures(&fake), driver.frees_in_use()), ([Some(0); 2], 0));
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
    let (gauge, block) = (fake.queue(), take(&fake, 1, MIB).unwrap());
    gauge.submit(1);
    *lock(&free(&fake, 1, block)) = -1;
    assert_ne!(take(&fake, 2, MIB).unwrap(), block);
    gauge.reach(1);
    fake.allocate(want(KIB));
    assert_eq!((fake.driver.bytes(), fake.driver.frees_in_use()), (MIB + KIB, 0));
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
                _ => *lock(&free(&fake, queue, block)) = round % 2,
            }
        }
    };
    std::thread::scope(|scope| (0..4).for_each(|thread| _ = scope.spawn(move || work(thread))));
    assert_eq!(figures(&fake)[0], Some(0));
    let driver = fake.driver;
    drop(fake);
    assert_eq!((driver.allocations(), driver.budget.kept()), (0, 0));
}
