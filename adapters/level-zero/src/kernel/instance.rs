//! A kernel in the module of one device: its limits, and the sizes of its launches.

use super::arguments::Target;
use crate::Device;
use crate::driver::{ZeKernel, ZeModule, narrow};
use crate::quirks::Quirk;
use rur_adapter_common::local_size::Limits;
use std::sync::Arc;
use ur_api::adapter::NdRange;
use ur_api::sys::Code;
use ur_api::{Error, Ref, Result, ensure, error};
use ze_sys::*;

pub struct Instance {
    pub module: Option<Arc<ZeModule>>,
    pub device: Ref<Device>,
    pub properties: ze_kernel_properties_t,
    pub limits: Limits,
}

/// What the driver's kernel was last told or asked. It keeps a group size and an offset.
#[derive(Clone, Copy, Default)]
pub struct Settings {
    local: Option<[usize; 3]>,
    offset: Option<[usize; 3]>,
    /// A global size, and the local size for it.
    suggestion: Option<([usize; 3], [usize; 3])>,
    /// The range that the kernel is set for, and its groups.
    shape: Option<(NdRange, ze_group_count_t)>,
}

impl Settings {
    pub fn of_new_kernel() -> Self {
        Self { offset: Some([0; 3]), ..Self::default() }
    }

    /// The best size depends on how much local memory a group needs.
    pub fn forget_suggestion(&mut self) {
        (self.suggestion, self.shape) = (None, None);
    }
}

impl Instance {
    pub fn new(raw: &ZeKernel, module: Option<Arc<ZeModule>>, device: Ref<Device>) -> Result<Self> {
        let properties = raw.properties()?;
        let in_sub_groups = properties.maxSubgroupSize.saturating_mul(properties.maxNumSubgroups);
        let stated = match device.platform.has(ZE_KERNEL_MAX_GROUP_SIZE_PROPERTIES_EXT_NAME) {
            true => raw.max_group_size()?,
            false => in_sub_groups,
        };
        let most = device.properties.compute.maxTotalGroupSize;
        let required = [
            properties.requiredGroupSizeX,
            properties.requiredGroupSizeY,
            properties.requiredGroupSizeZ,
        ];
        let limits = Limits {
            group: if stated == 0 { most } else { stated.min(most) } as usize,
            axes: device.largest_group(),
            multiple: properties.maxSubgroupSize.max(1) as usize,
            required: (required[0] != 0).then(|| required.map(|size| size.max(1) as usize)),
            compute_units: (device.properties.core.numSlices
                * device.properties.core.numSubslicesPerSlice) as usize,
        };
        Ok(Self { module, device, properties, limits })
    }

    /// The number of groups along each axis, if the device can count them.
    fn groups(&self, range: &NdRange, local: [usize; 3]) -> Option<ze_group_count_t> {
        let most = self.device.most_groups();
        let [x, y, z] = [0, 1, 2].map(|axis| range.global[axis] / local[axis]);
        let count = ze_group_count_t {
            groupCountX: x as u32,
            groupCountY: y as u32,
            groupCountZ: z as u32,
        };
        (x <= most[0] && y <= most[1] && z <= most[2]).then_some(count)
    }

    #[cold]
    fn too_many_groups(&self, range: &NdRange) -> Error {
        let (global, most) =
            (&range.global[..range.dimensions], &self.device.most_groups()[..range.dimensions]);
        error!(
            INVALID_WORK_GROUP_SIZE,
            "the global size {global:?} does not split into at most {most:?} groups"
        )
    }

    pub fn suggest(&self, target: &mut Target, range: &NdRange) -> Result<[usize; 3]> {
        let Target { raw, settings, .. } = target;
        match settings.suggestion {
            Some((global, local)) if global == range.global => Ok(local),
            _ => Ok(settings.suggestion.insert((range.global, self.choose(raw, range)?)).1),
        }
    }

    fn choose(&self, raw: &ZeKernel, range: &NdRange) -> Result<[usize; 3]> {
        let is_possible = |local: &[usize; 3]| {
            !local.contains(&0)
                && self.limits.objection(range, *local).is_none()
                && self.groups(range, *local).is_some()
        };
        if let Some(required) = self.limits.required {
            return self.check(range, required).map(|_| required);
        }
        // The driver takes only sizes of 32 bits.
        let of_driver =
            narrow(range.global, "the global size").and_then(|it| raw.suggest_group_size(it));
        (of_driver.ok().map(|local| local.map(|it| it as usize)).filter(is_possible))
            .or_else(|| Some(self.limits.suggest(range)).filter(is_possible))
            .or_else(|| self.limits.smallest_for(range, self.device.most_groups()))
            .ok_or_else(|| self.too_many_groups(range))
    }

    fn check(&self, range: &NdRange, local: [usize; 3]) -> Result<ze_group_count_t> {
        match self.limits.objection(range, local) {
            Some(cause) => Err(Error::new(Code::INVALID_WORK_GROUP_SIZE, cause)),
            None => self.groups(range, local).ok_or_else(|| self.too_many_groups(range)),
        }
    }

    /// How many groups of that size run at once. The driver knows of the kernel's local memory and
    /// its arguments', but not of `more_memory`; `all_memory` includes that.
    pub fn cooperative_groups(
        &self,
        target: &mut Target,
        group: [usize; 3],
        (more_memory, all_memory): (usize, usize),
    ) -> Result<u32> {
        set_group_size(target, group)?;
        let of_driver = target.raw.most_cooperative_groups()?;
        if more_memory == 0 {
            return Ok(of_driver);
        }
        // Hardware rounds a group's local memory up, at most to a power of two.
        let of_unit = self.device.properties.compute.maxSharedLocalMemory as usize;
        let in_unit = (of_unit / all_memory.max(1024).next_power_of_two()).max(1);
        Ok((of_driver as usize).min(in_unit * self.limits.compute_units) as u32)
    }

    /// Sets the group size and the offset of `range`, and returns its groups.
    pub fn shape(&self, target: &mut Target, range: &NdRange) -> Result<ze_group_count_t> {
        if let Some((last, groups)) = &target.settings.shape
            && last == range
        {
            return Ok(*groups);
        }
        target.settings.shape = None;
        // One group cooperates on any device.
        let whole = Some(range.global)
            .filter(|all| range.is_cooperative && self.limits.objection(range, *all).is_none());
        let local = range.local.or(whole).map_or_else(|| self.suggest(target, range), Ok)?;
        let groups = self.check(range, local)?;
        set_group_size(target, local)?;
        let Target { raw, settings, .. } = target;
        if settings.offset != Some(range.offset) {
            let offset = narrow(range.offset, "the global offset")?;
            if !self.device.platform.has_quirk(Quirk::NoGlobalOffset) {
                settings.offset = None;
                raw.set_global_offset(offset)?;
            } else {
                ensure!(
                    range.offset == [0; 3],
                    UNSUPPORTED_FEATURE,
                    "a global offset needs {ZE_GLOBAL_OFFSET_EXP_NAME}"
                );
            }
            settings.offset = Some(range.offset);
        }
        settings.shape = Some((*range, groups));
        Ok(groups)
    }
}

fn set_group_size(Target { raw, settings, .. }: &mut Target, local: [usize; 3]) -> Result<()> {
    if settings.local != Some(local) {
        (settings.local, settings.shape) = (None, None);
        raw.set_group_size(narrow(local, "the local size")?)?;
        settings.local = Some(local);
    }
    Ok(())
}
