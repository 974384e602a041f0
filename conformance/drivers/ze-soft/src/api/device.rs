//! Cards, their tiles, and what they say of themselves.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use super::DRIVER;
use super::prelude::*;
use crate::clock;
use crate::config::{Card, Hierarchy};

pub const MAX_GROUP_SIZE: u32 = 1024;
pub const MAX_LOCAL_MEMORY: u32 = 64 << 10;
pub const MAX_IMAGE_EXTENT: [u32; 3] = [16384, 16384, 2048];
pub const MAX_IMAGE_LAYERS: u32 = 2048;

/// A whole card, or one tile of a card that has several.
pub struct Device {
    pub card_index: usize,
    pub tile: Option<u32>,
    pub tiles: Vec<Ref<Device>>,
    /// The bytes in use on each tile that the device spans.
    pub banks: Vec<Arc<AtomicU64>>,
}

/// What a kernel reaches of one allocation by offsets of 32 bits.
pub const LARGEST_STATEFUL: u64 = (4 << 30) - (8 << 10);

object!(Device, ze_device_handle_t, "device");

/// A group of engines, as a queue ordinal names it.
#[derive(Clone, Copy)]
pub struct EngineGroup {
    pub computes: bool,
    pub queues: u32,
    pub max_pattern_size: usize,
}

impl Device {
    pub fn card(card_index: usize) -> Ref<Self> {
        let banks: Vec<Arc<AtomicU64>> =
            (0..config().cards[card_index].tiles).map(|_| Arc::default()).collect();
        let tile = |(tile, bank): (u32, &Arc<AtomicU64>)| {
            objects::permanent(Self {
                card_index,
                tile: Some(tile),
                tiles: Vec::new(),
                banks: vec![bank.clone()],
            })
        };
        let tiles = (0..).zip(&banks).filter(|_| banks.len() > 1).map(tile).collect();
        objects::permanent(Self { card_index, tile: None, tiles, banks })
    }

    pub fn facts(&self) -> &'static Card {
        &config().cards[self.card_index]
    }

    /// Whether `other` is this device or a tile of it.
    pub fn contains(&self, other: &Self) -> bool {
        self.card_index == other.card_index && (self.tile.is_none() || self.tile == other.tile)
    }

    pub fn shares_card_with(&self, other: &Self) -> bool {
        self.card_index == other.card_index
    }

    pub fn can_access(&self, other: &Self) -> bool {
        self.shares_card_with(other) || config().peer_access
    }

    pub fn max_allocation(&self) -> u64 {
        match self.facts() {
            facts if facts.stateful => facts.memory.min(LARGEST_STATEFUL),
            facts if facts.largest_is_all => facts.memory,
            facts => facts.memory / 2,
        }
    }

    pub fn uuid(&self) -> [u8; 16] {
        let mut default = *b"ze-soft device\0\0";
        default[14] = self.card_index as u8;
        let mut uuid = self.facts().uuid.unwrap_or(default);
        uuid[15] = uuid[15].wrapping_add(self.tile.map_or(0, |tile| tile as u8 + 1));
        uuid
    }

    fn is_sub_device(&self) -> bool {
        self.tile.is_some() && config().hierarchy != Hierarchy::Flat
    }

    pub fn engine_groups(&self) -> Vec<EngineGroup> {
        // Compute slices belong to a tile: a card that spreads work over its tiles has one queue.
        let slices = if self.tiles.is_empty() { self.facts().slices } else { 1 };
        let compute = EngineGroup { computes: true, queues: slices, max_pattern_size: 128 };
        let copy =
            EngineGroup { computes: false, queues: self.facts().copy_engines, max_pattern_size: 4 };
        [compute, copy].into_iter().filter(|group| group.queues != 0).collect()
    }

    pub fn properties(&self) -> ze_device_properties_t {
        let facts = self.facts();
        let flag = |condition: bool, flag: u32| if condition { flag } else { 0 };
        ze_device_properties_t {
            r#type: ZE_DEVICE_TYPE_GPU,
            vendorId: 0x8086,
            deviceId: facts.id,
            flags: flag(self.is_sub_device(), ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE)
                | flag(facts.integrated, ZE_DEVICE_PROPERTY_FLAG_INTEGRATED),
            subdeviceId: self.tile.filter(|_| self.is_sub_device()).unwrap_or(0),
            coreClockRate: 1600,
            maxMemAllocSize: self.max_allocation(),
            maxHardwareContexts: 1024,
            numThreadsPerEU: 8,
            physicalEUSimdWidth: 8,
            numEUsPerSubslice: 8,
            numSubslicesPerSlice: facts.eus / 8,
            numSlices: self.banks.len() as u32,
            timerResolution: clock::NANOSECONDS_PER_TICK,
            timestampValidBits: config().timestamp_bits,
            kernelTimestampValidBits: config().kernel_timestamp_bits,
            uuid: ze_device_uuid_t { id: self.uuid() },
            name: c_array(&facts.name),
            ..Default::default()
        }
    }
}

/// Device memory that is in use, spread evenly over the tiles of a device.
pub struct Charge {
    banks: Vec<Arc<AtomicU64>>,
    share: u64,
}

