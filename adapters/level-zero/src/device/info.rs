//! The answer to each device query.

use super::{Device, Level};
use crate::driver::{Outcome, is_lost};
use rur_adapter_common::facts::lacking;
use ur_api::adapter::{Device as _, Platform as _};
use ur_api::sys::{
    DeviceExecCapabilityFlags, DeviceFpCapabilityFlags as Fp, DeviceInfo as Info,
    DeviceLocalMemType, DeviceMemCacheType, DeviceType,
    ExpDevice2dBlockArrayCapabilityFlags as Blocks, ExpExternalMemType,
    MemoryOrderCapabilityFlags as Order, MemoryScopeCapabilityFlags as Scope, QueueFlags,
};
use ur_api::{Answer, Error, Result};
use ze_sys::*;

/// The IP version of Ponte Vecchio, and the first of Xe2.
const PVC: (u32, u32) = (12, 60);
const XE2: (u32, u32) = (20, 0);

impl Device {
    #[rustfmt::skip]
    pub(super) fn answer(&self, query: Info, idle_in_pools: impl Fn() -> u64) -> Result<Answer> {
        let (core, compute) = (&self.properties.core, &self.properties.compute);
        let flag = |flag| Answer::from(core.flags & flag != 0);
        let size = |number: u32| Answer::from(number as usize);
        let with = |extension| if self.platform.has(extension) { Ok(()) } else { Err(Error::unanswered()) };
        let module = || self.raw.module_properties();
        let images = || self.image_properties();
        // UR's abilities of USM have Level Zero's bits.
        let usm = |pick: fn(ze_device_memory_access_properties_t) -> u32| {
            self.raw.memory_access().map(|access| Answer::from(pick(access) & 0b1111))
        };
        let if_fp64 = |value| Result::Ok(if module()?.flags & ZE_DEVICE_MODULE_FLAG_FP64 != 0 { value } else { 0u32 });
        let if_fp16 = |value| Result::Ok(if module()?.flags & ZE_DEVICE_MODULE_FLAG_FP16 != 0 { value } else { 0u32 });

        Ok(match query {
            // Identity.
            Info::TYPE => self.device_type().into(),
            Info::PLATFORM => (&self.platform).into(),
            Info::NAME => Answer::text(self.name()),
            Info::VENDOR => Answer::text(self.vendor()),
            Info::VENDOR_ID => core.vendorId.into(),
            Info::DEVICE_ID => core.deviceId.into(),
            Info::DRIVER_VERSION => Answer::text(self.platform.driver_version()?),
            Info::PROFILE => Answer::text("FULL_PROFILE"),
            Info::VERSION => Answer::text(match self.properties.ip_version {
                Some(ip) => format!("{}.{}.{}", ip >> 22, ip >> 14 & 0xff, ip & 0x3f),
                None => self.platform.api_version(),
            }),
            Info::BACKEND_RUNTIME_VERSION => Answer::text(self.platform.api_version()),
            Info::EXTENSIONS => Answer::text(self.extensions()?),
            Info::AVAILABLE => self.is_available()?.into(),
            Info::UUID => Answer::list(&core.uuid.id),
            Info::LUID => Answer::list(&self.luid()?.luid.id),
            Info::NODE_MASK => self.luid()?.nodeMask.into(),
            Info::PCI_ADDRESS => self.pci_address()?,
            Info::IP_VERSION => self.properties.ip_version.ok_or_else(Error::unanswered)?.into(),
            Info::IS_INTEGRATED_GPU => flag(ZE_DEVICE_PROPERTY_FLAG_INTEGRATED),
            Info::ESIMD_SUPPORT => (self.device_type() == DeviceType::GPU && self.is_intels()).into(),

            // Execution units. SYCL's older query counts them, and its newer one sub-slices.
            Info::MAX_COMPUTE_UNITS | Info::GPU_EU_COUNT => self.execution_units()?.into(),
            Info::NUM_COMPUTE_UNITS => (self.execution_units()? / core.numEUsPerSubslice.max(1)).max(1).into(),
            Info::GPU_EU_SIMD_WIDTH => core.physicalEUSimdWidth.into(),
            Info::GPU_EU_SLICES => core.numSlices.into(),
            Info::GPU_SUBSLICES_PER_SLICE => core.numSubslicesPerSlice.into(),
            Info::GPU_EU_COUNT_PER_SUBSLICE => core.numEUsPerSubslice.into(),
            Info::GPU_HW_THREADS_PER_EU => core.numThreadsPerEU.into(),
            Info::MAX_CLOCK_FREQUENCY => core.coreClockRate.into(),

            // Work sizes.
            Info::MAX_WORK_ITEM_DIMENSIONS => 3u32.into(),
            Info::MAX_WORK_ITEM_SIZES => Answer::list(&self.largest_group()),
            Info::MAX_WORK_GROUP_SIZE => size(compute.maxTotalGroupSize),
            Info::MAX_WORK_GROUPS_3D => self.most_groups().into(),
            Info::MAX_WORK_GROUPS => self.most_groups().into_iter().fold(1, usize::saturating_mul).into(),
            Info::MAX_NUM_SUB_GROUPS => (compute.maxTotalGroupSize / self.sub_group_sizes().into_iter().min().unwrap_or(1)).into(),
            Info::SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS => false.into(),
            Info::SUB_GROUP_SIZES_INTEL => Answer::list(&self.sub_group_sizes()),

            // Arithmetic. A vector register has 16 bytes for each work-item.
            Info::ADDRESS_BITS => 64u32.into(),
            Info::ENDIAN_LITTLE => true.into(),
            Info::SINGLE_FP_CONFIG => fp_config(module()?.fp32flags),
            Info::HALF_FP_CONFIG => fp_config(if_fp16(module()?.fp16flags)?),
            Info::DOUBLE_FP_CONFIG => fp_config(if_fp64(module()?.fp64flags)?),
            Info::BFLOAT16 | Info::BFLOAT16_CONVERSIONS_NATIVE => self.converts_bfloat16().into(),
            Info::PREFERRED_VECTOR_WIDTH_CHAR | Info::NATIVE_VECTOR_WIDTH_CHAR => 16u32.into(),
            Info::PREFERRED_VECTOR_WIDTH_SHORT | Info::NATIVE_VECTOR_WIDTH_SHORT => 8u32.into(),
            Info::PREFERRED_VECTOR_WIDTH_INT | Info::NATIVE_VECTOR_WIDTH_INT => 4u32.into(),
            Info::PREFERRED_VECTOR_WIDTH_LONG | Info::NATIVE_VECTOR_WIDTH_LONG => 1u32.into(),
            Info::PREFERRED_VECTOR_WIDTH_LONG_LONG | Info::NATIVE_VECTOR_WIDTH_LONG_LONG => 1u32.into(),
            Info::PREFERRED_VECTOR_WIDTH_FLOAT | Info::NATIVE_VECTOR_WIDTH_FLOAT => 1u32.into(),
            Info::PREFERRED_VECTOR_WIDTH_DOUBLE | Info::NATIVE_VECTOR_WIDTH_DOUBLE => if_fp64(1)?.into(),
            Info::PREFERRED_VECTOR_WIDTH_HALF | Info::NATIVE_VECTOR_WIDTH_HALF => if_fp16(8)?.into(),

            // Atomics. Level Zero's SPIR-V environment demands every order and scope.
            Info::ATOMIC_64 => (module()?.flags & ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS != 0).into(),
            Info::ATOMIC_MEMORY_ORDER_CAPABILITIES | Info::ATOMIC_FENCE_ORDER_CAPABILITIES => Order::all().into(),
            Info::ATOMIC_MEMORY_SCOPE_CAPABILITIES | Info::ATOMIC_FENCE_SCOPE_CAPABILITIES => Scope::all().into(),

            // Memory.
            Info::MAX_MEM_ALLOC_SIZE => self.properties.allocation.reported().into(),
            // In bits. A sub-buffer is an address, and may start at any byte.
            Info::MEM_BASE_ADDR_ALIGN => 8u32.into(),
            Info::GLOBAL_MEM_SIZE => self.raw.memories()?.iter().map(|it| it.totalSize).sum::<u64>().into(),
            Info::GLOBAL_MEM_FREE => {
                let total = self.raw.memories()?.iter().map(|it| it.totalSize).sum::<u64>();
                let free = self.free_memory()?.ok_or_else(Error::unanswered)?;
                (free + idle_in_pools()).min(total).into()
            }
            Info::MEMORY_CLOCK_RATE => self.raw.memories()?.iter().map(|it| it.maxClockRate).min().unwrap_or(0).into(),
            Info::MEMORY_BUS_WIDTH => self.raw.memories()?.iter().map(|it| it.maxBusWidth).min().unwrap_or(0).into(),
            Info::MAX_MEMORY_BANDWIDTH => with(ZE_DEVICE_MEMORY_PROPERTIES_EXT_NAME).and_then(|()| self.bandwidth())?.into(),
            Info::GLOBAL_MEM_CACHE_TYPE => DeviceMemCacheType::READ_WRITE_CACHE.into(),
            Info::GLOBAL_MEM_CACHELINE_SIZE => self.cache_line()?.into(),
            Info::GLOBAL_MEM_CACHE_SIZE => self.raw.caches()?.iter().map(|it| it.cacheSize).max().unwrap_or(0).into(),
            // Constant memory is global memory.
            Info::MAX_CONSTANT_BUFFER_SIZE => core.maxMemAllocSize.into(),
            Info::MAX_CONSTANT_ARGS => 64u32.into(),
            Info::LOCAL_MEM_TYPE => DeviceLocalMemType::LOCAL.into(),
            Info::LOCAL_MEM_SIZE => size(compute.maxSharedLocalMemory),
            Info::ERROR_CORRECTION_SUPPORT => flag(ZE_DEVICE_PROPERTY_FLAG_ECC),
            Info::HOST_UNIFIED_MEMORY => flag(ZE_DEVICE_PROPERTY_FLAG_INTEGRATED),
            Info::USM_POOL_SUPPORT | Info::ASYNC_USM_ALLOCATIONS_SUPPORT_EXP | Info::USM_CONTEXT_MEMCPY_SUPPORT_EXP => true.into(),
            Info::USM_HOST_SUPPORT => usm(|it| it.hostAllocCapabilities)?,
            Info::USM_DEVICE_SUPPORT => usm(|it| it.deviceAllocCapabilities)?,
            Info::USM_SINGLE_SHARED_SUPPORT => usm(|it| it.sharedSingleDeviceAllocCapabilities)?,
            Info::USM_CROSS_SHARED_SUPPORT => usm(|it| it.sharedCrossDeviceAllocCapabilities)?,
            Info::USM_SYSTEM_SHARED_SUPPORT => usm(|it| it.sharedSystemAllocCapabilities)?,
            Info::VIRTUAL_MEMORY_SUPPORT => self.has_virtual_memory()?.into(),
            Info::USM_P2P_SUPPORT_EXP => true.into(),
            Info::USM_HOST_ALLOC_REGISTER_SUPPORT_EXP => self.platform.has(ZE_EXTERNAL_MEMORY_MAPPING_EXT_NAME).into(),
            Info::IPC_MEMORY_SUPPORT_EXP => self.platform.raw.shares_memory()?.into(),
            Info::EXTERNAL_MEMORY_IMPORT_SUPPORT_EXP => (self.imports(ExpExternalMemType::DMA_BUF)? || self.imports(ExpExternalMemType::OPAQUE_FD)?).into(),
            Info::_2D_BLOCK_ARRAY_CAPABILITIES_EXP => match self.architecture() {
                Some(architecture) if architecture == PVC || architecture >= XE2 => Blocks::all().into(),
                _ => Blocks::empty().into(),
            },

            // Images.
            Info::IMAGE_SUPPORT => self.has_images()?.into(),
            Info::BINDLESS_IMAGES_SUPPORT_EXP | Info::BINDLESS_IMAGES_1D_USM_SUPPORT_EXP | Info::BINDLESS_SAMPLE_1D_USM_SUPPORT_EXP => self.has_bindless_images()?.into(),
            Info::IMAGE_SRGB => (self.has_images()? && self.platform.has(ZE_SRGB_EXT_NAME)).into(),
            Info::MAX_READ_IMAGE_ARGS => images()?.maxReadImageArgs.into(),
            Info::MAX_WRITE_IMAGE_ARGS | Info::MAX_READ_WRITE_IMAGE_ARGS => images()?.maxWriteImageArgs.into(),
            Info::IMAGE2D_MAX_WIDTH | Info::IMAGE2D_MAX_HEIGHT => size(images()?.maxImageDims2D),
            Info::IMAGE3D_MAX_WIDTH | Info::IMAGE3D_MAX_HEIGHT | Info::IMAGE3D_MAX_DEPTH => size(images()?.maxImageDims3D),
            Info::IMAGE_MAX_BUFFER_SIZE => images()?.maxImageBufferSize.into(),
            Info::IMAGE_MAX_ARRAY_SIZE => size(images()?.maxImageArraySlices),
            Info::MAX_SAMPLERS => images()?.maxSamplers.into(),

            // Programs.
            Info::COMPILER_AVAILABLE | Info::LINKER_AVAILABLE | Info::PROGRAM_SET_SPECIALIZATION_CONSTANTS => self.spirv()?.is_some().into(),
            Info::IL_VERSION => Answer::text(self.spirv()?.map(|version| format!("SPIR-V_{version}")).unwrap_or_default()),
            Info::BUILT_IN_KERNELS => Answer::text(""),
            Info::EXECUTION_CAPABILITIES => DeviceExecCapabilityFlags::KERNEL.into(),
            Info::MAX_PARAMETER_SIZE => size(module()?.maxArgumentsSize),
            Info::PRINTF_BUFFER_SIZE => size(module()?.printfBufferSize),
            Info::GLOBAL_VARIABLE_SUPPORT | Info::DYNAMIC_LINK_SUPPORT_EXP => true.into(),
            // A card's module runs on its tiles.
            Info::BUILD_ON_SUBDEVICE => false.into(),
            Info::MULTI_DEVICE_COMPILE_SUPPORT_EXP => true.into(),
            Info::USE_NATIVE_ASSERT => self.is_intels().into(),
            Info::CLOCK_SUB_GROUP_SUPPORT_EXP | Info::CLOCK_WORK_GROUP_SUPPORT_EXP | Info::CLOCK_DEVICE_SUPPORT_EXP => false.into(),

            // Queues.
            Info::QUEUE_PROPERTIES | Info::QUEUE_ON_HOST_PROPERTIES => (QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE | QueueFlags::PROFILING_ENABLE).into(),
            Info::QUEUE_ON_DEVICE_PROPERTIES => QueueFlags::empty().into(),
            Info::MAX_COMPUTE_QUEUE_INDICES => (self.compute_indices().len() as u32).into(),
            Info::PROFILING_TIMER_RESOLUTION => self.properties.clock.nanoseconds(1).max(1).into(),
            Info::PREFERRED_INTEROP_USER_SYNC => true.into(),

            // Hierarchy.
            Info::PARENT_DEVICE => self.parent().into(),
            Info::SUPPORTED_PARTITIONS => Answer::list(&self.supported_partitions()),
            Info::PARTITION_MAX_SUB_DEVICES => self.split().map_or(0, |(_, count)| count).into(),
            Info::PARTITION_AFFINITY_DOMAIN => self.affinity_domains().into(),
            Info::PARTITION_TYPE => Answer::list(&self.partition_type()),
            Info::COMPOSITE_DEVICE => self.composite().into(),
            Info::COMPONENT_DEVICES => {
                let mut components = self.platform.devices().to_vec();
                components.retain(|it| it.composite().is_some_and(|card| card.raw == self.raw));
                Answer::objects(&components)
            }

            _ => return lacking(query),
        })
    }

