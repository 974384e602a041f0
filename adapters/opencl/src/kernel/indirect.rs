//! Memory that a kernel reaches through pointers which are not its arguments.

use super::{Kernel, Recipe};
use crate::driver::api;
use crate::svm::Reach;
use opencl_sys::*;
use rur_adapter_common::lock;
use std::ffi::c_void;
use ur_api::Result;
use ur_api::adapter::Context as _;

/// # Safety
/// The kernel must be live, and no other thread may be using it.
pub(super) unsafe fn allow_indirect(kernel: cl_kernel, allowed: bool) -> Result<()> {
    let allowed = cl_bool::from(allowed);
    let (size, value) = (size_of_val(&allowed), (&raw const allowed).cast());
    [
        CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL,
        CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL,
        CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL,
    ]
    .into_iter()
    // SAFETY: the caller's promise, and the driver copies `size` bytes.
    .try_for_each(|name| unsafe { call!(api(), clSetKernelExecInfo(kernel, name, size, value)) })
}

impl Kernel {
    /// libsycl asks this for every kernel, also where there is no USM to reach.
    pub(super) fn allow_indirect_access(&self, allowed: bool) -> Result<()> {
        if !self.program.context.has_intels_usm {
            if allowed {
                self.reach_all_svm();
            }
            return Ok(());
        }
        let _bound = self.instances.main();
        let recipe = *lock(&self.recipe);
        self.change_recipe(recipe.map(|_| Recipe { indirect_access: Some(allowed) }));
        // SAFETY: the lock is held.
        unsafe { allow_indirect(self.raw(), allowed) }
    }

    pub(super) fn allow_pointers(&self, pointers: &[*mut c_void]) -> Result<()> {
        self.program.context.check_has_usm()?;
        // A driver may crash on a list of SVM of which some has been freed, so rur keeps the list.
        if self.program.context.svm.is_some() {
            return self.allow_indirect_access(true);
        }
        let _bound = self.instances.main();
        // The list may have gone stale by the time that a copy is made.
        self.change_recipe(None);
        let (name, list) = (CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL, pointers.as_ptr().cast());
        // SAFETY: the lock is held, and the driver copies the list.
        unsafe {
            // Without this, Intel's CPU driver takes the list and then refuses the launch.
            allow_indirect(self.raw(), true)?;
            call!(api(), clSetKernelExecInfo(self.raw(), name, size_of_val(pointers), list))
        }
    }

    /// For good, since a list cannot be taken back.
    fn reach_all_svm(&self) {
        let mut bound = self.instances.main();
        if bound.reach.is_none()
            && let Some(this) = self.this.get().and_then(|this| this.upgrade())
            && let Some(reach) = Reach::new(&self.program.context, this.downgrade())
        {
            bound.reach = Some(reach);
            self.change_recipe(None);
        }
    }

    /// Waits until no launch that has begun is still on its way to the driver.
    pub fn let_launch_pass(&self) {
        drop(self.instances.main());
    }
}
