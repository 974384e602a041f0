//! Buffers, their commands, and what they share with images.

use super::adapter::counted;
use super::args::{self, Releasing};
use super::outputs::{Events, Out, Reply};
use crate::adapter::{Adapter, At, Context, Mem, Queue, Rect, Work};
use crate::sys::{
    BufferCreateType, BufferProperties, BufferRegion, Command, MapFlags, MemFlags, MemHandle,
    MemInfo, MemNativeProperties,
};
use crate::{Answer, Error, Object, Result, ensure, error};
use std::ffi::c_void;
use std::ptr::NonNull;

counted!(mem_retain, mem_release, A::Mem);

const ACCESS: MemFlags =
    MemFlags::READ_WRITE.union(MemFlags::READ_ONLY).union(MemFlags::WRITE_ONLY);

pub(super) fn check_mem_flags(flags: MemFlags, host: *mut c_void) -> Result<()> {
    let access = flags & ACCESS;
    ensure!(access.bits().count_ones() <= 1, INVALID_VALUE, "{access:?} contradict each other");
    let needs_host =
        flags.intersects(MemFlags::USE_HOST_POINTER | MemFlags::ALLOC_COPY_HOST_POINTER);
    ensure!(!needs_host || !host.is_null(), INVALID_HOST_PTR, "{flags:?} needs a host pointer");
    ensure!(needs_host || host.is_null(), INVALID_HOST_PTR, "{flags:?} takes no host pointer");
    Ok(())
}

/// Checks that `size` bytes at `offset` are in the buffer.
fn check_inside<A: Adapter>(buffer: &Object<A::Mem>, offset: usize, size: usize) -> Result<()> {
    ensure!(buffer.as_image().is_none(), INVALID_MEM_OBJECT, "an image is given for a buffer");
    ensure!(size > 0, INVALID_SIZE, "size is zero");
    let whole = buffer.size();
    let fits = offset.checked_add(size).is_some_and(|end| end <= whole);
    ensure!(fits, INVALID_SIZE, "{size} bytes at offset {offset} do not fit a buffer of {whole}");
    Ok(())
}

/// The place of a fill or a copy. libsycl makes a sub-buffer as long as an accessor's range, and then
/// adds the accessor's offset. So its work may go on in the rest of the whole buffer.
pub(super) fn at<A: Adapter>(
    buffer: &Object<A::Mem>,
    offset: usize,
    size: usize,
) -> Result<At<'_, A>> {
    check_inside::<A>(buffer, offset, size).map(|()| At { buffer, offset }).or_else(|error| {
        let (buffer, start, room) = A::Mem::rest_of_whole(buffer);
        let fits = size > 0 && offset.checked_add(size).is_some_and(|end| end <= room);
        let is_excused = fits && buffer.as_image().is_none() && crate::libsycl::is_calling();
        is_excused.then(|| At { buffer, offset: start + offset }).ok_or(error)
    })
}

/// Checks one side of a copy of `region`, and fills in pitches of zero. Returns its end too.
pub(super) fn rect<T>(
    memory: T,
    origin: [usize; 3],
    (row_pitch, slice_pitch): (usize, usize),
    region @ [width, height, depth]: [usize; 3],
) -> Result<(Rect<T>, usize)> {
    let too_large = || error!(INVALID_SIZE, "the region {region:?} at {origin:?} is too large");
    let row_pitch = if row_pitch == 0 { width } else { row_pitch };
    ensure!(
        row_pitch >= width,
        INVALID_SIZE,
        "a row pitch of {row_pitch} is under the width {width}"
    );
    let packed = row_pitch.checked_mul(height).ok_or_else(too_large)?;
    let slice_pitch = if slice_pitch == 0 { packed } else { slice_pitch };
    ensure!(
        slice_pitch >= packed && slice_pitch % row_pitch == 0,
        INVALID_SIZE,
        "a slice pitch of {slice_pitch} is not a whole number of at least {height} rows of {row_pitch}"
    );
    let end = || {
        let slices = origin[2].checked_add(depth - 1)?.checked_mul(slice_pitch)?;
        let rows = origin[1].checked_add(height - 1)?.checked_mul(row_pitch)?;
        slices.checked_add(rows)?.checked_add(origin[0])?.checked_add(width)
    };
    Ok((Rect { memory, origin, row_pitch, slice_pitch }, end().ok_or_else(too_large)?))
}

