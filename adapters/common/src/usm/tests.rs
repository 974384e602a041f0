//! The pool over a driver that only keeps books, and checks what it is asked to do.

mod fake;
mod heap;
mod model;
mod ordered;
mod pending;

use self::fake::{Driver, Fake, LARGEST, want};
use super::*;
use crate::lock;
use crate::sync::tests::Queue;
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
fn the_pool_follows_the_programs_peak_and_a_containers_limit() {
    for (host, most) in [(u64::MAX, 3 * 200 * MIB / 2 + budget::ALLOWANCE), (440 << 20, 220 * MIB)]
    {
        let fake = Driver::new(usize::MAX).context_within(Limits::new(None, 64 << 30, host));
        for size in (10..=100).map(|size| size * MIB * 8 / 9) {
            let blocks = [(); 2].map(|()| fake.allocate(want(size)));
            assert!(fake.driver.bytes() <= most, "{} for {size}", fake.driver.bytes());
            blocks.into_iter().for_each(|block| fake.free(block).unwrap());
        }
        let calls = fake.driver.calls();
        fake.allocate(want(100 * MIB * 8 / 9));
        assert_eq!(fake.driver.calls() == calls, host == u64::MAX, "it is over half the limit");
    }
}

#[test]
fn idle_blocks_go_back_within_ten_seconds_and_busy_ones_stay() {
    use crate::sync::reaper::Chore;
    let fake = Driver::new(usize::MAX).context(1 << 30);
    [64, MIB].into_iter().for_each(|size| fake.free(fake.allocate(want(size))).unwrap());
    fake.driver.let_time_pass();
    assert!(fake.driver.allocations() == 0 && fake.driver.budget.is_done());
    let calls = fake.driver.calls();
    for _ in 0..10 * budget::TICKS_A_ROUND {
        [64, MIB].into_iter().for_each(|size| fake.free(fake.allocate(want(size))).unwrap());
        fake.driver.budget.run();
    }
    assert_eq!(fake.driver.calls(), calls + 2);
}

#[test]
fn a_pool_that_is_off_asks_for_exact_sizes_and_keeps_nothing() {
    let driver = Driver::new(usize::MAX);
    let (off, unseen) = (driver.context(0), driver.context(1 << 30));
    let native = Queue::new(&Arc::default(), true);
    unseen.pool.tracker.expose(NativeUse::Unseen, Arc::<Queue>::downgrade(&native));
    for fake in [off, unseen] {
        let block = fake.allocate(want(1001));
        assert_eq!(driver.bytes(), 1001);
        fake.free(block).unwrap();
        assert_eq!(driver.bytes(), 0);
    }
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
    let native = Queue::new(&Arc::default(), true);
    fake.pool.tracker.expose(NativeUse::Watched, Arc::<Queue>::downgrade(&native));
    let ours = fake.allocate(want(4 * KIB));
    fake.driver.free(ours);
    assert_eq!(fake.driver.allocate(64).unwrap(), ours);
    assert_eq!(fake.pool.find(ours + 1), None);
    fake.free(ours).unwrap();
    assert_eq!(fake.driver.allocations(), 0);

    fake.driver.free(fake.allocate(want(4 * KIB)));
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
    fake.pool.end_pool(8);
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
    let fake = Driver::new(usize::MAX).context(16 * MIB);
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
