//! Recordings, and regular command lists.

use super::chain::{Needs, Signals};
use super::{Chain, Queue, Route};
use crate::command_list::{CommandList, ListKind};
use crate::driver::{Append, EventKind, SideQueue, ZeCommandList};
use crate::quirks::Quirk;
use crate::{Context, Device, Event, Kernel, LevelZero};
use rur_adapter_common::fill::shortest_pattern;
use rur_adapter_common::recording::{DriverList, Listed, Recorder, Snapshot, Target};
use rur_adapter_common::usm::addresses_of;
use std::sync::Arc;
use ur_api::adapter::{Order, Work};
use ur_api::sys::QueueFlags;
use ur_api::{Object, Ref, Result, ensure};
use ze_sys::*;

pub struct RegularList {
    parts: Arc<Parts>,
    /// The USM that its commands name.
    addresses: Vec<usize>,
    context: Ref<Context>,
    device: Ref<Device>,
}

/// What a run uses, and so must be retired.
struct Parts {
    /// For a driver whose immediate lists take no regular ones. Its end waits for the list.
    side: Option<SideQueue>,
    list: Arc<CommandList>,
}

impl Recorder for LevelZero {
    type List = RegularList;

    fn check_device(context: &Context, device: &Device) -> Result<()> {
        context.home_of(device).map(drop)
    }

    #[inline]
    fn target(queue: &Queue) -> Target<'_, Self> {
        Target {
            context: &queue.context,
            in_order: !queue.flags.contains(QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE),
            profiles: queue.flags.contains(QueueFlags::PROFILING_ENABLE),
        }
    }

    fn snapshot(kernel: &Kernel) -> Snapshot<'_, Self> {
        kernel.snapshot()
    }

    fn copy(kernel: &Kernel) -> Result<Ref<Kernel>> {
        kernel.copy()
    }

    fn start_with(last: &mut Event, first: &Event) -> Result<()> {
        last.start_with(first);
        Ok(())
    }
}

/// Whether the work needs no memory of rur's and no order among its own commands.
fn is_held(work: &Work<LevelZero>, device: &Device) -> bool {
    let is_plain = |pattern: &[u8], start: usize| {
        let length = shortest_pattern(pattern).len();
        length.is_power_of_two()
            && length <= device.properties.compute_engines.largest_pattern
            && start.is_multiple_of(length)
    };
    match work {
        Work::UsmFill { dst, pattern, .. } => is_plain(pattern, dst.addr()),
        Work::BufferFill { dst, pattern, .. } => {
            dst.buffer.fixed_address().is_some_and(|start| is_plain(pattern, start + dst.offset))
        }
        _ => matches!(
            work,
            Work::Launch { .. }
                | Work::Marker
                | Work::UsmCopy { .. }
                | Work::UsmCopy2D { .. }
                | Work::UsmPrefetch { .. }
                | Work::BufferRead { .. }
                | Work::BufferWrite { .. }
                | Work::BufferCopy { .. }
                | Work::RectRead { .. }
                | Work::RectWrite { .. }
                | Work::RectCopy { .. }
        ),
    }
}

fn appends_lists(context: &Context) -> bool {
    !context.platform().has_quirk(Quirk::NoNestedLists)
}

impl RegularList {
    fn new(context: &Object<Context>, device: &Object<Device>, in_order: bool) -> Result<Self> {
        let kind = ListKind::compute(device);
        let (side, raw) = if appends_lists(context) {
            (None, ZeCommandList::regular(context.raw(), device.raw, kind.ordinal, in_order)?)
        } else {
            let (engine, events) =
                ((kind.ordinal, kind.index), context.event_pool(EventKind::default()));
            let (side, raw) = SideQueue::with_list(context.raw(), device.raw, engine, events)?;
            (Some(side), raw)
        };
        let parts = Parts { side, list: CommandList::recording(context, raw, kind) };
        Ok(Self {
            parts: Arc::new(parts),
            addresses: Vec::new(),
            context: context.share(),
            device: device.share(),
        })
    }

