//! The commonest launch without the cost of the others: one dimension, no offset, no property and
//! no events. It refuses nothing itself: whatever is unusual or wrong goes the usual way.

use super::args::{self, likely};
use super::kernel_args::Args;
use crate::Object;
use crate::adapter::{Adapter, NdRange, Queue};
use crate::sys::*;
use std::ptr::{null, null_mut};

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
        if !(likely(dimensions == 1) && likely(offset.is_null()) && likely(!global.is_null())) {
            return None;
        }
        // SAFETY: the caller's promise.
        let (global, local) = unsafe { (&*global, local.as_ref()) };
        (likely(*global != 0) && likely(local != Some(&0))).then_some(Self { global, local })
    }

    /// A copy that is read only now. The line then waits on the stack for the calls before this,
    /// which is cheaper than moving it through registers.
    #[inline(always)]
    pub fn fetch(&self) -> Self {
        // SAFETY: a reference is valid to read.
        unsafe { std::ptr::from_ref(self).read_volatile() }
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

/// An adapter with a short way for a launch that is like its kernel's last.
pub trait Repeats: Adapter {
    /// Whether it has launched. If not, it may have set arguments, and the usual way either
    /// launches or says why the driver refuses. It must not panic.
    ///
    /// # Safety
    /// The kernel must be sound to run with its arguments.
    unsafe fn repeat(
        queue: &Object<Self::Queue>,
        kernel: &Object<Self::Kernel>,
        line: &Line,
        args: Args<Self>,
    ) -> bool;
}

/// Whether [`launch`] may take these arguments.
///
/// # Safety
/// As for `urEnqueueKernelLaunchWithArgsExp`.
#[inline(always)]
pub unsafe fn is_plain<A: Adapter>(
    queue: QueueHandle,
    kernel: KernelHandle,
    dimensions: u32,
    [offset, global, local]: [*const usize; 3],
    args: *const ExpKernelArgProperties,
    properties: *const KernelLaunchExtProperties,
    (waits, event): (u32, *mut EventHandle),
) -> bool {
    // SAFETY: the caller keeps the ABI's rules.
    unsafe {
        args::is_object::<A::Queue>(queue)
            && likely(event.addr() | properties.addr() | offset.addr() | waits as usize == 0)
            && likely(!(*queue.0.cast::<Object<A::Queue>>()).capture().is_on())
            && likely(dimensions == 1)
            && likely(!args.is_null())
            && args::is_object::<A::Kernel>(kernel)
            && Line::new(1, null(), global, local).is_some()
    }
}

/// It has the ABI's parameters, so that a call of it is a jump.
///
/// # Safety
/// As for `urEnqueueKernelLaunchWithArgsExp`, and the launch must be [plain](is_plain).
pub unsafe extern "C" fn launch<A: Repeats>(
    queue: QueueHandle,
    kernel: KernelHandle,
    _: u32,
    _: *const usize,
    global: *const usize,
    local: *const usize,
    count: u32,
    first: *const ExpKernelArgProperties,
    _: *const KernelLaunchExtProperties,
    _: u32,
    _: *const EventHandle,
    _: *mut EventHandle,
) -> Code {
    // SAFETY: the caller's promise.
    unsafe {
        let line = Line { global: &*global, local: local.as_ref() };
        let args = Args::new(std::slice::from_raw_parts(first, count as usize));
        if A::repeat(&*queue.0.cast(), &*kernel.0.cast(), &line, args) {
            return Code::SUCCESS;
        }
        std::hint::cold_path();
        // Hidden, or it would be inlined, and its registers paid for here.
        let usual =
            std::hint::black_box(const { super::table::<A>().urEnqueueKernelLaunchWithArgsExp });
        let Line { global, local } = line.fetch();
        let local = local.map_or(null(), std::ptr::from_ref);
        usual(queue, kernel, 1, null(), global, local, count, first, null(), 0, null(), null_mut())
    }
}
