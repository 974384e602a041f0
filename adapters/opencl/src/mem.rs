//! Buffers and images. UR's memory flags have OpenCL's bits.

use crate::driver::ClMem;
use crate::quirks::SubBufferGuard;
use crate::{Context, Device, OpenCl, image};
use opencl_sys::*;
use std::ffi::c_void;
use std::ops::Range;
use ur_api::adapter::{self, Image, Native};
use ur_api::sys::MemFlags;
use ur_api::{Object, Ref, Result, ensure};

pub struct Mem {
    handle: ClMem,
    /// A sub-buffer's whole buffer, and its offset there.
    whole: Option<(Ref<Mem>, usize)>,
    parts: SubBufferGuard,
    context: Ref<Context>,
    size: usize,
    flags: MemFlags,
    image: Option<Image>,
}

impl Mem {
    fn new(
        handle: ClMem,
        whole: Option<(Ref<Mem>, usize)>,
        context: &Object<Context>,
        size: usize,
        flags: MemFlags,
        image: Option<Image>,
    ) -> Ref<Self> {
        let parts = SubBufferGuard::default();
        Ref::new(Self { handle, whole, parts, context: context.share(), size, flags, image })
    }

    pub fn handle(&self) -> &ClMem {
        &self.handle
    }

    /// The buffer that has the memory, and the offset there.
    pub fn in_whole(&self) -> (&ClMem, usize) {
        self.whole.as_ref().map_or((&self.handle, 0), |(whole, start)| (&whole.handle, *start))
    }

    pub fn whole_size(&self) -> usize {
        self.whole.as_ref().map_or(self.size, |(whole, _)| whole.size)
    }

    pub fn raw(&self) -> cl_mem {
        self.handle.raw()
    }
}

impl Drop for Mem {
    fn drop(&mut self) {
        if let Some((whole, _)) = &self.whole {
            whole.parts.keep(&self.handle, &self.context.driver);
        }
    }
}

impl adapter::Mem<OpenCl> for Mem {
    #[allow(unsafe_code)]
    unsafe fn buffer(
        context: &Object<Context>,
        flags: MemFlags,
        size: usize,
        host: *mut c_void,
    ) -> Result<Ref<Self>> {
        let limit =
            context.devices.iter().map(|device| device.allocation.largest).max().unwrap_or(0);
        ensure!(
            size as u64 <= limit,
            INVALID_BUFFER_SIZE,
            "{size} bytes are over the device's limit of {limit} for one allocation"
        );
        let bits = u64::from(flags.bits()) | context.flags_for_size(size);
        // SAFETY: the caller vouches for `host`.
        let handle = unsafe { ClMem::buffer(context.handle(), bits, size, host) }?;
        Ok(Self::new(handle, None, context, size, flags, None))
    }

    #[allow(unsafe_code)]
    unsafe fn image(
        context: &Object<Context>,
        flags: MemFlags,
        image: Image,
        host: *mut c_void,
    ) -> Result<Ref<Self>> {
        // SAFETY: passed on from the caller.
        let handle = unsafe { image::create(context, flags, &image, host) }?;
        let (size, image) = (handle.info(CL_MEM_SIZE)?, Some(image::with_pitches(&handle, image)?));
        Ok(Self::new(handle, None, context, size, flags, image))
    }

    fn sub_buffer(this: &Object<Self>, flags: MemFlags, bytes: Range<usize>) -> Result<Ref<Self>> {
        // OpenCL has no sub-buffers of sub-buffers, and a sub-buffer inherits its host memory.
        let (whole, start) = this.whole.clone().unwrap_or_else(|| (this.share(), 0));
        let (origin, size) = (start + bytes.start, bytes.len());
        // NVIDIA's driver takes any offset, against the specification.
        let mut align = usize::MAX;
        for device in &this.context.devices {
            align = align.min((device.ask::<usize>(CL_DEVICE_MEM_BASE_ADDR_ALIGN)? / 8).max(1));
        }
        ensure!(
            origin.is_multiple_of(align),
            MISALIGNED_SUB_BUFFER_OFFSET,
            "the offset {origin} is no multiple of {align}"
        );
        whole.parts.prepare(&whole.handle, whole.size, &whole.context.driver)?;
        let handle = whole.handle.sub_buffer(flags.bits().into(), origin, size)?;
        Ok(Self::new(handle, Some((whole, origin)), &this.context, size, flags, None))
    }

    fn flags(&self) -> MemFlags {
        self.flags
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
        self.context.driver.expose();
        Ok(self.raw() as usize)
    }

    #[allow(unsafe_code)]
    unsafe fn import(
        native: Native,
        context: &Object<Context>,
        image: Option<Image>,
    ) -> Result<Ref<Self>> {
        // SAFETY: the caller's promise.
        let lent = unsafe { ClMem::borrow(native.handle as cl_mem) };
        let size = lent.info(CL_MEM_SIZE)?;
        let image = image.map(|_| image::describe(&lent)).transpose()?;
        // SAFETY: the caller's promise.
        let handle = unsafe { ClMem::import(native) }?;
        Ok(Self::new(handle, None, context, size, MemFlags::empty(), image))
    }
}
