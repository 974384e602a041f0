//! Copies, fills and maps: their memory must be there, and be theirs alone.

use crate::call::{Call, Outcome};
use crate::finding::{Finding, Id};
use crate::hazards::{Access, Transfer};
use crate::objects::ask;
use crate::region::Region;
use crate::{captures, forward, registry, usm};
use crate::usm::Pointee;
use std::ffi::{c_char, c_void};
use std::sync::atomic::Ordering::Relaxed;
use ur_api::object::Kind;
use ur_api::sys::*;

impl Call {
    /// Checks a region of a buffer.
    pub(super) fn buffer(&self, name: &'static str, mem: MemHandle, region: Option<Region>) -> Outcome<Option<Access>> {
        let record = registry::find(mem.0.addr()).filter(|it| it.is(Kind::Mem));
        let Some((record, region)) = record.zip(region) else { return Ok(None) };
        let size = record.size.load(Relaxed);
        let root = record.root.get().unwrap_or(record);
        if region.end > size && region.end > record.reach() {
            let (asked, over) = (region.within(record.address(), 0), region.end - size);
            let text = format!("{name} has {size} bytes, and the range ({asked}) ends {over} later");
            let finding = Finding::new(Id::BufferOverrun, name, text).about(record);
            self.refuse(Code::INVALID_SIZE, finding)?;
        }
        let region = region.within(root.address(), record.offset.load(Relaxed));
        Ok(Some(Access { name, region, history: Some(&root.history) }))
    }

    /// Checks a region of the address space, which `pointer` leads to. It need not be USM.
    #[inline(always)]
    pub(super) fn memory<T>(&self, name: &'static str, pointer: *const T, region: Option<Region>) -> Outcome<Option<Access>> {
        let Some(region) = region.filter(|_| !pointer.is_null()) else { return Ok(None) };
        let history = match usm::pointee(pointer.addr()) {
            Pointee::Live(live) if region.end <= live.end() => Some(&live.history),
            Pointee::Elsewhere => None,
            _ => self.bad_memory(name, pointer.addr(), region.end - pointer.addr()).map(|()| None)?,
        };
        Ok(Some(Access { name, region, history }))
    }

    #[inline(always)]
    pub(super) fn bytes<T>(&self, name: &'static str, pointer: *const T, size: usize) -> Outcome<Option<Access>> {
        self.memory(name, pointer, Region::bytes(pointer.addr(), size))
    }

    /// Checks the host's side of a copy of `extent` pixels of `image`.
    fn pixels(
        &self,
        name: &'static str,
        pointer: *mut c_void,
        image: MemHandle,
        mut extent: RectRegion,
        [row, slice]: [usize; 2],
    ) -> Outcome<Option<Access>> {
        if !registry::find(image.0.addr()).is_some_and(|it| it.is(Kind::Mem) && it.is_usable()) {
            return Ok(None);
        }
        // SAFETY: it is a live memory object. A buffer gives zeros, and so no region.
        let about = |query| unsafe { ask!(self.below(), urMemImageGetInfo(image, query) -> usize) };
        extent.width = extent.width.saturating_mul(about(ImageInfo::ELEMENT_SIZE) as u64);
        // In an array of rows, each row is a slice.
        if about(ImageInfo::HEIGHT) == 0 {
            (extent.height, extent.depth) = (extent.depth, extent.height);
        }
        self.memory(name, pointer, Region::rect(pointer.addr(), RectOffset::default(), extent, row, slice))
    }

    #[cold]
    fn bad_memory(&self, name: &'static str, pointer: usize, size: usize) -> Outcome {
        let found = usm::find(pointer).filter(|it| it.is_there(self.context) == Some(true));
        let Some(found) = found else { return Ok(()) };
        let room = found.end() - pointer;
        let (id, code, fault) = if found.freed.is_some() {
            (Id::UsmFreed, Code::INVALID_MEM_OBJECT, "was freed".into())
        } else if size > room {
            (Id::UsmOverrun, Code::INVALID_SIZE, format!("has {room} bytes left, and the call needs {size}"))
        } else {
            return Ok(());
        };
        let text = format!("{name} ({}) {fault}", found.locate(pointer));
        self.refuse(code, found.explain(Finding::new(id, name, text)))
    }

