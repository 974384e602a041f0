//! Cost grows in step with the work. At these counts a cost that grows with the square of the work
//! runs into the time limit, so no case reads a clock.

use super::host_task::{ORDERS, blocked, host_task};
use super::ordered::{NO_POOL, free, new_rig, take};
use super::*;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

const COMMANDS: usize = 4000;
const ALLOCATIONS: usize = 12_000;
const POOLS: usize = 40_000;

/// Runs `work` on a queue of each order, whose commands cannot start until it has returned.
unsafe fn on_busy_queues(t: &Rig, work: impl Fn(QueueHandle)) {
    for flags in ORDERS {
        let queue = t.new_queue(flags);
        let (_, holder) = blocked(t, *queue);
        enqueue!(urEnqueueEventsWaitWithBarrier(*queue)).ok();
        work(*queue);
        drop(holder);
        urQueueFinish(*queue).ok();
    }
}

cases!(
    #[needs(Results, Rur, NoLayers)]
    fn many_host_tasks_may_be_pending(t: &Rig) {
        // NVIDIA's driver takes cubic time in its pending user events: 4 s for 2,000 in plain OpenCL.
        let is_nvidia = info(t.platform, OfPlatform::NAME).contains("NVIDIA");
        let (runs, tasks) = (&AtomicUsize::new(0), if is_nvidia { 500 } else { COMMANDS });
        on_busy_queues(t, |queue| {
            (0..tasks)
                .for_each(|_| _ = host_task(t, queue, &[], move || _ = runs.fetch_add(1, SeqCst)));
        });
        assert_eq!(runs.load(SeqCst), ORDERS.len() * tasks);
    }

    #[needs(Results, Rur, NoLayers)]
    fn many_timestamps_may_be_pending(t: &Rig) {
        let stamps = std::cell::RefCell::new(Vec::new());
        on_busy_queues(t, |queue| {
            stamps.borrow_mut().extend((0..COMMANDS).map(|_| timestamp::stamp(t, queue, &[])));
        });
        assert!(stamps.into_inner().iter().all(|event| is_complete(**event)));
    }

    #[needs(Results, Rur, NoLayers)]
    fn a_graph_may_have_many_barriers(t: &Rig) {
        let (queue, numbers) = (t.new_queue(ORDERS[1]), t.usm(&[0u32; 2]));
        let kernel = t.kernel(c"scale");
        let graph = t.capture(*queue, || {
            for _ in 0..COMMANDS {
                for at in [0, 4] {
                    t.launch(*kernel, &[1], args![numbers.at(at), 1, 1]).on(*queue).status().ok();
                }
                enqueue!(urEnqueueEventsWaitWithBarrier(*queue)).ok();
            }
        });
        let graph = graph.instantiate();
        on_busy_queues(t, |queue| _ = graph.submit(queue));
        assert_eq!(numbers.read::<u32>(), [(ORDERS.len() * COMMANDS) as u32; 2]);
    }

    #[needs(Results, Rur, NoLayers)]
    fn many_allocations_and_frees_in_queue_order_may_be_pending(t: &Rig) {
        let t = &new_rig(t);
        on_busy_queues(t, |queue| {
            for _ in 0..ALLOCATIONS {
                free(queue, take(queue, NO_POOL, 64, &[]), &[]);
            }
        });
        assert_eq!(ordered_pools::figures(ordered_pools::default_pool(t)), [0, 0]);
    }

    #[needs(Rur, NoLayers)]
    fn many_pools_may_be_released(t: &Rig) {
        t.require(OfDevice::USM_POOL_SUPPORT);
        let t = &Rig::new(&[t.device]);
        let limits =
            UsmPoolLimitsDesc { maxPoolableSize: 64, minDriverAllocSize: 64, ..Default::default() };
        let mut desc = UsmPoolDesc { pNext: (&raw const limits).cast(), ..Default::default() };
        let used_pool = |_| {
            let pool = create(|out| urUSMPoolCreate(t.context, &mut desc, out));
            let memory =
                output(|out| urUSMDeviceAlloc(t.context, t.device, null(), *pool, 64, out));
            assert_eq!(info((t.context, memory), OfPointer::POOL), *pool);
            urUSMFree(t.context, memory).ok();
            pool
        };
        // PoCL's own free searches all its allocations.
        let is_pocl = info(t.platform, OfPlatform::NAME).contains("Portable Computing Language");
        drop(Vec::from_iter((0..if is_pocl { POOLS / 20 } else { POOLS }).map(used_pool)));
    }
);
