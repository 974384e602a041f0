//! The answers of a platform that has no driver behind it. Its device has buffers, USM, SVM and
//! SPIR-V, and no images, samplers, pipes or partitions.

pub mod code;

use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;

use opencl_sys::*;

use crate::entry::{Raw, Result, check, require};
use crate::object::{Kind, Object};
use crate::query::{Bytes, array, scalar, string};

pub const SUB_GROUP_SIZE: usize = 16;
const WORK_GROUP_SIZE: usize = 1024;
pub const MAX_ALLOCATION: usize = 4 << 30;
const ALIGNMENT: usize = 128;
const EXTENSIONS: &str = "cl_khr_icd cl_khr_fp64 cl_khr_il_program cl_khr_subgroups \
    cl_khr_create_command_queue cl_khr_suggested_local_work_size cl_khr_int64_base_atomics \
    cl_khr_int64_extended_atomics cl_intel_required_subgroup_size cl_intel_unified_shared_memory";

/// Nanoseconds on the monotonic clock.
pub fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// True memory, since the host may touch it. `libc::free` frees it.
pub fn allocate(size: usize, alignment: cl_uint, lifts_limit: bool) -> Result<Raw> {
    require(size > 0 && (lifts_limit || size <= MAX_ALLOCATION), CL_INVALID_BUFFER_SIZE)?;
    require(alignment == 0 || alignment.is_power_of_two(), CL_INVALID_VALUE)?;
    let mut memory = null_mut();
    // SAFETY: `memory` is writable.
    let code =
        unsafe { libc::posix_memalign(&mut memory, ALIGNMENT.max(alignment as usize), size) };
    check(if code == 0 { CL_SUCCESS } else { CL_OUT_OF_HOST_MEMORY }).map(|()| memory)
}

pub fn answer(object: &Object, name: cl_uint) -> Result<Bytes> {
    Ok(match (object.kind, name) {
        (Kind::Event, CL_EVENT_COMMAND_EXECUTION_STATUS) => {
            scalar(object.idle.status.load(Relaxed))
        }
        (Kind::Event, CL_EVENT_COMMAND_TYPE) => scalar(object.idle.command),
        (Kind::Event, CL_PROFILING_COMMAND_QUEUED..=CL_PROFILING_COMMAND_COMPLETE) => {
            scalar(object.idle.timestamp.ok_or(CL_PROFILING_INFO_NOT_AVAILABLE)?)
        }
        (Kind::Kernel, CL_KERNEL_ARG_ADDRESS_QUALIFIER..=CL_KERNEL_ARG_NAME) => {
            return Err(CL_KERNEL_ARG_INFO_NOT_AVAILABLE.into());
        }
        (Kind::Context, CL_CONTEXT_REFERENCE_COUNT)
        | (Kind::Queue, CL_QUEUE_REFERENCE_COUNT)
        | (Kind::Mem, CL_MEM_REFERENCE_COUNT)
        | (Kind::Program, CL_PROGRAM_REFERENCE_COUNT)
        | (Kind::Kernel, CL_KERNEL_REFERENCE_COUNT)
        | (Kind::Event, CL_EVENT_REFERENCE_COUNT) => scalar(object.held.load(Relaxed)),
        (kind, _) => constant(kind, name).ok_or(CL_INVALID_VALUE)?,
    })
}