    fn composite(&self) -> Option<&ur_api::Object<Self>> {
        match &self.level {
            Level::Component(card) => Some(card),
            _ => None,
        }
    }

    fn is_available(&self) -> Result<bool> {
        match self.raw.status().if_offered() {
            Err(error) if is_lost(&error) => Ok(false),
            other => other.map(|_| true),
        }
    }

    fn architecture(&self) -> Option<(u32, u32)> {
        self.properties.ip_version.map(architecture_of)
    }

    fn converts_bfloat16(&self) -> bool {
        // Ponte Vecchio is older than the extension, and than the query for its IP version.
        let core = &self.properties.core;
        let is_pvc = self.is_intels() && core.deviceId & 0xfff0 == 0x0bd0;
        is_pvc || self.platform.has(ZE_BFLOAT16_CONVERSIONS_EXT_NAME)
    }

    fn luid(&self) -> Result<ze_device_luid_ext_properties_t> {
        match self.platform.has(ZE_DEVICE_LUID_EXT_NAME) {
            true => self.raw.luid(),
            false => Err(Error::unanswered()),
        }
    }

    fn pci_address(&self) -> Result<Answer> {
        let pci = self.raw.pci().if_offered()?;
        let ze_pci_address_ext_t { domain, bus, device, function } =
            pci.ok_or_else(Error::unanswered)?.address;
        Ok(Answer::text(format!("{domain:04x}:{bus:02x}:{device:02x}.{function:x}")))
    }

