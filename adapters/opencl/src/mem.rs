//! Buffers and images. UR's memory flags have OpenCL's bits.

use crate::driver::{ClMem, api};
use crate::{Context, Device, OpenCl, image};
use opencl_sys::*;
use std::ffi::c_void;
use std::ops::Range;
use ur_api::adapter::{self, Image, Native};
use ur_api::sys::MemFlags;
use ur_api::{Object, Ref, Result, ensure};

pub struct Mem {
    raw: ClMem,
    /// A sub-buffer's whole buffer, and its offset there.
    whole: Option<(Ref<Mem>, usize)>,
    context: Ref<Context>,
    size: usize,
    image: Option<Image>,
}

impl Mem {
    #[inline]
    pub fn raw(&self) -> cl_mem {
        self.raw.raw()
    }
}

fn size_of_mem(raw: cl_mem) -> Result<usize> {
    Ok(ask!(api(), clGetMemObjectInfo(raw, CL_MEM_SIZE))?.size())
}

impl adapter::Mem<OpenCl> for Mem {
    unsafe fn buffer(
        context: &Object<Context>,
        flags: MemFlags,
        size: usize,
        host: *mut c_void,
    ) -> Result<Ref<Self>> {
        let limit = context.devices.iter().map(|device| device.max_allocation).max().unwrap_or(0);
        ensure!(
            size as u64 <= limit,
            INVALID_BUFFER_SIZE,
            "{size} bytes are over the device's limit of {limit} for one allocation"
        );
        // SAFETY: the caller vouches for `host`; the result is ours.
        let raw = unsafe {
            ClMem::adopt(create!(
                api(),
                clCreateBuffer(context.raw(), flags.bits().into(), size, host)
            )?)
        };
        Ok(Ref::new(Self { raw, whole: None, context: context.share(), size, image: None }))
    }

    unsafe fn image(
        context: &Object<Context>,
        flags: MemFlags,
        image: Image,
        host: *mut c_void,
    ) -> Result<Ref<Self>> {
        // SAFETY: passed on from the caller.
        let raw = unsafe { image::create(context, flags, &image, host) }?;
        let (size, image) = (size_of_mem(raw.raw())?, Some(image::with_pitches(raw.raw(), image)?));
        Ok(Ref::new(Self { raw, whole: None, context: context.share(), size, image }))
    }

    fn sub_buffer(this: &Object<Self>, flags: MemFlags, bytes: Range<usize>) -> Result<Ref<Self>> {
        // OpenCL has no sub-buffers of sub-buffers, and a sub-buffer inherits its host memory.
        let (whole, start) = this.whole.clone().unwrap_or_else(|| (this.share(), 0));
        let access = flags & (MemFlags::READ_WRITE | MemFlags::READ_ONLY | MemFlags::WRITE_ONLY);
        let (origin, size) = (start + bytes.start, bytes.len());
        // NVIDIA's driver takes any offset, against the specification.
        let mut align = usize::MAX;
        for device in &this.context.devices {
            align = align.min((device.ask(CL_DEVICE_MEM_BASE_ADDR_ALIGN)?.size() / 8).max(1));
        }
        ensure!(
            origin.is_multiple_of(align),
            MISALIGNED_SUB_BUFFER_OFFSET,
            "the offset {origin} is no multiple of {align}"
        );
        let region = cl_buffer_region { origin, size };
        // SAFETY: the buffer is live and the region of the type stated; the result is ours.
        let raw = unsafe {
            let (kind, region) = (CL_BUFFER_CREATE_TYPE_REGION, (&raw const region).cast());
            ClMem::adopt(create!(
                api(),
                clCreateSubBuffer(whole.raw(), access.bits().into(), kind, region)
            )?)
        };
        let context = this.context.clone();
        Ok(Ref::new(Self { raw, whole: Some((whole, origin)), context, size, image: None }))
    }

    fn context(&self) -> &Object<Context> {
        &self.context
    }

    fn size(&self) -> usize {
        self.size
    }

    fn as_image(&self) -> Option<&Image> {
        self.image.as_ref()
    }

    fn native(&self, _: Option<&Object<Device>>) -> Result<usize> {
        Ok(self.raw() as usize)
    }

    unsafe fn import(
        native: Native,
        context: &Object<Context>,
        image: Option<Image>,
    ) -> Result<Ref<Self>> {
        let handle = native.handle as cl_mem;
        let size = size_of_mem(handle)?;
        let image = image.map(|_| image::describe(handle)).transpose()?;
        // SAFETY: the caller's promise.
        let raw = unsafe { ClMem::import(native) }?;
        Ok(Ref::new(Self { raw, whole: None, context: context.share(), size, image }))
    }
}
