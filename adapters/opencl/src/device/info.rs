//! The answer to each device query.

use super::Device;
use crate::driver::{Version, or_refused};
use crate::graph_memory;
use crate::quirks;
use opencl_sys::*;
use rur_adapter_common::facts::lacking;
use std::ffi::CString;
use ur_api::sys::{
    DeviceFpCapabilityFlags as Fp, DeviceHandle, DeviceInfo as Info, DeviceType,
    ExpDevice2dBlockArrayCapabilityFlags as Blocks, MemoryOrderCapabilityFlags as Order,
    MemoryScopeCapabilityFlags as Scope,
};
use ur_api::{Answer, Error, Result};

const INTEL_ATTRIBUTES: &str = "cl_intel_device_attribute_query";
const NVIDIA_ATTRIBUTES: &str = "cl_nv_device_attribute_query";
const AMD_ATTRIBUTES: &str = "cl_amd_device_attribute_query";
pub const TRANSLATED: &str = "cl_rur_translated_spirv";
const INTEL_VENDOR_ID: u64 = 0x8086;
/// NVIDIA's driver answers it; no header has it.
const CL_DEVICE_PCI_DOMAIN_ID_NV: cl_device_info = 0x400A;

impl Device {
    #[rustfmt::skip]
    pub(super) fn answer(&self, query: Info, idle_in_pools: impl Fn() -> u64) -> Result<Answer> {
        let number = |name| self.ask::<u64>(name);
        let uint = |name| self.ask::<u32>(name).map(Answer::from);
        // OpenCL's `cl_ulong` and `size_t`, and UR's, all have 64 bits.
        let long = |name| number(name).map(Answer::from);
        let boolean = |name| self.ask::<bool>(name).map(Answer::from);
        let text = |name| self.ask::<CString>(name).map(|it| Answer::text(it.as_bytes()));
        // For flags that have the same low bits in both.
        let bits = |name, mask: u32| number(name).map(|value| Answer::from(value as u32 & mask));
        let usm = |name, grain| if self.has_intels_usm { bits(name, 0b1111) } else { Ok(crate::svm::access(self, grain).into()) };
        let has = |extension| Ok(Answer::from(self.extensions.has(extension)));
        let with = |extension| if self.extensions.has(extension) { Ok(()) } else { Err(Error::unanswered()) };
        let intel_gpu = || if self.kind == DeviceType::GPU { with(INTEL_ATTRIBUTES) } else { Err(Error::unanswered()) };
        let free_memory = || number(CL_DEVICE_GLOBAL_FREE_MEMORY_AMD).map(|kib| Answer::from(kib.saturating_mul(1024).saturating_add(idle_in_pools())));
        let clock = |scope| Ok(Answer::from(
            self.extensions.has("cl_khr_kernel_clock") && number(CL_DEVICE_KERNEL_CLOCK_CAPABILITIES_KHR)? & scope != 0,
        ));

        match query {
            // Identity.
            Info::TYPE => Ok(self.kind.into()),
            Info::PLATFORM => Ok((&self.platform).into()),
            Info::NAME => text(CL_DEVICE_NAME),
            Info::VENDOR => text(CL_DEVICE_VENDOR),
            Info::VENDOR_ID => uint(CL_DEVICE_VENDOR_ID),
            Info::DRIVER_VERSION => text(CL_DRIVER_VERSION),
            Info::PROFILE => text(CL_DEVICE_PROFILE),
            Info::VERSION => text(CL_DEVICE_VERSION),
            Info::BACKEND_RUNTIME_VERSION => Ok(Answer::text(format!("{}.{}", self.version.0, self.version.1))),
            Info::EXTENSIONS => Ok(Answer::text(&self.extensions.0)),
            Info::AVAILABLE => boolean(CL_DEVICE_AVAILABLE),
            Info::UUID => with("cl_khr_device_uuid").and_then(|()| self.identifier(CL_DEVICE_UUID_KHR, 16)),
            Info::LUID => self.with_luid().and_then(|()| self.identifier(CL_DEVICE_LUID_KHR, 8)),
            Info::NODE_MASK => self.with_luid().and_then(|()| uint(CL_DEVICE_NODE_MASK_KHR)),
            Info::PCI_ADDRESS => self.pci_address(),
            Info::IS_INTEGRATED_GPU if self.kind == DeviceType::GPU => boolean(CL_DEVICE_HOST_UNIFIED_MEMORY),
            Info::IS_INTEGRATED_GPU => Ok(false.into()),

            // Intel's attributes.
            Info::DEVICE_ID => with(INTEL_ATTRIBUTES).and_then(|()| uint(CL_DEVICE_ID_INTEL)),
            Info::IP_VERSION => with(INTEL_ATTRIBUTES).and_then(|()| uint(CL_DEVICE_IP_VERSION_INTEL)),
            Info::GPU_EU_COUNT => intel_gpu().and_then(|()| uint(CL_DEVICE_MAX_COMPUTE_UNITS)),
            Info::GPU_EU_SLICES => intel_gpu().and_then(|()| uint(CL_DEVICE_NUM_SLICES_INTEL)),
            Info::GPU_SUBSLICES_PER_SLICE => intel_gpu().and_then(|()| uint(CL_DEVICE_NUM_SUB_SLICES_PER_SLICE_INTEL)),
            Info::GPU_EU_COUNT_PER_SUBSLICE => intel_gpu().and_then(|()| uint(CL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL)),
            Info::GPU_HW_THREADS_PER_EU => intel_gpu().and_then(|()| uint(CL_DEVICE_NUM_THREADS_PER_EU_INTEL)),
            Info::ESIMD_SUPPORT => Ok((self.kind == DeviceType::GPU && number(CL_DEVICE_VENDOR_ID)? == INTEL_VENDOR_ID).into()),

            // Work sizes. Intel's GPUs count EUs as compute units, where SYCL means sub-slices.
            Info::MAX_COMPUTE_UNITS => uint(CL_DEVICE_MAX_COMPUTE_UNITS),
            Info::NUM_COMPUTE_UNITS if intel_gpu().is_ok() => {
                let slices = number(CL_DEVICE_NUM_SLICES_INTEL)? as u32;
                Ok(slices.saturating_mul(number(CL_DEVICE_NUM_SUB_SLICES_PER_SLICE_INTEL)? as u32).into())
            }
            Info::NUM_COMPUTE_UNITS => uint(CL_DEVICE_MAX_COMPUTE_UNITS),
            Info::MAX_CLOCK_FREQUENCY => uint(CL_DEVICE_MAX_CLOCK_FREQUENCY),
            Info::MAX_WORK_ITEM_DIMENSIONS => Ok(3u32.min(number(CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS)? as u32).into()),
            Info::MAX_WORK_ITEM_SIZES => Ok(Answer::list(&self.ask::<[usize; 3]>(CL_DEVICE_MAX_WORK_ITEM_SIZES)?)),
            Info::MAX_WORK_GROUP_SIZE => long(CL_DEVICE_MAX_WORK_GROUP_SIZE),
            // OpenCL limits only the number of work-items.
            Info::MAX_WORK_GROUPS_3D => Ok([usize::MAX; 3].into()),
            Info::MAX_WORK_GROUPS => Ok(usize::MAX.into()),
            Info::MAX_REGISTERS_PER_WORK_GROUP => with(NVIDIA_ATTRIBUTES).and_then(|()| uint(CL_DEVICE_REGISTERS_PER_BLOCK_NV)),
            Info::MAX_NUM_SUB_GROUPS if self.has_sub_groups()? => uint(CL_DEVICE_MAX_NUM_SUB_GROUPS),
            Info::MAX_NUM_SUB_GROUPS => Ok(1u32.into()),
            Info::SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS if self.has_sub_groups()? => boolean(CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS),
            Info::SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS => Ok(false.into()),
            Info::SUB_GROUP_SIZES_INTEL => Ok(Answer::list(&self.sub_group_sizes()?)),

            // Arithmetic.
            Info::ADDRESS_BITS => uint(CL_DEVICE_ADDRESS_BITS),
            Info::ENDIAN_LITTLE => boolean(CL_DEVICE_ENDIAN_LITTLE),
            Info::SINGLE_FP_CONFIG => self.fp_config(CL_DEVICE_SINGLE_FP_CONFIG),
            Info::HALF_FP_CONFIG if self.extensions.has("cl_khr_fp16") => self.fp_config(CL_DEVICE_HALF_FP_CONFIG),
            Info::DOUBLE_FP_CONFIG if self.extensions.has("cl_khr_fp64") => self.fp_config(CL_DEVICE_DOUBLE_FP_CONFIG),
            Info::HALF_FP_CONFIG | Info::DOUBLE_FP_CONFIG => Ok(Fp::empty().into()),
            Info::BFLOAT16 | Info::BFLOAT16_CONVERSIONS_NATIVE => has("cl_intel_bfloat16_conversions"),
            Info::PREFERRED_VECTOR_WIDTH_CHAR => uint(CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR),
            Info::PREFERRED_VECTOR_WIDTH_SHORT => uint(CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT),
            Info::PREFERRED_VECTOR_WIDTH_INT => uint(CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT),
            Info::PREFERRED_VECTOR_WIDTH_LONG | Info::PREFERRED_VECTOR_WIDTH_LONG_LONG => uint(CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG),
            Info::PREFERRED_VECTOR_WIDTH_FLOAT => uint(CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT),
            Info::PREFERRED_VECTOR_WIDTH_DOUBLE => uint(CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE),
            Info::PREFERRED_VECTOR_WIDTH_HALF => uint(CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF),
            Info::NATIVE_VECTOR_WIDTH_CHAR => uint(CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR),
            Info::NATIVE_VECTOR_WIDTH_SHORT => uint(CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT),
            Info::NATIVE_VECTOR_WIDTH_INT => uint(CL_DEVICE_NATIVE_VECTOR_WIDTH_INT),
            Info::NATIVE_VECTOR_WIDTH_LONG | Info::NATIVE_VECTOR_WIDTH_LONG_LONG => uint(CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG),
            Info::NATIVE_VECTOR_WIDTH_FLOAT => uint(CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT),
            Info::NATIVE_VECTOR_WIDTH_DOUBLE => uint(CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE),
            Info::NATIVE_VECTOR_WIDTH_HALF => uint(CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF),

            // Atomics, with the minimum that SYCL demands of every device.
            Info::ATOMIC_64 => Ok(["cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics"].iter().all(|it| self.extensions.has(it)).into()),
            Info::ATOMIC_MEMORY_ORDER_CAPABILITIES => Ok(orders(self.atomics(CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES)?).into()),
            Info::ATOMIC_MEMORY_SCOPE_CAPABILITIES => Ok(scopes(self.atomics(CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES)?).into()),
            Info::ATOMIC_FENCE_ORDER_CAPABILITIES => Ok(orders(self.atomics(CL_DEVICE_ATOMIC_FENCE_CAPABILITIES)? | CL_DEVICE_ATOMIC_ORDER_ACQ_REL).into()),
            Info::ATOMIC_FENCE_SCOPE_CAPABILITIES => Ok(scopes(self.atomics(CL_DEVICE_ATOMIC_FENCE_CAPABILITIES)?).into()),

            // Memory. UR's cache and local memory types have OpenCL's numbers.
            Info::MAX_MEM_ALLOC_SIZE => Ok(self.allocation.reported().into()),
            Info::MEM_BASE_ADDR_ALIGN => uint(CL_DEVICE_MEM_BASE_ADDR_ALIGN),
            Info::GLOBAL_MEM_SIZE => long(CL_DEVICE_GLOBAL_MEM_SIZE),
            // rur's layer answers as AMD's driver does, but only for some of its devices.
            Info::GLOBAL_MEM_FREE if self.extensions.has(TRANSLATED) => free_memory().map_err(|_| Error::unanswered()),
            Info::GLOBAL_MEM_FREE => with(AMD_ATTRIBUTES).and_then(|()| free_memory()),
            Info::VIRTUAL_MEMORY_SUPPORT => Ok((self.reaches_all_memory()? || graph_memory::is_wanted_of(self)).into()),
            Info::GLOBAL_MEM_CACHE_TYPE => uint(CL_DEVICE_GLOBAL_MEM_CACHE_TYPE),
            Info::GLOBAL_MEM_CACHELINE_SIZE => uint(CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE),
            Info::GLOBAL_MEM_CACHE_SIZE => long(CL_DEVICE_GLOBAL_MEM_CACHE_SIZE),
            Info::MAX_CONSTANT_BUFFER_SIZE => long(CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE),
            Info::MAX_CONSTANT_ARGS => uint(CL_DEVICE_MAX_CONSTANT_ARGS),
            Info::LOCAL_MEM_TYPE => uint(CL_DEVICE_LOCAL_MEM_TYPE),
            Info::LOCAL_MEM_SIZE => long(CL_DEVICE_LOCAL_MEM_SIZE),
            Info::ERROR_CORRECTION_SUPPORT => boolean(CL_DEVICE_ERROR_CORRECTION_SUPPORT),
            Info::HOST_UNIFIED_MEMORY => boolean(CL_DEVICE_HOST_UNIFIED_MEMORY),
            Info::USM_POOL_SUPPORT | Info::ASYNC_USM_ALLOCATIONS_SUPPORT_EXP | Info::USM_CONTEXT_MEMCPY_SUPPORT_EXP => Ok(self.has_usm().into()),
            Info::USM_HOST_SUPPORT => usm(CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL, CL_DEVICE_SVM_FINE_GRAIN_BUFFER),
            Info::USM_DEVICE_SUPPORT => usm(CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL, CL_DEVICE_SVM_COARSE_GRAIN_BUFFER),
            Info::USM_SINGLE_SHARED_SUPPORT => usm(CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL, CL_DEVICE_SVM_FINE_GRAIN_BUFFER),
            Info::USM_CROSS_SHARED_SUPPORT => usm(CL_DEVICE_CROSS_DEVICE_SHARED_MEM_CAPABILITIES_INTEL, CL_DEVICE_SVM_FINE_GRAIN_BUFFER),
            Info::USM_SYSTEM_SHARED_SUPPORT => usm(CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL, CL_DEVICE_SVM_FINE_GRAIN_SYSTEM),
            Info::_2D_BLOCK_ARRAY_CAPABILITIES_EXP if self.extensions.has("cl_intel_subgroup_2d_block_io") => Ok(Blocks::all().into()),
            Info::_2D_BLOCK_ARRAY_CAPABILITIES_EXP => Ok(Blocks::empty().into()),

            // Images.
            Info::IMAGE_SUPPORT => boolean(CL_DEVICE_IMAGE_SUPPORT),
            Info::IMAGE_SRGB => Ok((number(CL_DEVICE_IMAGE_SUPPORT)? != 0 && self.handle.readable_channel_orders()?.contains(&CL_sRGBA)).into()),
            Info::MAX_READ_IMAGE_ARGS => uint(CL_DEVICE_MAX_READ_IMAGE_ARGS),
            Info::MAX_WRITE_IMAGE_ARGS => uint(CL_DEVICE_MAX_WRITE_IMAGE_ARGS),
            Info::MAX_READ_WRITE_IMAGE_ARGS if self.version >= Version(2, 0) => uint(CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS),
            Info::MAX_READ_WRITE_IMAGE_ARGS => Ok(0u32.into()),
            Info::IMAGE2D_MAX_WIDTH => long(CL_DEVICE_IMAGE2D_MAX_WIDTH),
            Info::IMAGE2D_MAX_HEIGHT => long(CL_DEVICE_IMAGE2D_MAX_HEIGHT),
            Info::IMAGE3D_MAX_WIDTH => long(CL_DEVICE_IMAGE3D_MAX_WIDTH),
            Info::IMAGE3D_MAX_HEIGHT => long(CL_DEVICE_IMAGE3D_MAX_HEIGHT),
            Info::IMAGE3D_MAX_DEPTH => long(CL_DEVICE_IMAGE3D_MAX_DEPTH),
            Info::IMAGE_MAX_BUFFER_SIZE => long(CL_DEVICE_IMAGE_MAX_BUFFER_SIZE),
            Info::IMAGE_MAX_ARRAY_SIZE => long(CL_DEVICE_IMAGE_MAX_ARRAY_SIZE),
            Info::MAX_SAMPLERS => uint(CL_DEVICE_MAX_SAMPLERS),

            // Programs.
            Info::COMPILER_AVAILABLE => boolean(CL_DEVICE_COMPILER_AVAILABLE),
            Info::LINKER_AVAILABLE => boolean(CL_DEVICE_LINKER_AVAILABLE),
            Info::IL_VERSION => Ok(Answer::text(self.il_versions()?)),
            Info::BUILT_IN_KERNELS => text(CL_DEVICE_BUILT_IN_KERNELS),
            Info::EXECUTION_CAPABILITIES => bits(CL_DEVICE_EXECUTION_CAPABILITIES, 0b11),
            Info::MAX_PARAMETER_SIZE => long(CL_DEVICE_MAX_PARAMETER_SIZE),
            Info::PRINTF_BUFFER_SIZE => long(CL_DEVICE_PRINTF_BUFFER_SIZE),
            Info::PROGRAM_SET_SPECIALIZATION_CONSTANTS => Ok((self.version >= Version(2, 2) && self.spirv()?.is_some()).into()),
            Info::GLOBAL_VARIABLE_SUPPORT => Ok((self.has_intels_globals() || self.locates_globals()?).into()),
            Info::USE_NATIVE_ASSERT => has("cl_intel_devicelib_assert"),
            // OpenCL does not promise that a parent's program runs on a sub-device.
            Info::BUILD_ON_SUBDEVICE | Info::MULTI_DEVICE_COMPILE_SUPPORT_EXP => Ok(true.into()),
            Info::CLOCK_SUB_GROUP_SUPPORT_EXP => clock(CL_DEVICE_KERNEL_CLOCK_SCOPE_SUB_GROUP_KHR),
            Info::CLOCK_WORK_GROUP_SUPPORT_EXP => clock(CL_DEVICE_KERNEL_CLOCK_SCOPE_WORK_GROUP_KHR),
            Info::CLOCK_DEVICE_SUPPORT_EXP => clock(CL_DEVICE_KERNEL_CLOCK_SCOPE_DEVICE_KHR),

            // Queues. No UR function can use one on the device.
            Info::QUEUE_PROPERTIES | Info::QUEUE_ON_HOST_PROPERTIES => bits(CL_DEVICE_QUEUE_ON_HOST_PROPERTIES, 0b11),
            Info::QUEUE_ON_DEVICE_PROPERTIES => Ok(0u32.into()),
            Info::MAX_COMPUTE_QUEUE_INDICES => Ok(1u32.into()),
            Info::PROFILING_TIMER_RESOLUTION => long(CL_DEVICE_PROFILING_TIMER_RESOLUTION),
            Info::PREFERRED_INTEROP_USER_SYNC => boolean(CL_DEVICE_PREFERRED_INTEROP_USER_SYNC),

            // Hierarchy. Only Level Zero has composite devices.
            Info::PARENT_DEVICE => Ok(self.parent.as_deref().into()),
            Info::SUPPORTED_PARTITIONS => Ok(Answer::list(&self.supported_partitions()?)),
            Info::PARTITION_MAX_SUB_DEVICES => uint(CL_DEVICE_PARTITION_MAX_SUB_DEVICES),
            Info::PARTITION_AFFINITY_DOMAIN => Ok(self.affinity_domains()?.into()),
            Info::PARTITION_TYPE => Ok(Answer::list(&self.partition_type()?)),
            Info::COMPONENT_DEVICES => Ok(Answer::list::<DeviceHandle>(&[])),
            Info::COMPOSITE_DEVICE => Ok(DeviceHandle::NULL.into()),

            _ => lacking(query),
        }
    }

