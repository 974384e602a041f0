//! A queue that native code has too: its handle in both directions, and native commands.

use super::chain::Signals;
use super::lanes::Route;
use super::{Queue, lane_kind};
use crate::driver::{ZeList, ZeQueue};
use crate::lane::{Lane, Slot};
use crate::mem::Access;
use crate::{Context, Device, Event, LevelZero, Mem};
use std::sync::Arc;
use ur_api::adapter::{Native, NativeCommands, Order};
use ur_api::sys::QueueFlags;
use ur_api::{Object, Ref, Result, lock};
use ze_sys::*;

/// What `ur_queue_native_desc_t` says of a native handle.
const COMMAND_QUEUE: i32 = 0;
const IMMEDIATE_LIST: i32 = 1;

impl Queue {
    pub(super) fn export(&self) -> Result<(usize, Option<i32>)> {
        self.context.note_native_work();
        if let Some(queue) = &self.imported {
            return Ok((queue.raw().0 as usize, Some(COMMAND_QUEUE)));
        }
        let (mut lanes, mut after) = (self.lanes.lock(), Signals::new());
        if !lanes.is_shared() {
            let first = lanes.choose(&self.context, &self.device, Route::Join, &mut after)?;
            first.append(&after, false, Slot::barrier)?;
            lanes.note_taken();
        }
        Ok((lanes.share()?.0 as usize, Some(IMMEDIATE_LIST)))
    }

    /// # Safety
    /// As for [`ur_api::adapter::Queue::import`].
    pub(super) unsafe fn around(
        native: Native,
        context: &Object<Context>,
        device: Option<&Object<Device>>,
        flags: Option<QueueFlags>,
        native_data: Option<i32>,
    ) -> Result<Ref<Self>> {
        let (flags, list) = (
            flags.unwrap_or(QueueFlags::empty()),
            ze_command_list_handle_t(native.handle as *mut _),
        );
        // Without a word on it, the handle is what `export` gives.
        let is_list = native_data != Some(COMMAND_QUEUE);
        let device = match device {
            Some(device) => device.share(),
            None if is_list && context.devices.len() > 1 => {
                context.device(ask!(zeCommandListGetDeviceHandle(list))?)?
            }
            None => context.devices[0].clone(),
        };
        context.home_of(&device)?;
        context.note_native_work();
        let kind = lane_kind(&device, flags);
        if !is_list {
            let first = context.lane(kind)?;
            // SAFETY: the caller's promise.
            return Ok(Self::new(
                first,
                Some(unsafe { ZeQueue::import(native) }),
                context,
                device,
                flags,
            ));
        }
        let mut lanes = lock(&context.lanes);
        // One list must have one lock. A list does not tell whether it is in order.
        let first = match lanes
            .iter()
            .find(|lane| lane.list() == list && lane.is_shared() && Arc::strong_count(lane) > 1)
        {
            Some(ours) if !native.owned && (ours.kind.timestamps || !kind.timestamps) => {
                ours.clone()
            }
            // SAFETY: the caller's promise.
            _ => lanes
                .push_mut(Lane::new(context, unsafe { ZeList::import(native) }, kind, false))
                .clone(),
        };
        first.share()?;
        Ok(Self::new(first, None, context, device, flags))
    }
}

/// Native code finds all earlier work on the list that it is given, so any lane may take the wait.
impl NativeCommands<LevelZero> for Queue {
    fn native_command(
        this: &Object<Self>,
        mems: &[&Object<Mem>],
        order: &Order<LevelZero>,
        enqueue: impl FnOnce() -> Result<()>,
    ) -> Result<Option<Ref<Event>>> {
        let profiles = order.wants_event && this.flags.contains(QueueFlags::PROFILING_ENABLE);
        let is_beside = this.imported.is_some();
        let (mut first, mut queued) = (None, None);
        if profiles || is_beside || !order.after.is_empty() || !mems.is_empty() {
            let route = if is_beside { Route::Join } else { Route::Compute };
            let opening = Order { wants_event: profiles, blocking: is_beside, ..*order };
            let held = this.context.hold_buffers();
            let opened = this.submit(route, &opening, |chain| {
                mems.iter().try_for_each(|mem| mem.locate(chain, Access::Write).map(drop))?;
                chain.last(Slot::barrier)
            })?;
            drop(held);
            // Only the host can order an imported command queue after our lanes.
            if let Some(last) = opened.0.last.filter(|_| is_beside) {
                last.wait()?;
            }
            (first, queued) = (opened.0.first, opened.1);
        }
        enqueue()?;
        // A list that is not in order needs the barrier anyway, or the next native work overtakes.
        if is_beside && !order.wants_event {
            return Ok(None);
        }
        let closing = Order { after: &[], ..*order };
        let (mut ends, _) =
            this.submit(Route::Join, &closing, |chain| chain.last(Slot::barrier))?;
        ends.first = first;
        Self::conclude(this, order, (ends, queued))
    }
}
