use super::args;
use super::buffer::pattern;
use super::outputs::{Events, Out, Reply};
use crate::adapter::{Adapter, Rows, Usm, UsmPool, UsmRequest, Work};
use crate::sys::{
    Command, EventHandle, UsmAdviceFlags, UsmAllocInfo, UsmDesc, UsmDeviceDesc, UsmHostDesc,
    UsmMigrationFlags, UsmType,
};
use crate::{Object, Result, ensure};
use std::ffi::c_void;
use std::ptr::NonNull;

/// # Safety
/// The chain of `desc` must be valid.
#[inline(always)]
unsafe fn allocate<A: Adapter>(
    context: &Object<A::Context>,
    (kind, device): (UsmType, Option<&Object<A::Device>>),
    desc: Option<&UsmDesc>,
    pool: Option<&Object<UsmPool<A>>>,
    size: usize,
) -> Result<*mut c_void> {
    if let Some(pool) = pool {
        ensure!(pool.context.is(context), INVALID_CONTEXT, "pool is of another context");
        ensure!(pool.device.is_none(), INVALID_VALUE, "pool is for allocations in queue order");
    }
    ensure!(size > 0, INVALID_USM_SIZE, "size is zero");
    let UsmDesc { pNext: next, hints, align, .. } = desc.copied().unwrap_or_default();
    args::known(hints, "pUSMDesc->hints")?;
    let is_power = align & align.wrapping_sub(1) == 0;
    ensure!(is_power, INVALID_VALUE, "the alignment {align} is no power of two");
    // SAFETY: the caller's promise.
    let (for_host, for_device) =
        unsafe { (args::chained::<UsmHostDesc>(next), args::chained::<UsmDeviceDesc>(next)) };
    let host_flags =
        args::known(for_host.map(|it| it.flags).unwrap_or_default(), "the host flags")?;
    let device_flags = for_device.map(|it| it.flags).unwrap_or_default();
    let device_flags = args::known(device_flags, "the device flags")?;
    A::Usm::allocate(
        context,
        &UsmRequest { kind, device, size, align, host_flags, device_flags, pool },
    )
}

pub unsafe fn usm_host_alloc<A: Adapter>(
    context: &Object<A::Context>,
    desc: Option<&UsmDesc>,
    pool: Option<&Object<UsmPool<A>>>,
    size: usize,
    out: Out<*mut c_void>,
) -> Result<()> {
    // SAFETY: the ABI asks for a valid chain.
    out.set(unsafe { allocate::<A>(context, (UsmType::HOST, None), desc, pool, size) }?)
}

pub unsafe fn usm_device_alloc<A: Adapter>(
    context: &Object<A::Context>,
    device: &Object<A::Device>,
    desc: Option<&UsmDesc>,
    pool: Option<&Object<UsmPool<A>>>,
    size: usize,
    out: Out<*mut c_void>,
) -> Result<()> {
    // SAFETY: the ABI asks for a valid chain.
    out.set(unsafe { allocate::<A>(context, (UsmType::DEVICE, Some(device)), desc, pool, size) }?)
}

pub unsafe fn usm_shared_alloc<A: Adapter>(
    context: &Object<A::Context>,
    device: &Object<A::Device>,
    desc: Option<&UsmDesc>,
    pool: Option<&Object<UsmPool<A>>>,
    size: usize,
    out: Out<*mut c_void>,
) -> Result<()> {
    // SAFETY: the ABI asks for a valid chain.
    out.set(unsafe { allocate::<A>(context, (UsmType::SHARED, Some(device)), desc, pool, size) }?)
}

pub unsafe fn usm_free<A: Adapter>(
    context: &Object<A::Context>,
    memory: NonNull<c_void>,
) -> Result<()> {
    // SAFETY: the ABI allows no use after a free.
    unsafe { A::Usm::free(context, memory.as_ptr()) }
}

#[inline]
pub fn usm_get_mem_alloc_info<A: Adapter>(
    context: &Object<A::Context>,
    memory: NonNull<c_void>,
    query: UsmAllocInfo,
    reply: Reply,
) -> Result<()> {
    // libsycl asks this all the time, so it has a short way.
    if query == UsmAllocInfo::TYPE
        && let Some(kind) = A::Usm::known_type(context, memory.as_ptr())
    {
        return reply.send(query, &kind.into());
    }
    describe_allocation::<A>(context, memory, query, reply)
}

#[inline(never)]
fn describe_allocation<A: Adapter>(
    context: &Object<A::Context>,
    memory: NonNull<c_void>,
    query: UsmAllocInfo,
    reply: Reply,
) -> Result<()> {
    reply.send(query, &A::Usm::info(context, memory.as_ptr(), query)?)
}

/// Checks that `size` bytes at `first` are a range of addresses.
#[inline]
pub(super) fn span(first: NonNull<c_void>, size: usize) -> Result<*mut c_void> {
    ensure!(size > 0, INVALID_SIZE, "size is zero");
    let fits = size <= isize::MAX as usize && first.addr().checked_add(size).is_some();
    ensure!(fits, INVALID_SIZE, "there cannot be {size} bytes at {first:p}");
    Ok(first.as_ptr())
}

