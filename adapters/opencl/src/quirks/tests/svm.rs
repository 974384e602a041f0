//! The rows about SVM.

use super::*;
use crate::driver::ClKernel;

/// The kernel adds one to a number whose address its argument holds.
struct Rig(Bare, crate::driver::ClQueue, ClKernel);

impl Rig {
    fn new() -> Self {
        let bare = Bare::new();
        let program =
            bare.build("kernel void add(global ulong *at) { if (at) *(global uint *)*at += 1; }");
        let kernel = ClKernel::new(&program, c"add").unwrap();
        let queue = bare.queue(device(), 0).unwrap();
        Self(bare, queue, kernel)
    }

    fn copy(&self, to: *mut c_void, from: *const c_void) {
        // SAFETY: the callers pass eight bytes on each side, and this waits.
        let copy = |next: ClCommand| unsafe {
            enqueue!(api(), next, clEnqueueSVMMemcpy(CL_FALSE, to, from, 8))
        };
        command(&self.1, copy).wait().unwrap();
    }

    fn cell(&self, value: u64) -> *mut c_void {
        // SAFETY: the context is live.
        let cell = unsafe { api().clSVMAlloc.unwrap()(self.0.raw(), CL_MEM_READ_WRITE, 8, 0) };
        self.copy(cell, (&raw const value).cast());
        cell
    }

    fn launch(&self) -> cl_int {
        let (kernel, after) = (self.2.raw(), &WaitList::default());
        let next = ClCommand { queue: &self.1, after, wants_event: false };
        // SAFETY: the argument is null, or a cell that holds another's address.
        status(unsafe {
            enqueue!(api(), next, clEnqueueNDRangeKernel(kernel, 1, null(), &1, null()))
                .and_then(|_| self.1.finish())
        })
    }

    /// Launches with a cell that leads to `target`.
    fn add_to(&self, target: *mut c_void) {
        let holder = self.cell(target as u64);
        // SAFETY: the kernel is live.
        unsafe { call!(api(), clSetKernelArgSVMPointer(self.2.raw(), 0, holder)) }.unwrap();
        assert_eq!(self.launch(), CL_SUCCESS);
    }
}

/// The conformance suite shows the remedy, on the test driver as NVIDIA's.
#[test]
fn sticky_svm_arguments() {
    let (rig, none) = (Rig::new(), null_mut::<c_void>());
    rig.add_to(rig.cell(0));
    // SAFETY: the kernel is live, and the value has the size stated.
    unsafe { call!(api(), clSetKernelArg(rig.2.raw(), 0, 8, (&raw const none).cast())) }.unwrap();
    assert_eq!(rig.launch() == CL_INVALID_KERNEL_ARGS, has(Quirk::StickySvmArguments));
}

/// The remedy rests on a kernel that needs no list, even for memory that a copy has just written.
#[test]
fn slow_svm_lists() {
    if has(Quirk::SlowSvmLists) {
        let (rig, mut seen) = (Rig::new(), 0u64);
        let cell = rig.cell(41);
        rig.add_to(cell);
        rig.copy((&raw mut seen).cast(), cell);
        assert_eq!(seen, 42);
    }
    assert_eq!(has(Quirk::SlowSvmLists), device().extensions.has("cl_nv_device_attribute_query"));
}