    fn identifier(&self, name: cl_device_info, size: usize) -> Result<Answer> {
        let mut bytes: Vec<u8> = self.ask(name)?;
        bytes.resize(size, 0);
        Ok(Answer::list(&bytes))
    }

    fn with_luid(&self) -> Result<()> {
        let has_query = self.extensions.has("cl_khr_device_uuid");
        let is_valid = has_query && self.ask::<u64>(CL_DEVICE_LUID_VALID_KHR)? != 0;
        if is_valid { Ok(()) } else { Err(Error::unanswered()) }
    }

    fn pci_address(&self) -> Result<Answer> {
        let address = if self.extensions.has("cl_khr_pci_bus_info") {
            self.ask(CL_DEVICE_PCI_BUS_INFO_KHR)?
        } else if self.extensions.has(NVIDIA_ATTRIBUTES) {
            let number = |name| self.ask::<u32>(name);
            let (bus, slot) = (number(CL_DEVICE_PCI_BUS_ID_NV)?, number(CL_DEVICE_PCI_SLOT_ID_NV)?);
            vec![or_refused(number(CL_DEVICE_PCI_DOMAIN_ID_NV))?, bus, slot >> 3, slot & 7]
        } else {
            Vec::new()
        };
        let [domain, bus, device, function, ..] = address[..] else {
            return Err(Error::unanswered());
        };
        Ok(Answer::text(format!("{domain:04x}:{bus:02x}:{device:02x}.{function:x}")))
    }