fn rows(first: NonNull<c_void>, pitch: usize, width: usize, height: usize) -> Result<*mut c_void> {
    ensure!(width > 0 && height > 0, INVALID_SIZE, "{height} rows of {width} bytes are empty");
    ensure!(pitch >= width, INVALID_SIZE, "a pitch of {pitch} is under the width {width}");
    span(first, pitch.saturating_mul(height - 1).saturating_add(width))
}

pub unsafe fn enqueue_usm_fill<A: Adapter>(
    queue: &Object<A::Queue>,
    dst: NonNull<c_void>,
    pattern_size: usize,
    first: NonNull<c_void>,
    size: usize,
    events: Events<A>,
) -> Result<()> {
    // SAFETY: the ABI has the pattern there, and keeps the memory valid until the work ends.
    unsafe {
        let pattern = pattern(first, pattern_size, size)?;
        let work = Work::UsmFill { dst: span(dst, size)?, pattern, size };
        events.enqueue(queue, Command::USM_FILL, false, work)
    }
}

pub unsafe fn enqueue_usm_fill_2d<A: Adapter>(
    queue: &Object<A::Queue>,
    dst: NonNull<c_void>,
    pitch: usize,
    pattern_size: usize,
    first: NonNull<c_void>,
    width: usize,
    height: usize,
    events: Events<A>,
) -> Result<()> {
    let dst = Rows { first: rows(dst, pitch, width, height)?, pitch };
    // SAFETY: the ABI has the pattern there, and keeps the memory valid until the work ends.
    unsafe {
        let pattern = pattern(first, pattern_size, width * height)?;
        let work = Work::UsmFill2D { dst, pattern, width, height };
        events.enqueue(queue, Command::USM_FILL_2D, false, work)
    }
}

pub unsafe fn enqueue_usm_memcpy<A: Adapter>(
    queue: &Object<A::Queue>,
    blocking: bool,
    dst: NonNull<c_void>,
    src: NonNull<c_void>,
    size: usize,
    events: Events<A>,
) -> Result<()> {
    let work = Work::UsmCopy { src: span(src, size)?, dst: span(dst, size)?, size };
    // SAFETY: the ABI keeps the memory valid until the work ends.
    unsafe { events.enqueue(queue, Command::USM_MEMCPY, blocking, work) }
}

pub unsafe fn enqueue_usm_memcpy_2d<A: Adapter>(
    queue: &Object<A::Queue>,
    blocking: bool,
    dst: NonNull<c_void>,
    dst_pitch: usize,
    src: NonNull<c_void>,
    src_pitch: usize,
    width: usize,
    height: usize,
    events: Events<A>,
) -> Result<()> {
    let src = Rows { first: rows(src, src_pitch, width, height)?.cast_const(), pitch: src_pitch };
    let dst = Rows { first: rows(dst, dst_pitch, width, height)?, pitch: dst_pitch };
    let work = Work::UsmCopy2D { src, dst, width, height };
    // SAFETY: the ABI keeps the memory valid until the work ends.
    unsafe { events.enqueue(queue, Command::USM_MEMCPY_2D, blocking, work) }
}

/// libsycl passes on a program's hint about no bytes, and an empty array's pointer is null.
pub(super) fn prefetch<'a, A: Adapter>(
    (memory, name): (*const c_void, &str),
    size: usize,
    flags: UsmMigrationFlags,
) -> Result<Work<'a, A>> {
    Ok(match size {
        0 => Work::Marker,
        _ => Work::UsmPrefetch { memory: span(args::non_null(memory, name)?, size)?, size, flags },
    })
}

pub(super) fn advise<'a, A: Adapter>(
    (memory, name): (*const c_void, &str),
    size: usize,
    advice: UsmAdviceFlags,
) -> Result<Work<'a, A>> {
    Ok(match size {
        0 => Work::Marker,
        _ => Work::UsmAdvise { memory: span(args::non_null(memory, name)?, size)?, size, advice },
    })
}

pub unsafe fn enqueue_usm_prefetch<A: Adapter>(
    queue: &Object<A::Queue>,
    memory: *const c_void,
    size: usize,
    flags: UsmMigrationFlags,
    events: Events<A>,
) -> Result<()> {
    let work = prefetch((memory, "pMem"), size, flags)?;
    // SAFETY: the ABI keeps the memory valid until the work ends.
    unsafe { events.enqueue(queue, Command::USM_PREFETCH, false, work) }
}

pub unsafe fn enqueue_usm_advise<A: Adapter>(
    queue: &Object<A::Queue>,
    memory: *const c_void,
    size: usize,
    advice: UsmAdviceFlags,
    out: Option<Out<EventHandle>>,
) -> Result<()> {
    let work = advise((memory, "pMem"), size, advice)?;
    // SAFETY: the ABI keeps the memory valid until the work ends.
    unsafe { Events::<A>::unordered(out).enqueue(queue, Command::USM_ADVISE, false, work) }
}
