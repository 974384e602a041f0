//! A device is a card, a tile of one, or a compute slice: one queue index of a tile's handle.
//! All of them live as long as the process.

mod clock;
mod info;
mod partition;
mod sysman;

pub use clock::Clock;

use crate::driver::{Outcome, ZeDevice, text};
use crate::variables::{self, CopyEngineUse};
use crate::{LevelZero, Platform, platform};
use rur_adapter_common::cache::Cache;
use rur_adapter_common::facts::Facts;
use rur_adapter_common::{large, usm};
use std::borrow::Cow;
use std::ffi::CStr;
use std::sync::{Arc, OnceLock};
use ur_api::adapter::{self, Native, Partition, Platform as _};
use ur_api::spirv;
use ur_api::sys::{DeviceInfo, DeviceType};
use ur_api::{Answer, Object, Ref, Result, error};
use ze_sys::*;

const INTEL_VENDOR_ID: u32 = 0x8086;
/// Ponte Vecchio and Battlemage. A chip that is not known is taken to need flushes.
const COHERENT_ARCHITECTURES: [(u32, u32); 4] = [(12, 60), (12, 61), (20, 1), (20, 2)];

pub struct Device {
    pub raw: ZeDevice,
    pub platform: Ref<Platform>,
    level: Level,
    pub properties: Arc<Properties>,
    /// Its tiles or, if it has none, its compute slices.
    parts: OnceLock<Vec<Ref<Device>>>,
    facts: Facts,
    /// It is opened for the first build.
    pub cache: OnceLock<Option<Cache>>,
}

/// Where a device stands in the hierarchy.
enum Level {
    Root,
    /// A tile that the combined hierarchy lists as a root device, and its card.
    Component(Ref<Device>),
    Tile(Ref<Device>),
    Slice(Ref<Device>, u32),
}

/// What work needs to know of a driver's device.
pub struct Properties {
    pub core: ze_device_properties_t,
    pub compute: ze_device_compute_properties_t,
    pub compute_engines: Engines,
    copy_engines: Option<Engines>,
    copy_engine_use: CopyEngineUse,
    pub allocation: large::Limits,
    /// The host, or another engine, sees its kernels' writes only after a cache flush.
    pub needs_flushes: bool,
    /// If the driver tells.
    pub ip_version: Option<u32>,
    /// The first number of that.
    pub generation: Option<u32>,
    pub clock: Clock,
    tiles: Vec<ZeDevice>,
}

/// A command queue group.
#[derive(Clone, Copy)]
pub struct Engines {
    pub ordinal: u32,
    pub count: u32,
    pub largest_pattern: usize,
}

impl Properties {
    fn read(raw: ZeDevice, platform: &Platform) -> Result<Arc<Self>> {
        const COMPUTE: u32 = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE;
        const COPY: u32 = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
        let core = raw.properties()?;
        let groups = raw.queue_groups()?;
        let engines = |mask, wanted| {
            let mut groups = (0..).zip(&groups);
            let (ordinal, group) =
                groups.find(|(_, it)| it.flags & mask == wanted && it.numQueues > 0)?;
            Some(Engines {
                ordinal,
                count: group.numQueues,
                largest_pattern: group.maxMemoryFillPatternSize,
            })
        };
        // An integrated GPU's copy engine is no faster, and Intel's driver avoids it too.
        let is_integrated = core.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED != 0;
        let allocation = match platform.has(ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME) {
            true => {
                let memory = raw.memories()?.iter().map(|it| it.totalSize).sum();
                large::Limits::relaxed(core.maxMemAllocSize, memory)
            }
            false => large::Limits::fixed(core.maxMemAllocSize),
        };
        let ip = platform.has(ZE_DEVICE_IP_VERSION_EXT_NAME).then(|| raw.ip_version());
        let ip_version = ip.transpose()?.map(|it| it.ipVersion);
        let architecture = ip_version.map(info::architecture_of);
        let is_coherent = architecture.is_some_and(|it| COHERENT_ARCHITECTURES.contains(&it));
        Ok(Arc::new(Self {
            allocation,
            needs_flushes: core.vendorId == INTEL_VENDOR_ID && !is_coherent,
            ip_version,
            generation: architecture.map(|(generation, _)| generation),
            copy_engine_use: if is_integrated {
                CopyEngineUse::None
            } else {
                variables::copy_engine_use()
            },
            compute: raw.compute_properties()?,
            compute_engines: engines(COMPUTE, COMPUTE)
                .ok_or_else(|| error!(DEVICE_NOT_AVAILABLE, "a device has no compute engine"))?,
            copy_engines: engines(COMPUTE | COPY, COPY),
            clock: Clock::new(raw, &core, platform)?,
            tiles: raw.sub_devices()?,
            core,
        }))
    }

    pub fn is_integrated(&self) -> bool {
        self.core.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED != 0
    }

    pub fn copy_engines_for(&self, in_order: bool) -> Option<Engines> {
        self.copy_engines.filter(|_| match self.copy_engine_use {
            CopyEngineUse::None => false,
            CopyEngineUse::OutOfOrder => !in_order,
            CopyEngineUse::All => true,
        })
    }
}

impl Device {
    pub fn roots(platform: &Ref<Platform>) -> Result<Vec<Ref<Self>>> {
        let mut roots = Vec::<Ref<Self>>::new();
        for raw in platform.raw.devices()? {
            let level = match raw.root()?.filter(|card| *card != raw) {
                None => Level::Root,
                Some(card) => {
                    match roots.iter().filter_map(|it| it.whole()).find(|it| it.raw == card) {
                        Some(known) => Level::Component(known.clone()),
                        None => Level::Component(Self::open(card, Level::Root, platform)?),
                    }
                }
            };
            roots.push(Self::open(raw, level, platform)?);
        }
        Ok(roots)
    }

