use super::*;

const BLOCK: Bool = Bool::TRUE;
const COPIED: MemFlags = MemFlags::READ_WRITE.union(MemFlags::ALLOC_COPY_HOST_POINTER);

/// No driver fills with a pattern of this size, so the adapters do.
static ODD_PATTERN: [u8; 12] = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12];

pub(super) unsafe fn buffer(stage: &Stage, set: &Set) -> Owned<MemHandle> {
    let properties = BufferProperties { pHost: source(&stage.input), ..Default::default() };
    made!(urMemBufferCreate(set.context, COPIED, SIZE, &properties))
}

pub(super) unsafe fn buffers(stage: &Stage) {
    let set = stage.open(QueueFlags::empty());
    let (near, far, input) = (set.near, set.far, source(&stage.input));
    let (a, b) = (buffer(stage, &set), buffer(stage, &set));
    let last = BufferRegion { origin: 1024, size: 512, ..Default::default() };
    let part =
        made!(urMemBufferPartition(*a, MemFlags::READ_WRITE, BufferCreateType::REGION, &last));
    queued!(urEnqueueMemBufferFill(near, *part, source(&ODD_PATTERN), 4, 0, 64));
    queued!(urEnqueueMemBufferFill(near, *a, input, 256, 256, 512));
    let written = made!(urEnqueueMemBufferWrite(near, *a, Bool::FALSE, 200, 50, input, 0, null()));
    must!(urEnqueueMemBufferCopy(far, *a, *b, 0, 16, 1200, 1, &*written, null_mut()));
    let (at, zero, size) = (origin([8, 2, 0]), origin([0; 3]), region([8, 3, 1]));
    queued!(urEnqueueMemBufferWriteRect(far, *b, BLOCK, at, zero, size, 64, 512, 8, 24, input));
    queued!(urEnqueueMemBufferCopyRect(far, *b, *a, at, zero, size, 64, 512, 16, 48));
    let flags = MapFlags::READ | MapFlags::WRITE;
    let mapped: *mut c_void =
        got!(urEnqueueMemBufferMap(far, *b, BLOCK, flags, 1400, 8, 0, null(), null_mut()));
    mapped.cast::<u64>().write_unaligned(77);
    insist!(enqueue!(urEnqueueMemUnmap(far, *b, mapped)));
    stage.read("the copy", |to| queued!(urEnqueueMemBufferRead(far, *b, BLOCK, 0, SIZE, to)));
    stage.read("a box", |to| {
        queued!(urEnqueueMemBufferReadRect(near, *a, BLOCK, zero, at, size, 16, 48, 32, 256, to))
    });
    stage.ask_all::<MemInfo>(*part, &[]);
    let native = got!(urMemGetNativeHandle(*b, stage.devices[0]));
    let twin = made!(urMemBufferCreateWithNativeHandle(native, set.context, null()));
    stage.read("the twin", |to| queued!(urEnqueueMemBufferRead(near, *twin, BLOCK, 0, SIZE, to)));
}

/// An allocation that is freed at the end of its scope, whatever is queued.
pub(super) struct Allocation(ContextHandle, pub *mut c_void);

impl Allocation {
    /// It holds the stage's input. `None` if the device has no USM.
    pub unsafe fn new(stage: &Stage, set: &Set, kind: UsmType) -> Option<Self> {
        let (context, device, pool) = (set.context, stage.devices[0], UsmPoolHandle::NULL);
        if info(device, OfDevice::USM_DEVICE_SUPPORT).is_empty() {
            return None;
        }
        let start = match kind {
            UsmType::HOST => got!(urUSMHostAlloc(context, null(), pool, SIZE)),
            UsmType::DEVICE => got!(urUSMDeviceAlloc(context, device, null(), pool, SIZE)),
            _ => got!(urUSMSharedAlloc(context, device, null(), pool, SIZE)),
        };
        let allocation = Self(context, start);
        queued!(urEnqueueUSMMemcpy(set.near, BLOCK, start, source(&stage.input), SIZE));
        Some(allocation)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: this value owns the allocation, and the set keeps the context.
        unsafe { insist!(urUSMFree(self.0, self.1)) }
    }
}