/// The answers that all objects of a kind share.
pub fn constant(kind: Kind, name: cl_uint) -> Option<Bytes> {
    Some(match (kind, name) {
        (Kind::Device, _) => return device(name),
        (Kind::Platform, CL_PLATFORM_NAME) => string("rur idle platform"),
        (Kind::Platform, CL_PLATFORM_VENDOR) => return device(CL_DEVICE_VENDOR),
        (Kind::Platform, CL_PLATFORM_PROFILE) => return device(CL_DEVICE_PROFILE),
        (Kind::Platform, CL_PLATFORM_VERSION) => return device(CL_DEVICE_VERSION),
        (Kind::Platform, CL_PLATFORM_NUMERIC_VERSION) => return device(CL_DEVICE_NUMERIC_VERSION),
        (Kind::Platform, CL_PLATFORM_EXTENSIONS) => string(EXTENSIONS),
        (Kind::Platform, CL_PLATFORM_HOST_TIMER_RESOLUTION) => scalar(1u64),
        (Kind::Mem, CL_MEM_TYPE) => scalar(CL_MEM_OBJECT_BUFFER),
        (Kind::Mem, CL_MEM_MAP_COUNT | CL_MEM_USES_SVM_POINTER) => scalar(0u32),
        (Kind::Mem, CL_MEM_OFFSET | CL_MEM_HOST_PTR) => scalar(0usize),
        (Kind::Program, CL_PROGRAM_BUILD_STATUS) => scalar(CL_BUILD_SUCCESS),
        (Kind::Program, CL_PROGRAM_BINARY_TYPE) => scalar(CL_PROGRAM_BINARY_TYPE_EXECUTABLE),
        (Kind::Program, CL_PROGRAM_BUILD_LOG | CL_PROGRAM_BUILD_OPTIONS | CL_PROGRAM_SOURCE)
        | (Kind::Kernel, CL_KERNEL_ATTRIBUTES) => string(""),
        (Kind::Program, CL_PROGRAM_IL) | (Kind::Mem, CL_MEM_PROPERTIES) => Bytes::new(),
        (Kind::Kernel, CL_KERNEL_WORK_GROUP_SIZE) => scalar(WORK_GROUP_SIZE),
        (Kind::Kernel, CL_KERNEL_COMPILE_WORK_GROUP_SIZE) => array(&[0usize; 3]),
        (Kind::Kernel, CL_KERNEL_MAX_NUM_SUB_GROUPS) => scalar(WORK_GROUP_SIZE / SUB_GROUP_SIZE),
        (
            Kind::Kernel,
            CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE | CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE,
        ) => scalar(SUB_GROUP_SIZE),
        (
            Kind::Kernel,
            CL_KERNEL_LOCAL_MEM_SIZE
            | CL_KERNEL_PRIVATE_MEM_SIZE
            | CL_KERNEL_COMPILE_NUM_SUB_GROUPS
            | CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL,
        ) => scalar(0u64),
        _ => return None,
    })
}

