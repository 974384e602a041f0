//! Counts each thread's allocations on the heap, and refuses them on request.

use super::fake::{Driver, want};
use super::{KIB, MIB};
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });
thread_local!(static IS_FULL: Cell<bool> = const { Cell::new(false) });

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: passed on from the caller.
        if IS_FULL.get() { std::ptr::null_mut() } else { unsafe { System.alloc(layout) } }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: passed on from the caller.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[test]
fn warm_calls_leave_the_heap_alone_whether_queues_are_busy_or_not() {
    let fake = Driver::new(usize::MAX).context(1 << 30);
    let queues = [(); 9].map(|()| fake.queue());
    let rounds = |busy: usize| {
        let before = ALLOCATIONS.get();
        for _ in 0..20 {
            let blocks = [64, 64, 4 * KIB, MIB, MIB].map(|size| fake.allocate(want(size)));
            queues[..busy].iter().for_each(|queue| _ = queue.timeline.record(&[], None));
            blocks.iter().for_each(|block| assert_eq!(fake.find(block + 1).base, *block));
            blocks.iter().for_each(|block| fake.free(*block).unwrap());
            queues.iter().for_each(|queue| queue.finish());
        }
        ALLOCATIONS.get() - before
    };
    for busy in [0, queues.len()] {
        assert!(rounds(busy) > 0);
        assert_eq!(rounds(busy), 0);
    }
}

/// An allocation that cannot fail would end the process.
#[test]
fn a_free_needs_no_room_on_the_heap() {
    for (limit, is_busy) in [(0, false), (0, true), (MIB, false), (1 << 30, false), (1 << 30, true)]
    {
        let fake = Driver::new(usize::MAX).context(limit);
        let blocks = Vec::from_iter((1..1000).map(|size| fake.allocate(want(size * 100))));
        let queue = fake.queue();
        if is_busy {
            // The second has no fence yet.
            (0..2).for_each(|_| _ = queue.submit(&blocks[..1]));
        }
        IS_FULL.set(true);
        let freed = blocks.iter().filter(|block| fake.free(**block).is_ok()).count();
        IS_FULL.set(false);
        queue.finish();
        fake.driver.let_time_pass();
        assert_eq!((freed, fake.driver.allocations()), (blocks.len(), 0));
    }
}