pub(super) fn buffer_rect<A: Adapter>(
    buffer: &Object<A::Mem>,
    origin: [usize; 3],
    pitches: (usize, usize),
    region: [usize; 3],
) -> Result<Rect<&Object<A::Mem>>> {
    let (rect, end) = rect(buffer, origin, pitches, region)?;
    let (At { buffer, offset }, [x, y, z]) = (at::<A>(buffer, 0, end)?, origin);
    Ok(Rect { memory: buffer, origin: [offset + x, y, z], ..rect })
}

/// # Safety
/// `first` must be valid for `pattern_size` bytes for `'a`.
pub(super) unsafe fn pattern<'a>(
    first: NonNull<c_void>,
    pattern_size: usize,
    size: usize,
) -> Result<&'a [u8]> {
    let divides = pattern_size > 0 && size > 0 && size.is_multiple_of(pattern_size);
    ensure!(divides, INVALID_SIZE, "a pattern of {pattern_size} bytes cannot fill {size} bytes");
    // SAFETY: the caller's promise.
    unsafe { args::bytes(first, pattern_size, "pPattern") }
}

pub unsafe fn mem_buffer_create<A: Adapter>(
    context: &Object<A::Context>,
    flags: MemFlags,
    size: usize,
    properties: Option<&BufferProperties>,
    out: Out<MemHandle>,
) -> Result<()> {
    ensure!(size > 0, INVALID_BUFFER_SIZE, "size is zero");
    let host = properties.map_or(std::ptr::null_mut(), |it| it.pHost);
    check_mem_flags(flags, host)?;
    // SAFETY: the ABI asks the same of `pHost`.
    out.give(context.with_room(|| unsafe { A::Mem::buffer(context, flags, size, host) })?)
}

pub fn mem_buffer_partition<A: Adapter>(
    buffer: &Object<A::Mem>,
    flags: MemFlags,
    _: BufferCreateType,
    &BufferRegion { origin, size, .. }: &BufferRegion,
    out: Out<MemHandle>,
) -> Result<()> {
    ensure!(buffer.as_image().is_none(), INVALID_MEM_OBJECT, "an image has no sub-buffers");
    let placing = MemFlags::USE_HOST_POINTER | MemFlags::ALLOC_COPY_HOST_POINTER;
    ensure!(!flags.intersects(placing), INVALID_HOST_PTR, "a sub-buffer takes no host pointer");
    check_mem_flags(flags, std::ptr::null_mut())?;
    check_inside::<A>(buffer, origin, size)
        .map_err(|error| error!(INVALID_BUFFER_SIZE, "{}", error.message()))?;
    let access = access_of_part(buffer.flags() & ACCESS, flags & ACCESS)?;
    out.give(A::Mem::sub_buffer(buffer, access, origin..origin + size)?)
}

/// A part allows kernels no more than its buffer does, and with no flag the same.
fn access_of_part(whole: MemFlags, wanted: MemFlags) -> Result<MemFlags> {
    if wanted.is_empty() {
        return Ok(whole);
    }
    if whole.is_empty() || whole == MemFlags::READ_WRITE || whole == wanted {
        return Ok(wanted);
    }
    // libsycl asks this for every part, and makes a buffer over constant data read-only.
    let is_excused = wanted == MemFlags::READ_WRITE && crate::libsycl::is_calling();
    ensure!(is_excused, INVALID_VALUE, "a buffer that is {whole:?} has no part that is {wanted:?}");
    Ok(whole)
}

pub fn mem_get_native_handle<A: Adapter>(
    mem: &Object<A::Mem>,
    device: Option<&Object<A::Device>>,
    out: Out<usize>,
) -> Result<()> {
    out.lend(mem.native(device)?)
}

