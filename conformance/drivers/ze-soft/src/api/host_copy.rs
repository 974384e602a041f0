//! Copies in which the calling thread takes part, as it does on some of Intel's drivers.

use super::prelude::*;
use super::{append, mapping_at, memory_type};

/// The kind of a copy's source and that of its target.
type Direction = [ze_memory_type_t; 2];

/// The most bytes that the CPU copies.
fn cpu_limit(direction: Direction, has_waits: bool) -> usize {
    match direction {
        [ZE_MEMORY_TYPE_UNKNOWN, ZE_MEMORY_TYPE_DEVICE] => 4 << 20,
        [ZE_MEMORY_TYPE_DEVICE, ZE_MEMORY_TYPE_UNKNOWN] => 1 << 10,
        [ZE_MEMORY_TYPE_HOST, ZE_MEMORY_TYPE_DEVICE] if !has_waits => 50 << 10,
        [ZE_MEMORY_TYPE_DEVICE, ZE_MEMORY_TYPE_HOST] if !has_waits => 128,
        _ => 0,
    }
}

/// Appends `copy`, which moves `size` bytes from `source` to `target`.
pub fn append_copy(
    list: &Ref<CommandList>,
    (target, source, size): (Address, Address, usize),
    mut copy: Command,
) -> Result {
    let facts = list.device.facts();
    let takes_part = facts.cpu_copies || facts.staged_copies;
    if !takes_part || !list.is_immediate() || !config().work || size == 0 {
        return append(list, copy);
    }
    let kind =
        |side| mapping_at(&list.context, side).map_or_else(|| memory_type(side), |it| it.kind);
    let (direction, has_waits) = ([source, target].map(kind), !copy.events.waits.is_empty());
    if facts.cpu_copies && size <= cpu_limit(direction, has_waits) {
        return copy_on_cpu(list, &copy);
    }
    let is_ordinary = direction.map(|kind| kind == ZE_MEMORY_TYPE_UNKNOWN);
    match is_ordinary.map(|it| it && facts.staged_copies && !has_waits) {
        [true, false] => {
            // SAFETY: the caller's range is valid from the call until the command has run.
            let staged =
                unsafe { std::slice::from_raw_parts(source.0 as *const u8, size) }.to_vec();
            copy.action = Some(Arc::new(move || {
                // SAFETY: likewise.
                unsafe { std::ptr::copy(staged.as_ptr(), target.0 as *mut u8, size) };
                Ok(())
            }));
            append(list, copy)
        }
        [false, true] => append(list, copy).and_then(|()| list.submission()?.wait(u64::MAX)),
        _ => append(list, copy),
    }
}

fn copy_on_cpu(list: &Ref<CommandList>, copy: &Command) -> Result {
    list.check_events(copy)?;
    let _exclusive = list.exclusive()?;
    copy.events.waits.iter().try_for_each(|event| event.synchronize(u64::MAX))?;
    list.submission()?.wait(u64::MAX)?;
    copy.action.iter().try_for_each(|action| action())?;
    copy.events.signal.iter().for_each(|event| engine::signal_from_host(&event.arm(list)));
    Ok(())
}