pub(super) unsafe fn usm(stage: &Stage) {
    let set = stage.open(QueueFlags::empty());
    let [Some(host), Some(device), Some(shared)] =
        &USM_KINDS.map(|kind| Allocation::new(stage, &set, kind))
    else {
        return;
    };
    let (near, far, pattern) = (set.near, set.far, source(&ODD_PATTERN));
    queued!(urEnqueueUSMFill(near, device.1, 12, pattern, 600));
    queued!(urEnqueueUSMFill(near, device.1, 4, pattern, 64));
    queued!(urEnqueueUSMFill2D(near, shared.1, 64, 4, pattern, 16, 3));
    queued!(urEnqueueUSMPrefetch(near, shared.1, SIZE, UsmMigrationFlags::HOST_TO_DEVICE));
    must!(urEnqueueUSMAdvise(near, shared.1, SIZE, UsmAdviceFlags::DEFAULT, null_mut()));
    let (to, from) = (device.1, shared.1);
    let copied =
        made!(urEnqueueUSMMemcpy2D(near, Bool::FALSE, to, 100, from, 64, 24, 3, 0, null()));
    must!(urEnqueueUSMMemcpy(far, Bool::FALSE, host.1, device.1, 1000, 1, &*copied, null_mut()));
    stage.read("the result", |to| queued!(urEnqueueUSMMemcpy(far, BLOCK, to, host.1, SIZE)));
    stage.ask_all::<UsmAllocInfo>((set.context, device.1), &[]);
    // This one is still queued at the free.
    queued!(urEnqueueUSMFill(near, device.1, 4, pattern, SIZE));
}

/// A block is freed with work queued on it, and may come back only after that.
pub(super) unsafe fn pools(stage: &Stage) {
    if !has(stage, OfDevice::USM_POOL_SUPPORT) {
        return;
    }
    let set = stage.open(QueueFlags::empty());
    let (context, device) = (set.context, stage.devices[0]);
    let mut desc = UsmPoolDesc { flags: UsmPoolFlags::ZERO_INITIALIZE_BLOCK, ..Default::default() };
    let own = got!(urUSMPoolCreate(context, &raw mut desc));
    let _release = Finally(|| insist!(urUSMPoolRelease(own)));
    for pool in [own, UsmPoolHandle::NULL] {
        let allocate =
            || Allocation(context, got!(urUSMDeviceAlloc(context, device, null(), pool, SIZE)));
        let first = allocate();
        if pool == own {
            stage.read("the new block", |to| {
                queued!(urEnqueueUSMMemcpy(set.near, BLOCK, to, first.1, SIZE))
            });
        }
        queued!(urEnqueueUSMFill(set.near, first.1, 4, source(&ODD_PATTERN), SIZE));
        drop(first);
        let second = allocate();
        queued!(urEnqueueUSMMemcpy(set.near, BLOCK, second.1, source(&stage.input), 64));
        stage
            .read("the block", |to| queued!(urEnqueueUSMMemcpy(set.near, BLOCK, to, second.1, 64)));
    }
}

/// The second block is the first again, and zeroed after the first's fill.
pub(super) unsafe fn ordered(stage: &Stage) {
    if !has(stage, OfDevice::ASYNC_USM_ALLOCATIONS_SUPPORT_EXP) {
        return;
    }
    let set = stage.open(QueueFlags::empty());
    let (context, device, queue) = (set.context, stage.devices[0], set.near);
    let mut desc = UsmPoolDesc { flags: UsmPoolFlags::ZERO_INITIALIZE_BLOCK, ..Default::default() };
    let pool = got!(urUSMPoolCreateExp(context, device, &raw mut desc));
    let _destroy = Finally(|| insist!(urUSMPoolDestroyExp(context, device, pool)));
    for _ in 0..2 {
        let mut memory = null_mut();
        must!(urEnqueueUSMDeviceAllocExp(
            queue,
            pool,
            SIZE,
            null(),
            0,
            null(),
            &mut memory,
            null_mut()
        ));
        let _free = Finally(|| insist!(enqueue!(urEnqueueUSMFreeExp(queue, pool, memory))));
        must!(urQueueFinish(queue));
        stage.read("the block", |to| must!(urUSMContextMemcpyExp(context, to, memory, SIZE)));
        queued!(urEnqueueUSMFill(queue, memory, 4, source(&ODD_PATTERN), SIZE));
    }
}

