//! What a recorded launch takes from its kernel.

use super::Kernel;
use super::launch::Argument;
use crate::{Device, OpenCl};
use opencl_sys::*;
use rur_adapter_common::lock;
use rur_adapter_common::recording::{Kept, Snapshot};
use std::ffi::CString;
use std::ptr::{null, null_mut};
use ur_api::adapter::{Args, ExecInfo, Kernel as _, NdRange};
use ur_api::sys::MemFlags;
use ur_api::{Ref, Result};

impl Kernel {
    pub fn snapshot(&self) -> Snapshot<'_, OpenCl> {
        let bound = self.instances.main();
        let kept = |index| match bound.objects.iter().find(|(at, _)| *at == index) {
            Some((_, Argument::Mem(mem))) => Some(Kept::Mem(mem.upgrade()?, MemFlags::READ_WRITE)),
            Some((_, Argument::Sampler(sampler))) => sampler.upgrade().map(Kept::Sampler),
            None => bound.given.kept(index),
        };
        let args = (0..self.parameters as u32).map(kept).collect();
        Snapshot { context: &self.program.context, args, is_shared: bound.is_shared }
    }

    pub fn copy(&self) -> Result<Ref<Self>> {
        let name = CString::new(self.ask(CL_KERNEL_FUNCTION_NAME)?.text()).unwrap_or_default();
        let copy = Self::create(&self.program, &name)?;
        // Without a recipe, it may have been told of any memory.
        let reaches = lock(&self.recipe).as_ref().map_or(Some(true), |it| it.indirect_access);
        reaches.map_or(Ok(()), |allowed| copy.set_exec_info(ExecInfo::IndirectAccess(allowed)))?;
        Ok(copy)
    }

    /// Adds a launch to a command buffer of the driver's, which takes the arguments as they are now.
    ///
    /// # Safety
    /// `list` must be live and open, and `after` among its sync points.
    pub unsafe fn add_to(
        &self,
        list: cl_command_buffer_khr,
        device: &Device,
        (range, args): (NdRange, Args<OpenCl>),
        (count, after, point): (cl_uint, *const cl_uint, *mut cl_uint),
    ) -> Result<()> {
        let mut bound = self.instances.main();
        self.review(&mut bound)?;
        args.each(|index, arg| self.bind(&mut bound, index, arg))?;
        let local = range.local.or(*self.required_size(device)?);
        let local = local.as_ref().map_or(null(), |local| local.as_ptr());
        let (dimensions, offset, global) =
            (range.dimensions as u32, range.offset.as_ptr(), range.global.as_ptr());
        // SAFETY: the caller's promise; the lock is held, and each array has three entries.
        unsafe {
            call!(
                self.program.context.functions(),
                clCommandNDRangeKernelKHR(
                    list,
                    null_mut(),
                    null(),
                    self.raw(),
                    dimensions,
                    offset,
                    global,
                    local,
                    count,
                    after,
                    point,
                    null_mut()
                )
            )
        }
    }
}