impl Charge {
    pub fn new(device: &Device, size: usize) -> Result<Self> {
        let mut charge =
            Self { banks: Vec::new(), share: size.div_ceil(device.banks.len()) as u64 };
        for bank in &device.banks {
            let add = |used: u64| {
                used.checked_add(charge.share).filter(|total| *total <= device.facts().memory)
            };
            let fits = bank.fetch_update(SeqCst, SeqCst, add).is_ok();
            ensure!(
                fits,
                ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
                "the device has no room for {size} bytes"
            );
            charge.banks.push(bank.clone());
        }
        Ok(charge)
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        for bank in &self.banks {
            bank.fetch_sub(self.share, SeqCst);
        }
    }
}

pub fn zeDeviceGetRootDevice(device: Ref<Device>, root: &mut ze_device_handle_t) -> Result {
    give(
        root,
        if device.is_sub_device() {
            DRIVER.cards[device.card_index].handle()
        } else {
            ze_device_handle_t::NULL
        },
    )
}

pub fn zeDeviceGetSubDevices(
    device: Ref<Device>,
    count: &mut u32,
    tiles: Array<ze_device_handle_t>,
) -> Result {
    tiles.answer(count, device.tiles.iter().map(|tile| tile.handle()))
}

pub fn zeDeviceGetProperties(
    device: Ref<Device>,
    mut properties: Properties<ze_device_properties_t>,
) -> Result {
    properties.set(device.properties());
    if properties.stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2 {
        properties.timerResolution = 1_000_000_000 / clock::NANOSECONDS_PER_TICK;
    }
    if has_extension(ZE_DEVICE_IP_VERSION_EXT_NAME)
        && let Some(version) = properties.next::<ze_device_ip_version_ext_t>()
    {
        version.ipVersion = device.facts().ip_version;
    }
    if has_extension(ZE_EU_COUNT_EXT_NAME)
        && let Some(count) = properties.next::<ze_eu_count_ext_t>()
    {
        count.numTotalEUs = device.facts().eus * device.banks.len() as u32;
    }
    Ok(())
}

pub fn zeDeviceGetComputeProperties(
    _: Ref<Device>,
    mut properties: Properties<ze_device_compute_properties_t>,
) -> Result {
    properties.set(ze_device_compute_properties_t {
        maxTotalGroupSize: MAX_GROUP_SIZE,
        maxGroupSizeX: MAX_GROUP_SIZE,
        maxGroupSizeY: MAX_GROUP_SIZE,
        maxGroupSizeZ: MAX_GROUP_SIZE,
        maxGroupCountX: u32::MAX,
        maxGroupCountY: u32::MAX,
        maxGroupCountZ: u32::MAX,
        maxSharedLocalMemory: MAX_LOCAL_MEMORY,
        numSubGroupSizes: 3,
        subGroupSizes: [8, 16, 32, 0, 0, 0, 0, 0],
        ..Default::default()
    });
    Ok(())
}

pub fn zeDeviceGetModuleProperties(
    device: Ref<Device>,
    mut properties: Properties<ze_device_module_properties_t>,
) -> Result {
    let floats = ZE_DEVICE_FP_FLAG_DENORM
        | ZE_DEVICE_FP_FLAG_INF_NAN
        | ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST
        | ZE_DEVICE_FP_FLAG_ROUND_TO_ZERO
        | ZE_DEVICE_FP_FLAG_ROUND_TO_INF
        | ZE_DEVICE_FP_FLAG_FMA;
    let with_fp64 = |flags| if device.facts().fp64 { flags } else { 0 };
    properties.set(ze_device_module_properties_t {
        spirvVersionSupported: config().spirv.0,
        flags: ZE_DEVICE_MODULE_FLAG_FP16
            | with_fp64(ZE_DEVICE_MODULE_FLAG_FP64)
            | ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS,
        fp16flags: floats,
        fp32flags: floats,
        fp64flags: with_fp64(floats),
        maxArgumentsSize: 2048,
        printfBufferSize: 1 << 20,
        ..Default::default()
    });
    if has_extension(ZE_FLOAT_ATOMICS_EXT_NAME)
        && let Some(atomics) = properties.next::<ze_float_atomic_ext_properties_t>()
    {
        let all = ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_LOAD_STORE
            | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_ADD
            | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_MIN_MAX
            | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_LOAD_STORE
            | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_ADD
            | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_MIN_MAX;
        (atomics.fp16Flags, atomics.fp32Flags, atomics.fp64Flags) = (0, all, with_fp64(all));
    }
    Ok(())
}

pub fn zeDeviceGetCommandQueueGroupProperties(
    device: Ref<Device>,
    count: &mut u32,
    groups: Array<ze_command_queue_group_properties_t>,
) -> Result {
    let engines = device.engine_groups();
    groups.answer_each(count, engines.len(), |ordinal, mut group| {
        let compute = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE
            | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COOPERATIVE_KERNELS;
        group.flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY
            | if engines[ordinal].computes { compute } else { 0 };
        group.maxMemoryFillPatternSize = engines[ordinal].max_pattern_size;
        group.numQueues = engines[ordinal].queues;
    })
}

