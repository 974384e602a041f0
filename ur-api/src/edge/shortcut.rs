//! The commonest launch without the cost of the others: one dimension, no offset, no property and
//! no events. It refuses nothing itself: whatever is unusual or wrong goes the usual way.

use super::kernel_args::Args;
use super::outputs::Events;
use super::{args, report};
use crate::adapter::{Adapter, NdRange, Work};
use crate::sys::*;
use crate::{Error, Object};
use std::ptr::NonNull;

/// A range of one dimension with no offset, where the caller has it. No size is zero.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub global: &'a usize,
    pub local: Option<&'a usize>,
}

impl<'a> Line<'a> {
    /// `None` unless the range is a line, which can break no rule.
    ///
    /// # Safety
    /// Each array must be null, or have `dimensions` entries for `'a`.
    #[inline(always)]
    pub(super) unsafe fn new(
        dimensions: u32,
        offset: *const usize,
        global: *const usize,
        local: *const usize,
    ) -> Option<Self> {
        if dimensions != 1 || !offset.is_null() {
            return None;
        }
        // SAFETY: the caller's promise.
        let (global, local) = unsafe { (global.as_ref()?, local.as_ref()) };
        (*global != 0 && local != Some(&0)).then_some(Self { global, local })
    }

    #[inline(always)]
    pub fn range(self) -> NdRange {
        let sizes = |size: &usize| [*size, 1, 1];
        NdRange {
            dimensions: 1,
            offset: [0; 3],
            global: sizes(self.global),
            local: self.local.map(sizes),
        }
    }
}

pub enum Repeated {
    Launched,
    /// Nothing was launched, though some arguments may have been set.
    Declined,
    /// Boxed, so that the outcome stays in registers.
    Failed(Box<Error>),
}

/// An adapter with a short way for a launch that is like its kernel's last.
pub trait Repeats: Adapter {
    /// It must not panic.
    ///
    /// # Safety
    /// The kernel must be sound to run with its arguments.
    unsafe fn repeat(
        queue: &Object<Self::Queue>,
        kernel: &Object<Self::Kernel>,
        line: Line,
        args: Args<Self>,
    ) -> Repeated;
}

const NAME: &str = "urEnqueueKernelLaunchWithArgsExp";

/// `None` if the launch is not a plain one of this adapter. Nothing has happened then.
///
/// # Safety
/// As for `urEnqueueKernelLaunchWithArgsExp`.
#[inline(always)]
pub unsafe fn launch<A: Repeats>(
    queue: QueueHandle,
    kernel: KernelHandle,
    dimensions: u32,
    [offset, global, local]: [*const usize; 3],
    (count, first): (u32, *const ExpKernelArgProperties),
    properties: *const KernelLaunchExtProperties,
    (waits, event): (u32, *mut EventHandle),
) -> Option<Code> {
    // SAFETY: the caller keeps the ABI's rules.
    unsafe {
        let queue = args::object_if_right(queue)?;
        if event.addr() | properties.addr() | waits as usize != 0 {
            return None;
        }
        let kernel = args::object_if_right(kernel)?;
        let Line { global, local } = Line::new(dimensions, offset, global, local)?;
        Some(repeat::<A>(queue, kernel, NonNull::new(first.cast_mut())?, count, global, local))
    }
}

/// These functions cannot unwind, and their parameters fit the registers, so a call is a jump.
/// They are in the order in which the ABI's function has them there.
///
/// # Safety
/// `first` must have `count` valid arguments, with which the kernel is sound to run.
#[inline(never)]
unsafe extern "C" fn repeat<A: Repeats>(
    queue: &Object<A::Queue>,
    kernel: &Object<A::Kernel>,
    first: NonNull<ExpKernelArgProperties>,
    count: u32,
    global: &usize,
    local: Option<&usize>,
) -> Code {
    // SAFETY: the caller's promise.
    unsafe {
        let args = Args::new(std::slice::from_raw_parts(first.as_ptr(), count as usize));
        match A::repeat(queue, kernel, Line { global, local }, args) {
            Repeated::Launched => Code::SUCCESS,
            Repeated::Declined => enqueue::<A>(queue, kernel, first, count, global, local),
            Repeated::Failed(error) => fail::<A>(error),
        }
    }
}

/// # Safety
/// As for [`repeat`].
#[cold]
#[inline(never)]
unsafe extern "C" fn enqueue<A: Adapter>(
    queue: &Object<A::Queue>,
    kernel: &Object<A::Kernel>,
    first: NonNull<ExpKernelArgProperties>,
    count: u32,
    global: &usize,
    local: Option<&usize>,
) -> Code {
    // SAFETY: the caller's promise.
    report::guard(A::BACKEND, NAME, || unsafe {
        let args = Args::new(std::slice::from_raw_parts(first.as_ptr(), count as usize));
        let work = Work::Launch { kernel, range: &Line { global, local }.range(), args };
        Events::<A> { after: &[], out: None }.enqueue(queue, Command::KERNEL_LAUNCH, false, work)
    })
}

#[cold]
#[inline(never)]
extern "C" fn fail<A: Adapter>(error: Box<Error>) -> Code {
    report::guard(A::BACKEND, NAME, || Err(*error))
}
