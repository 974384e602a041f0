//! The allocations of SYCL's graphs, on a device that has no virtual memory.
//!
//! libsycl serves `async_malloc` in a graph with virtual memory. It reserves the allocation's size when
//! it records the call, and maps new physical memory over all of that when the graph is finalized. So
//! device USM can be the reservation, and the mapping has nothing left to do.
//!
//! Programs must not be offered this as virtual memory: llama.cpp would reserve 32 GiB to map a few
//! pages. Only a question from inside libsycl's `async_malloc` is told that the device has it.

use crate::{Context, Device, OpenCl};
use rur_adapter_common::lock;
use rur_adapter_common::usm::Pooled;
use std::cell::Cell;
use std::ops::Range;
use ur_api::adapter::{Usm, UsmRequest};
use ur_api::sys::UsmType;
use ur_api::{Object, Result, ensure, libsycl};

/// The size of OpenCL C's largest type, to which drivers align.
const GRANULARITY: usize = 128;
const LACK: &str = "the context has no virtual memory: on OpenCL, only a CPU with system SVM has";

thread_local! {
    /// A reservation names no device, but libsycl asks for that device's granularity just before.
    /// This is its place in the context.
    static DEVICE: Cell<usize> = const { Cell::new(0) };
}

pub fn is_wanted_of(device: &Device) -> bool {
    device.has_usm() && is_wanted()
}

fn is_wanted() -> bool {
    libsycl::is_calling_from("async_malloc")
}

/// Physical memory asks for it too, when the graph is finalized.
pub fn granularity(context: &Context, device: Option<&Object<Device>>) -> Result<usize> {
    let is_in_use = !lock(&context.graph_memory).reservations().is_empty();
    ensure!(is_in_use || is_wanted(), UNSUPPORTED_FEATURE, "{LACK}");
    let place = |it: &Device| context.devices.iter().position(|member| member.raw() == it.raw());
    DEVICE.set(device.and_then(|device| device.lineage().find_map(place)).unwrap_or(0));
    Ok(GRANULARITY)
}

pub fn reserve(context: &Context, size: usize) -> Result<usize> {
    let device = context.devices.get(DEVICE.get()).filter(|_| is_wanted());
    ensure!(device.is_some(), UNSUPPORTED_FEATURE, "{LACK}");
    let request = UsmRequest::<OpenCl> {
        kind: UsmType::DEVICE,
        device: device.map(|it| &**it),
        size,
        align: GRANULARITY as u32,
        host_flags: Default::default(),
        device_flags: Default::default(),
        pool: None,
    };
    let start = <Pooled as Usm<OpenCl>>::allocate(context, &request)? as usize;
    lock(&context.graph_memory).note_reserved(start..start + size);
    Ok(start)
}

/// # Safety
/// Nothing new may use the addresses.
#[allow(unsafe_code)]
pub unsafe fn unreserve(context: &Context, range: &Range<usize>) -> Result<()> {
    lock(&context.graph_memory).unreserve(range, &context.driver.tracker, || Ok(()))?;
    // SAFETY: `reserve` has allocated it, and the pool keeps it for queued work.
    unsafe { <Pooled as Usm<OpenCl>>::free(context, range.start as _) }
}

pub fn map(context: &Context, range: &Range<usize>) -> Result<()> {
    lock(&context.graph_memory).map(range, || Ok(()))
}

pub fn unmap(context: &Context, range: &Range<usize>) -> Result<()> {
    lock(&context.graph_memory).unmap(range, &context.driver.tracker, |_| Ok(()))
}