pub(super) unsafe fn images(stage: &Stage) {
    if !has(stage, OfDevice::IMAGE_SUPPORT) {
        return;
    }
    let set = stage.open(QueueFlags::empty());
    let (context, desc, input) = (set.context, image_2d(4, 4), source(&stage.input));
    let [a, b] = [(); 2].map(|()| made!(urMemImageCreate(context, COPIED, &RGBA8, &desc, input)));
    let (at, zero, size) = (origin([1, 1, 0]), origin([0; 3]), region([2, 2, 1]));
    queued!(urEnqueueMemImageWrite(set.near, *a, BLOCK, at, size, 16, 0, input));
    queued!(urEnqueueMemImageCopy(set.far, *a, *b, at, zero, size));
    let all = region([4, 4, 1]);
    stage.read("the copy", |to| {
        queued!(urEnqueueMemImageRead(set.far, *b, BLOCK, zero, all, 0, 0, to))
    });
    stage.ask_all::<ImageInfo>(*a, &[]);
    let native = got!(urMemGetNativeHandle(*a, stage.devices[0]));
    made!(urMemImageCreateWithNativeHandle(native, context, &RGBA8, &desc, null()));
    let desc = SamplerDesc { addressingMode: SamplerAddressingMode::CLAMP, ..Default::default() };
    let sampler = made!(urSamplerCreate(context, &desc));
    stage.ask_all::<SamplerInfo>(*sampler, &[]);
    let native = got!(urSamplerGetNativeHandle(*sampler));
    made!(urSamplerCreateWithNativeHandle(native, context, null()));
}

struct Finally<F: FnMut()>(F);

impl<F: FnMut()> Drop for Finally<F> {
    fn drop(&mut self) {
        self.0()
    }
}

pub(super) unsafe fn virtual_memory(stage: &Stage) {
    if !has(stage, OfDevice::VIRTUAL_MEMORY_SUPPORT) {
        return;
    }
    let set = stage.open(QueueFlags::empty());
    let (context, device, mut page) = (set.context, stage.devices[0], 0usize);
    let (query, place) = (VirtualMemGranularityInfo::MINIMUM, (&raw mut page).cast());
    must!(urVirtualMemGranularityGetInfo(context, device, 1, query, 8, place, null_mut()));
    let start: *mut c_void = got!(urVirtualMemReserve(context, null(), page));
    let _free = Finally(|| insist!(urVirtualMemFree(context, start, page)));
    let physical = got!(urPhysicalMemCreate(context, device, page, null()));
    let _release = Finally(|| insist!(urPhysicalMemRelease(physical)));
    must!(urVirtualMemMap(context, start, page, physical, 0, VirtualMemAccessFlags::READ_WRITE));
    let _unmap = Finally(|| insist!(urVirtualMemUnmap(context, start, page)));
    queued!(urEnqueueUSMMemcpy(set.near, BLOCK, start, source(&stage.input), SIZE));
    must!(urVirtualMemSetAccess(context, start, page, VirtualMemAccessFlags::READ_ONLY));
    stage.read("the access", |to| {
        must!(urVirtualMemGetInfo(context, start, page, VirtualMemInfo::ACCESS_MODE, 4, to, &mut 0))
    });
    stage.read("the page", |to| queued!(urEnqueueUSMMemcpy(set.near, BLOCK, to, start, SIZE)));
}
