//! Calls on a kernel. Any thread may query a [`ClKernel`], but OpenCL lets only one at a time change
//! it, so that needs an [`ExclusiveKernel`].

use super::query::{FromInfo, query};
use super::{ClCommand, ClCommandBuffer, Enqueued};
use super::{ClDevice, ClKernel, ClProgram, ClQueue, Version, api, check};
use opencl_sys::*;
use rur_adapter_common::arguments::Value;
use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut};
use std::sync::Arc;
use ur_api::Result;
use ur_api::adapter::NdRange;

impl ClKernel {
    pub fn new(program: &ClProgram, name: &CStr) -> Result<Self> {
        // SAFETY: the program is live; the result is ours.
        unsafe {
            let made = create!(api(), clCreateKernel(program.raw(), name.as_ptr()))?;
            Ok(Self::adopt(made, program.platform))
        }
    }

    pub fn group_info<T: FromInfo>(
        &self,
        device: &ClDevice,
        name: cl_kernel_work_group_info,
    ) -> Result<T> {
        // SAFETY: the handles are live, and `query` passes a buffer of the size that it states.
        query(|size, value, out| unsafe {
            call!(api(), clGetKernelWorkGroupInfo(self.raw(), device.raw(), name, size, value, out))
        })
    }

    /// It goes through `cl_khr_subgroups` unless `is_core`. `None` if the driver lacks the function.
    pub fn sub_group_info(
        &self,
        device: &ClDevice,
        name: cl_uint,
        local: &[usize],
        is_core: bool,
    ) -> Result<Option<usize>> {
        let function = match is_core && self.platform.version() >= Version(2, 1) {
            true => api().clGetKernelSubGroupInfo,
            false => self.platform.functions().clGetKernelSubGroupInfoKHR,
        };
        let Some(function) = function else { return Ok(None) };
        let (size, mut value) = (size_of_val(local), 0usize);
        let input = if local.is_empty() { null() } else { local.as_ptr().cast() };
        let (room, output) = (size_of_val(&value), (&raw mut value).cast());
        // SAFETY: the handles are live, and both buffers have the sizes stated.
        let status = unsafe {
            function(self.raw(), device.raw(), name, size, input, room, output, null_mut())
        };
        check(status, "clGetKernelSubGroupInfo").map(|()| Some(value))
    }
}

/// What a kernel's pointer arguments point to.
#[derive(Clone, Copy)]
pub enum PointerKind {
    IntelUsm,
    Svm,
}

/// A kernel, with the only right to change it.
pub struct ExclusiveKernel {
    kernel: Arc<ClKernel>,
    pointers: PointerKind,
}

impl ExclusiveKernel {
    pub fn new(kernel: ClKernel, pointers: PointerKind) -> Self {
        Self { kernel: Arc::new(kernel), pointers }
    }

    /// The same kernel, for queries.
    pub fn share(&self) -> Arc<ClKernel> {
        self.kernel.clone()
    }

    /// # Safety
    /// The kernel must have that parameter. If it takes an object, the driver follows the value as
    /// a handle, which must be live now and at each later launch or suggestion of a size.
    pub unsafe fn set_arg(&mut self, index: u32, value: Value) -> Result<()> {
        let (raw, platform) = (self.kernel.raw(), self.kernel.platform);
        // SAFETY: the caller's promise. The driver copies `size` bytes, and only notes a pointer.
        unsafe {
            let set = |size, bytes: *const u8| {
                call!(api(), clSetKernelArg(raw, index, size, bytes.cast()))
            };
            match (value, self.pointers) {
                (Value::Bytes(bytes), _) => set(bytes.len(), bytes.as_ptr()),
                (Value::Local(size), _) => set(size, null()),
                // Null goes as a buffer, which needs no USM. NVIDIA's driver refuses it as SVM.
                (Value::Object(word) | Value::Pointer(word @ 0), _) => {
                    set(size_of_val(&word), (&raw const word).cast())
                }
                (Value::Pointer(to), PointerKind::IntelUsm) => {
                    call!(platform.functions(), clSetKernelArgMemPointerINTEL(raw, index, to as _))
                }
                (Value::Pointer(to), PointerKind::Svm) => {
                    platform.require(Version(2, 0), "clSetKernelArgSVMPointer")?;
                    call!(api(), clSetKernelArgSVMPointer(raw, index, to as _))
                }
            }
        }
    }

