//! Device memory that processes share.
//!
//! Any address in device USM can be shared, pooled or not. The handle's bytes have a version, and
//! Intel's runtime cannot read them. A handle works until its memory is freed or its process ends,
//! and putting it back only frees the bytes. Closing one returns the memory once queued work has
//! ended.
//!
//! Each shared allocation keeps a file descriptor open until it is freed. A block of the
//! application's own pool shares a driver's allocation with its neighbours, which the other process
//! can then reach too.

use super::args;
use super::memory::control;
use super::outputs::Out;
use crate::adapter::Adapter;
use crate::{Object, Result};
use std::ffi::c_void;
use std::ptr::NonNull;

/// Without a place for the handle, it tells only the size.
pub fn ipc_get_mem_handle_exp<A: Adapter>(
    context: &Object<A::Context>,
    memory: NonNull<c_void>,
    handle_out: Option<Out<*mut c_void>>,
    size_out: Option<Out<usize>>,
) -> Result<()> {
    let control = control::<A>()?;
    let handle = control.share(context, memory.as_ptr() as usize)?;
    size_out.map_or(Ok(()), |out| out.set(handle.len()))?;
    match handle_out {
        Some(out) => out.set(handle.start as *mut c_void),
        None => control.put_handle(context, handle.start),
    }
}

pub fn ipc_put_mem_handle_exp<A: Adapter>(
    context: &Object<A::Context>,
    handle: NonNull<c_void>,
) -> Result<()> {
    control::<A>()?.put_handle(context, handle.as_ptr() as usize)
}

pub unsafe fn ipc_open_mem_handle_exp<A: Adapter>(
    context: &Object<A::Context>,
    device: &Object<A::Device>,
    handle: NonNull<c_void>,
    size: usize,
    out: Out<*mut c_void>,
) -> Result<()> {
    // SAFETY: the ABI has `size` bytes there.
    let handle = unsafe { args::bytes(handle, size, "pIPCMemHandleData") }?;
    out.set(control::<A>()?.open_shared(context, device, handle)? as *mut c_void)
}

pub unsafe fn ipc_close_mem_handle_exp<A: Adapter>(
    context: &Object<A::Context>,
    memory: NonNull<c_void>,
) -> Result<()> {
    // SAFETY: the ABI allows no use after the close.
    unsafe { control::<A>()?.close_shared(context, memory.as_ptr() as usize) }
}
