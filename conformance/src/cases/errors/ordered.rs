//! What a valid call needs of a pool for allocations in queue order.

use super::call::Call;
use crate::cases::*;

impl Call<'_, '_> {
    pub(super) unsafe fn set_ordered(&mut self) {
        if !self.is("Exp") || !self.params.iter().any(|it| it.c_name() == "hPool") {
            return;
        }
        let &Rig { context, device, .. } = self.t;
        self.t.require(OfDevice::ASYNC_USM_ALLOCATIONS_SUPPORT_EXP);
        let pool = ordered_pools::new_pool(self.t, UsmPoolFlags::empty(), 0, 0);
        self.set("hPool", pool);
        if !self.is("Destroy") {
            self.at_end(move || urUSMPoolDestroyExp(context, device, pool).ok());
        }
        if self.is("InfoExp") {
            self.set("propName", UsmPoolInfo::RELEASE_THRESHOLD_EXP);
            self.point("pPropValue", 0usize);
        }
        if self.is("SetInfoExp") {
            self.set("propSize", 8);
        }
    }
}
