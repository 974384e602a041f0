//! Commands that order other commands, and those that time them.

use super::prelude::*;
use super::{Access, Signalled, Waits, append};
use crate::clock;

pub fn zeCommandListAppendBarrier(
    list: Ref<CommandList>,
    signal: Signalled,
    count: u32,
    waits: Waits,
) -> Result {
    // With events to wait for, it waits for those alone.
    let order = if count == 0 { Order::Barrier } else { Order::BeforeLater };
    append(&list, Command::ordering(order, Events::new(signal, count, waits)?))
}

pub fn zeCommandListAppendMemoryRangesBarrier(
    list: Ref<CommandList>,
    _: u32,
    _sizes: Address,
    _ranges: Address,
    signal: Signalled,
    count: u32,
    waits: Waits,
) -> Result {
    zeCommandListAppendBarrier(list, signal, count, waits)
}

pub fn zeCommandListAppendSignalEvent(list: Ref<CommandList>, event: Ref<Event>) -> Result {
    append(&list, Command::ordering(Order::BeforeLater, Events::signalling(Some(event))))
}

pub fn zeCommandListAppendWaitOnEvents(list: Ref<CommandList>, count: u32, waits: Waits) -> Result {
    append(&list, Command::ordering(Order::BeforeLater, Events::new(None, count, waits)?))
}

pub fn zeCommandListAppendEventReset(list: Ref<CommandList>, event: Ref<Event>) -> Result {
    event.check_settable()?;
    append(&list, Command { order: Order::BeforeLater, reset: Some(event), ..Command::default() })
}

pub fn zeCommandListAppendWriteGlobalTimestamp(
    list: Ref<CommandList>,
    target: Address,
    signal: Signalled,
    count: u32,
    waits: Waits,
) -> Result {
    let uses = list.memory(target, size_of::<u64>(), Access::Write)?;
    let write = Command::work(Events::new(signal, count, waits)?, uses, move || {
        // SAFETY: the caller keeps the target valid until the command has run.
        unsafe { (target.0 as *mut u64).write_unaligned(clock::global_timestamp()) };
        Ok(())
    });
    append(&list, Command { order: Order::BeforeLater, ..write })
}

pub fn zeCommandListAppendQueryKernelTimestamps(
    list: Ref<CommandList>,
    event_count: u32,
    events: Waits,
    target: Address,
    offsets: Array<usize>,
    signal: Signalled,
    count: u32,
    waits: Waits,
) -> Result {
    const SIZE: usize = size_of::<ze_kernel_timestamp_result_t>();
    let events: Vec<Ref<Event>> = events.objects(event_count)?;
    let offsets = if offsets.is_null() {
        (0..events.len()).map(|index| index * SIZE).collect()
    } else {
        offsets.read(events.len())?
    };
    let mut uses = Vec::new();
    for (event, offset) in events.iter().zip(&offsets) {
        event.check_has_timestamps()?;
        uses.extend(list.memory(Address(target.0 + offset), SIZE, Access::Write)?);
        uses.push(event.clone());
    }
    append(
        &list,
        Command::work(Events::new(signal, count, waits)?, uses, move || {
            for (event, offset) in events.iter().zip(&offsets) {
                let result = super::timestamp_result(&event.current());
                // SAFETY: the caller keeps the target valid until the command has run.
                unsafe {
                    ((target.0 + offset) as *mut ze_kernel_timestamp_result_t)
                        .write_unaligned(result)
                };
            }
            Ok(())
        }),
    )
}