pub unsafe fn mem_buffer_create_with_native_handle<A: Adapter>(
    native: usize,
    context: &Object<A::Context>,
    properties: Option<&MemNativeProperties>,
    out: Out<MemHandle>,
) -> Result<()> {
    let native = args::native(native, properties.map(|it| it.isNativeHandleOwned))?;
    // SAFETY: the ABI asks for a live buffer of the context.
    out.give(unsafe { A::Mem::import(native, context, None) }?)
}

pub fn mem_get_info<A: Adapter>(mem: &Object<A::Mem>, query: MemInfo, reply: Reply) -> Result<()> {
    let answer: Answer = match query {
        MemInfo::SIZE => mem.size().into(),
        MemInfo::CONTEXT => Some(mem.context()).into(),
        MemInfo::REFERENCE_COUNT => mem.reference_count().into(),
        _ => return Err(Error::unanswered()),
    };
    reply.send(query, &answer)
}

pub unsafe fn enqueue_mem_buffer_read<A: Adapter>(
    queue: &Object<A::Queue>,
    buffer: &Object<A::Mem>,
    blocking: bool,
    offset: usize,
    size: usize,
    dst: NonNull<c_void>,
    events: Events<A>,
) -> Result<()> {
    let work = Work::BufferRead { src: at(buffer, offset, size)?, dst: dst.as_ptr(), size };
    // SAFETY: the ABI keeps the host memory valid until the work ends.
    unsafe { events.enqueue(queue, Command::MEM_BUFFER_READ, blocking, work) }
}

pub unsafe fn enqueue_mem_buffer_write<A: Adapter>(
    queue: &Object<A::Queue>,
    buffer: &Object<A::Mem>,
    blocking: bool,
    offset: usize,
    size: usize,
    src: NonNull<c_void>,
    events: Events<A>,
) -> Result<()> {
    let work = Work::BufferWrite { src: src.as_ptr(), dst: at(buffer, offset, size)?, size };
    // SAFETY: the ABI keeps the host memory valid until the work ends.
    unsafe { events.enqueue(queue, Command::MEM_BUFFER_WRITE, blocking, work) }
}

pub fn enqueue_mem_buffer_copy<A: Adapter>(
    queue: &Object<A::Queue>,
    src: &Object<A::Mem>,
    dst: &Object<A::Mem>,
    src_offset: usize,
    dst_offset: usize,
    size: usize,
    events: Events<A>,
) -> Result<()> {
    let (src, dst) = (at(src, src_offset, size)?, at(dst, dst_offset, size)?);
    // SAFETY: the work has no addresses.
    unsafe {
        events.enqueue(queue, Command::MEM_BUFFER_COPY, false, Work::BufferCopy { src, dst, size })
    }
}

/// # Safety
/// As for [`pattern`].
#[inline]
pub(super) unsafe fn buffer_fill<A: Adapter>(
    buffer: &Object<A::Mem>,
    first: NonNull<c_void>,
    pattern_size: usize,
    offset: usize,
    size: usize,
) -> Result<Work<'_, A>> {
    // SAFETY: the caller's promise.
    let pattern = unsafe { pattern(first, pattern_size, size) }?;
    ensure!(
        pattern_size.is_power_of_two() && offset.is_multiple_of(pattern_size),
        INVALID_SIZE,
        "the pattern's size {pattern_size} must be a power of two that divides the offset {offset}"
    );
    Ok(Work::BufferFill { dst: at(buffer, offset, size)?, pattern, size })
}

pub unsafe fn enqueue_mem_buffer_fill<A: Adapter>(
    queue: &Object<A::Queue>,
    buffer: &Object<A::Mem>,
    first: NonNull<c_void>,
    pattern_size: usize,
    offset: usize,
    size: usize,
    events: Events<A>,
) -> Result<()> {
    // SAFETY: the ABI has the pattern there.
    let work = unsafe { buffer_fill(buffer, first, pattern_size, offset, size) }?;
    // SAFETY: the work has no addresses.
    unsafe { events.enqueue(queue, Command::MEM_BUFFER_FILL, false, work) }
}

