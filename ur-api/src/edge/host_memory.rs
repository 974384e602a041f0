//! The application's own memory, prepared for copies or made USM.
//!
//! Preparing is a hint. It succeeds and does nothing for USM, for memory that the driver refuses,
//! and on OpenCL. Its release waits for the queued copies that name the memory, and unregistering
//! waits for all work of the context, so the pages may be freed afterwards. `urUSMFree` refuses
//! them.

use super::args;
use super::memory::control;
use super::usm::span;
use crate::adapter::Adapter;
use crate::sys::{ExpUsmHostAllocRegisterFlags, ExpUsmHostAllocRegisterProperties};
use crate::{Object, Result, ensure, error};
use std::ffi::c_void;
use std::ptr::NonNull;

/// A hint that `memory` will be copied often. Copies work without it, so a backend may ignore it.
pub unsafe fn usm_import_exp<A: Adapter>(
    context: &Object<A::Context>,
    memory: *mut c_void,
    size: usize,
) -> Result<()> {
    if size > 0 {
        let start = span(args::non_null(memory, "pMem")?, size)? as usize;
        // SAFETY: the ABI keeps the memory valid until its release.
        A::MEMORY.inspect(|control| unsafe { control.pin(context, start..start + size) });
    }
    Ok(())
}

pub fn usm_release_exp<A: Adapter>(
    context: &Object<A::Context>,
    memory: *mut c_void,
) -> Result<()> {
    A::MEMORY.inspect(|control| control.unpin(context, memory as usize));
    Ok(())
}

pub unsafe fn usm_host_alloc_register_exp<A: Adapter>(
    context: &Object<A::Context>,
    memory: NonNull<c_void>,
    size: usize,
    properties: Option<&ExpUsmHostAllocRegisterProperties>,
) -> Result<()> {
    let flags = args::known(properties.copied().unwrap_or_default().flags, "pProperties->flags")?;
    let is_read_only = flags.contains(ExpUsmHostAllocRegisterFlags::READ_ONLY);
    ensure!(size > 0, INVALID_VALUE, "size is zero");
    let start = memory.as_ptr() as usize;
    let end = start.checked_add(size);
    let end =
        end.ok_or_else(|| error!(INVALID_VALUE, "there cannot be {size} bytes at {memory:p}"))?;
    // SAFETY: the ABI keeps the memory valid until it is unregistered.
    unsafe { control::<A>()?.register(context, start..end, is_read_only) }
}

pub unsafe fn usm_host_alloc_unregister_exp<A: Adapter>(
    context: &Object<A::Context>,
    memory: NonNull<c_void>,
) -> Result<()> {
    // SAFETY: the ABI allows devices no further use.
    unsafe { control::<A>()?.unregister(context, memory.as_ptr() as usize) }
}
