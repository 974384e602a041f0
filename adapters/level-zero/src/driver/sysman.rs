//! The part of Sysman that tells free memory. Its handles live as long as the process.

use ur_api::Result;
use ze_sys::*;

#[derive(Clone, Copy)]
pub struct ZesDriver(zes_driver_handle_t);

/// A whole card.
#[derive(Clone, Copy)]
pub struct ZesDevice(zes_device_handle_t);

impl ZesDriver {
    /// Starts Sysman.
    pub fn all() -> Result<Vec<Self>> {
        // SAFETY: the functions take only flags and outputs, and may be called again.
        let all = unsafe { call!(zesInit(0)).and_then(|()| list!(zesDriverGet())) };
        Ok(all?.into_iter().map(Self).collect())
    }

    pub fn cards(self) -> Result<Vec<ZesDevice>> {
        // SAFETY: the driver is live.
        Ok(unsafe { list!(zesDeviceGet(self.0)) }?.into_iter().map(ZesDevice).collect())
    }

    /// The card of the device `uuid`, and the number of the tile if that is one.
    pub fn find(self, uuid: zes_uuid_t) -> Result<(ZesDevice, Option<u32>)> {
        let (mut card, mut is_tile) = Default::default();
        // SAFETY: the driver is live, and the outputs are given.
        let tile =
            unsafe { get!(zesDriverGetDeviceByUuidExp(self.0, uuid, &mut card, &mut is_tile)) }?;
        Ok((ZesDevice(card), (is_tile != 0).then_some(tile)))
    }
}

impl ZesDevice {
    /// # Safety
    /// The driver must have started Sysman for `ZES_ENABLE_SYSMAN=1`, and not by `zesInit`.
    pub unsafe fn of_core(card: super::ZeDevice) -> Self {
        Self(card.0)
    }

    pub fn properties(self) -> Result<zes_device_properties_t> {
        // SAFETY: the device is live.
        unsafe { get!(zesDeviceGetProperties(self.0)) }
    }

    /// The free bytes of one tile, or of the card. `None` if it has no memory of its own.
    pub fn free_memory(self, tile: Option<u32>) -> Result<Option<u64>> {
        let mut free = None;
        // SAFETY: the device is live, and so are its memory modules.
        unsafe {
            for module in list!(zesDeviceEnumMemoryModules(self.0))? {
                let about: zes_mem_properties_t = get!(zesMemoryGetProperties(module))?;
                if tile.is_none_or(|tile| about.onSubdevice != 0 && about.subdeviceId == tile) {
                    let state: zes_mem_state_t = get!(zesMemoryGetState(module))?;
                    *free.get_or_insert(0) += state.free;
                }
            }
        }
        Ok(free)
    }
}
