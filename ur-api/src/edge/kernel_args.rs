//! The arguments that a launch brings, where the caller has them.

use super::args::{self, FromRaw};
use crate::adapter::{Adapter, Arg};
use crate::sys::{ExpKernelArgProperties, ExpKernelArgType};
use crate::{Result, error};
use std::marker::PhantomData;

/// Each is checked as it is read, so they need no copy.
pub struct Args<'a, A: Adapter>(&'a [ExpKernelArgProperties], PhantomData<A>);

impl<A: Adapter> Clone for Args<'_, A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A: Adapter> Copy for Args<'_, A> {}

impl<'a, A: Adapter> Args<'a, A> {
    /// # Safety
    /// The member of the union that each names must be valid for `'a`.
    pub unsafe fn new(raw: &'a [ExpKernelArgProperties]) -> Self {
        Self(raw, PhantomData)
    }

    /// Whether there is one for each of `count` parameters.
    pub fn cover(&self, count: usize) -> bool {
        let has = |index, args: &[ExpKernelArgProperties]| {
            args.iter().any(|arg| arg.index as usize == index)
        };
        // They nearly always come in order.
        self.0.len() >= count
            && (0..count).all(|index| has(index, &self.0[index..]) || has(index, self.0))
    }

    /// Hands `take` each with its index.
    pub fn each(&self, mut take: impl FnMut(u32, Arg<'a, A>) -> Result<()>) -> Result<()> {
        // SAFETY: `new` was promised valid arguments.
        self.0.iter().try_for_each(|arg| take(arg.index, unsafe { kernel_arg::<A>(arg) }?))
    }
}

/// # Safety
/// The member of the union that `arg` names must be valid for `'a`.
#[inline(always)]
unsafe fn kernel_arg<'a, A: Adapter>(arg: &ExpKernelArgProperties) -> Result<Arg<'a, A>> {
    // SAFETY: the caller's promise.
    unsafe {
        Ok(match arg.r#type {
            ExpKernelArgType::VALUE => {
                Arg::Value(args::slice(arg.value.value.cast(), arg.size, "a value in pArgs")?)
            }
            ExpKernelArgType::POINTER => Arg::Pointer(arg.value.pointer),
            ExpKernelArgType::LOCAL => Arg::Local(arg.size),
            ExpKernelArgType::MEM_OBJ => {
                let tuple = arg.value.memObjTuple;
                Arg::Mem(FromRaw::from_raw(tuple.hMem, "a memory object in pArgs")?, tuple.flags)
            }
            ExpKernelArgType::SAMPLER => {
                Arg::Sampler(args::object(arg.value.sampler, "a sampler in pArgs")?)
            }
            other => {
                return Err(error!(INVALID_ENUMERATION, "argument {} is a {other:?}", arg.index));
            }
        })
    }
}