    #[cold]
    pub(super) fn must_be_apart(&self, from: &Access, to: &Access) -> Outcome {
        if from.region.overlap(&to.region).is_none() {
            return Ok(());
        }
        let text = format!("{} ({}) overlaps {} ({})", from.name, from.region, to.name, to.region);
        self.refuse(Code::OVERLAPPING_REGIONS, Finding::new(Id::CopyOverlap, to.name, text))
    }
}

/// Each function has the parameters given, and then a wait list and an event.
macro_rules! transfers {
    ($call:ident; $($name:ident($($param:ident: $ty:ty),*) {
        reads: $reads:expr, writes: $writes:expr, blocks: $blocks:expr $(,)?
    })*) => {$(
        #[inline(always)]
        pub unsafe fn $name(
            $call: &mut Call,
            queue: QueueHandle,
            $($param: $ty,)*
            count: u32,
            after: *const EventHandle,
            event: *mut EventHandle,
        ) -> Outcome {
            let (reads, writes): (Option<Access>, Option<Access>) = ($reads, $writes);
            if let (Some(from), Some(to)) = (&reads, &writes)
                && from.region.spans_meet(&to.region)
            {
                $call.must_be_apart(from, to)?;
            }
            let transfer = Transfer::begin($call, $blocks);
            // SAFETY: the caller's promise.
            unsafe { forward::$name($call, queue, $($param,)* count, after, event) }?;
            match $call.capture() {
                Some(graph) => {
                    captures::add($call, graph, transfer.as_ref(), captures::transfer(reads, writes))
                }
                None => _ = transfer.inspect(|it| it.submitted($call, reads.as_ref(), writes.as_ref())),
            }
            Ok(())
        }
    )*};
}

