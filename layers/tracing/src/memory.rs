//! Notes what the application allocates and frees. The writer keeps the books.

use crate::link::Link;
use crate::record::Note;
use crate::record::Pool::{Buffer, Device, Host, Physical, Reserved, Shared};
use crate::record::What::{Allocated, PoolHolds, Prepared, Released, Retained, Unprepared};
use crate::{clock, device, process, recorder};
use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use ur_api::object::Tag;
use ur_api::sys::*;

static LINK: Link = Link::new();

/// Each entry is a function, its parameters, and what a call that succeeds has done.
macro_rules! noted {
    ($($name:ident($($param:ident: $ty:ty),*) => $what:ident $details:tt;)*) => {
        pub fn wrap(below: &'static Table) -> &'static Table {
            LINK.attach(below, || Table { $($name,)* ..*below })
        }

        $(unsafe extern "C" fn $name($($param: $ty),*) -> Code {
            const GIVES: bool = matches!(stringify!($what).as_bytes(), b"Allocated");
            let before = if GIVES { 0 } else { clock::now() };
            // SAFETY: the caller keeps the ABI's rules, and a call that succeeds sets its outputs.
            unsafe {
                let code = (LINK.below().$name)($($param),*);
                if code == Code::SUCCESS && !process::has_failed() {
                    let time = if GIVES { clock::now() } else { before };
                    recorder::note(Note { time, what: $what $details });
                    if let Some(bytes) = pool_change() {
                        recorder::note(Note { time: clock::now(), what: PoolHolds(bytes) });
                    }
                }
                code
            }
        })*
    };
}

type Address = *mut c_void;

noted! {
    urUSMHostAlloc(context: ContextHandle, desc: *const UsmDesc, pool: UsmPoolHandle, size: usize,
        out: *mut Address) => Allocated((*out).addr(), Host, size as u64);
    urUSMDeviceAlloc(context: ContextHandle, device: DeviceHandle, desc: *const UsmDesc,
        pool: UsmPoolHandle, size: usize, out: *mut Address)
        => Allocated((*out).addr(), Device, size as u64);
    urUSMSharedAlloc(context: ContextHandle, device: DeviceHandle, desc: *const UsmDesc,
        pool: UsmPoolHandle, size: usize, out: *mut Address)
        => Allocated((*out).addr(), Shared, size as u64);
    urUSMFree(context: ContextHandle, address: Address) => Released(address.addr());
    // On OpenCL the hint does nothing.
    urUSMImportExp(context: ContextHandle, start: Address, size: usize)
        => Prepared(start.addr(), if is_level_zero(context) { size as u64 } else { 0 });
    urUSMReleaseExp(context: ContextHandle, start: Address) => Unprepared(start.addr());
    urEnqueueUSMHostAllocExp(queue: QueueHandle, pool: UsmPoolHandle, size: usize,
        properties: *const ExpAsyncUsmAllocProperties, count: u32, after: *const EventHandle,
        out: *mut Address, event: *mut EventHandle) => Allocated((*out).addr(), Host, size as u64);
    urEnqueueUSMDeviceAllocExp(queue: QueueHandle, pool: UsmPoolHandle, size: usize,
        properties: *const ExpAsyncUsmAllocProperties, count: u32, after: *const EventHandle,
        out: *mut Address, event: *mut EventHandle) => Allocated((*out).addr(), Device, size as u64);
    urEnqueueUSMSharedAllocExp(queue: QueueHandle, pool: UsmPoolHandle, size: usize,
        properties: *const ExpAsyncUsmAllocProperties, count: u32, after: *const EventHandle,
        out: *mut Address, event: *mut EventHandle) => Allocated((*out).addr(), Shared, size as u64);
    urEnqueueUSMFreeExp(queue: QueueHandle, pool: UsmPoolHandle, address: Address, count: u32,
        after: *const EventHandle, event: *mut EventHandle) => Released(address.addr());
    urMemBufferCreate(context: ContextHandle, flags: MemFlags, size: usize,
        properties: *const BufferProperties, out: *mut MemHandle)
        => Allocated((*out).0.addr(), Buffer, size as u64);
    urMemImageCreate(context: ContextHandle, flags: MemFlags, format: *const ImageFormat,
        desc: *const ImageDesc, host: Address, out: *mut MemHandle)
        => Allocated((*out).0.addr(), Buffer, size_of_image(*out));
    urMemRetain(memory: MemHandle) => Retained(memory.0.addr());
    urMemRelease(memory: MemHandle) => Released(memory.0.addr());
    urPhysicalMemCreate(context: ContextHandle, device: DeviceHandle, size: usize,
        properties: *const PhysicalMemProperties, out: *mut PhysicalMemHandle)
        => Allocated((*out).0.addr(), Physical, size as u64);
    urPhysicalMemRetain(memory: PhysicalMemHandle) => Retained(memory.0.addr());
    urPhysicalMemRelease(memory: PhysicalMemHandle) => Released(memory.0.addr());
    urVirtualMemReserve(context: ContextHandle, start: *const c_void, size: usize,
        out: *mut Address) => Allocated((*out).addr(), Reserved, size as u64);
    urVirtualMemFree(context: ContextHandle, start: *const c_void, size: usize)
        => Released(start.addr());
}

/// What the pools hold, if that is news.
#[inline]
pub fn pool_change() -> Option<u64> {
    static NOTED: AtomicU64 = AtomicU64::new(0);
    let bytes = ur_api::counters::pool_bytes();
    (NOTED.load(Relaxed) != bytes && NOTED.swap(bytes, Relaxed) != bytes).then_some(bytes)
}

/// # Safety
/// `context` must be live.
unsafe fn is_level_zero(context: ContextHandle) -> bool {
    // SAFETY: the caller's promise.
    unsafe { Tag::of(context.0) }.backend() == Some(Backend::LEVEL_ZERO)
}

/// # Safety
/// `image` must be live.
unsafe fn size_of_image(image: MemHandle) -> u64 {
    // SAFETY: the caller's promise.
    unsafe { device::ask(LINK.below().urMemGetInfo, image, MemInfo::SIZE) }.unwrap_or(0)
}
