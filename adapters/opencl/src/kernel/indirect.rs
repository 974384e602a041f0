//! Memory that a kernel reaches through pointers which are not its arguments.

use super::{Kernel, Recipe};
use crate::svm::Reach;
use rur_adapter_common::lock;
use std::ffi::c_void;
use ur_api::Result;
use ur_api::adapter::Context as _;

impl Kernel {
    /// libsycl asks this for every kernel, also where there is no USM to reach.
    pub(super) fn allow_indirect_access(&self, allowed: bool) -> Result<()> {
        if !self.program.context.has_intels_usm {
            if allowed {
                self.reach_all_svm();
            }
            return Ok(());
        }
        let mut main = self.instances.main();
        let recipe = *lock(&self.recipe);
        self.change_recipe(recipe.map(|_| Recipe { indirect_access: Some(allowed) }));
        main.kernel.set_indirect_access(allowed)
    }

    pub(super) fn allow_pointers(&self, pointers: &[*mut c_void]) -> Result<()> {
        self.program.context.check_has_usm()?;
        // A driver may crash on a list of SVM of which some has been freed, so rur keeps the list.
        if self.program.context.svm().is_some() {
            return self.allow_indirect_access(true);
        }
        let mut main = self.instances.main();
        // The list may have gone stale by the time that a copy is made.
        self.change_recipe(None);
        // Without this, Intel's CPU driver takes the list and then refuses the launch.
        main.kernel.set_indirect_access(true)?;
        main.kernel.set_indirect_pointers(&Vec::from_iter(pointers.iter().map(|it| *it as usize)))
    }

    /// For good, since a list cannot be taken back.
    fn reach_all_svm(&self) {
        let mut main = self.instances.main();
        if main.reach.is_none()
            && let Some(reach) = Reach::new(&self.program.context)
        {
            main.reach = Some(reach);
            self.change_recipe(None);
        }
    }
}
