//! The remedy for [`Quirk::StickySvmArguments`](crate::quirks::Quirk::StickySvmArguments).
//!
//! Three functions stand in for the driver's and note each argument. A launch with a buffer or null
//! where the kernel has had SVM goes to a twin: a kernel of the same function that has not.

use crate::driver::{ClKernel, api};
use crate::svm::give_list;
use opencl_sys::*;
use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};
use ur_api::Result;

/// Each serves every launch that has SVM at least where it has had it, so few are needed.
const MOST_TWINS: usize = 8;

#[derive(Clone, Default)]
enum Argument {
    #[default]
    Unset,
    Svm(usize),
    Local(usize),
    Bytes(Vec<u8>),
}

/// For each parameter, whether it has had SVM.
struct History(Vec<bool>);

impl History {
    fn allows(&self, arguments: &[Argument]) -> bool {
        self.0.iter().zip(arguments).all(|(had, now)| !had || matches!(now, Argument::Svm(_)))
    }
}

pub struct Twins {
    /// The `cl_kernel` that gets every argument, and that queries and native code see.
    original: usize,
    history: History,
    arguments: Vec<Argument>,
    svm_list: Vec<usize>,
    others: Vec<(ClKernel, History)>,
}

fn status(result: Result<()>) -> cl_int {
    match result.map_err(|error| error.driver_code()) {
        Ok(()) => CL_SUCCESS,
        Err(0) => CL_OUT_OF_RESOURCES,
        Err(status) => status,
    }
}

impl Twins {
    /// `original` must outlive the result.
    pub fn new(original: cl_kernel, parameters: usize) -> Self {
        Self {
            original: original as usize,
            history: History(vec![false; parameters]),
            arguments: vec![Argument::Unset; parameters],
            svm_list: Vec::new(),
            others: Vec::new(),
        }
    }

    /// # Safety
    /// As for [`give_list`].
    pub unsafe fn give_list(&mut self, list: &[usize]) -> Result<()> {
        list.clone_into(&mut self.svm_list);
        // SAFETY: the caller's promise.
        unsafe { give_list(self.original as _, list) }
    }

    /// The kernel that can take the present arguments, and has them.
    fn ready(&mut self) -> Result<cl_kernel> {
        if self.history.allows(&self.arguments) {
            return Ok(self.original as _);
        }
        let fitting = self.others.iter().position(|(_, history)| history.allows(&self.arguments));
        let at = fitting.map_or_else(|| self.add_twin(), Ok)?;
        let (twin, History(had)) = &mut self.others[at];
        let twin = twin.raw();
        // SAFETY: the twin is ours alone, and the driver copies what it is given.
        unsafe {
            for ((argument, had), index) in self.arguments.iter().zip(had).zip(0..) {
                *had |= matches!(argument, Argument::Svm(_));
                match argument {
                    Argument::Unset => Ok(()),
                    Argument::Svm(it) => {
                        call!(api(), clSetKernelArgSVMPointer(twin, index, *it as _))
                    }
                    Argument::Local(size) => {
                        call!(api(), clSetKernelArg(twin, index, *size, null()))
                    }
                    Argument::Bytes(it) => {
                        call!(api(), clSetKernelArg(twin, index, it.len(), it.as_ptr().cast()))
                    }
                }?;
            }
            if !self.svm_list.is_empty() {
                give_list(twin, &self.svm_list)?;
            }
        }
        Ok(twin)
    }

    fn add_twin(&mut self) -> Result<usize> {
        let ask = |query| ask!(api(), clGetKernelInfo(self.original as cl_kernel, query));
        let name = CString::new(ask(CL_KERNEL_FUNCTION_NAME)?.text()).unwrap_or_default();
        let program = ask(CL_KERNEL_PROGRAM)?.pointer();
        // SAFETY: the original keeps its program alive, and the result is ours.
        let twin =
            unsafe { ClKernel::adopt(create!(api(), clCreateKernel(program, name.as_ptr()))?) };
        if self.others.len() == MOST_TWINS {
            self.others.remove(0);
        }
        self.others.push((twin, History(vec![false; self.arguments.len()])));
        Ok(self.others.len() - 1)
    }
}

// Each has the safety rules of the driver's function, but takes a `Twins` that no other thread is
// using in place of the kernel.

pub unsafe extern "C" fn set_value(
    this: cl_kernel,
    index: cl_uint,
    size: usize,
    value: *const c_void,
) -> cl_int {
    // SAFETY: the caller's promise.
    unsafe {
        let this = &mut *this.cast::<Twins>();
        let status = status(call!(api(), clSetKernelArg(this.original as _, index, size, value)));
        if let Some(argument) =
            this.arguments.get_mut(index as usize).filter(|_| status == CL_SUCCESS)
        {
            let bytes = (!value.is_null()).then(|| std::slice::from_raw_parts(value.cast(), size));
            match (argument, bytes) {
                (Argument::Bytes(old), Some(new)) => new.clone_into(old),
                (argument, Some(new)) => *argument = Argument::Bytes(new.into()),
                (argument, None) => *argument = Argument::Local(size),
            }
        }
        status
    }
}

pub unsafe extern "C" fn set_pointer(
    this: cl_kernel,
    index: cl_uint,
    svm: *const c_void,
) -> cl_int {
    // SAFETY: the caller's promise.
    unsafe {
        // The driver takes null as SVM, and then refuses the launch.
        if svm.is_null() {
            let none: cl_mem = null_mut();
            return set_value(this, index, size_of_val(&none), (&raw const none).cast());
        }
        let this = &mut *this.cast::<Twins>();
        let status = status(call!(api(), clSetKernelArgSVMPointer(this.original as _, index, svm)));
        if let Some(argument) =
            this.arguments.get_mut(index as usize).filter(|_| status == CL_SUCCESS)
        {
            *argument = Argument::Svm(svm as usize);
            this.history.0[index as usize] = true;
        }
        status
    }
}

pub unsafe extern "C" fn launch(
    queue: cl_command_queue,
    this: cl_kernel,
    dimensions: cl_uint,
    offset: *const usize,
    global: *const usize,
    local: *const usize,
    count: cl_uint,
    after: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    let slot = crate::queue::Slot { queue, count, after, event };
    // SAFETY: the caller's promise.
    status(unsafe { &mut *this.cast::<Twins>() }.ready().and_then(|kernel| unsafe {
        enqueue!(api(), slot, clEnqueueNDRangeKernel(kernel, dimensions, offset, global, local))
    }))
}

/// Owns a [`Twins`] that the functions above reach by its address.
pub struct Shared(*mut Twins);

// SAFETY: it is used only under its kernel's lock.
unsafe impl Send for Shared {}

impl Shared {
    pub fn new(twins: Twins) -> Self {
        Self(Box::into_raw(Box::new(twins)))
    }

    pub fn address(&self) -> usize {
        self.0 as usize
    }

    pub fn get_mut(&mut self) -> &mut Twins {
        // SAFETY: it is live, and none of the functions above runs during this borrow.
        unsafe { &mut *self.0 }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        // SAFETY: it is the box of `new`.
        drop(unsafe { Box::from_raw(self.0) });
    }
}
