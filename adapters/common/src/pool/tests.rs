//! The pool over a driver that only keeps books, and checks what it is asked to do.

mod fake;
mod heap;
mod model;
mod ordered;

use self::fake::{Driver, Fake, LARGEST, want};
use super::*;
use crate::lock;
use crate::progress::Progress;
use ur_api::adapter::PoolRules;
use ur_api::sys::Code;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

fn in_pool(handle: usize, size: usize, smallest_slab: usize) -> Want {
    let rules = PoolRules { is_zeroed: false, largest_kept: MIB, smallest_slab };
    Want { pool: Some((handle, rules)), ..want(size) }
}

#[test]
fn a_warm_allocation_and_its_free_do_not_reach_the_driver() {
    let fake = Driver::new(usize::MAX).context(1 << 30);
    for size in [1, 4 * KIB, 100 * KIB, 64 * MIB] {
        let first = fake.allocate(want(size));
        fake.free(first).unwrap();
        let calls = fake.driver.calls();
        assert_eq!(fake.allocate(want(size - size / 100)), first);
        assert_eq!(fake.find(first).size, size - size / 100);
        fake.free(first).unwrap();
        assert_eq!(fake.driver.calls(), calls);
    }
}

#[test]
fn a_block_returns_once_every_queue_has_passed_its_free_even_if_they_stay_busy() {
    let fake = Driver::new(usize::MAX).context(1 << 30);
    let mut queues = [(); 2].map(|()| Progress::new(fake.pool.gauges.lease()));
    let block = fake.allocate(want(KIB));
    let before = queues.each_mut().map(Progress::submit);
    fake.free(block).unwrap();
    for (queue, ticket) in queues.iter_mut().zip(before) {
        assert_ne!(fake.allocate(want(KIB)), block);
        queue.submit();
        queue.reached(ticket);
    }
    assert_eq!(fake.allocate(want(KIB)), block);
}

#[test]
fn work_whose_end_nobody_has_seen_holds_back_only_a_few_blocks() {
    let fake = Driver::new(usize::MAX).context(1 << 30);
    let gauge = fake.queue();
    for number in 1..10_000 {
        let block = fake.allocate(want(KIB));
        gauge.submit(number);
        fake.free(block).unwrap();
        fake.end_work(&gauge, number);
    }
    assert!(fake.driver.allocations() <= WORTH_A_LOOK / (4 * KIB));
}

#[test]
fn a_queue_that_never_moves_keeps_no_more_than_the_limit_waiting() {
    let fake = Driver::new(usize::MAX).context(8 * MIB);
    fake.queue().submit(1);
    (0..100).for_each(|_| fake.free(fake.allocate(want(MIB))).unwrap());
    assert_eq!((fake.driver.bytes(), fake.driver.frees_in_use()), (8 * MIB, 92));
}

#[test]
fn a_block_that_the_driver_would_free_under_its_work_waits_beyond_the_limit() {
    let fake = Driver::new(usize::MAX).context(2 * MIB);
    let (gauge, blocks) = (fake.queue(), [(); 7].map(|()| fake.allocate(want(MIB))));
    fake.trusts_frees.store(false, Relaxed);
    fake.is_held_up.store(true, Relaxed);
    gauge.submit(1);
    blocks.iter().for_each(|block| fake.free(*block).unwrap());
    assert_eq!((fake.driver.bytes(), fake.find(blocks[4])), (7 * MIB, Allocation::NONE));
    assert_eq!(fake.waits.load(Relaxed), 1);
    fake.end_work(&gauge, 1);
    fake.allocate(want(KIB));
    assert_eq!((fake.driver.bytes(), fake.driver.frees_in_use()), (2 * MIB + KIB, 0));
}

#[test]
fn a_loop_that_runs_ahead_of_slow_work_keeps_no_more_than_twice_the_limit() {
    let fake = Driver::new(usize::MAX).context(2 * MIB);
    let gauge = fake.queue();
    fake.trusts_frees.store(false, Relaxed);
    for number in 1..50 {
        let block = fake.allocate(want(MIB));
        gauge.submit(number);
        *lock(&fake.slow) = Some(gauge.clone());
        fake.free(block).unwrap();
        assert!(fake.driver.bytes() <= 4 * MIB, "after {number} rounds");
    }
}

