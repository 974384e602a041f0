//! The one list of functions, with the version or extension that brings each.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use crate::api;
use crate::entry::Raw;
use crate::profile::Version;

/// Where a function comes from.
pub enum Origin {
    Core(Version),
    /// The name is empty for Intel's functions that belong to no listed extension.
    Extension(&'static str),
}

macro_rules! functions {
    (core {$($version:literal: $($core:ident)*;)*}
     extensions {$($extension:literal: $($name:ident: $type:ty),*;)*}) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Function { $($($core,)*)* $($($name,)*)* }

        impl Function {
            pub const ALL: &[Self] = &[$($(Self::$core,)*)* $($(Self::$name,)*)*];
            const NAMES: &[&str] = &[
                $($(concat!(stringify!($core), "\0"),)*)* $($(concat!(stringify!($name), "\0"),)*)*
            ];

            pub fn origin(self) -> Origin {
                match self {
                    $($(Self::$core)|* => Origin::Core($version),)*
                    $($(Self::$name)|* => Origin::Extension($extension),)*
                }
            }

            /// Our implementation of an extension function; null for a core one.
            pub fn extension_address(self) -> Raw {
                match self {
                    $($(Self::$name => {
                        let _signature_is_right: $type = Some(api::$name);
                        api::$name as Raw
                    })*)*
                    _ => null_mut(),
                }
            }
        }

        /// The table that the first word of each of our handles points to.
        pub static DISPATCH: cl_icd_dispatch = cl_icd_dispatch {
            $($($core: Some(api::$core),)*)*
            clGetKernelSubGroupInfoKHR: Some(api::clGetKernelSubGroupInfoKHR),
            // SAFETY: every field is an optional function or an integer.
            ..unsafe { std::mem::zeroed() }
        };

        /// A real driver's extension functions. It dereferences to the core ones.
        pub struct Table {
            core: &'static cl_icd_dispatch,
            $($(pub $name: $type,)*)*
        }

        impl Table {
            /// # Safety
            /// `find` gives null or the function of that name.
            pub unsafe fn new(core: &'static cl_icd_dispatch, find: impl Fn(&CStr) -> Raw) -> Self {
                // SAFETY: the caller's contract; an optional function is a nullable pointer.
                unsafe {
                    Self {
                        core,
                        $($($name: std::mem::transmute::<Raw, $type>(
                            find(Function::$name.c_name())
                        ),)*)*
                    }
                }
            }

            pub fn has_extension_function(&self, function: Function) -> bool {
                match function {
                    $($(Function::$name => self.$name.is_some(),)*)*
                    _ => false,
                }
            }
        }
    };
}