fn device(name: cl_uint) -> Option<Bytes> {
    let name_version = |name: &str, version: u32| {
        let mut entry: Bytes = scalar(version).into_iter().chain(name.bytes()).collect();
        entry.resize(size_of::<cl_name_version>(), 0);
        entry
    };
    Some(match name {
        CL_DEVICE_NAME => string("rur idle device"),
        CL_DEVICE_VENDOR => string("rur"),
        CL_DEVICE_PROFILE => string("FULL_PROFILE"),
        CL_DEVICE_VERSION => string("OpenCL 3.0 rur idle"),
        CL_DEVICE_NUMERIC_VERSION => scalar(3u32 << 22),
        CL_DRIVER_VERSION => string(env!("CARGO_PKG_VERSION")),
        CL_DEVICE_EXTENSIONS => string(EXTENSIONS),
        CL_DEVICE_OPENCL_C_VERSION => string("OpenCL C 1.2 "),
        CL_DEVICE_OPENCL_C_ALL_VERSIONS => name_version("OpenCL C", 1 << 22 | 2 << 12),
        CL_DEVICE_IL_VERSION => string("SPIR-V_1.0 SPIR-V_1.1 SPIR-V_1.2 SPIR-V_1.3 SPIR-V_1.4"),
        CL_DEVICE_ILS_WITH_VERSION => {
            (0..=4).flat_map(|minor| name_version("SPIR-V", 1 << 22 | minor << 12)).collect()
        }
        CL_DEVICE_BUILT_IN_KERNELS | CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED => string(""),
        CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION
        | CL_DEVICE_OPENCL_C_FEATURES
        | CL_DEVICE_PARTITION_TYPE => Bytes::new(),
        CL_DEVICE_TYPE => scalar(CL_DEVICE_TYPE_CPU),
        CL_DEVICE_MAX_COMPUTE_UNITS | CL_DEVICE_MAX_CONSTANT_ARGS => scalar(8u32),
        CL_DEVICE_MAX_CLOCK_FREQUENCY => scalar(1000u32),
        CL_DEVICE_ADDRESS_BITS | CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE => scalar(64u32),
        CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS => scalar(3u32),
        CL_DEVICE_MAX_WORK_ITEM_SIZES => array(&[WORK_GROUP_SIZE; 3]),
        CL_DEVICE_MAX_WORK_GROUP_SIZE => scalar(WORK_GROUP_SIZE),
        CL_DEVICE_MAX_NUM_SUB_GROUPS => scalar((WORK_GROUP_SIZE / SUB_GROUP_SIZE) as u32),
        CL_DEVICE_SUB_GROUP_SIZES_INTEL | CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => {
            scalar(SUB_GROUP_SIZE)
        }
        CL_DEVICE_MAX_MEM_ALLOC_SIZE => scalar(MAX_ALLOCATION),
        CL_DEVICE_GLOBAL_MEM_SIZE => scalar(4 * MAX_ALLOCATION),
        CL_DEVICE_MEM_BASE_ADDR_ALIGN => scalar(8 * ALIGNMENT as u32),
        CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE => scalar(ALIGNMENT as u32),
        CL_DEVICE_GLOBAL_MEM_CACHE_TYPE => scalar(CL_READ_WRITE_CACHE),
        CL_DEVICE_LOCAL_MEM_TYPE => scalar(CL_GLOBAL),
        CL_DEVICE_GLOBAL_MEM_CACHE_SIZE
        | CL_DEVICE_LOCAL_MEM_SIZE
        | CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE
        | CL_DEVICE_PRINTF_BUFFER_SIZE => scalar(1u64 << 20),
        CL_DEVICE_MAX_PARAMETER_SIZE => scalar(4096usize),
        CL_DEVICE_PROFILING_TIMER_RESOLUTION => scalar(1usize),
        CL_DEVICE_SINGLE_FP_CONFIG | CL_DEVICE_DOUBLE_FP_CONFIG => {
            let rounding = CL_FP_ROUND_TO_NEAREST | CL_FP_ROUND_TO_ZERO | CL_FP_ROUND_TO_INF;
            scalar(rounding | CL_FP_DENORM | CL_FP_INF_NAN | CL_FP_FMA)
        }
        CL_DEVICE_EXECUTION_CAPABILITIES => scalar(CL_EXEC_KERNEL),
        CL_DEVICE_QUEUE_ON_HOST_PROPERTIES => {
            scalar(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE)
        }
        // Every capability bit that each of these defines.
        CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES | CL_DEVICE_ATOMIC_FENCE_CAPABILITIES => {
            scalar(0x7Fu64)
        }
        CL_DEVICE_SVM_CAPABILITIES => scalar(0xFu64),
        CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL..=CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL => {
            scalar(0xFu64)
        }
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR..=CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE
        | CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR..=CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE
        | CL_DEVICE_ENDIAN_LITTLE..=CL_DEVICE_COMPILER_AVAILABLE
        | CL_DEVICE_LINKER_AVAILABLE
        | CL_DEVICE_HOST_UNIFIED_MEMORY
        | CL_DEVICE_REFERENCE_COUNT
        | CL_DEVICE_PREFERRED_INTEROP_USER_SYNC
        | CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT
        | CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT => scalar(1u32),
        // What the device lacks is zero, in 64 bits for these and in 32 for the other core queries.
        CL_DEVICE_IMAGE2D_MAX_WIDTH..=CL_DEVICE_IMAGE3D_MAX_DEPTH
        | CL_DEVICE_IMAGE_MAX_BUFFER_SIZE
        | CL_DEVICE_IMAGE_MAX_ARRAY_SIZE
        | CL_DEVICE_PARTITION_PROPERTIES
        | CL_DEVICE_PARTITION_AFFINITY_DOMAIN
        | CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE
        | CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE
        | CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES
        | CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES => scalar(0u64),
        CL_DEVICE_HALF_FP_CONFIG => return None,
        CL_DEVICE_TYPE..=CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS
        | CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT
        | CL_DEVICE_PIPE_SUPPORT => scalar(0u32),
        _ => return None,
    })
}