#[test]
fn a_full_device_gets_no_blocking_free_behind_work_that_is_held_up() {
    let fake = Driver::new(MIB).context(1 << 30);
    let block = fake.allocate(want(MIB));
    fake.queue().submit(1);
    fake.free(block).unwrap();
    fake.is_held_up.store(true, Relaxed);
    let error = fake.try_allocate(want(MIB)).unwrap_err();
    assert_eq!((error.code(), fake.driver.frees_in_use()), (Code::OUT_OF_DEVICE_MEMORY, 0));
}

#[test]
fn an_applications_pool_reaches_the_devices_limit_for_one_allocation() {
    let fake = Driver::new(usize::MAX).context(1 << 30);
    let block = fake.allocate(in_pool(8, LARGEST, MIB));
    assert_eq!((fake.find(block + LARGEST - 1).pool, fake.driver.bytes()), (8, LARGEST));
    fake.free(block).unwrap();
    let error = fake.try_allocate(in_pool(8, LARGEST + 1, MIB)).unwrap_err();
    assert_eq!((error.code(), fake.driver.bytes()), (Code::INVALID_USM_SIZE, 0));
}

#[test]
fn the_oldest_blocks_of_any_context_make_way_for_new_ones() {
    let driver = Driver::new(usize::MAX);
    let (idle, busy) = (driver.context(8 * MIB), driver.context(8 * MIB));
    let old = [(); 8].map(|()| idle.allocate(want(MIB)));
    old.into_iter().for_each(|block| idle.free(block).unwrap());
    let new = [(); 3].map(|()| busy.allocate(want(2 * MIB)));
    new.into_iter().for_each(|block| busy.free(block).unwrap());
    assert!(driver.bytes() <= 8 * MIB && new.iter().all(|block| driver.has(*block)));
}

#[test]
fn a_full_device_gets_back_idle_blocks_first_and_then_those_in_use_of_any_context() {
    let driver = Driver::new(4 * MIB + KIB);
    let (other, fake) = (driver.context(1 << 30), driver.context(1 << 30));
    let [tiny, idle, used] = [KIB, MIB, 2 * MIB].map(|size| other.allocate(want(size)));
    [tiny, idle].into_iter().for_each(|block| other.free(block).unwrap());
    other.queue().submit(1);
    other.free(used).unwrap();
    fake.allocate(want(2 * MIB));
    assert_eq!((driver.bytes(), driver.frees_in_use()), (4 * MIB, 0));
    // Its size class is more than there is.
    fake.allocate(want(2 * MIB + KIB));
    assert_eq!(driver.frees_in_use(), 1);
    assert_eq!(fake.try_allocate(want(1)).unwrap_err().code(), Code::OUT_OF_DEVICE_MEMORY);
}

#[test]
fn a_pool_that_is_off_asks_for_exact_sizes_and_lets_the_driver_wait() {
    let driver = Driver::new(usize::MAX);
    let (never_on, shared) = (driver.context(0), driver.context(1 << 30));
    [100, MIB].into_iter().for_each(|size| shared.free(shared.allocate(want(size))).unwrap());
    shared.pool.switch_off(&**shared);
    for fake in [never_on, shared] {
        let (block, frees) = (fake.allocate(want(1001)), driver.frees_in_use());
        assert_eq!(driver.bytes(), 1001);
        fake.free(block).unwrap();
        assert_eq!((driver.bytes(), driver.frees_in_use()), (0, frees + 1));
    }
}

#[test]
fn a_block_with_a_property_of_its_own_goes_back_once_the_queues_have_passed_it() {
    let fake = Driver::new(usize::MAX).context(1 << 30);
    let (gauge, block) = (fake.queue(), fake.allocate(want(KIB)));
    fake.pool.keep_from_reuse(block + 5);
    gauge.submit(1);
    fake.free(block).unwrap();
    fake.allocate(want(KIB));
    assert_eq!(fake.driver.allocations(), 2);
    fake.end_work(&gauge, 1);
    fake.allocate(want(KIB));
    assert_eq!((fake.driver.allocations(), fake.driver.frees_in_use()), (2, 0));
}