functions! {
    core {
        12: clGetPlatformInfo clGetExtensionFunctionAddressForPlatform clUnloadPlatformCompiler
            clGetDeviceIDs clGetDeviceInfo clCreateSubDevices clRetainDevice clReleaseDevice
            clCreateContext clCreateContextFromType clRetainContext clReleaseContext
            clGetContextInfo clCreateCommandQueue clRetainCommandQueue clReleaseCommandQueue
            clGetCommandQueueInfo clFlush clFinish clCreateBuffer clCreateSubBuffer clCreateImage
            clCreateImage2D clCreateImage3D clRetainMemObject clReleaseMemObject clGetMemObjectInfo
            clGetImageInfo clGetSupportedImageFormats clSetMemObjectDestructorCallback
            clCreateSampler clRetainSampler clReleaseSampler clGetSamplerInfo
            clCreateProgramWithSource clCreateProgramWithBinary clCreateProgramWithBuiltInKernels
            clRetainProgram clReleaseProgram clBuildProgram clCompileProgram clLinkProgram
            clGetProgramInfo clGetProgramBuildInfo clCreateKernel clCreateKernelsInProgram
            clRetainKernel clReleaseKernel clSetKernelArg clGetKernelInfo clGetKernelArgInfo
            clGetKernelWorkGroupInfo clCreateUserEvent clSetUserEventStatus clRetainEvent
            clReleaseEvent clWaitForEvents clSetEventCallback clGetEventInfo
            clGetEventProfilingInfo clEnqueueReadBuffer clEnqueueWriteBuffer clEnqueueCopyBuffer
            clEnqueueFillBuffer clEnqueueReadBufferRect clEnqueueWriteBufferRect
            clEnqueueCopyBufferRect clEnqueueReadImage clEnqueueWriteImage clEnqueueCopyImage
            clEnqueueFillImage clEnqueueCopyImageToBuffer clEnqueueCopyBufferToImage
            clEnqueueMapBuffer clEnqueueMapImage clEnqueueUnmapMemObject clEnqueueMigrateMemObjects
            clEnqueueNDRangeKernel clEnqueueTask clEnqueueNativeKernel clEnqueueMarker
            clEnqueueBarrier clEnqueueWaitForEvents clEnqueueMarkerWithWaitList
            clEnqueueBarrierWithWaitList;
        20: clCreateCommandQueueWithProperties clCreateSamplerWithProperties clCreatePipe
            clGetPipeInfo clSVMAlloc clSVMFree clEnqueueSVMFree clEnqueueSVMMemcpy
            clEnqueueSVMMemFill clEnqueueSVMMap clEnqueueSVMUnmap clSetKernelArgSVMPointer
            clSetKernelExecInfo;
        21: clCloneKernel clCreateProgramWithIL clEnqueueSVMMigrateMem clGetDeviceAndHostTimer
            clGetHostTimer clGetKernelSubGroupInfo clSetDefaultDeviceCommandQueue;
        22: clSetProgramReleaseCallback clSetProgramSpecializationConstant;
        30: clCreateBufferWithProperties clCreateImageWithProperties clSetContextDestructorCallback;
    }
    extensions {
        "cl_khr_il_program": clCreateProgramWithILKHR: clCreateProgramWithILKHR_t;
        "cl_khr_subgroups": clGetKernelSubGroupInfoKHR: clGetKernelSubGroupInfoKHR_t;
        "cl_khr_create_command_queue":
            clCreateCommandQueueWithPropertiesKHR: clCreateCommandQueueWithPropertiesKHR_t;
        "cl_khr_suggested_local_work_size":
            clGetKernelSuggestedLocalWorkSizeKHR: clGetKernelSuggestedLocalWorkSizeKHR_t;
        "cl_intel_create_buffer_with_properties":
            clCreateBufferWithPropertiesINTEL: clCreateBufferWithPropertiesINTEL_t;
        "cl_intel_unified_shared_memory":
            clHostMemAllocINTEL: clHostMemAllocINTEL_t,
            clDeviceMemAllocINTEL: clDeviceMemAllocINTEL_t,
            clSharedMemAllocINTEL: clSharedMemAllocINTEL_t,
            clMemFreeINTEL: clMemFreeINTEL_t,
            clMemBlockingFreeINTEL: clMemBlockingFreeINTEL_t,
            clGetMemAllocInfoINTEL: clGetMemAllocInfoINTEL_t,
            clSetKernelArgMemPointerINTEL: clSetKernelArgMemPointerINTEL_t,
            clEnqueueMemFillINTEL: clEnqueueMemFillINTEL_t,
            clEnqueueMemsetINTEL: clEnqueueMemsetINTEL_t,
            clEnqueueMemcpyINTEL: clEnqueueMemcpyINTEL_t,
            clEnqueueMemAdviseINTEL: clEnqueueMemAdviseINTEL_t,
            clEnqueueMigrateMemINTEL: clEnqueueMigrateMemINTEL_t;
        "":
            clGetDeviceFunctionPointerINTEL: Option<FunctionPointer>,
            clGetDeviceGlobalVariablePointerINTEL: Option<GlobalPointer>,
            clEnqueueReadGlobalVariableINTEL: Option<GlobalCopy<Raw>>,
            clEnqueueWriteGlobalVariableINTEL: Option<GlobalCopy<*const c_void>>;
    }
}

// Khronos' headers, and so `opencl-sys`, lack these.
type FunctionPointer = unsafe extern "C" fn(Raw, Raw, *const c_char, *mut u64) -> cl_int;
type GlobalPointer = unsafe extern "C" fn(Raw, Raw, *const c_char, *mut usize, *mut Raw) -> cl_int;
type GlobalCopy<Host> = unsafe extern "C" fn(
    cl_command_queue,
    cl_program,
    *const c_char,
    cl_bool,
    usize,
    usize,
    Host,
    cl_uint,
    *const cl_event,
    *mut cl_event,
) -> cl_int;

impl Function {
    pub fn c_name(self) -> &'static CStr {
        CStr::from_bytes_until_nul(Self::NAMES[self as usize].as_bytes()).unwrap_or_default()
    }

    pub fn named(name: &str) -> Option<Self> {
        let is_named = |f: &Self| f.c_name().to_bytes().eq_ignore_ascii_case(name.as_bytes());
        Self::ALL.iter().copied().find(is_named)
    }
}

impl std::ops::Deref for Table {
    type Target = cl_icd_dispatch;
    fn deref(&self) -> &cl_icd_dispatch {
        self.core
    }
}
