//! Free memory, from the driver's own count or from Sysman, which is started only for this.

use super::Device;
use crate::driver::Outcome;
use ur_api::Result;
use ze_sys::*;

impl Device {
    /// `None` where the driver does not tell.
    pub(super) fn free_memory(&self) -> Result<Option<u64>> {
        if self.platform.has(ZE_DEVICE_USABLEMEM_SIZE_PROPERTIES_EXT_NAME) {
            let usable = ask_chained!(
                zeDeviceGetProperties(self.raw),
                ze_device_properties_t,
                ze_device_usablemem_size_ext_properties_t
            )?;
            return Ok(Some(usable.currUsableMemSize));
        }
        let Some((card, tile)) = self.in_sysman().if_offered()?.flatten() else { return Ok(None) };
        let mut free = None;
        for module in list!(zesDeviceEnumMemoryModules(card))? {
            let about: zes_mem_properties_t = ask!(zesMemoryGetProperties(module))?;
            if tile.is_none_or(|tile| about.onSubdevice != 0 && about.subdeviceId == tile) {
                let state: zes_mem_state_t = ask!(zesMemoryGetState(module))?;
                *free.get_or_insert(0) += state.free;
            }
        }
        Ok(free)
    }

    /// Sysman's handle for the card, and the number of the tile if this is one.
    fn in_sysman(&self) -> Result<Option<(zes_device_handle_t, Option<u32>)>> {
        // SAFETY: the function takes only flags, and may be called again.
        unsafe { call!(zesInit(0)) }?;
        let uuid = zes_uuid_t { id: self.properties.core.uuid.id };
        for driver in list!(zesDriverGet())? {
            let (mut card, mut is_tile, mut tile) = Default::default();
            // SAFETY: the driver is live, and the outputs are given.
            if unsafe {
                call!(zesDriverGetDeviceByUuidExp(driver, uuid, &mut card, &mut is_tile, &mut tile))
            }
            .is_ok()
            {
                return Ok(Some((card, (is_tile != 0).then_some(tile))));
            }
            // Before 1.9 only whole cards can be told by their UUID.
            for card in list!(zesDeviceGet(driver))? {
                let about: zes_device_properties_t = ask!(zesDeviceGetProperties(card))?;
                if about.core.uuid.id == uuid.id {
                    return Ok(Some((card, None)));
                }
                if self
                    .whole()
                    .is_some_and(|whole| whole.properties.core.uuid.id == about.core.uuid.id)
                {
                    let core = &self.properties.core;
                    let is_tile = core.flags & ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE != 0;
                    return Ok(Some((card, is_tile.then_some(core.subdeviceId))));
                }
            }
        }
        Ok(None)
    }
}
