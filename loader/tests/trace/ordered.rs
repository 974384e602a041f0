//! Allocations in queue order.

use crate::raw::{Filler, context, made};
use crate::*;
use rur::core::entry::*;
use std::ptr::{null, null_mut};
use ur_api::sys::{Code, QueueFlags, UsmPoolHandle};

#[test]
fn an_allocation_and_its_free_are_on_the_queues_track_and_in_the_count_of_memory() {
    // SAFETY: the handles are live, and the outputs given.
    let trace = Run::idle(|| unsafe {
        let (queue, pool) =
            (Filler::new(context(), QueueFlags::empty()).queue, UsmPoolHandle::NULL);
        let memory = made(|out| {
            urEnqueueUSMDeviceAllocExp(queue, pool, 100, null(), 0, null(), out, null_mut())
        });
        let freed = urEnqueueUSMFreeExp(queue, pool, memory, 0, null(), null_mut());
        assert_eq!([freed, urQueueFinish(queue)], [Code::SUCCESS; 2]);
    })
    .trace();
    let [allocate, free] = ["allocate", "free"].map(|name| trace.all("name", name)[0]);
    assert!(allocate["tid"] == free["tid"] && allocate["ts"].as_f64() <= free["ts"].as_f64());
    let in_use =
        Vec::from_iter(trace.all("name", "memory").iter().map(|it| it["args"]["device"].clone()));
    assert_eq!(in_use[in_use.len() - 2..], [100, 0]);
}