    fn open(raw: ZeDevice, level: Level, platform: &Ref<Platform>) -> Result<Ref<Self>> {
        Ok(Self::new(raw, level, platform, Properties::read(raw, platform)?))
    }

    fn new(
        raw: ZeDevice,
        level: Level,
        platform: &Ref<Platform>,
        properties: Arc<Properties>,
    ) -> Ref<Self> {
        let (parts, facts, cache) = Default::default();
        Ref::new(Self { raw, platform: platform.clone(), level, properties, parts, facts, cache })
    }

    /// The object for a driver's handle.
    pub fn find(native: usize) -> Result<Ref<Self>> {
        let roots =
            || Result::Ok(platform::discover()?.platforms.iter().flat_map(|it| it.devices()));
        let cards = roots()?.filter_map(|root| root.whole());
        if let Some(device) = roots()?.chain(cards).find(|device| device.raw.native() == native) {
            return Ok(device.clone());
        }
        for root in roots()? {
            if let Some(index) =
                root.properties.tiles.iter().position(|tile| tile.native() == native)
            {
                return Ok(Self::parts(root)?[index].clone());
            }
        }
        Err(error!(INVALID_DEVICE, "the device {native:#x} belongs to no working platform"))
    }

    /// The device of which this one is a part.
    fn whole(&self) -> Option<&Ref<Self>> {
        match &self.level {
            Level::Root => None,
            Level::Component(whole) | Level::Tile(whole) | Level::Slice(whole, _) => Some(whole),
        }
    }

    /// This device, and each that it is a part of.
    pub fn lineage(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |it| it.whole().map(|whole| &***whole))
    }

    /// Whether what is made for this device serves `other` too.
    #[inline]
    pub fn contains(&self, other: &Self) -> bool {
        self.raw == other.raw || other.whole().is_some_and(|whole| self.contains(whole))
    }

    pub fn card(&self) -> ZeDevice {
        self.whole().map_or(self.raw, |whole| whole.card())
    }

    /// Whether this device can use the device memory of `owner`.
    pub fn reaches(&self, owner: &Self) -> Result<bool> {
        Ok(self.card() == owner.card() || self.raw.can_access(owner.raw)?)
    }

    /// The driver does not tell a slice from its tile.
    pub fn is_slice(&self) -> bool {
        matches!(self.level, Level::Slice(..))
    }

    /// The queue indices that it may use among the compute engines.
    pub fn compute_indices(&self) -> std::ops::Range<u32> {
        match self.level {
            Level::Slice(_, index) => index..index + 1,
            _ => 0..self.properties.compute_engines.count,
        }
    }

    pub fn name(&self) -> String {
        text(&self.properties.core.name)
    }

    pub fn is_intels(&self) -> bool {
        self.properties.core.vendorId == INTEL_VENDOR_ID
    }

    pub fn vendor(&self) -> String {
        match self.properties.core.vendorId {
            INTEL_VENDOR_ID => "Intel(R) Corporation".into(),
            other => format!("PCI vendor {other:#06x}"),
        }
    }

    pub fn image_properties(&self) -> Result<ze_device_image_properties_t> {
        Ok(self.raw.image_properties().if_offered()?.unwrap_or_default())
    }

    pub fn has_images(&self) -> Result<bool> {
        Ok(self.image_properties()?.maxImageDims2D > 0)
    }

    /// The newest SPIR-V that it takes.
    pub fn spirv(&self) -> Result<Option<spirv::Version>> {
        let version = ze_api_version_t(self.raw.module_properties()?.spirvVersionSupported);
        let (major, minor) = (version.major() as u8, version.minor() as u8);
        Ok((major > 0).then_some(spirv::Version { major, minor }))
    }
}

impl adapter::Device<LevelZero> for Device {
    fn info(this: &Object<Self>, query: DeviceInfo) -> Result<Cow<'_, Answer>> {
        this.facts.get_or_ask(query, || this.answer(query, || usm::idle_bytes(this)))
    }

    #[inline]
    fn known(&self, query: DeviceInfo) -> Option<&Answer> {
        self.facts.known(query)
    }

    #[inline]
    fn device_type(&self) -> DeviceType {
        match self.properties.core.r#type {
            ZE_DEVICE_TYPE_GPU => DeviceType::GPU,
            ZE_DEVICE_TYPE_CPU => DeviceType::CPU,
            ZE_DEVICE_TYPE_FPGA => DeviceType::FPGA,
            ZE_DEVICE_TYPE_MCA => DeviceType::MCA,
            ZE_DEVICE_TYPE_VPU => DeviceType::VPU,
            _ => DeviceType::CUSTOM,
        }
    }

    fn parent(&self) -> Option<&Object<Self>> {
        match &self.level {
            Level::Root | Level::Component(_) => None,
            Level::Tile(parent) | Level::Slice(parent, _) => Some(parent),
        }
    }

    fn partition(this: &Object<Self>, how: &Partition) -> Result<Vec<Ref<Self>>> {
        this.check_partition(how)?;
        Self::parts(this).map(<[_]>::to_vec)
    }

    fn native_binary_target(&self) -> Option<&'static CStr> {
        self.is_intels().then_some(c"spir64_gen")
    }

    fn timestamps(&self) -> Result<(u64, u64)> {
        let clock = &self.properties.clock;
        clock.read().map(|(ticks, on_host)| (clock.nanoseconds(ticks), on_host))
    }

    fn native(&self) -> usize {
        self.raw.native()
    }

    #[allow(unsafe_code)]
    unsafe fn import(native: Native) -> Result<Ref<Self>> {
        Self::find(native.handle)
    }
}