pub fn zeDeviceGetMemoryProperties(
    device: Ref<Device>,
    count: &mut u32,
    memories: Array<ze_device_memory_properties_t>,
) -> Result {
    memories.answer_each(count, 1, |_, mut memory| {
        let totalSize = device.facts().memory * device.banks.len() as u64;
        memory.set(ze_device_memory_properties_t {
            maxClockRate: 3200,
            maxBusWidth: 64,
            totalSize,
            name: c_array("DDR"),
            ..Default::default()
        });
        if has_extension(ZE_DEVICE_MEMORY_PROPERTIES_EXT_NAME)
            && let Some(details) = memory.next::<ze_device_memory_ext_properties_t>()
        {
            details.physicalSize = totalSize;
            (details.readBandwidth, details.writeBandwidth) = (50, 40);
            details.bandwidthUnit = ZE_BANDWIDTH_UNIT_BYTES_PER_NANOSEC;
        }
    })
}

pub fn zeDeviceGetMemoryAccessProperties(
    _: Ref<Device>,
    mut properties: Properties<ze_device_memory_access_properties_t>,
) -> Result {
    let access = ZE_MEMORY_ACCESS_CAP_FLAG_RW | ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC;
    properties.set(ze_device_memory_access_properties_t {
        hostAllocCapabilities: access,
        deviceAllocCapabilities: access,
        sharedSingleDeviceAllocCapabilities: access,
        sharedCrossDeviceAllocCapabilities: access,
        ..Default::default()
    });
    Ok(())
}

pub fn zeDeviceGetCacheProperties(
    _: Ref<Device>,
    count: &mut u32,
    caches: Array<ze_device_cache_properties_t>,
) -> Result {
    caches.answer_each(count, 1, |_, mut cache| (cache.flags, cache.cacheSize) = (0, 4 << 20))
}

pub fn zeDeviceGetImageProperties(
    _: Ref<Device>,
    mut properties: Properties<ze_device_image_properties_t>,
) -> Result {
    properties.set(ze_device_image_properties_t {
        maxImageDims1D: MAX_IMAGE_EXTENT[0],
        maxImageDims2D: MAX_IMAGE_EXTENT[1],
        maxImageDims3D: MAX_IMAGE_EXTENT[2],
        maxImageArraySlices: MAX_IMAGE_LAYERS,
        maxSamplers: 16,
        maxReadImageArgs: 128,
        maxWriteImageArgs: 128,
        ..Default::default()
    });
    Ok(())
}

pub fn zeDeviceGetExternalMemoryProperties(
    _: Ref<Device>,
    mut properties: Properties<ze_device_external_memory_properties_t>,
) -> Result {
    properties.set(ze_device_external_memory_properties_t {
        memoryAllocationImportTypes: ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF,
        ..Default::default()
    });
    Ok(())
}

pub fn zeDeviceGetP2PProperties(
    device: Ref<Device>,
    peer: Ref<Device>,
    mut properties: Properties<ze_device_p2p_properties_t>,
) -> Result {
    let flags = ZE_DEVICE_P2P_PROPERTY_FLAG_ACCESS | ZE_DEVICE_P2P_PROPERTY_FLAG_ATOMICS;
    give(&mut properties.flags, if device.can_access(&peer) { flags } else { 0 })
}

pub fn zeDeviceCanAccessPeer(
    device: Ref<Device>,
    peer: Ref<Device>,
    answer: &mut ze_bool_t,
) -> Result {
    give(answer, device.can_access(&peer).into())
}

/// A lost device is answered for before the call gets here.
pub fn zeDeviceGetStatus(_: Ref<Device>) -> Result {
    Ok(())
}

pub fn zeDeviceGetGlobalTimestamps(_: Ref<Device>, host: &mut u64, device: &mut u64) -> Result {
    *device = clock::global_timestamp();
    give(host, clock::host_nanoseconds())
}

/// As in Intel's driver, a card's handle does not cover its tiles' queues, nor the reverse.
pub fn zeDeviceSynchronize(device: Ref<Device>) -> Result {
    engine::wait_for(|stream| stream.device == device.address().addr(), u64::MAX)
        .map(|()| crate::cache::flush(device.card_index))
}

pub fn zeDevicePciGetPropertiesExt(
    device: Ref<Device>,
    mut properties: Properties<ze_pci_ext_properties_t>,
) -> Result {
    need_extension(ZE_PCI_PROPERTIES_EXT_NAME)?;
    let [domain, bus, device, function] =
        device.facts().pci.unwrap_or([0, 3 + device.card_index as u32, 0, 0]);
    properties.address = ze_pci_address_ext_t { domain, bus, device, function };
    give(
        &mut properties.maxSpeed,
        ze_pci_speed_ext_t { genVersion: -1, width: -1, maxBandwidth: -1 },
    )
}

pub fn zeDeviceGetVectorWidthPropertiesExt(
    _: Ref<Device>,
    _: &mut u32,
    _: Array<ze_device_vector_width_properties_ext_t>,
) -> Result {
    need_extension(ZE_DEVICE_VECTOR_SIZES_EXT_NAME)
}