    pub fn execution_units(&self) -> Result<u32> {
        let core = &self.properties.core;
        // The product is too high where some sub-slices are fused off.
        let counted = match self.platform.has(ZE_EU_COUNT_EXT_NAME) {
            true => self.raw.execution_units()?.numTotalEUs,
            false => 0,
        };
        let all = if counted > 0 {
            counted
        } else {
            core.numSlices * core.numSubslicesPerSlice * core.numEUsPerSubslice
        };
        Ok(match self.level {
            Level::Slice(..) => all / self.properties.compute_engines.count,
            _ => all,
        })
    }

    /// The most work-items along each axis of a group.
    pub fn largest_group(&self) -> [usize; 3] {
        let compute = &self.properties.compute;
        [compute.maxGroupSizeX, compute.maxGroupSizeY, compute.maxGroupSizeZ].map(|it| it as usize)
    }

    #[inline]
    pub fn most_groups(&self) -> [usize; 3] {
        let compute = &self.properties.compute;
        [compute.maxGroupCountX, compute.maxGroupCountY, compute.maxGroupCountZ]
            .map(|it| it as usize)
    }

    fn sub_group_sizes(&self) -> Vec<u32> {
        let compute = &self.properties.compute;
        let sizes = compute.subGroupSizes.into_iter().take(compute.numSubGroupSizes as usize);
        sizes.filter(|size| *size > 0).collect()
    }

