//! Blocks that are freed while work is queued.

use super::*;
use crate::usm::pending::WORTH_A_POLL;
use std::sync::atomic::Ordering::Relaxed;

#[test]
fn a_block_returns_once_every_queue_has_passed_its_free_even_if_they_stay_busy() {
    let fake = Driver::new(usize::MAX).context(1 << 30);
    let (queues, block) = ([(); 2].map(|()| fake.queue()), fake.allocate(want(KIB)));
    let before = queues.each_ref().map(|queue| queue.submit(&[]));
    fake.free(block).unwrap();
    for (queue, index) in queues.iter().zip(before) {
        assert_ne!(fake.allocate(want(KIB)), block);
        queue.submit(&[]);
        queue.timeline.reach(index);
    }
    assert_eq!(fake.allocate(want(KIB)), block);
}

#[test]
fn work_whose_end_nobody_has_seen_holds_back_only_a_few_blocks() {
    let fake = Driver::new(usize::MAX).context(1 << 30);
    let queue = fake.queue();
    for _ in 0..10_000 {
        let (block, index) = (fake.allocate(want(KIB)), queue.submit(&[]));
        fake.free(block).unwrap();
        queue.end(index);
    }
    assert!(fake.driver.allocations() <= WORTH_A_POLL / (4 * KIB));
}

#[test]
fn no_limit_and_no_time_frees_a_block_under_work_and_no_free_waits_for_that() {
    for limit in [0, 2 * MIB] {
        let fake = Driver::new(usize::MAX).context(limit);
        let (queue, blocks) = (fake.queue(), [(); 7].map(|()| fake.allocate(want(MIB))));
        let index = queue.submit(&[]);
        blocks.iter().for_each(|block| fake.free(*block).unwrap());
        fake.driver.let_time_pass();
        assert_eq!((fake.driver.bytes(), fake.find(blocks[4])), (7 * MIB, Allocation::NONE));
        assert_eq!(queue.device.waits.load(Relaxed), 0);
        queue.end(index);
        fake.driver.let_time_pass();
        assert_eq!(fake.driver.bytes(), 0);
    }
}

#[test]
fn only_at_the_limit_a_block_does_not_wait_for_an_endless_kernel_that_is_older() {
    for in_order in [true, false] {
        let fake = Driver::new(usize::MAX).context_within(Limits::new(None, 200 << 20, u64::MAX));
        let (slow, older) = (Queue::new(&fake.pool.tracker, in_order), fake.allocate(want(MIB)));
        let quick = if in_order { fake.queue() } else { slow.clone() };
        slow.submit(&[]);
        fake.free(older).unwrap();
        for round in 0..200 {
            let block = fake.allocate(want(MIB));
            assert!(round >= 100 || fake.driver.allocations() == round + 2);
            quick.submit(&[block]);
            fake.free(block).unwrap();
            assert!(block != older && fake.driver.bytes() <= 102 * MIB);
        }
    }
}

#[test]
fn a_loop_that_runs_ahead_of_slow_work_is_held_back_at_the_limit() {
    let fake = Driver::new(usize::MAX).context_within(Limits::new(None, 8 << 20, u64::MAX));
    let (queue, is_over) = (fake.queue(), AtomicBool::new(false));
    let most = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Relaxed) {
                std::thread::sleep(std::time::Duration::from_millis(20));
                queue.end(queue.timeline.submitted());
            }
        });
        let round = |_| {
            let block = fake.allocate(want(MIB));
            queue.submit(&[]);
            fake.free(block).unwrap();
            fake.pool.pending.bytes()
        };
        let most = (0..50).map(round).max();
        is_over.store(true, Relaxed);
        most
    });
    assert!(most <= Some(5 * MIB), "{most:?}");
}

#[test]
fn a_full_device_gets_back_idle_blocks_first_and_then_waits_for_those_of_any_context() {
    let driver = Driver::new(4 * MIB + KIB);
    let (other, fake) = (driver.context(1 << 30), driver.context(1 << 30));
    let [tiny, idle, used] = [KIB, MIB, 2 * MIB].map(|size| other.allocate(want(size)));
    [tiny, idle].into_iter().for_each(|block| other.free(block).unwrap());
    let queue = other.queue();
    let index = queue.submit(&[]);
    other.free(used).unwrap();
    fake.allocate(want(2 * MIB));
    assert!(driver.bytes() == 4 * MIB && driver.has(used));
    std::thread::scope(|scope| {
        // Its size class is more than there is.
        let allocating = scope.spawn(|| fake.allocate(want(2 * MIB + KIB)));
        std::thread::sleep(std::time::Duration::from_millis(50));
        assert!(!allocating.is_finished());
        queue.end(index);
    });
    assert_eq!(fake.try_allocate(want(1)).unwrap_err().code(), Code::OUT_OF_DEVICE_MEMORY);
}

#[test]
fn a_block_with_a_property_of_its_own_goes_back_once_the_queues_have_passed_it() {
    let fake = Driver::new(usize::MAX).context(1 << 30);
    let (queue, block) = (fake.queue(), fake.allocate(want(KIB)));
    fake.pool.keep_from_reuse(block + 5);
    queue.submit(&[]);
    fake.free(block).unwrap();
    fake.allocate(want(KIB));
    assert_eq!(fake.driver.allocations(), 2);
    queue.finish();
    fake.allocate(want(KIB));
    assert_eq!(fake.driver.allocations(), 2);
}

#[test]
fn blocks_are_used_again_once_native_codes_work_has_passed_them() {
    let fake = Driver::new(usize::MAX).context(1 << 30);
    let native = Queue::new(&Arc::default(), true);
    fake.pool.tracker.expose(NativeUse::Watched, Arc::<Queue>::downgrade(&native));
    let (block, index) = (fake.allocate(want(MIB)), native.submit(&[]));
    fake.free(block).unwrap();
    assert_ne!(fake.allocate(want(MIB)), block);
    native.end(index);
    assert_eq!(fake.allocate(want(MIB)), block);
}
