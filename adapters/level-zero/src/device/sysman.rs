//! Free memory, from the driver's own count or from Sysman, which is started only for this.

use super::Device;
use crate::driver::{Outcome, ZesDevice, ZesDriver};
use crate::variables;
use ur_api::Result;
use ze_sys::*;

impl Device {
    /// `None` where the driver does not tell.
    pub(super) fn free_memory(&self) -> Result<Option<u64>> {
        if self.platform.has(ZE_DEVICE_USABLEMEM_SIZE_PROPERTIES_EXT_NAME) {
            return Ok(Some(self.raw.usable_memory()?.currUsableMemSize));
        }
        match self.in_sysman().if_offered()? {
            Some(found) => found.map_or(Ok(None), |(card, tile)| card.free_memory(tile)),
            None if variables::enables_sysman() => self.free_by_core_handle(),
            None => Ok(None),
        }
    }

    /// Before Xe2, Intel's driver refuses `zesInit` once the variable has started Sysman.
    #[allow(unsafe_code)]
    fn free_by_core_handle(&self) -> Result<Option<u64>> {
        // SAFETY: the variable is set, and `zesInit` has failed.
        let card = unsafe { ZesDevice::of_core(self.card()) };
        Ok(card.free_memory(self.tile_number()).if_offered()?.flatten())
    }

    fn tile_number(&self) -> Option<u32> {
        let core = &self.properties.core;
        (core.flags & ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE != 0).then_some(core.subdeviceId)
    }

    /// Sysman's handle for the card, and the number of the tile if this is one.
    fn in_sysman(&self) -> Result<Option<(ZesDevice, Option<u32>)>> {
        let uuid = zes_uuid_t { id: self.properties.core.uuid.id };
        for driver in ZesDriver::all()? {
            if let Ok(found) = driver.find(uuid) {
                return Ok(Some(found));
            }
            // Before 1.9 only whole cards can be told by their UUID.
            for card in driver.cards()? {
                let about = card.properties()?;
                if about.core.uuid.id == uuid.id {
                    return Ok(Some((card, None)));
                }
                if self
                    .whole()
                    .is_some_and(|whole| whole.properties.core.uuid.id == about.core.uuid.id)
                {
                    return Ok(Some((card, self.tile_number())));
                }
            }
        }
        Ok(None)
    }
}
