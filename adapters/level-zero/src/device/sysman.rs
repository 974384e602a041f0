//! Free memory, from the driver's own count or from Sysman, which is started only for this.

use super::Device;
use crate::driver::{Outcome, ZesDevice, ZesDriver};
use ur_api::Result;
use ze_sys::*;

impl Device {
    /// `None` where the driver does not tell.
    pub(super) fn free_memory(&self) -> Result<Option<u64>> {
        if self.platform.has(ZE_DEVICE_USABLEMEM_SIZE_PROPERTIES_EXT_NAME) {
            return Ok(Some(self.raw.usable_memory()?.currUsableMemSize));
        }
        let Some((card, tile)) = self.in_sysman().if_offered()?.flatten() else { return Ok(None) };
        card.free_memory(tile)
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
                    let core = &self.properties.core;
                    let is_tile = core.flags & ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE != 0;
                    return Ok(Some((card, is_tile.then_some(core.subdeviceId))));
                }
            }
        }
        Ok(None)
    }
}
