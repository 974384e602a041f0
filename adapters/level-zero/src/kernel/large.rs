//! Launches with [an allocation of over 4 GB](rur_adapter_common::large), of a kernel from before it.

use super::Kernel;
use super::arguments::{Argument, Bound, as_word};
use super::launch::Armed;
use crate::{LevelZero, Queue};
use rur_adapter_common::large::{is_large, out_of_reach};
use rur_adapter_common::lock;
use std::ffi::CString;
use ur_api::adapter::{Args, Kernel as _, Mem as _, NdRange};
use ur_api::{Ref, Result};

impl Kernel {
    #[inline]
    pub(super) fn is_out_of_reach(&self, bound: &Bound, queue: &Queue) -> bool {
        !self.reaches_large
            && queue.device.properties.allocation.needs_check()
            && self.has_large_argument(bound)
    }

    fn has_large_argument(&self, bound: &Bound) -> bool {
        let is_in_large = |address| {
            let extent = self.context.driver.ask_extent(address);
            extent.is_ok_and(|extent| extent.is_some_and(|it| is_large(it.len())))
        };
        (0..).zip(&bound.arguments).any(|(index, argument)| match argument {
            Argument::Plain => {
                bound.targets[0].given.latest(index).and_then(as_word).is_some_and(is_in_large)
            }
            Argument::Word(word) => is_in_large(*word),
            Argument::Mem(mem, _) => mem.upgrade().is_some_and(|mem| {
                mem.as_image().is_none()
                    && (is_large(mem.size()) || mem.fixed_address().is_some_and(is_in_large))
            }),
            _ => false,
        })
    }

    fn rebuild(&self, bound: &Bound) -> Result<Ref<Self>> {
        let program = Some(&self.program).filter(|_| !self.is_native && !bound.is_shared);
        let program = program.ok_or_else(|| out_of_reach(&self.name, "native code has it"))?;
        let program = program
            .for_large_allocations(self.generation, |cause| out_of_reach(&self.name, cause))?;
        Self::create(&program, &CString::new(&*self.name).unwrap_or_default())
    }

    /// Launches the same kernel of a program that is built again, with the arguments in `bound`.
    #[cold]
    pub(super) fn arm_rebuilt<T>(
        &self,
        bound: &Bound,
        queue: &Queue,
        range: &NdRange,
        args: Args<LevelZero>,
        submit: impl FnOnce(Armed) -> Result<T>,
    ) -> Result<T> {
        let mut rebuilt = lock(&self.rebuilt);
        let kernel = match rebuilt.take().filter(|_| !bound.is_shared) {
            Some(kernel) => rebuilt.insert(kernel),
            None => rebuilt.insert(self.rebuild(bound)?),
        };
        kernel.follow(self)?;
        for (index, argument) in (0..).zip(bound.kept()) {
            argument.map_or(Ok(()), |it| kernel.set_arg(index, it.arg()))?;
        }
        kernel.arm(queue, range, args, submit)
    }
}
