//! The driver's functions. Any may be absent, which fails the calls that need it and no other.
#![allow(non_snake_case)]

use opencl_sys::cl_function_types::*;
use opencl_sys::*;
use std::ffi::{CStr, c_char, c_void};

macro_rules! table {
    ($(#[$doc:meta])* $table:ident { $($name:ident: $ty:ty,)* }) => {
        $(#[$doc])*
        #[derive(Default)]
        pub struct $table {
            $(pub $name: $ty,)*
        }

        impl $table {
            /// # Safety
            /// `find` must return null, or the OpenCL function of that name.
            pub unsafe fn resolve(find: impl Fn(&CStr) -> *mut c_void) -> Self {
                Self {
                    $($name: {
                        let name = concat!(stringify!($name), "\0").as_bytes();
                        let address = find(CStr::from_bytes_with_nul(name).unwrap_or_default());
                        // SAFETY: the field is an optional pointer to that function.
                        unsafe { std::mem::transmute::<*mut c_void, $ty>(address) }
                    },)*
                }
            }
        }
    };
}

table! {
    /// What `libOpenCL.so.1` exports. It jumps through the driver's table unchecked, so a
    /// function of a later version than the platform's must not be called.
    Api {
        clBuildProgram: clBuildProgram_t,
        clCompileProgram: clCompileProgram_t,
        clCreateBuffer: clCreateBuffer_t,
        clCreateCommandQueue: clCreateCommandQueue_t,
        clCreateCommandQueueWithProperties: clCreateCommandQueueWithProperties_t,
        clCreateContext: clCreateContext_t,
        clCreateImage: clCreateImage_t,
        clCreateKernel: clCreateKernel_t,
        clCreateProgramWithBinary: clCreateProgramWithBinary_t,
        clCreateProgramWithIL: clCreateProgramWithIL_t,
        clCreateProgramWithSource: clCreateProgramWithSource_t,
        clCreateSampler: clCreateSampler_t,
        clCreateSubBuffer: clCreateSubBuffer_t,
        clCreateSubDevices: clCreateSubDevices_t,
        clCreateUserEvent: clCreateUserEvent_t,
        clEnqueueBarrierWithWaitList: clEnqueueBarrierWithWaitList_t,
        clEnqueueCopyBuffer: clEnqueueCopyBuffer_t,
        clEnqueueCopyBufferRect: clEnqueueCopyBufferRect_t,
        clEnqueueCopyImage: clEnqueueCopyImage_t,
        clEnqueueFillBuffer: clEnqueueFillBuffer_t,
        clEnqueueMapBuffer: clEnqueueMapBuffer_t,
        clEnqueueMarkerWithWaitList: clEnqueueMarkerWithWaitList_t,
        clEnqueueNDRangeKernel: clEnqueueNDRangeKernel_t,
        clEnqueueNativeKernel: clEnqueueNativeKernel_t,
        clEnqueueReadBuffer: clEnqueueReadBuffer_t,
        clEnqueueReadBufferRect: clEnqueueReadBufferRect_t,
        clEnqueueReadImage: clEnqueueReadImage_t,
        clEnqueueSVMMemFill: clEnqueueSVMMemFill_t,
        clEnqueueSVMMemcpy: clEnqueueSVMMemcpy_t,
        clEnqueueSVMMigrateMem: clEnqueueSVMMigrateMem_t,
        clEnqueueUnmapMemObject: clEnqueueUnmapMemObject_t,
        clEnqueueWriteBuffer: clEnqueueWriteBuffer_t,
        clEnqueueWriteBufferRect: clEnqueueWriteBufferRect_t,
        clEnqueueWriteImage: clEnqueueWriteImage_t,
        clFinish: clFinish_t,
        clFlush: clFlush_t,
        clGetCommandQueueInfo: clGetCommandQueueInfo_t,
        clGetContextInfo: clGetContextInfo_t,
        clGetDeviceAndHostTimer: clGetDeviceAndHostTimer_t,
        clGetDeviceIDs: clGetDeviceIDs_t,
        clGetDeviceInfo: clGetDeviceInfo_t,
        clGetEventInfo: clGetEventInfo_t,
        clGetEventProfilingInfo: clGetEventProfilingInfo_t,
        clGetExtensionFunctionAddressForPlatform: clGetExtensionFunctionAddressForPlatform_t,
        clGetImageInfo: clGetImageInfo_t,
        clGetKernelInfo: clGetKernelInfo_t,
        clGetKernelSubGroupInfo: clGetKernelSubGroupInfo_t,
        clGetKernelWorkGroupInfo: clGetKernelWorkGroupInfo_t,
        clGetMemObjectInfo: clGetMemObjectInfo_t,
        clGetPlatformIDs: clGetPlatformIDs_t,
        clGetPlatformInfo: clGetPlatformInfo_t,
        clGetProgramBuildInfo: clGetProgramBuildInfo_t,
        clGetProgramInfo: clGetProgramInfo_t,
        clGetSamplerInfo: clGetSamplerInfo_t,
        clGetSupportedImageFormats: clGetSupportedImageFormats_t,
        clLinkProgram: clLinkProgram_t,
        clReleaseCommandQueue: clReleaseCommandQueue_t,
        clReleaseContext: clReleaseContext_t,
        clReleaseDevice: clReleaseDevice_t,
        clReleaseEvent: clReleaseEvent_t,
        clReleaseKernel: clReleaseKernel_t,
        clReleaseMemObject: clReleaseMemObject_t,
        clReleaseProgram: clReleaseProgram_t,
        clReleaseSampler: clReleaseSampler_t,
        clRetainCommandQueue: clRetainCommandQueue_t,
        clRetainContext: clRetainContext_t,
        clRetainDevice: clRetainDevice_t,
        clRetainEvent: clRetainEvent_t,
        clRetainKernel: clRetainKernel_t,
        clRetainMemObject: clRetainMemObject_t,
        clRetainProgram: clRetainProgram_t,
        clRetainSampler: clRetainSampler_t,
        clSVMAlloc: clSVMAlloc_t,
        clSVMFree: clSVMFree_t,
        clSetEventCallback: clSetEventCallback_t,
        clSetKernelArg: clSetKernelArg_t,
        clSetKernelArgSVMPointer: clSetKernelArgSVMPointer_t,
        clSetKernelExecInfo: clSetKernelExecInfo_t,
        clSetProgramSpecializationConstant: clSetProgramSpecializationConstant_t,
        clSetUserEventStatus: clSetUserEventStatus_t,
        clWaitForEvents: clWaitForEvents_t,
    }
}

macro_rules! function {
    (($($param:ty),*) -> $returns:ty) => { Option<unsafe extern "C" fn($($param),*) -> $returns> };
}

/// A function that ends with a wait list and the place for an event.
macro_rules! command {
    ($($param:ty),*) => {
        function!((cl_command_queue, $($param,)* cl_uint, *const cl_event, *mut cl_event) -> cl_int)
    };
}

type Address = *mut c_void;
type Source = *const c_void;
type Name = *const c_char;
type AllocOnDevice =
    function!((cl_context, cl_device_id, *const cl_ulong, usize, cl_uint, *mut cl_int) -> Address);

table! {
    /// One platform's extension functions. A driver may hand out those of an extension that a
    /// device lacks, so the device's list decides.
    Extensions {
        clCreateProgramWithILKHR: clCreateProgramWithIL_t,
        clGetKernelSubGroupInfoKHR: clGetKernelSubGroupInfo_t,
        clGetKernelSuggestedLocalWorkSizeKHR:
            function!((cl_command_queue, cl_kernel, cl_uint, *const usize, *const usize, *mut usize) -> cl_int),

        clHostMemAllocINTEL: function!((cl_context, *const cl_ulong, usize, cl_uint, *mut cl_int) -> Address),
        clDeviceMemAllocINTEL: AllocOnDevice,
        clSharedMemAllocINTEL: AllocOnDevice,
        clMemFreeINTEL: function!((cl_context, Address) -> cl_int),
        clMemBlockingFreeINTEL: function!((cl_context, Address) -> cl_int),
        clGetMemAllocInfoINTEL: function!((cl_context, Source, cl_uint, usize, Address, *mut usize) -> cl_int),
        clSetKernelArgMemPointerINTEL: function!((cl_kernel, cl_uint, Source) -> cl_int),
        clEnqueueMemFillINTEL: command!(Address, Source, usize, usize),
        clEnqueueMemcpyINTEL: command!(cl_bool, Address, Source, usize),
        clEnqueueMigrateMemINTEL: command!(Source, usize, cl_mem_migration_flags),

        clCreateCommandBufferKHR: clCreateCommandBufferKHR_t,
        clFinalizeCommandBufferKHR: clFinalizeCommandBufferKHR_t,
        clReleaseCommandBufferKHR: clReleaseCommandBufferKHR_t,
        clEnqueueCommandBufferKHR: clEnqueueCommandBufferKHR_t,
        clCommandNDRangeKernelKHR: clCommandNDRangeKernelKHR_t,
        clCommandCopyBufferKHR: clCommandCopyBufferKHR_t,
        clCommandCopyBufferRectKHR: clCommandCopyBufferRectKHR_t,

        clGetDeviceFunctionPointerINTEL: function!((cl_device_id, cl_program, Name, *mut cl_ulong) -> cl_int),
        clGetDeviceGlobalVariablePointerINTEL:
            function!((cl_device_id, cl_program, Name, *mut usize, *mut Address) -> cl_int),
        clEnqueueReadGlobalVariableINTEL: command!(cl_program, Name, cl_bool, usize, usize, Address),
        clEnqueueWriteGlobalVariableINTEL: command!(cl_program, Name, cl_bool, usize, usize, Source),

        // Of rur's OpenCL layer.
        clGetDeviceInfoRUR: clGetDeviceInfo_t,
        clDescribeLossRUR: function!(() -> Name),
    }
}
