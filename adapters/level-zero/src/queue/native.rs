//! A queue that native code has too: its handle in both directions, and native commands.

use super::chain::Signals;
use super::command_lists::Route;
use super::{Queue, list_kind};
use crate::command_list::CommandList;
use crate::driver::{ZeCommandList, ZeQueue};
use crate::mem::Access;
use crate::{Context, Device, Event, LevelZero, Mem};
use std::sync::Arc;
use ur_api::adapter::{Native, NativeCommands, Order};
use ur_api::sys::QueueFlags;
use ur_api::{Object, Ref, Result, lock};

/// What `ur_queue_native_desc_t` says of a native handle.
const COMMAND_QUEUE: i32 = 0;
const IMMEDIATE_LIST: i32 = 1;

impl Queue {
    pub(super) fn export(&self) -> Result<(usize, Option<i32>)> {
        self.context.expose();
        if let Some(queue) = &self.imported {
            return Ok((queue.raw().0 as usize, Some(COMMAND_QUEUE)));
        }
        let (mut lists, mut after) = (self.lists.lock(), Signals::new());
        if !lists.is_shared() {
            let first = lists.choose(&self.context, &self.device, Route::Join, &mut after)?;
            first.append(&after, &[], false, |it| it.barrier())?;
            lists.note_taken();
        }
        Ok((lists.share()?, Some(IMMEDIATE_LIST)))
    }

    /// # Safety
    /// As for [`ur_api::adapter::Queue::import`].
    #[allow(unsafe_code)]
    pub(super) unsafe fn around(
        native: Native,
        context: &Object<Context>,
        device: Option<&Object<Device>>,
        flags: Option<QueueFlags>,
        native_data: Option<i32>,
    ) -> Result<Ref<Self>> {
        let flags = flags.unwrap_or(QueueFlags::empty());
        // Without a word on it, the handle is what `export` gives.
        let is_list = native_data != Some(COMMAND_QUEUE);
        let device = match device {
            Some(device) => device.share(),
            None if is_list && context.devices.len() > 1 => {
                // SAFETY: the caller's promise.
                context.device(unsafe { ZeCommandList::device_of(native) }?)?
            }
            None => context.devices[0].clone(),
        };
        context.home_of(&device)?;
        context.expose();
        let kind = list_kind(&device, flags);
        if !is_list {
            let first = context.command_list(kind)?;
            // SAFETY: the caller's promise.
            let queue = unsafe { ZeQueue::import(context.raw(), native) };
            return Ok(Self::new(first, Some(queue), context, device, flags));
        }
        let mut lists = lock(&context.lists);
        // One list must have one lock. A list does not tell whether it is in order.
        let first = match lists.iter().find(|list| {
            list.raw.0 as usize == native.handle && list.is_shared() && Arc::strong_count(list) > 1
        }) {
            Some(ours) if !native.owned && (ours.kind.timestamps || !kind.timestamps) => {
                ours.clone()
            }
            _ => {
                // SAFETY: the caller's promise.
                let raw = unsafe { ZeCommandList::import(context.raw(), native) };
                lists.push_mut(CommandList::new(context, raw, kind, false)).clone()
            }
        };
        first.share()?;
        Ok(Self::new(first, None, context, device, flags))
    }
}

/// Native code finds all earlier work on the list that it is given, so any of ours may take the wait.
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
                chain.last(|it| it.barrier())
            })?;
            drop(held);
            // Only the host can order an imported command queue after our lists.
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
            this.submit(Route::Join, &closing, |chain| chain.last(|it| it.barrier()))?;
        ends.first = first;
        Self::conclude(this, order, (ends, queued))
    }
}