    fn raw(&self) -> ze_command_list_handle_t {
        self.parts.list.raw
    }

    /// # Safety
    /// As for [`DriverList::enqueue`].
    #[allow(unsafe_code)]
    unsafe fn run(&self, append: Append) -> Result<()> {
        let parts = self.parts.clone();
        // SAFETY: the caller's promise; the list is closed, and is retired.
        unsafe {
            append.issue(move |it| match &parts.side {
                Some(side) => side.run(parts.list.raw, it),
                None => it.run_list(parts.list.raw),
            })
        }
    }
}

impl DriverList<LevelZero> for RegularList {
    #[allow(unsafe_code)]
    unsafe fn build(queue: &Object<Queue>, steps: Vec<Listed<LevelZero>>) -> Result<Option<Self>> {
        let Queue { context, device, .. } = &**queue;
        // With several homes, each run must first find out where the memory is.
        if context.homes.len() > 1 || !steps.iter().all(|(work, _)| is_held(work, device)) {
            return Ok(None);
        }
        let is_line =
            (0..).zip(&steps[1..]).all(|(previous, (_, after))| after.contains(&previous));
        let in_order = is_line
            && appends_lists(context)
            && !context.platform().has_quirk(Quirk::NoInOrderLists);
        let mut list = Self::new(context, device, in_order)?;
        let mut chain =
            Chain::new(context, device, &list.parts.list, Signals::new(), Needs::Nothing);
        // The commands between two barriers may run together.
        let mut latest_barrier = 0;
        for (position, (work, after)) in (0..).zip(steps) {
            if !in_order && after.iter().any(|earlier| *earlier >= latest_barrier) {
                chain.step(|it| it.barrier())?;
                latest_barrier = position;
            }
            list.addresses.extend(addresses_of(&work));
            // SAFETY: the caller's promise, and nothing runs yet.
            unsafe {
                match work {
                    Work::Launch { kernel, range, args } => {
                        kernel.arm(queue, range, args, |armed| {
                            list.addresses.extend(armed.pointers());
                            armed.launch(&mut chain)
                        })
                    }
                    _ => chain.record(work),
                }
            }?;
        }
        drop(chain);
        list.addresses.sort_unstable();
        list.addresses.dedup();
        list.close().map(|()| Some(list))
    }

    /// Native code's list may be of any engine.
    fn fits(&self, queue: &Queue) -> bool {
        self.device.raw == queue.device.raw && !queue.lists.lock().is_shared()
    }

    fn open(context: &Object<Context>, device: &Object<Device>) -> Result<Self> {
        Self::new(context, device, false)
    }

    fn native(&self) -> usize {
        self.raw().0 as usize
    }

    fn close(&mut self) -> Result<()> {
        self.parts.list.close(self.parts.side.as_ref().map(SideQueue::end))
    }

    /// Intel's driver patches a list for each run.
    fn may_repeat(&self) -> bool {
        false
    }

    #[allow(unsafe_code)]
    unsafe fn enqueue(
        &self,
        queue: &Object<Queue>,
        order: &Order<LevelZero>,
    ) -> Result<Option<Ref<Event>>> {
        let is_own = self.device.raw == queue.device.raw;
        ensure!(is_own, INVALID_QUEUE, "a native command is for another device than the queue's");
        let submitted = queue.submit_naming(&self.addresses, Route::Compute, order, |chain| {
            // SAFETY: the caller's promise.
            let run = |append: Append| unsafe { self.run(append) };
            if !queue.flags.contains(QueueFlags::PROFILING_ENABLE) {
                return chain.last(run);
            }
            // The times are those of barriers around it.
            chain.step(|it| it.barrier()).and_then(|()| chain.step(run))
        })?;
        Queue::conclude(queue, order, submitted)
    }
}

impl Drop for RegularList {
    fn drop(&mut self) {
        self.context.retire(self.parts.clone());
    }
}
