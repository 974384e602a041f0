//! oneAPI 2025.3. Each function needs its arguments to keep that release's rules.

use rur::core::entry as core;
use std::ffi::{c_char, c_void};
use ur_api::edge::{args, report};
use ur_api::sys::*;

/// The launch properties are an array, where the core takes flags and a chain.
pub unsafe extern "C" fn urEnqueueKernelLaunch(
    queue: QueueHandle,
    kernel: KernelHandle,
    dimensions: u32,
    offset: *const usize,
    global: *const usize,
    local: *const usize,
    property_count: u32,
    properties: *const KernelLaunchProperty,
    wait_count: u32,
    waits: *const EventHandle,
    event: *mut EventHandle,
) -> Code {
    let mut chain = LaunchChain::default();
    let mut head = std::ptr::null();
    if property_count > 0 {
        let read = report::guard(Backend::UNKNOWN, "urEnqueueKernelLaunch", || {
            // SAFETY: the ABI has that many there, each with the member that its `id` names.
            unsafe {
                head = chain.read(args::slice(
                    properties,
                    property_count as usize,
                    "launchPropList",
                )?)?;
            }
            Ok(())
        });
        if read != Code::SUCCESS {
            return read;
        }
    }
    // SAFETY: the caller's promise; the chain outlives the call.
    unsafe {
        core::urEnqueueKernelLaunch(
            queue, kernel, dimensions, offset, global, local, head, wait_count, waits, event,
        )
    }
}

#[derive(Default)]
struct LaunchChain {
    head: KernelLaunchExtProperties,
    cluster: Option<KernelLaunchClusterProperty>,
    group: Option<KernelLaunchWorkgroupProperty>,
}

impl LaunchChain {
    /// The result points into `self`.
    unsafe fn read(
        &mut self,
        properties: &[KernelLaunchProperty],
    ) -> ur_api::Result<*const KernelLaunchExtProperties> {
        use {KernelLaunchFlags as Flags, KernelLaunchPropertyId as Id};
        for KernelLaunchProperty { id, value } in properties {
            // SAFETY: `id` names the member that is set.
            unsafe {
                match args::known(*id, "an id in launchPropList")? {
                    Id::COOPERATIVE => {
                        self.head.flags.set(Flags::COOPERATIVE, value.cooperative != 0)
                    }
                    Id::OPPORTUNISTIC_QUEUE_SERIALIZE => self.head.flags.set(
                        Flags::OPPORTUNISTIC_QUEUE_SERIALIZE,
                        value.opportunistic_queue_serialize != 0,
                    ),
                    Id::CLUSTER_DIMENSION => {
                        self.cluster.get_or_insert_default().clusterDim = value.clusterDim;
                    }
                    Id::WORK_GROUP_MEMORY => {
                        self.group.get_or_insert_default().workgroup_mem_size =
                            value.workgroup_mem_size;
                    }
                    _ => {}
                }
            }
        }
        if let Some(group) = &mut self.group {
            self.head.pNext = std::ptr::from_mut(group).cast();
        }
        if let Some(cluster) = &mut self.cluster {
            cluster.pNext = self.head.pNext;
            self.head.pNext = std::ptr::from_mut(cluster).cast();
        }
        Ok(&raw const self.head)
    }
}

const NO_FLAGS: ExpProgramFlags = ExpProgramFlags::empty();

pub unsafe extern "C" fn urProgramBuildExp(
    program: ProgramHandle,
    device_count: u32,
    devices: *mut DeviceHandle,
    options: *const c_char,
) -> Code {
    // SAFETY: the caller's promise.
    unsafe { core::urProgramBuildExp(program, device_count, devices, NO_FLAGS, options) }
}

pub unsafe extern "C" fn urProgramCompileExp(
    program: ProgramHandle,
    device_count: u32,
    devices: *mut DeviceHandle,
    options: *const c_char,
) -> Code {
    // SAFETY: the caller's promise.
    unsafe { core::urProgramCompileExp(program, device_count, devices, NO_FLAGS, options) }
}

pub unsafe extern "C" fn urProgramLinkExp(
    context: ContextHandle,
    device_count: u32,
    devices: *mut DeviceHandle,
    count: u32,
    programs: *const ProgramHandle,
    options: *const c_char,
    out: *mut ProgramHandle,
) -> Code {
    // SAFETY: the caller's promise.
    unsafe {
        core::urProgramLinkExp(
            context,
            device_count,
            devices,
            NO_FLAGS,
            count,
            programs,
            options,
            out,
        )
    }
}

/// The direction says which side is an image: the device's, unless that has a pitch. The region's x
/// axis counts pixels, and in later releases bytes.
pub unsafe extern "C" fn urBindlessImagesImageCopyExp(
    queue: QueueHandle,
    from: *const c_void,
    to: *mut c_void,
    from_desc: *const ImageDesc,
    to_desc: *const ImageDesc,
    from_format: *const ImageFormat,
    to_format: *const ImageFormat,
    region: *mut ExpImageCopyRegion,
    direction: ExpImageCopyFlags,
    wait_count: u32,
    waits: *const EventHandle,
    event: *mut EventHandle,
) -> Code {
    // SAFETY: the caller's promise. The core refuses a null pointer.
    let ([from_has_pitch, to_has_pitch], [from_size, to_size], mut in_bytes) = unsafe {
        (
            [from_desc, to_desc].map(|desc| desc.as_ref().is_some_and(|it| it.rowPitch != 0)),
            [from_format, to_format]
                .map(|format| format.as_ref().map_or(1, |it| it.pixel_size() as u64)),
            region.as_ref().copied(),
        )
    };
    if let Some(region) = &mut in_bytes {
        region.srcOffset.x = region.srcOffset.x.saturating_mul(from_size);
        region.dstOffset.x = region.dstOffset.x.saturating_mul(to_size);
        region.copyExtent.width = region.copyExtent.width.saturating_mul(from_size);
    }
    let region = in_bytes.as_mut().map_or(region, std::ptr::from_mut);
    let sides = match direction {
        ExpImageCopyFlags::HOST_TO_DEVICE if !to_has_pitch => ExpImageCopyInputTypes::MEM_TO_IMAGE,
        ExpImageCopyFlags::DEVICE_TO_HOST if !from_has_pitch => {
            ExpImageCopyInputTypes::IMAGE_TO_MEM
        }
        ExpImageCopyFlags::DEVICE_TO_DEVICE => ExpImageCopyInputTypes::IMAGE_TO_IMAGE,
        _ => ExpImageCopyInputTypes::MEM_TO_MEM,
    };
    // SAFETY: the caller's promise.
    unsafe {
        core::urBindlessImagesImageCopyExp(
            queue,
            from,
            to,
            from_desc,
            to_desc,
            from_format,
            to_format,
            region,
            direction,
            sides,
            wait_count,
            waits,
            event,
        )
    }
}

/// This release has no `CUSTOM` type. Its libsycl shows an `MCA` as a custom device.
pub unsafe extern "C" fn urDeviceGetInfo(
    device: DeviceHandle,
    query: DeviceInfo,
    room: usize,
    value: *mut c_void,
    size: *mut usize,
) -> Code {
    let kind = value.cast::<DeviceType>();
    // SAFETY: the caller's promise; after a success, the buffer holds the answer.
    unsafe {
        let code = core::urDeviceGetInfo(device, query, room, value, size);
        let has_type = query == DeviceInfo::TYPE && code == Code::SUCCESS && !kind.is_null();
        if has_type && kind.read_unaligned() == DeviceType::CUSTOM {
            kind.write_unaligned(DeviceType::MCA);
        }
        code
    }
}