    /// In bytes a second.
    fn bandwidth(&self) -> Result<u64> {
        let (memories, details) = (self.raw.memories()?, self.raw.memory_details()?);
        let of_one = |(memory, detail): (
            &ze_device_memory_properties_t,
            &ze_device_memory_ext_properties_t,
        )| {
            let rate = u64::from(detail.readBandwidth.max(detail.writeBandwidth));
            match detail.bandwidthUnit {
                ZE_BANDWIDTH_UNIT_BYTES_PER_NANOSEC => Some(rate * 1_000_000_000),
                ZE_BANDWIDTH_UNIT_BYTES_PER_CLOCK => {
                    Some(rate * u64::from(memory.maxClockRate) * 1_000_000)
                }
                _ => None,
            }
        };
        memories.iter().zip(&details).map(of_one).sum::<Option<u64>>().ok_or_else(Error::unanswered)
    }

    fn cache_line(&self) -> Result<u32> {
        /// That of every Intel GPU whose driver is too old to tell.
        const USUAL: u32 = 64;
        if !self.platform.has(ZE_CACHELINE_SIZE_EXT_NAME) {
            return Ok(USUAL);
        }
        let line = self.raw.cache_line()?;
        Ok(if line.cacheLineSize == 0 { USUAL } else { line.cacheLineSize as u32 })
    }

