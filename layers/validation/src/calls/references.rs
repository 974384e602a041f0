//! Retain and release.

use crate::call::{Call, Outcome};
use crate::{forward, registry};
use ur_api::object::Kind;
use std::sync::atomic::Ordering::Relaxed;
use ur_api::sys::*;

macro_rules! counted {
    ($($retain:ident $release:ident $name:ident: $ty:ty;)*) => {$(
        #[inline(always)]
        pub unsafe fn $retain(call: &mut Call, handle: $ty) -> Outcome {
            // SAFETY: the handle has been checked.
            unsafe { forward::$retain(call, handle) }?;
            if let Some(record) = call.first.filter(|it| !it.is_permanent.load(Relaxed)) {
                record.references.fetch_add(1, Relaxed);
            }
            Ok(())
        }

        #[inline(always)]
        pub unsafe fn $release(call: &mut Call, handle: $ty) -> Outcome {
            // SAFETY: the handle has been checked.
            unsafe { call.release(stringify!($name), handle) }
        }
    )*};
}

counted! {
    urAdapterRetain urAdapterRelease hAdapter: AdapterHandle;
    urDeviceRetain urDeviceRelease hDevice: DeviceHandle;
    urContextRetain urContextRelease hContext: ContextHandle;
    urMemRetain urMemRelease hMem: MemHandle;
    urSamplerRetain urSamplerRelease hSampler: SamplerHandle;
    urProgramRetain urProgramRelease hProgram: ProgramHandle;
    urKernelRetain urKernelRelease hKernel: KernelHandle;
    urQueueRetain urQueueRelease hQueue: QueueHandle;
    urPhysicalMemRetain urPhysicalMemRelease hPhysicalMem: PhysicalMemHandle;
    urUSMPoolRetain urUSMPoolRelease pPool: UsmPoolHandle;
    urEventRetain urEventRelease hEvent: EventHandle;
}

pub unsafe fn urBindlessImagesReleaseExternalMemoryExp(
    call: &mut Call,
    context: ContextHandle,
    device: DeviceHandle,
    memory: ExpExternalMemHandle,
) -> Outcome {
    // A call with a null handle is refused below, and releases nothing.
    let record = registry::find(memory.0.addr()).filter(|_| !context.is_null() && !device.is_null());
    if let Some(record) = record.filter(|it| it.is(Kind::ExternalMem)) {
        call.take_reference("hExternalMem", record)?;
    }
    // SAFETY: the handles have been checked.
    unsafe { forward::urBindlessImagesReleaseExternalMemoryExp(call, context, device, memory) }
}
