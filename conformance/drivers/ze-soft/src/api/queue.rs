//! Command queues and fences.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::EngineGroup;
use super::prelude::*;
use crate::cache;
use crate::engine::{Job, Ring, Signal, StreamId};
use crate::objects::Hold;

/// The way into the engine that a queue or an immediate list has.
pub struct Submission {
    pub device: Ref<Device>,
    pub ordinal: u32,
    pub index: u32,
    synchronous: bool,
    stream: StreamId,
}

impl Submission {
    pub fn new(
        context: &Context,
        device: &Ref<Device>,
        desc: &ze_command_queue_desc_t,
    ) -> Result<Self> {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        check_range("queue flags", desc.flags, 0x7)?;
        check_range("a queue mode", desc.mode.0, ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS.0)?;
        check_range(
            "a queue priority",
            desc.priority.0,
            ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH.0,
        )?;
        let (ordinal, index) = (desc.ordinal, desc.index);
        let queues = engine_group(context, device, ordinal)?.queues;
        demand!(
            index < queues,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "a group of {queues} queues has no index {index}"
        );
        // High priority has no ring of its own on Intel's chips.
        let is_low_priority = desc.priority == ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_LOW;
        let stream = StreamId {
            device: device.address().addr(),
            number: NEXT.fetch_add(1, SeqCst),
            ring: device.facts().shared_rings.then_some(Ring { ordinal, index, is_low_priority }),
        };
        Ok(Self {
            device: device.clone(),
            ordinal,
            index,
            synchronous: desc.mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS,
            stream,
        })
    }

    pub fn submit(&self, jobs: impl IntoIterator<Item = Job>) -> Result {
        crate::old_race::submitting(|| engine::submit(self.stream, jobs))?;
        if self.synchronous { self.wait(u64::MAX) } else { Ok(()) }
    }

    pub fn wait(&self, timeout: u64) -> Result {
        engine::wait_for(|stream| stream == self.stream, timeout)
            .map(|()| cache::flush(self.device.card_index))
    }
}

pub fn engine_group(context: &Context, device: &Device, ordinal: u32) -> Result<EngineGroup> {
    context.check_has(device)?;
    let group = device.engine_groups().get(ordinal as usize).copied();
    group.ok_or_else(|| {
        violation!(ZE_RESULT_ERROR_INVALID_ARGUMENT, "the device has no queue group {ordinal}")
    })
}

pub struct CommandQueue {
    context: Parent<Context>,
    submission: Submission,
}

object!(CommandQueue, ze_command_queue_handle_t, "command_queue");

pub struct Fence {
    queue: Parent<CommandQueue>,
    signal: Arc<Signal>,
}

object!(Fence, ze_fence_handle_t, "fence");

pub fn zeCommandQueueCreate(
    context: Ref<Context>,
    device: Ref<Device>,
    desc: Desc<ze_command_queue_desc_t>,
    queue: &mut ze_command_queue_handle_t,
) -> Result {
    let submission = Submission::new(&context, &device, &desc)?;
    give(
        queue,
        objects::create(CommandQueue { context: Parent::new(context), submission }).handle(),
    )
}

pub fn zeCommandQueueDestroy(queue: Ref<CommandQueue>) -> Result {
    queue.destroy().map(|()| queue.context.release())
}

pub fn zeCommandQueueExecuteCommandLists(
    queue: Ref<CommandQueue>,
    count: u32,
    lists: Array<ze_command_list_handle_t>,
    fence: Option<Ref<Fence>>,
) -> Result {
    let flushes = Some(queue.submission.device.card_index);
    let mut end = Job { order: Order::Barrier, flushes, ..Job::default() };
    if let Some(fence) = fence {
        demand!(
            fence.queue.is(&queue),
            ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT,
            "the fence belongs to another queue"
        );
        fence.check_idle()?;
        end.signal = Some(fence.signal.clone());
        end.holds.push(Hold::new(fence));
    }
    let lists = lists.objects(count)?;
    let mut jobs = super::jobs_of(&lists, &queue.context, &queue.submission)?();
    jobs.iter_mut().for_each(|job| job.holds.push(Hold::new(queue.clone())));
    queue.submission.submit(jobs.into_iter().chain([end]))
}

pub fn zeCommandQueueSynchronize(queue: Ref<CommandQueue>, timeout: u64) -> Result {
    queue.submission.wait(timeout)
}

pub fn zeCommandQueueGetOrdinal(queue: Ref<CommandQueue>, ordinal: &mut u32) -> Result {
    give(ordinal, queue.submission.ordinal)
}

pub fn zeCommandQueueGetIndex(queue: Ref<CommandQueue>, index: &mut u32) -> Result {
    give(index, queue.submission.index)
}

pub fn zeFenceCreate(
    queue: Ref<CommandQueue>,
    desc: Desc<ze_fence_desc_t>,
    fence: &mut ze_fence_handle_t,
) -> Result {
    check_range("fence flags", desc.flags, ZE_FENCE_FLAG_SIGNALED)?;
    give(
        fence,
        objects::create(Fence { queue: Parent::new(queue), signal: Signal::new(desc.flags != 0) })
            .handle(),
    )
}

pub fn zeFenceDestroy(fence: Ref<Fence>) -> Result {
    fence.destroy().map(|()| fence.queue.release())
}

pub fn zeFenceHostSynchronize(fence: Ref<Fence>, timeout: u64) -> Result {
    engine::wait(timeout, || fence.signal.is_set())
}

pub fn zeFenceQueryStatus(fence: Ref<Fence>) -> Result {
    zeFenceHostSynchronize(fence, 0)
}

pub fn zeFenceReset(fence: Ref<Fence>) -> Result {
    fence.check_idle().map(|()| fence.signal.reset())
}
