//! A driver's card or tile, and its queries.

use super::Outcome;
use ur_api::Result;
use ze_sys::*;

/// A device lives as long as the process, and any thread may ask it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ZeDevice(pub(super) ze_device_handle_t);

impl ZeDevice {
    pub fn native(self) -> usize {
        self.0.0 as usize
    }

    /// `raw` is a driver's answer, in which null means no device.
    pub(super) fn answered(raw: ze_device_handle_t) -> Option<Self> {
        (!raw.is_null()).then_some(Self(raw))
    }

    /// Waits for all work that any context has submitted to the device or to its tiles, even work
    /// that waits for an event. It needs [`Self::can_synchronize`].
    pub fn synchronize(self) -> Result<()> {
        // Intel's driver waits only for the engines of the handle that it is given.
        let wait = |device: Self| {
            // SAFETY: the device is live.
            unsafe { call!(zeDeviceSynchronize(device.0)) }
        };
        self.sub_devices()?.into_iter().chain([self]).try_for_each(wait)
    }

    /// Whether the loader has that function. The driver must be of Level Zero 1.14 too.
    pub fn can_synchronize() -> bool {
        super::open::api().zeDeviceSynchronize.is_some()
    }

    /// It fails if the device is lost.
    pub fn status(self) -> Result<()> {
        // SAFETY: the device is live.
        unsafe { call!(zeDeviceGetStatus(self.0)) }
    }

    /// The card of a tile, if the driver shows it.
    pub fn root(self) -> Result<Option<Self>> {
        // SAFETY: the device is live.
        Ok(unsafe { get!(zeDeviceGetRootDevice(self.0)) }.if_offered()?.and_then(Self::answered))
    }

    pub fn sub_devices(self) -> Result<Vec<Self>> {
        // SAFETY: the device is live.
        Ok(unsafe { list!(zeDeviceGetSubDevices(self.0)) }?.into_iter().map(Self).collect())
    }

    pub fn properties(self) -> Result<ze_device_properties_t> {
        // SAFETY: the device is live.
        unsafe { get!(zeDeviceGetProperties(self.0)) }
    }

    pub fn compute_properties(self) -> Result<ze_device_compute_properties_t> {
        // SAFETY: the device is live.
        unsafe { get!(zeDeviceGetComputeProperties(self.0)) }
    }

    pub fn module_properties(self) -> Result<ze_device_module_properties_t> {
        // SAFETY: the device is live.
        unsafe { get!(zeDeviceGetModuleProperties(self.0)) }
    }

    pub fn image_properties(self) -> Result<ze_device_image_properties_t> {
        // SAFETY: the device is live.
        unsafe { get!(zeDeviceGetImageProperties(self.0)) }
    }

    pub fn memory_access(self) -> Result<ze_device_memory_access_properties_t> {
        // SAFETY: the device is live.
        unsafe { get!(zeDeviceGetMemoryAccessProperties(self.0)) }
    }

    pub fn external_memory(self) -> Result<ze_device_external_memory_properties_t> {
        // SAFETY: the device is live.
        unsafe { get!(zeDeviceGetExternalMemoryProperties(self.0)) }
    }

    pub fn pci(self) -> Result<ze_pci_ext_properties_t> {
        // SAFETY: the device is live.
        unsafe { get!(zeDevicePciGetPropertiesExt(self.0)) }
    }

    pub fn queue_groups(self) -> Result<Vec<ze_command_queue_group_properties_t>> {
        // SAFETY: the device is live.
        unsafe { list!(zeDeviceGetCommandQueueGroupProperties(self.0)) }
    }

    pub fn caches(self) -> Result<Vec<ze_device_cache_properties_t>> {
        // SAFETY: the device is live.
        unsafe { list!(zeDeviceGetCacheProperties(self.0)) }
    }

    pub fn memories(self) -> Result<Vec<ze_device_memory_properties_t>> {
        // SAFETY: the device is live.
        unsafe { list!(zeDeviceGetMemoryProperties(self.0)) }
    }

    pub fn can_access(self, peer: Self) -> Result<bool> {
        // SAFETY: both devices are live.
        unsafe { get!(zeDeviceCanAccessPeer(self.0, peer.0)) }.map(|it: ze_bool_t| it != 0)
    }

    pub fn link_to(self, peer: Self) -> Result<ze_device_p2p_properties_t> {
        // SAFETY: both devices are live.
        unsafe { get!(zeDeviceGetP2PProperties(self.0, peer.0)) }
    }

    /// The device's ticks, and the host's nanoseconds.
    pub fn timestamps(self) -> Result<(u64, u64)> {
        let mut on_host = 0;
        // SAFETY: the device is live.
        Ok((unsafe { get!(zeDeviceGetGlobalTimestamps(self.0, &mut on_host)) }?, on_host))
    }

    /// The ticks in a second. Only a driver of version 1.2 or later tells.
    pub fn timer_frequency(self) -> Result<u64> {
        let stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
        let mut properties = ze_device_properties_t { stype, ..Default::default() };
        // SAFETY: the device is live, and the structure has the layout of that type.
        unsafe { call!(zeDeviceGetProperties(self.0, &mut properties)) }?;
        Ok(properties.timerResolution)
    }
}

/// The queries of extensions. A driver without the extension answers with zeros or an error.
impl ZeDevice {
    /// # Safety
    /// `E` must be an extension of `ze_device_properties_t`.
    unsafe fn extension<E: Chained>(self) -> Result<E> {
        // SAFETY: the device is live, and the caller vouches for the chain.
        unsafe { get_chained!(zeDeviceGetProperties(self.0), ze_device_properties_t, E) }
    }

    pub fn ip_version(self) -> Result<ze_device_ip_version_ext_t> {
        // SAFETY: the structure extends the properties.
        unsafe { self.extension() }
    }

    pub fn luid(self) -> Result<ze_device_luid_ext_properties_t> {
        // SAFETY: the structure extends the properties.
        unsafe { self.extension() }
    }

    pub fn execution_units(self) -> Result<ze_eu_count_ext_t> {
        // SAFETY: the structure extends the properties.
        unsafe { self.extension() }
    }

    pub fn usable_memory(self) -> Result<ze_device_usablemem_size_ext_properties_t> {
        // SAFETY: the structure extends the properties.
        unsafe { self.extension() }
    }

    pub fn cache_line(self) -> Result<ze_device_cache_line_size_ext_t> {
        // SAFETY: the device is live, and there is room for one cache and its extension.
        unsafe {
            get_chained!(
                zeDeviceGetCacheProperties(self.0, &mut 1),
                ze_device_cache_properties_t,
                ze_device_cache_line_size_ext_t
            )
        }
    }

    /// One for each of [`Self::memories`].
    pub fn memory_details(self) -> Result<Vec<ze_device_memory_ext_properties_t>> {
        let mut memories = self.memories()?;
        let mut details = vec![ze_device_memory_ext_properties_t::default(); memories.len()];
        for (memory, detail) in memories.iter_mut().zip(&mut details) {
            memory.pNext = std::ptr::from_mut(detail).cast();
        }
        let mut count = memories.len() as u32;
        // SAFETY: the list has the length stated, and each chain is whole.
        unsafe { call!(zeDeviceGetMemoryProperties(self.0, &mut count, memories.as_mut_ptr())) }?;
        Ok(details)
    }
}
