//! Functions that give lists of handles, or objects with more to them than the spec says.

use super::allocation::with_room;
use crate::call::{Call, Outcome};
use crate::finding::{Finding, Id};
use crate::types::Typed;
use crate::{forward, quarantine, registry};
use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;
use ur_api::object::Kind;
use ur_api::sys::*;

/// `get` is given the place for the number of handles, which the layer needs in any case.
unsafe fn list<H: Typed>(
    call: &mut Call,
    (room, first, count): (u32, *mut H, *mut u32),
    get: impl FnOnce(&mut Call, *mut u32) -> Outcome,
) -> Outcome {
    if first.is_null() {
        return get(call, count);
    }
    let mut own = 0;
    let count = if count.is_null() { &raw mut own } else { count };
    get(call, count)?;
    // SAFETY: the call has written the count, and as many live handles as there was room for.
    unsafe { (0..room.min(*count)).for_each(|index| call.gave(*first.add(index as usize), false)) };
    Ok(())
}

macro_rules! lists {
    ($($name:ident($($param:ident: $ty:ty),*) -> $handle:ty;)*) => {$(
        pub unsafe fn $name(
            call: &mut Call,
            $($param: $ty,)*
            room: u32,
            first: *mut $handle,
            count: *mut u32,
        ) -> Outcome {
            // SAFETY: the caller's promise.
            unsafe {
                list(call, (room, first, count), |call, count| {
                    forward::$name(call, $($param,)* room, first, count)
                })
            }
        }
    )*};
}

lists! {
    urAdapterGet() -> AdapterHandle;
    urPlatformGet(adapter: AdapterHandle) -> PlatformHandle;
    urDeviceGet(platform: PlatformHandle, wanted: DeviceType) -> DeviceHandle;
    urDeviceGetSelected(platform: PlatformHandle, wanted: DeviceType) -> DeviceHandle;
    urDevicePartition(device: DeviceHandle, how: *const DevicePartitionProperties) -> DeviceHandle;
}

/// A link that fails may give a program too, which has the log.
pub(super) unsafe fn link(
    call: &mut Call,
    out: *mut ProgramHandle,
    forward: impl FnOnce(&mut Call) -> Outcome,
) -> Outcome {
    // SAFETY: the caller's promise; the output is null, or the program that the link has left.
    unsafe {
        if !out.is_null() {
            out.write(ProgramHandle::NULL);
        }
        let linked = forward(call);
        linked.inspect_err(|_| _ = out.as_ref().inspect(|program| call.gave(**program, false)))
    }
}

/// The application may free the host's memory as soon as it has released what was made on it.
fn note_host_memory(flags: MemFlags, mem: MemHandle) {
    if flags.contains(MemFlags::USE_HOST_POINTER) {
        registry::place(mem.0.addr()).is_holdable.store(false, Relaxed);
    }
}

pub unsafe fn urMemBufferCreate(
    call: &mut Call,
    context: ContextHandle,
    flags: MemFlags,
    size: usize,
    properties: *const BufferProperties,
    out: *mut MemHandle,
) -> Outcome {
    // SAFETY: the caller's promise; a call that succeeds has written its output.
    unsafe {
        with_room(|| forward::urMemBufferCreate(call, context, flags, size, properties, out))?;
        note_host_memory(flags, *out);
    }
    Ok(())
}

pub unsafe fn urMemImageCreate(
    call: &mut Call,
    context: ContextHandle,
    flags: MemFlags,
    format: *const ImageFormat,
    desc: *const ImageDesc,
    host: *mut c_void,
    out: *mut MemHandle,
) -> Outcome {
    // SAFETY: the caller's promise; a call that succeeds has written its output.
    unsafe {
        with_room(|| forward::urMemImageCreate(call, context, flags, format, desc, host, out))?;
        note_host_memory(flags, *out);
    }
    Ok(())
}

pub unsafe fn urPhysicalMemCreate(
    call: &mut Call,
    context: ContextHandle,
    device: DeviceHandle,
    size: usize,
    more: *const PhysicalMemProperties,
    out: *mut PhysicalMemHandle,
) -> Outcome {
    // SAFETY: the caller's promise.
    with_room(|| unsafe { forward::urPhysicalMemCreate(call, context, device, size, more, out) })
}

pub unsafe fn urMemBufferPartition(
    call: &mut Call,
    buffer: MemHandle,
    flags: MemFlags,
    kind: BufferCreateType,
    region: *const BufferRegion,
    out: *mut MemHandle,
) -> Outcome {
    // SAFETY: the caller's promise.
    let BufferRegion { origin, size, .. } = unsafe { region.as_ref() }.copied().unwrap_or_default();
    if let Some(parent) = call.first
        && let whole = parent.size.load(Relaxed)
        && origin.saturating_add(size) > whole
    {
        let text = format!("pRegion ({size} bytes at offset {origin}) leaves a buffer of {whole}");
        let finding = Finding::new(Id::BufferOverrun, "pRegion", text).about(parent);
        call.refuse(Code::INVALID_BUFFER_SIZE, finding)?;
    }
    // SAFETY: the caller's promise; a call that succeeds has written its output.
    let part = unsafe {
        forward::urMemBufferPartition(call, buffer, flags, kind, region, out)?;
        registry::place((*out).0.addr())
    };
    if let Some(parent) = call.first {
        part.root.set(parent.root.get());
        part.offset.store(parent.offset.load(Relaxed) + origin, Relaxed);
    }
    Ok(())
}

/// The deleter tells when the context ends, so nothing of it may be held any longer.
pub unsafe fn urContextSetExtendedDeleter(
    call: &mut Call,
    context: ContextHandle,
    deleter: ContextExtendedDeleter,
    data: *mut c_void,
) -> Outcome {
    // SAFETY: the caller's promise.
    unsafe { forward::urContextSetExtendedDeleter(call, context, deleter, data) }?;
    if call.first.is_some_and(|context| context.is_holdable.swap(false, Relaxed)) {
        quarantine::empty();
    }
    Ok(())
}

pub unsafe fn urContextGetNativeHandle(call: &mut Call, context: ContextHandle, out: *mut NativeHandle) -> Outcome {
    // SAFETY: the caller's promise; a call that succeeds has written its output.
    let native = unsafe { forward::urContextGetNativeHandle(call, context, out).map(|()| *out) }?;
    call.first.inspect(|context| context.native.store(native, Relaxed));
    Ok(())
}

/// A free in any context over the native one may now wait for the queues of all, and for those of
/// native code. Only the adapter can do that, so none of them holds anything from now on.
pub unsafe fn urContextCreateWithNativeHandle(
    call: &mut Call,
    native: NativeHandle,
    adapter: AdapterHandle,
    count: u32,
    devices: *const DeviceHandle,
    more: *const ContextNativeProperties,
    out: *mut ContextHandle,
) -> Outcome {
    // SAFETY: the caller's promise.
    unsafe { forward::urContextCreateWithNativeHandle(call, native, adapter, count, devices, more, out) }?;
    let Some(made) = call.made else { return Ok(()) };
    made.native.store(native, Relaxed);
    for context in registry::all().iter().filter(|it| it.is(Kind::Context) && it.is_same_context(made)) {
        context.is_holdable.store(false, Relaxed);
    }
    Ok(())
}