    /// As the driver has them.
    pub fn listed_sub_group_sizes(&self) -> Result<Vec<usize>> {
        Ok(match self.extensions.has("cl_intel_required_subgroup_size") {
            true => self.ask(CL_DEVICE_SUB_GROUP_SIZES_INTEL)?,
            false => Vec::new(),
        })
    }

    /// Never empty: SYCL sees a device without sub-groups as one with sub-groups of one.
    pub fn sub_group_sizes(&self) -> Result<Vec<u32>> {
        let mut sizes = self.listed_sub_group_sizes()?;
        sizes.retain(quirks::is_sub_group_size);
        Ok(if sizes.is_empty() { vec![1] } else { sizes.iter().map(|size| *size as u32).collect() })
    }

    fn fp_config(&self, name: cl_device_info) -> Result<Answer> {
        const FLAGS: [(cl_device_fp_config, Fp); 8] = [
            (CL_FP_DENORM, Fp::DENORM),
            (CL_FP_INF_NAN, Fp::INF_NAN),
            (CL_FP_ROUND_TO_NEAREST, Fp::ROUND_TO_NEAREST),
            (CL_FP_ROUND_TO_ZERO, Fp::ROUND_TO_ZERO),
            (CL_FP_ROUND_TO_INF, Fp::ROUND_TO_INF),
            (CL_FP_FMA, Fp::FMA),
            (CL_FP_SOFT_FLOAT, Fp::SOFT_FLOAT),
            (CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, Fp::CORRECTLY_ROUNDED_DIVIDE_SQRT),
        ];
        let bits = self.ask::<u64>(name)?;
        Ok(FLAGS.iter().filter(|(bit, _)| bits & bit != 0).map(|it| it.1).collect::<Fp>().into())
    }

