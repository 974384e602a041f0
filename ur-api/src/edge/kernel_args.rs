//! The arguments that a launch brings, where the caller has them.

use super::args::{self, FromRaw, likely};
use crate::adapter::{Adapter, Arg};
use crate::sys::{ExpKernelArgProperties, ExpKernelArgType};
use crate::{Result, error};
use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::offset_of;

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
    #[inline(always)]
    pub unsafe fn new(raw: &'a [ExpKernelArgProperties]) -> Self {
        Self(raw, PhantomData)
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    pub fn unread(&self) -> impl Iterator<Item = Unread<'a>> + use<'a, A> {
        self.0.iter().map(Unread)
    }

    /// Whether there is one for each of `count` parameters.
    pub fn cover(&self, count: usize) -> bool {
        let has = |index, args: &[ExpKernelArgProperties]| {
            args.iter().any(|arg| arg.index as usize == index)
        };
        // They nearly always come in order.
        self.count() >= count
            && (0..count).all(|index| has(index, &self.0[index..]) || has(index, self.0))
    }

    /// Hands `take` each with its index.
    #[inline(always)]
    pub fn each(&self, mut take: impl FnMut(u32, Arg<'a, A>) -> Result<()>) -> Result<()> {
        for arg in self.0 {
            // SAFETY: `new` was promised valid arguments.
            unsafe {
                // The usual two are told apart once, and not again by `take`.
                match arg.r#type {
                    ExpKernelArgType::POINTER => take(arg.index, Arg::Pointer(arg.value.pointer))?,
                    ExpKernelArgType::VALUE
                        if arg.size as isize > 0 && !arg.value.value.is_null() =>
                    {
                        let bytes = std::slice::from_raw_parts(arg.value.value.cast(), arg.size);
                        take(arg.index, Arg::Value(bytes))?
                    }
                    _ => take(arg.index, kernel_arg::<A>(arg)?)?,
                }
            }
        }
        Ok(())
    }
}

/// An argument's type and index. The ABI has them side by side, so one comparison checks both.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Label<const TYPE: u32>(u64);

pub type PointerLabel = Label<{ ExpKernelArgType::POINTER.0 }>;
pub type ValueLabel = Label<{ ExpKernelArgType::VALUE.0 }>;

impl<const TYPE: u32> Label<TYPE> {
    /// No kernel has an argument with this index, and it is none of the usual wrong ones.
    pub const NONE: Self = Self::at(0x7275_7272);

    #[inline(always)]
    pub const fn at(index: u32) -> Self {
        Self((index as u64) << 32 | TYPE as u64)
    }
}

/// One argument, of which nothing has been checked.
#[repr(transparent)]
pub struct Unread<'a>(&'a ExpKernelArgProperties);

impl<'a> Unread<'a> {
    #[inline(always)]
    fn has<const TYPE: u32>(&self, label: Label<TYPE>) -> bool {
        const AT: usize = offset_of!(ExpKernelArgProperties, r#type);
        const { assert!(offset_of!(ExpKernelArgProperties, index) == AT + 4) };
        // SAFETY: the word is the two fields, and is aligned as the pointer before it is.
        unsafe { std::ptr::from_ref(self.0).byte_add(AT).cast::<u64>().read() == label.0 }
    }

    #[inline(always)]
    pub fn index(&self) -> u32 {
        self.0.index
    }

    #[inline(always)]
    pub fn pointer(&self, label: PointerLabel) -> Option<*const c_void> {
        // SAFETY: the label's type names this member.
        if self.has(label) { Some(unsafe { self.0.value.pointer }) } else { None }
    }

    #[inline(always)]
    pub fn value<const SIZE: usize>(&self, label: ValueLabel) -> Option<&'a [u8; SIZE]> {
        if !self.has(label) || !likely(self.0.size == SIZE) {
            return None;
        }
        // SAFETY: the label's type names this member, which is null or has that many bytes.
        let bytes = unsafe { self.0.value.value.cast::<[u8; SIZE]>().as_ref() };
        if likely(bytes.is_some()) { bytes } else { None }
    }

    /// The value, of whatever size.
    #[inline]
    pub fn bytes(&self) -> Option<&'a [u8]> {
        if self.0.r#type != ExpKernelArgType::VALUE || self.0.size as isize <= 0 {
            return None;
        }
        // SAFETY: the type names this member, which is null or has that many bytes.
        unsafe { std::ptr::slice_from_raw_parts(self.0.value.value.cast(), self.0.size).as_ref() }
    }

    #[inline]
    pub fn local_size(&self) -> Option<usize> {
        (self.0.r#type == ExpKernelArgType::LOCAL).then_some(self.0.size)
    }
}

/// # Safety
/// The member of the union that `arg` names must be valid for `'a`.
#[inline(never)]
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