    /// Whether it may reach any of Intel's USM through pointers that are not its arguments.
    pub fn set_indirect_access(&mut self, allowed: bool) -> Result<()> {
        [
            CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL,
            CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL,
            CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL,
        ]
        .into_iter()
        .try_for_each(|name| self.set_exec_info(name, &[cl_bool::from(allowed)]))
    }

    /// The allocations that it may reach besides its arguments.
    pub fn set_indirect_pointers(&mut self, addresses: &[usize]) -> Result<()> {
        match self.pointers {
            PointerKind::IntelUsm => {
                self.set_exec_info(CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL, addresses)
            }
            PointerKind::Svm => self.set_exec_info(CL_KERNEL_EXEC_INFO_SVM_PTRS, addresses),
        }
    }

    fn set_exec_info<T>(&mut self, name: cl_kernel_exec_info, values: &[T]) -> Result<()> {
        // Intel's USM extension brings the function to a platform of OpenCL 1.2 as well.
        if self.kernel.platform.functions().clSetKernelArgMemPointerINTEL.is_none() {
            self.kernel.platform.require(Version(2, 0), "clSetKernelExecInfo")?;
        }
        let (size, values) = (size_of_val(values), values.as_ptr().cast::<c_void>());
        // SAFETY: the driver copies `size` bytes, and only looks addresses up.
        unsafe { call!(api(), clSetKernelExecInfo(self.kernel.raw(), name, size, values)) }
    }

    pub fn suggested_local_size(&mut self, queue: &ClQueue, range: &NdRange) -> Result<[usize; 3]> {
        let (kernel, (dimensions, offset, global, _)) = (self.kernel.raw(), parts(range));
        let mut local = [1; 3];
        let out = local.as_mut_ptr();
        // SAFETY: the handles are live, and each array has an entry for each dimension.
        unsafe {
            call!(
                self.kernel.platform.functions(),
                clGetKernelSuggestedLocalWorkSizeKHR(
                    queue.raw(),
                    kernel,
                    dimensions,
                    offset,
                    global,
                    out
                )
            )
        }?;
        Ok(local)
    }

    /// # Safety
    /// The kernel must be sound to run with its arguments.
    pub unsafe fn launch(&self, range: &NdRange, command: ClCommand) -> Enqueued {
        let (kernel, (dimensions, offset, global, local)) = (self.kernel.raw(), parts(range));
        // SAFETY: the caller's promise, and each array has an entry for each dimension.
        unsafe {
            enqueue!(
                api(),
                command,
                clEnqueueNDRangeKernel(kernel, dimensions, offset, global, local)
            )
        }
    }

    /// Adds a launch to a command buffer, which takes the arguments as they are now.
    ///
    /// # Safety
    /// As for [`Self::launch`], whenever the command buffer runs.
    pub unsafe fn record(
        &self,
        list: &mut ClCommandBuffer,
        range: &NdRange,
        after: &[u32],
    ) -> Result<u32> {
        let (kernel, (dimensions, offset, global, local)) = (self.kernel.raw(), parts(range));
        // SAFETY: the caller's promise, and each array has an entry for each dimension.
        unsafe {
            record!(
                list,
                after,
                clCommandNDRangeKernelKHR(kernel, dimensions, offset, global, local)
            )
        }
    }
}

/// The number of dimensions, the offset, the global size and the local size.
fn parts(range: &NdRange) -> (cl_uint, *const usize, *const usize, *const usize) {
    assert!(range.dimensions <= range.global.len());
    let local = range.local.as_ref().map_or(null(), |local| local.as_ptr());
    (range.dimensions as cl_uint, range.offset.as_ptr(), range.global.as_ptr(), local)
}