#[test]
fn memory_that_the_driver_has_not_aligned_is_freed_and_refused() {
    let fake = Driver::new(usize::MAX).context(1 << 30);
    let error = fake.try_allocate(Want { align: 4096, ..want(KIB) }).unwrap_err();
    assert_eq!((error.code(), fake.driver.allocations()), (Code::INVALID_VALUE, 0));
    assert_eq!(fake.allocate(Want { align: 1 << 20, ..in_pool(8, KIB, 1) }) % (1 << 20), 0);
}

#[test]
fn native_code_may_free_our_memory_and_we_its() {
    let fake = Driver::new(usize::MAX).context(1 << 30);
    fake.pool.expose();
    let ours = fake.allocate(want(4 * KIB));
    fake.driver.free(ours, false);
    assert_eq!(fake.driver.allocate(64).unwrap(), ours);
    assert_eq!(fake.pool.find(&**fake, ours + 1), None);
    fake.free(ours).unwrap();
    assert_eq!(fake.driver.allocations(), 0);

    fake.driver.free(fake.allocate(want(4 * KIB)), false);
    assert_eq!(fake.allocate(want(4000)), ours);
    assert_eq!(fake.find(ours + 1).size, 4000);
    let driver = fake.driver;
    drop(fake);
    assert!(driver.has(ours), "native code has the context, and may still use it");
}

#[test]
fn an_applications_pool_takes_whole_slabs_and_gives_them_back_at_its_end() {
    let fake = Driver::new(usize::MAX).context(1 << 30);
    let blocks = [(); 100].map(|()| fake.allocate(in_pool(8, KIB, MIB)));
    assert_eq!((fake.driver.allocations(), fake.driver.bytes()), (1, MIB + 4 * KIB));
    blocks[1..].iter().for_each(|block| fake.free(*block).unwrap());
    fake.pool.end_pool(&**fake, 8);
    assert_eq!((fake.find(blocks[0]).size, fake.find(blocks[0]).pool), (KIB, 0));
    assert_eq!(fake.find(blocks[1]), Allocation::NONE);
    assert_eq!(fake.free(fake.driver.first()).unwrap_err().code(), Code::INVALID_MEM_OBJECT);
    assert!(fake.pool.disown(blocks[0]).is_err());
    fake.free(blocks[0]).unwrap();
    assert_eq!(fake.driver.allocations(), 0);
}

#[test]
fn a_slab_that_is_too_large_for_the_device_gives_way_to_a_small_one() {
    let fake = Driver::new(MIB).context(1 << 30);
    fake.allocate(in_pool(8, KIB, usize::MAX));
    assert_eq!(fake.driver.bytes(), 8 * KIB);
    assert!(fake.try_allocate(in_pool(8, usize::MAX, 1)).is_err());
}

#[test]
fn threads_that_free_each_others_blocks_never_hold_the_same_one() {
    let fake: ur_api::Ref<Fake> = Driver::new(usize::MAX).context(16 * MIB);
    let held = Mutex::new(std::collections::BTreeSet::new());
    let work = |thread: usize| {
        for round in 0..2000 {
            let size = 1 << ((thread + round) % 23);
            let block = fake.allocate(want(size));
            assert_eq!(fake.find(block + size - 1).base, block);
            let mut held = lock(&held);
            assert!(held.insert(block));
            let freed = (held.len() > 20).then(|| held.pop_first()).flatten();
            drop(held);
            freed.inspect(|block| fake.free(*block).unwrap());
        }
    };
    std::thread::scope(|scope| (0..4).for_each(|thread| _ = scope.spawn(move || work(thread))));
    let driver = fake.driver;
    drop(fake);
    assert_eq!((driver.allocations(), driver.budget.kept()), (0, 0));
}
