//! The C API, for what the Rust API cannot do.

use libloading::Library;
use rur::Runtime;
use rur::core::entry::*;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use ur_api::sys::*;

type GetInfo<H, Q> = unsafe extern "C" fn(H, Q, usize, *mut c_void, *mut usize) -> Code;

/// # Safety
/// `handle` must be live.
pub unsafe fn ask<H, Q>(get: GetInfo<H, Q>, handle: H, query: Q) -> (Code, u64) {
    let mut answer = 0u64;
    // SAFETY: the caller's promise, and `answer` has the size stated.
    (unsafe { get(handle, query, 8, (&raw mut answer).cast(), null_mut()) }, answer)
}

pub fn made<T: Default>(make: impl FnOnce(*mut T) -> Code) -> T {
    let mut made = T::default();
    assert_eq!(make(&mut made), Code::SUCCESS);
    made
}

/// A context of the first OpenCL device. The runtime is never torn down.
pub fn context() -> (ContextHandle, DeviceHandle) {
    std::mem::forget(Runtime::new().unwrap());
    let device = rur::core::select::roots(Backend::OPENCL).unwrap()[0].device();
    // SAFETY: the device is live.
    (made(|out| unsafe { urContextCreate(1, &device, null(), out) }), device)
}

/// A queue, and a buffer to fill on it.
#[derive(Clone, Copy)]
pub struct Filler {
    pub queue: QueueHandle,
    pub buffer: MemHandle,
}

impl Filler {
    /// # Safety
    /// The context must be live.
    pub unsafe fn new((context, device): (ContextHandle, DeviceHandle), flags: QueueFlags) -> Self {
        let properties = QueueProperties { flags, ..Default::default() };
        // SAFETY: the caller's promise.
        unsafe {
            let queue = made(|out| urQueueCreate(context, device, &properties, out));
            let buffer =
                made(|out| urMemBufferCreate(context, MemFlags::READ_WRITE, 4, null(), out));
            Self { queue, buffer }
        }
    }

    /// # Safety
    /// The handles must be live, and `out` null or writable.
    pub unsafe fn fill(self, after: &[EventHandle], out: *mut EventHandle) -> Code {
        let (Self { queue, buffer }, pattern) = (self, c"abc".as_ptr().cast());
        let (count, after) = (after.len() as u32, after.first().map_or(null(), |it| it));
        // SAFETY: the caller's promise, and the sizes are the buffer's.
        unsafe { urEnqueueMemBufferFill(queue, buffer, pattern, 4, 0, 4, count, after, out) }
    }

    /// # Safety
    /// The handles must be live, and are not afterwards.
    pub unsafe fn release(self) {
        // SAFETY: the caller's promise.
        unsafe {
            assert_eq!([urMemRelease(self.buffer), urQueueRelease(self.queue)], [Code::SUCCESS; 2])
        };
    }
}

/// A function of the library that `variable` names.
///
/// # Safety
/// `F` must be its type.
pub unsafe fn function<F: Copy>(variable: &str, name: &str) -> F {
    // SAFETY: the caller's promise, and the runtime has loaded the library for good.
    unsafe { *Library::new(std::env::var_os(variable).unwrap()).unwrap().get(name).unwrap() }
}

/// An event that ends only when `open` is called with the second handle: an OpenCL user event.
///
/// # Safety
/// The context must be live.
pub unsafe fn gate(context: ContextHandle) -> (EventHandle, NativeHandle) {
    // SAFETY: the caller's promise, and these are OpenCL's types.
    unsafe {
        let create: unsafe extern "C" fn(NativeHandle, *mut i32) -> NativeHandle =
            function("RUR_OPENCL_LIBRARY", "clCreateUserEvent");
        let native = create(made(|out| urContextGetNativeHandle(context, out)), null_mut());
        (made(|out| urEventCreateWithNativeHandle(native, context, null(), out)), native)
    }
}

/// # Safety
/// `native` must come from [`gate`].
pub unsafe fn open(native: NativeHandle) {
    // SAFETY: the caller's promise, and these are OpenCL's types.
    unsafe {
        let set: unsafe extern "C" fn(NativeHandle, i32) -> i32 =
            function("RUR_OPENCL_LIBRARY", "clSetUserEventStatus");
        assert_eq!(set(native, 0), 0);
    }
}
