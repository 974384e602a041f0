//! The entry points, by object. `entry.rs` explains the macros that define them.

mod context;
mod device;
mod enqueue;
mod event;
mod kernel;
mod large;
mod memory;
mod pointers;
mod program;

pub use self::{context::*, device::*, enqueue::*, event::*};
pub use self::{kernel::*, memory::*, pointers::*, program::*};

use self::prelude::*;

mod prelude {
    pub use std::ffi::{c_char, c_void};
    pub use std::ptr::{null, null_mut};

    pub use opencl_sys::*;

    pub use crate::entry::*;
    pub use crate::functions::Function;
    pub use crate::object::*;
    pub use crate::query::*;

    pub type In = *const c_void;
    pub type Sizes = *const usize;
    pub type Text = *const c_char;
    /// A callback that gets an object and the caller's data.
    pub type Notify = Option<unsafe extern "C" fn(Raw, Raw)>;
}

macro_rules! queries {
    ($($function:ident($object:ident: $kind:ty $(, $arg:ident: $type:ty)*);)*) => {
        calls! {$(
            fn $function($object: $kind, $($arg: $type,)* name: cl_uint, size: usize, value: Raw,
                size_ret: *mut usize)
            {
                let query = Query { name, size, value, size_ret };
                query.answer(&$object, || Ok(None), |size, to, ret| {
                    Ok(forward!($object, $function($object, $($arg,)* name, size, to, ret)))
                })
            }
        )*}
    };
}

queries! {
    clGetPlatformInfo(platform: Platform);
    clGetDeviceInfo(device: Device);
    clGetContextInfo(context: Context);
    clGetCommandQueueInfo(queue: Queue);
    clGetMemObjectInfo(mem: Mem);
    clGetImageInfo(image: Mem);
    clGetPipeInfo(pipe: Mem);
    clGetSamplerInfo(sampler: Sampler);
    clGetProgramBuildInfo(program: Program, device: Device);
    clGetKernelInfo(kernel: Kernel);
    clGetKernelArgInfo(kernel: Kernel, index: cl_uint);
    clGetKernelWorkGroupInfo(kernel: Kernel, device: Nullable<Device>);
    clGetEventInfo(event: Event);
    clGetEventProfilingInfo(event: Event);
}

macro_rules! reference_counts {
    ($($kind:ident: $retain:ident $release:ident,)*) => {
        calls! {$(
            fn $retain(object: $kind) {
                check(forward!(object, $retain(object))).map(|()| object.retain())
            }
            fn $release(object: $kind) {
                let object = object.release($kind::INVALID)?;
                check(forward!(object, $release(object.real)))
            }
        )*}
    };
}

reference_counts! {
    Device: clRetainDevice clReleaseDevice,
    Context: clRetainContext clReleaseContext,
    Queue: clRetainCommandQueue clReleaseCommandQueue,
    Mem: clRetainMemObject clReleaseMemObject,
    Sampler: clRetainSampler clReleaseSampler,
    Program: clRetainProgram clReleaseProgram,
    Kernel: clRetainKernel clReleaseKernel,
    Event: clRetainEvent clReleaseEvent,
}
