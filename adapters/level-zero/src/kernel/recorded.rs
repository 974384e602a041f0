//! What a recorded launch takes from its kernel.

use super::arguments::{Argument, Bound};
use super::{Kernel, Recipe};
use crate::LevelZero;
use crate::mem::Access;
use rur_adapter_common::lock;
use rur_adapter_common::recording::{Kept, Snapshot};
use std::ffi::CString;
use ur_api::adapter::{ExecInfo, Kernel as _};
use ur_api::sys::MemFlags;
use ur_api::{Ref, Result};

impl Bound {
    /// By index, each argument that is set and alive.
    pub(super) fn kept(&self) -> impl Iterator<Item = Option<Kept<LevelZero>>> {
        let kept = |(index, argument): (u32, &Argument)| match argument {
            Argument::Unset => None,
            Argument::Plain | Argument::Local(_) => self.targets[0].given.kept(index),
            Argument::Word(word) => Some(Kept::Pointer(*word)),
            Argument::Mem(mem, Access::Read) => {
                Some(Kept::Mem(mem.upgrade()?, MemFlags::READ_ONLY))
            }
            Argument::Mem(mem, _) => Some(Kept::Mem(mem.upgrade()?, MemFlags::READ_WRITE)),
            Argument::Sampler(sampler) => sampler.upgrade().map(Kept::Sampler),
        };
        (0..).zip(&self.arguments).map(kept)
    }
}

impl Kernel {
    pub fn snapshot(&self) -> Snapshot<'_, LevelZero> {
        let bound = self.bindings.main();
        Snapshot {
            context: &self.context,
            args: bound.kept().collect(),
            is_shared: bound.is_shared,
        }
    }

    pub fn copy(&self) -> Result<Ref<Self>> {
        let copy = Self::create(&self.program, &CString::new(&*self.name).unwrap_or_default())?;
        copy.follow(self).map(|()| copy)
    }

    /// Takes over what `model` has been told besides its arguments.
    pub(super) fn follow(&self, model: &Self) -> Result<()> {
        // Without a recipe, it may have been told of any memory.
        let recipe = lock(&model.recipe).unwrap_or(Recipe::of(ExecInfo::IndirectAccess(true)));
        if *lock(&self.recipe) != Some(recipe) {
            recipe.apply_to_all(&mut self.bindings.main())?;
            self.change_recipe(Some(recipe));
        }
        Ok(())
    }
}