pub unsafe fn enqueue_mem_buffer_read_rect<A: Adapter>(
    queue: &Object<A::Queue>,
    buffer: &Object<A::Mem>,
    blocking: bool,
    buffer_origin: [usize; 3],
    host_origin: [usize; 3],
    region: [usize; 3],
    buffer_row: usize,
    buffer_slice: usize,
    host_row: usize,
    host_slice: usize,
    host: NonNull<c_void>,
    events: Events<A>,
) -> Result<()> {
    let src = buffer_rect::<A>(buffer, buffer_origin, (buffer_row, buffer_slice), region)?;
    let (dst, _) = rect(host.as_ptr(), host_origin, (host_row, host_slice), region)?;
    let work = Work::RectRead { src, dst, region };
    // SAFETY: the ABI keeps the host memory valid until the work ends.
    unsafe { events.enqueue(queue, Command::MEM_BUFFER_READ_RECT, blocking, work) }
}

pub unsafe fn enqueue_mem_buffer_write_rect<A: Adapter>(
    queue: &Object<A::Queue>,
    buffer: &Object<A::Mem>,
    blocking: bool,
    buffer_origin: [usize; 3],
    host_origin: [usize; 3],
    region: [usize; 3],
    buffer_row: usize,
    buffer_slice: usize,
    host_row: usize,
    host_slice: usize,
    host: NonNull<c_void>,
    events: Events<A>,
) -> Result<()> {
    let (src, _) = rect(host.as_ptr().cast_const(), host_origin, (host_row, host_slice), region)?;
    let dst = buffer_rect::<A>(buffer, buffer_origin, (buffer_row, buffer_slice), region)?;
    let work = Work::RectWrite { src, dst, region };
    // SAFETY: the ABI keeps the host memory valid until the work ends.
    unsafe { events.enqueue(queue, Command::MEM_BUFFER_WRITE_RECT, blocking, work) }
}

pub fn enqueue_mem_buffer_copy_rect<A: Adapter>(
    queue: &Object<A::Queue>,
    src: &Object<A::Mem>,
    dst: &Object<A::Mem>,
    src_origin: [usize; 3],
    dst_origin: [usize; 3],
    region: [usize; 3],
    src_row: usize,
    src_slice: usize,
    dst_row: usize,
    dst_slice: usize,
    events: Events<A>,
) -> Result<()> {
    let src = buffer_rect::<A>(src, src_origin, (src_row, src_slice), region)?;
    let dst = buffer_rect::<A>(dst, dst_origin, (dst_row, dst_slice), region)?;
    let work = Work::RectCopy { src, dst, region };
    // SAFETY: the work has no addresses.
    unsafe { events.enqueue(queue, Command::MEM_BUFFER_COPY_RECT, false, work) }
}

pub fn enqueue_mem_buffer_map<A: Adapter>(
    queue: &Object<A::Queue>,
    buffer: &Object<A::Mem>,
    blocking: bool,
    flags: MapFlags,
    offset: usize,
    size: usize,
    events: Events<A>,
    out: Out<*mut c_void>,
) -> Result<()> {
    check_inside::<A>(buffer, offset, size)?;
    let order = events.order_now(queue, "a mapping", Command::MEM_BUFFER_MAP, blocking)?;
    let (mapped, event) = A::Queue::map(queue, buffer, flags, offset..offset + size, &order)?;
    events.give(event)?;
    out.set(mapped)
}

pub unsafe fn enqueue_mem_unmap<A: Adapter>(
    queue: &Object<A::Queue>,
    mem: &Object<A::Mem>,
    mapped: NonNull<c_void>,
    events: Events<A>,
) -> Result<()> {
    let work = Work::Unmap { mem, mapped: mapped.as_ptr() };
    // SAFETY: the ABI asks for an address that a map gave.
    unsafe { events.enqueue(queue, Command::MEM_UNMAP, false, work) }
}