    /// libsycl reads a device's abilities from OpenCL's names for them.
    fn extensions(&self) -> Result<String> {
        let module = self.raw.module_properties()?;
        let has = |flag| module.flags & flag != 0;
        let names = [
            ("cl_khr_il_program", module.spirvVersionSupported != 0),
            (
                "cl_khr_subgroups cl_intel_subgroups cl_intel_subgroups_short cl_intel_required_subgroup_size",
                true,
            ),
            ("cl_khr_fp16", has(ZE_DEVICE_MODULE_FLAG_FP16)),
            ("cl_khr_fp64", has(ZE_DEVICE_MODULE_FLAG_FP64)),
            (
                "cl_khr_int64_base_atomics cl_khr_int64_extended_atomics",
                has(ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS),
            ),
            ("cl_khr_3d_image_writes", self.image_properties()?.maxImageDims3D > 0),
            ("cl_intel_bfloat16_conversions", self.converts_bfloat16()),
        ];
        Ok(names.iter().filter(|it| it.1).map(|it| it.0).collect::<Vec<_>>().join(" "))
    }
}

fn fp_config(bits: ze_device_fp_flags_t) -> Answer {
    const FLAGS: [(ze_device_fp_flags_t, Fp); 8] = [
        (ZE_DEVICE_FP_FLAG_DENORM, Fp::DENORM),
        (ZE_DEVICE_FP_FLAG_INF_NAN, Fp::INF_NAN),
        (ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST, Fp::ROUND_TO_NEAREST),
        (ZE_DEVICE_FP_FLAG_ROUND_TO_ZERO, Fp::ROUND_TO_ZERO),
        (ZE_DEVICE_FP_FLAG_ROUND_TO_INF, Fp::ROUND_TO_INF),
        (ZE_DEVICE_FP_FLAG_FMA, Fp::FMA),
        (ZE_DEVICE_FP_FLAG_SOFT_FLOAT, Fp::SOFT_FLOAT),
        (ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT, Fp::CORRECTLY_ROUNDED_DIVIDE_SQRT),
    ];
    FLAGS.iter().filter(|(bit, _)| bits & bit != 0).map(|it| it.1).collect::<Fp>().into()
}

/// The first two numbers of an IP version.
pub fn architecture_of(ip_version: u32) -> (u32, u32) {
    (ip_version >> 22, ip_version >> 14 & 0xff)
}