transfers! { call;
    urEnqueueMemBufferRead(mem: MemHandle, blocking: Bool, offset: usize, size: usize, to: *mut c_void) {
        reads: call.buffer("hBuffer", mem, Region::bytes(offset, size))?,
        writes: call.bytes("pDst", to, size)?,
        blocks: blocking.get(),
    }
    urEnqueueMemBufferWrite(mem: MemHandle, blocking: Bool, offset: usize, size: usize, from: *const c_void) {
        reads: call.bytes("pSrc", from, size)?,
        writes: call.buffer("hBuffer", mem, Region::bytes(offset, size))?,
        blocks: blocking.get(),
    }
    urEnqueueMemBufferCopy(from: MemHandle, to: MemHandle, from_offset: usize, to_offset: usize, size: usize) {
        reads: call.buffer("hBufferSrc", from, Region::bytes(from_offset, size))?,
        writes: call.buffer("hBufferDst", to, Region::bytes(to_offset, size))?,
        blocks: false,
    }
    urEnqueueMemBufferFill(mem: MemHandle, pattern: *const c_void, pattern_size: usize, offset: usize, size: usize) {
        reads: None,
        writes: call.buffer("hBuffer", mem, Region::bytes(offset, size))?,
        blocks: false,
    }
    urEnqueueMemBufferReadRect(
        mem: MemHandle, blocking: Bool, origin: RectOffset, host_origin: RectOffset, extent: RectRegion,
        row: usize, slice: usize, host_row: usize, host_slice: usize, to: *mut c_void
    ) {
        reads: call.buffer("hBuffer", mem, Region::rect(0, origin, extent, row, slice))?,
        writes: call.memory("pDst", to, Region::rect(to.addr(), host_origin, extent, host_row, host_slice))?,
        blocks: blocking.get(),
    }
    urEnqueueMemBufferWriteRect(
        mem: MemHandle, blocking: Bool, origin: RectOffset, host_origin: RectOffset, extent: RectRegion,
        row: usize, slice: usize, host_row: usize, host_slice: usize, from: *mut c_void
    ) {
        reads: call.memory("pSrc", from, Region::rect(from.addr(), host_origin, extent, host_row, host_slice))?,
        writes: call.buffer("hBuffer", mem, Region::rect(0, origin, extent, row, slice))?,
        blocks: blocking.get(),
    }
    urEnqueueMemBufferCopyRect(
        from: MemHandle, to: MemHandle, from_origin: RectOffset, to_origin: RectOffset, extent: RectRegion,
        from_row: usize, from_slice: usize, to_row: usize, to_slice: usize
    ) {
        reads: call.buffer("hBufferSrc", from, Region::rect(0, from_origin, extent, from_row, from_slice))?,
        writes: call.buffer("hBufferDst", to, Region::rect(0, to_origin, extent, to_row, to_slice))?,
        blocks: false,
    }
    urEnqueueMemImageRead(
        image: MemHandle, blocking: Bool, origin: RectOffset, extent: RectRegion, row: usize,
        slice: usize, to: *mut c_void
    ) {
        reads: None,
        writes: call.pixels("pDst", to, image, extent, [row, slice])?,
        blocks: blocking.get(),
    }
    urEnqueueMemImageWrite(
        image: MemHandle, blocking: Bool, origin: RectOffset, extent: RectRegion, row: usize,
        slice: usize, from: *mut c_void
    ) {
        reads: call.pixels("pSrc", from, image, extent, [row, slice])?,
        writes: None,
        blocks: blocking.get(),
    }
    urEnqueueDeviceGlobalVariableRead(
        program: ProgramHandle, name: *const c_char, blocking: Bool, size: usize, offset: usize,
        to: *mut c_void
    ) {
        reads: None,
        writes: call.bytes("pDst", to, size)?,
        blocks: blocking.get(),
    }
    urEnqueueDeviceGlobalVariableWrite(
        program: ProgramHandle, name: *const c_char, blocking: Bool, size: usize, offset: usize,
        from: *const c_void
    ) {
        reads: call.bytes("pSrc", from, size)?,
        writes: None,
        blocks: blocking.get(),
    }
    urEnqueueUSMMemcpy(blocking: Bool, to: *mut c_void, from: *const c_void, size: usize) {
        reads: call.bytes("pSrc", from, size)?,
        writes: call.bytes("pDst", to, size)?,
        blocks: blocking.get(),
    }
    urEnqueueUSMMemcpy2D(
        blocking: Bool, to: *mut c_void, to_pitch: usize, from: *const c_void, from_pitch: usize,
        width: usize, height: usize
    ) {
        reads: call.memory("pSrc", from, Region::rows(from.addr(), from_pitch, width, height))?,
        writes: call.memory("pDst", to, Region::rows(to.addr(), to_pitch, width, height))?,
        blocks: blocking.get(),
    }
    urEnqueueUSMFill(to: *mut c_void, pattern_size: usize, pattern: *const c_void, size: usize) {
        reads: None,
        writes: call.bytes("pMem", to, size)?,
        blocks: false,
    }
    urEnqueueUSMFill2D(
        to: *mut c_void, pitch: usize, pattern_size: usize, pattern: *const c_void, width: usize, height: usize
    ) {
        reads: None,
        writes: call.memory("pMem", to, Region::rows(to.addr(), pitch, width, height))?,
        blocks: false,
    }
}

pub unsafe fn urEnqueueMemBufferMap(
    call: &mut Call,
    queue: QueueHandle,
    mem: MemHandle,
    blocking: Bool,
    flags: MapFlags,
    offset: usize,
    size: usize,
    count: u32,
    after: *const EventHandle,
    event: *mut EventHandle,
    out: *mut *mut c_void,
) -> Outcome {
    call.buffer("hBuffer", mem, Region::bytes(offset, size))?;
    let map = forward::urEnqueueMemBufferMap;
    // SAFETY: the caller's promise.
    unsafe { map(call, queue, mem, blocking, flags, offset, size, count, after, event, out) }
}

pub unsafe fn urEnqueueUSMPrefetch(
    call: &mut Call,
    queue: QueueHandle,
    memory: *const c_void,
    size: usize,
    flags: UsmMigrationFlags,
    count: u32,
    after: *const EventHandle,
    event: *mut EventHandle,
) -> Outcome {
    call.bytes("pMem", memory, size)?;
    // SAFETY: the caller's promise.
    unsafe { forward::urEnqueueUSMPrefetch(call, queue, memory, size, flags, count, after, event) }
}

pub unsafe fn urEnqueueUSMAdvise(
    call: &mut Call,
    queue: QueueHandle,
    memory: *const c_void,
    size: usize,
    advice: UsmAdviceFlags,
    event: *mut EventHandle,
) -> Outcome {
    call.bytes("pMem", memory, size)?;
    // SAFETY: the caller's promise.
    unsafe { forward::urEnqueueUSMAdvise(call, queue, memory, size, advice, event) }
}
