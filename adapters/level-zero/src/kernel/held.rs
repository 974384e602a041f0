//! A launch that is held back. The driver reads a kernel's arguments when it takes the launch, and
//! they may have changed by then, so a second kernel of the driver's stands in for the first.

use super::arguments::Target;
use super::instance::Instance;
use super::{Kernel, Recipe};
use crate::driver::{ZeKernel, narrow};
use crate::quirks::Quirk;
use rur_adapter_common::arguments::Value;
use rur_adapter_common::lock;
use smallvec::SmallVec;
use std::ffi::CString;
use std::sync::{Arc, Mutex};
use ur_api::Result;
use ur_api::adapter::NdRange;
use ze_sys::*;

pub struct HeldLaunch {
    stand_in: Arc<Mutex<ZeKernel>>,
    recipe: Recipe,
    arguments: Vec<Argument>,
    local: [u32; 3],
    offset: Option<[u32; 3]>,
}

enum Argument {
    Bytes(SmallVec<[u8; 16]>),
    Local(usize),
}

impl From<Value<'_>> for Argument {
    fn from(value: Value) -> Self {
        match value {
            Value::Bytes(bytes) => Self::Bytes(bytes.into()),
            Value::Pointer(word) | Value::Object(word) => {
                Self::Bytes(word.to_ne_bytes()[..].into())
            }
            Value::Local(size) => Self::Local(size),
        }
    }
}

impl HeldLaunch {
    /// `None` if no other kernel would behave as `target` does, as when native code has that.
    pub fn new(
        (kernel, instance): (&Kernel, &Instance),
        target: &mut Target,
        range: &NdRange,
        groups: &ze_group_count_t,
    ) -> Result<Option<Self>> {
        let arguments = (0..instance.properties.numKernelArgs)
            .map(|index| target.given.latest(index).map(Argument::from))
            .collect();
        let (Some(recipe), Some(module), Some(arguments), Ok(name)) =
            (*lock(&kernel.recipe), &instance.module, arguments, CString::new(&*kernel.name))
        else {
            return Ok(None);
        };
        let stand_in = match &mut target.stand_in {
            Some(stand_in) => stand_in.clone(),
            vacant => vacant.insert(Arc::new(ZeKernel::new(module, &name)?.into())).clone(),
        };
        let counts = [groups.groupCountX, groups.groupCountY, groups.groupCountZ];
        let local =
            [0, 1, 2].map(|axis| (range.global[axis] / counts[axis].max(1) as usize).max(1));
        let has_offsets = !instance.device.platform.has_quirk(Quirk::NoGlobalOffset);
        let offset = has_offsets.then(|| narrow(range.offset, "the global offset")).transpose()?;
        let local = narrow(local, "the local size")?;
        Ok(Some(Self { stand_in, recipe, arguments, local, offset }))
    }

    /// Calls `launch` with a kernel that is set as the first one was.
    ///
    /// # Safety
    /// The objects among the arguments must be alive.
    #[allow(unsafe_code)]
    pub unsafe fn with_kernel(&self, launch: impl FnOnce(&ZeKernel) -> Result<()>) -> Result<()> {
        let raw = &mut *lock(&self.stand_in);
        self.recipe.apply(raw)?;
        for (index, argument) in (0..).zip(&self.arguments) {
            match argument {
                // SAFETY: the caller's promise.
                Argument::Bytes(bytes) => unsafe { raw.set_argument(index, bytes) },
                Argument::Local(size) => raw.set_local_memory(index, *size),
            }?;
        }
        raw.set_group_size(self.local)?;
        self.offset.map(|offset| raw.set_global_offset(offset)).transpose()?;
        launch(raw)
    }
}
