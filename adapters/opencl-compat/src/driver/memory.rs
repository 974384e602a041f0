//! Buffers, shared virtual memory, and NVIDIA's pinned host memory.

use super::{Buffer, Context, Counted, Error, Handle, Owned, Queue, Raw, Result, check, require};
use opencl_sys::*;
use std::ffi::c_void;
use std::ptr::{null, null_mut};

impl Buffer {
    pub fn new(context: &Context, size: usize) -> Result<Owned<Self>> {
        let create = next!(clCreateBuffer);
        // SAFETY: there is no host memory, and the result is ours.
        unsafe {
            Owned::create(|status| {
                create(context.raw(), CL_MEM_READ_WRITE, size, null_mut(), status)
            })
        }
    }
}

/// Freed when dropped, whether or not work still uses it.
pub struct Svm {
    context: Owned<Context>,
    pub address: usize,
    size: usize,
}

impl Svm {
    pub fn new(context: &Context, flags: cl_svm_mem_flags, size: usize) -> Result<Self> {
        let context = context.share()?;
        // SAFETY: the context is live.
        let address = unsafe { next!(clSVMAlloc)(context.raw(), flags, size, 0) } as usize;
        require(address != 0, CL_OUT_OF_RESOURCES)?;
        Ok(Self { context, address, size })
    }

    /// A buffer that has this memory as its storage, and must not be used after it.
    pub fn buffer(&self) -> Result<Owned<Buffer>> {
        let (create, flags) = (next!(clCreateBuffer), CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR);
        // SAFETY: the range is the allocation, and the result is ours.
        unsafe {
            Owned::create(|status| {
                create(self.context.raw(), flags, self.size, self.address as _, status)
            })
        }
    }

    /// For fine-grained SVM that the layer keeps to itself.
    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the allocation is ours, and in the host's address space.
        unsafe { std::slice::from_raw_parts_mut(self.address as _, self.size) }
    }
}

impl Drop for Svm {
    fn drop(&mut self) {
        if let Some(free) = super::table().clSVMFree {
            // SAFETY: the allocation is ours.
            unsafe { free(self.context.raw(), self.address as _) };
        }
    }
}

type CreateBufferNv =
    unsafe extern "C" fn(Raw, cl_mem_flags, cl_bitfield, usize, *mut c_void, *mut cl_int) -> Raw;
const CL_MEM_LOCATION_HOST_NV: cl_bitfield = 1;

/// Host memory that an NVIDIA card reaches at the same address. It is a buffer that stays mapped.
pub struct Pinned {
    buffer: Owned<Buffer>,
    queue: Owned<Queue>,
    pub address: usize,
    size: usize,
}

impl Pinned {
    /// `queue` must have no other work, since mapping and unmapping wait for it.
    pub fn new(queue: &Queue, size: usize) -> Result<Self> {
        let (queue, context) = (queue.share()?, queue.context()?);
        let create = queue.device()?.first()?.platform()?.function(c"clCreateBufferNV")?;
        // SAFETY: NVIDIA's function of that name has this type.
        let create = unsafe { std::mem::transmute::<Raw, Option<CreateBufferNv>>(create) };
        let create = create.ok_or(Error(CL_INVALID_OPERATION))?;
        let (flags, location) = (CL_MEM_READ_WRITE, CL_MEM_LOCATION_HOST_NV);
        // SAFETY: there is no host memory, and the result is ours.
        let buffer: Owned<Buffer> = unsafe {
            Owned::create(|status| create(context.raw(), flags, location, size, null_mut(), status))
        }?;
        let (map, access, mut status) = (next!(clEnqueueMapBuffer), CL_MAP_READ | CL_MAP_WRITE, 0);
        let (on, whole) = (queue.raw(), buffer.raw());
        // SAFETY: the range is the whole buffer.
        let address =
            unsafe { map(on, whole, CL_TRUE, access, 0, size, 0, null(), null_mut(), &mut status) };
        check(status)?;
        Ok(Self { buffer, queue, address: address as usize, size })
    }

    /// For memory that the layer keeps to itself.
    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the mapping is ours.
        unsafe { std::slice::from_raw_parts_mut(self.address as _, self.size) }
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        if let Some(unmap) = super::table().clEnqueueUnmapMemObject {
            let (queue, buffer) = (self.queue.raw(), self.buffer.raw());
            // SAFETY: the mapping is ours.
            unsafe { unmap(queue, buffer, self.address as _, 0, null(), null_mut()) };
            _ = self.queue.finish();
        }
    }
}
