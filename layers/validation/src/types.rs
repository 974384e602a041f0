//! The types of handle.

use crate::record::Record;
use std::ffi::c_void;
use ur_api::object::Kind;
use ur_api::sys::*;

pub trait Typed: Handle {
    /// `None` for handles that the layer passes on unchecked.
    const TYPE: Option<&'static Type>;
}

pub struct Type {
    pub kind: Kind,
    pub name: &'static str,
    /// For a handle of this type that is not valid.
    pub code: Code,
    /// The function that takes a reference, if there is one.
    pub released_by: &'static str,
    pub release: unsafe fn(&Table, *mut c_void) -> Code,
}

macro_rules! types {
    ($($handle:ident $kind:ident $name:literal $code:ident $($release:ident)?;)*
     @unchecked $($other:ident)*) => {
        $(impl Typed for $handle {
            const TYPE: Option<&'static Type> = Some(&Type {
                kind: Kind::$kind,
                name: $name,
                code: Code::$code,
                released_by: concat!($(stringify!($release))?),
                release: types!(@release $handle $($release)?),
            });
        })*
        $(impl Typed for $other {
            const TYPE: Option<&'static Type> = None;
        })*
        pub const TYPES: &[&Type] = &[$($handle::TYPE.unwrap()),*];
    };
    // Its function needs more than the handle, so it is never held.
    (@release ExpExternalMemHandle $release:ident) => { |_, _| Code::INVALID_OPERATION };
    (@release $handle:ident) => { |_, _| Code::SUCCESS };
    (@release $handle:ident $release:ident) => {
        // SAFETY: the caller gives up a reference to an object of this type.
        |below, handle| unsafe { (below.$release)($handle(handle)) }
    };
}

types! {
    AdapterHandle Adapter "adapter" INVALID_ARGUMENT urAdapterRelease;
    PlatformHandle Platform "platform" INVALID_PLATFORM;
    DeviceHandle Device "device" INVALID_DEVICE urDeviceRelease;
    ContextHandle Context "context" INVALID_CONTEXT urContextRelease;
    MemHandle Mem "memory object" INVALID_MEM_OBJECT urMemRelease;
    SamplerHandle Sampler "sampler" INVALID_SAMPLER urSamplerRelease;
    ProgramHandle Program "program" INVALID_PROGRAM urProgramRelease;
    KernelHandle Kernel "kernel" INVALID_KERNEL urKernelRelease;
    QueueHandle Queue "queue" INVALID_QUEUE urQueueRelease;
    EventHandle Event "event" INVALID_EVENT urEventRelease;
    PhysicalMemHandle PhysicalMem "physical memory object" INVALID_ARGUMENT urPhysicalMemRelease;
    ExpExternalMemHandle ExternalMem "external memory object" INVALID_MEM_OBJECT
        urBindlessImagesReleaseExternalMemoryExp;
    UsmPoolHandle UsmPool "USM pool" INVALID_ARGUMENT urUSMPoolRelease;
    ExpCommandBufferHandle CommandBuffer "command buffer" INVALID_COMMAND_BUFFER_EXP urCommandBufferReleaseExp;
    ExpCommandBufferCommandHandle Command "command" INVALID_COMMAND_BUFFER_COMMAND_HANDLE_EXP;
    ExpGraphHandle Graph "graph" INVALID_GRAPH urGraphDestroyExp;
    ExpExecutableGraphHandle ExecutableGraph "executable graph" INVALID_GRAPH urGraphExecutableGraphDestroyExp;
    // Configs are made before any layer starts, and no adapter has semaphores.
    @unchecked LoaderConfigHandle ExpExternalSemaphoreHandle
}

pub fn type_of(record: &Record) -> &'static Type {
    TYPES.iter().find(|it| record.is(it.kind)).unwrap_or(&TYPES[0])
}
