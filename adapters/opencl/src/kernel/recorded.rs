//! What a recorded launch takes from its kernel.

use super::Kernel;
use super::instance::ObjectArg;
use crate::driver::ClCommandBuffer;
use crate::{Device, OpenCl};
use rur_adapter_common::lock;
use rur_adapter_common::recording::{Kept, Snapshot};
use rur_adapter_common::sync::Addresses;
use ur_api::adapter::{Args, ExecInfo, Kernel as _, NdRange};
use ur_api::sys::MemFlags;
use ur_api::{Ref, Result};

impl Kernel {
    pub fn snapshot(&self) -> Snapshot<'_, OpenCl> {
        let main = self.instances.main();
        let kept = |index| match main.objects.iter().find(|(at, _)| *at == index) {
            Some((_, ObjectArg::Mem(mem))) => Some(Kept::Mem(mem.upgrade()?, MemFlags::READ_WRITE)),
            Some((_, ObjectArg::Sampler(sampler))) => sampler.upgrade().map(Kept::Sampler),
            None => main.given.kept(index),
        };
        let args = (0..self.parameters as u32).map(kept).collect();
        Snapshot { context: &self.program.context, args, is_shared: main.is_shared }
    }

    pub fn copy(&self) -> Result<Ref<Self>> {
        let copy = Self::new(self.duplicate()?, self.parameters, self.program.clone());
        // Without a recipe, it may have been told of any memory.
        let reaches = lock(&self.recipe).as_ref().map_or(Some(true), |it| it.indirect_access);
        reaches.map_or(Ok(()), |allowed| copy.set_exec_info(ExecInfo::IndirectAccess(allowed)))?;
        Ok(copy)
    }

    /// Adds a launch to a command buffer of the driver's, which takes the arguments as they are now.
    /// Returns its sync point, and the addresses that it names.
    ///
    /// # Safety
    /// The kernel must be sound to run whenever the command buffer does.
    #[allow(unsafe_code)]
    pub unsafe fn add_to(
        &self,
        list: &mut ClCommandBuffer,
        device: &Device,
        (range, args): (&NdRange, Args<OpenCl>),
        after: &[u32],
    ) -> Result<(u32, Addresses)> {
        let range = self.with_required_size(device, range)?;
        self.arm(args, |armed| {
            // SAFETY: the caller's promise.
            Ok((unsafe { armed.handle.record(list, &range, after) }?, armed.pointers().collect()))
        })
    }
}
