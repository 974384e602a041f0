//! The objects that a program's steps make and release.

use super::*;
use std::ffi::c_void;
use std::ptr::null;
use std::sync::atomic::AtomicU32;

pub const WORD: usize = size_of::<u32>();

pub enum Object {
    Queue(QueueHandle),
    Pool(UsmPoolHandle),
    OrderedPool(UsmPoolHandle),
    /// The address of USM or of a mapping.
    Pointer(usize),
    /// The words are atomic only so that they may change behind a shared reference.
    Heap(Vec<AtomicU32>),
    Buffer(MemHandle),
    CommandBuffer(ExpCommandBufferHandle),
    Graph(ExpExecutableGraphHandle),
}

impl Object {
    pub unsafe fn new_queue(t: &Rig, flags: QueueFlags) -> Self {
        let properties = QueueProperties { flags, ..Default::default() };
        Self::Queue(output(|out| urQueueCreate(t.context, t.device, &properties, out)))
    }

    pub unsafe fn new_pool(t: &Rig, is_ordered: bool) -> Self {
        let mut desc = UsmPoolDesc::default();
        if !is_ordered {
            return Self::Pool(output(|out| urUSMPoolCreate(t.context, &mut desc, out)));
        }
        desc.flags = UsmPoolFlags::USE_NATIVE_MEMORY_POOL_EXP;
        Self::OrderedPool(output(|out| urUSMPoolCreateExp(t.context, t.device, &mut desc, out)))
    }

    pub unsafe fn allocate(t: &Rig, storage: Storage, words: usize, pool: UsmPoolHandle) -> Self {
        let (Rig { context, device, .. }, size) = (t, words * WORD);
        match storage {
            Storage::Heap => Self::Heap((0..words).map(|_| AtomicU32::new(0)).collect()),
            Storage::Buffer => Self::Buffer(output(|out| {
                t.try_buffer(MemFlags::READ_WRITE, size, null_mut(), out)
            })),
            Storage::Usm(kind) => Self::pointer(|out| match kind {
                UsmType::HOST => urUSMHostAlloc(*context, null(), pool, size, out),
                UsmType::DEVICE => urUSMDeviceAlloc(*context, *device, null(), pool, size, out),
                _ => urUSMSharedAlloc(*context, *device, null(), pool, size, out),
            }),
        }
    }

    pub unsafe fn pointer(call: impl FnOnce(*mut *mut c_void) -> Status) -> Self {
        Self::Pointer(output(call) as usize)
    }

    pub unsafe fn sub_buffer(of: MemHandle, start: usize, words: usize) -> Self {
        let part = BufferRegion { origin: start * WORD, size: words * WORD, ..Default::default() };
        let (flags, kind) = (MemFlags::READ_WRITE, BufferCreateType::REGION);
        Self::Buffer(output(|out| urMemBufferPartition(of, flags, kind, &part, out)))
    }

    pub unsafe fn release(&self, t: &Rig) {
        let status = match *self {
            Self::Queue(queue) => urQueueRelease(queue),
            Self::Pool(pool) => urUSMPoolRelease(pool),
            Self::OrderedPool(pool) => urUSMPoolDestroyExp(t.context, t.device, pool),
            Self::Pointer(address) => urUSMFree(t.context, address as _),
            Self::Heap(_) => panic!("heap memory ends with the program"),
            Self::Buffer(buffer) => urMemRelease(buffer),
            Self::CommandBuffer(buffer) => urCommandBufferReleaseExp(buffer),
            Self::Graph(graph) => urGraphExecutableGraphDestroyExp(graph),
        };
        status.ok();
    }
}

impl Thread<'_> {
    pub fn object(&self, id: Id) -> &Object {
        self.outcome(id).object.as_ref().expect("the step makes an object")
    }

    pub fn queue(&self, id: Id) -> QueueHandle {
        let Object::Queue(queue) = *self.object(id) else { panic!("#{id} is no queue") };
        queue
    }

    pub fn pool(&self, id: Option<Id>) -> UsmPoolHandle {
        match id.map(|id| self.object(id)) {
            Some(Object::Pool(pool) | Object::OrderedPool(pool)) => *pool,
            _ => UsmPoolHandle::NULL,
        }
    }

    pub fn buffer(&self, id: Id) -> Option<MemHandle> {
        if let Object::Buffer(buffer) = *self.object(id) { Some(buffer) } else { None }
    }

    pub fn address(&self, span: Span) -> *mut c_void {
        let first = match self.object(span.memory) {
            Object::Pointer(address) => *address as *mut c_void,
            Object::Heap(words) => source(words),
            _ => panic!("#{} has no address", span.memory),
        };
        first.wrapping_byte_add(span.start * WORD)
    }
}