    /// OpenCL 3.0's capabilities. Earlier versions have no query, and mandate them instead.
    fn atomics(&self, name: cl_device_info) -> Result<cl_device_atomic_capabilities> {
        if self.version >= Version(3, 0) {
            return self.ask(name);
        }
        if self.version < Version(2, 0) {
            return Ok(0);
        }
        let shares_atomics =
            self.ask::<u64>(CL_DEVICE_SVM_CAPABILITIES)? & CL_DEVICE_SVM_ATOMICS != 0;
        let system = if shares_atomics { CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES } else { 0 };
        let orders = CL_DEVICE_ATOMIC_ORDER_ACQ_REL | CL_DEVICE_ATOMIC_ORDER_SEQ_CST;
        Ok(orders | CL_DEVICE_ATOMIC_SCOPE_DEVICE | system)
    }
}

fn orders(capabilities: cl_device_atomic_capabilities) -> Order {
    let mut orders = Order::RELAXED;
    let has = |bit| capabilities & bit != 0;
    orders
        .set(Order::ACQUIRE | Order::RELEASE | Order::ACQ_REL, has(CL_DEVICE_ATOMIC_ORDER_ACQ_REL));
    orders.set(Order::SEQ_CST, has(CL_DEVICE_ATOMIC_ORDER_SEQ_CST));
    orders
}

fn scopes(capabilities: cl_device_atomic_capabilities) -> Scope {
    let mut scopes = Scope::WORK_ITEM | Scope::SUB_GROUP | Scope::WORK_GROUP;
    scopes.set(Scope::DEVICE, capabilities & CL_DEVICE_ATOMIC_SCOPE_DEVICE != 0);
    scopes.set(Scope::SYSTEM, capabilities & CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES != 0);
    scopes
}
