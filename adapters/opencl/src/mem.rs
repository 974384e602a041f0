//! Buffers and images. UR's memory flags have OpenCL's bits.

use crate::driver::ClMem;
use crate::quirks::{Quirk, SubBufferGuard};
use crate::{Context, Device, OpenCl, image};
use opencl_sys::*;
use std::ffi::c_void;
use std::ops::Range;
use ur_api::adapter::{self, Image, Native};
use ur_api::sys::MemFlags;
use ur_api::{Error, Object, Ref, Result, ensure, error};

pub struct Mem {
    /// A sub-buffer at an offset that OpenCL does not take has none. Commands get the whole buffer.
    handle: Option<ClMem>,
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
        handle: Option<ClMem>,
        whole: Option<(Ref<Mem>, usize)>,
        context: &Object<Context>,
        size: usize,
        flags: MemFlags,
        image: Option<Image>,
    ) -> Ref<Self> {
        let parts = SubBufferGuard::default();
        Ref::new(Self { handle, whole, parts, context: context.share(), size, flags, image })
    }

    /// The driver's object for commands, and the offset of this one's first byte there.
    pub fn in_driver(&self) -> (&ClMem, usize) {
        let is_taken = !self.context.devices[0].has(Quirk::SubBuffersOfHostPointers);
        self.handle.as_ref().filter(|_| is_taken).map_or_else(|| self.in_whole(), |it| (it, 0))
    }

    /// The buffer that has the memory, and the offset there.
    pub fn in_whole(&self) -> (&ClMem, usize) {
        let (whole, start) = self.whole.as_ref().map_or((self, 0), |(it, start)| (it, *start));
        (whole.handle.as_ref().expect("only a sub-buffer lacks one"), start)
    }

    pub fn whole_size(&self) -> usize {
        self.whole.as_ref().map_or(self.size, |(whole, _)| whole.size)
    }

    /// For kernels and native code, which take no offset.
    #[inline]
    pub fn raw(&self) -> Result<cl_mem> {
        self.handle.as_ref().map(ClMem::raw).ok_or_else(|| self.misaligned())
    }

    #[cold]
    fn misaligned(&self) -> Error {
        let (offset, align) = (self.in_whole().1, alignment(&self.context).unwrap_or(0));
        error!(
            MISALIGNED_SUB_BUFFER_OFFSET,
            "a sub-buffer's offset of {offset} bytes is no multiple of {align}, \
             so neither a kernel nor native code can have it"
        )
    }
}

/// Of the sub-buffers that the driver may make. NVIDIA's takes any, against the specification.
fn alignment(context: &Context) -> Result<usize> {
    context.devices.iter().try_fold(usize::MAX, |least, device| {
        Ok(least.min((device.ask::<usize>(CL_DEVICE_MEM_BASE_ADDR_ALIGN)? / 8).max(1)))
    })
}

impl Drop for Mem {
    fn drop(&mut self) {
        if let Some(((whole, _), handle)) = self.whole.as_ref().zip(self.handle.as_ref()) {
            whole.parts.keep(handle, &self.context.driver);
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
        Ok(Self::new(Some(handle), None, context, size, flags, None))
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
        Ok(Self::new(Some(handle), None, context, size, flags, image))
    }

    fn sub_buffer(this: &Object<Self>, flags: MemFlags, bytes: Range<usize>) -> Result<Ref<Self>> {
        // OpenCL has no sub-buffers of sub-buffers, and a sub-buffer inherits its host memory.
        let (whole, start) = this.whole.clone().unwrap_or_else(|| (this.share(), 0));
        let (origin, size) = (start + bytes.start, bytes.len());
        let mut handle = None;
        if origin.is_multiple_of(alignment(&this.context)?) {
            let (buffer, _) = whole.in_whole();
            whole.parts.prepare(buffer, whole.size, &whole.context.driver)?;
            handle = Some(buffer.sub_buffer(flags.bits().into(), origin, size)?);
        }
        Ok(Self::new(handle, Some((whole, origin)), &this.context, size, flags, None))
    }

    fn rest_of_whole(this: &Object<Self>) -> (&Object<Self>, usize, usize) {
        let (whole, start) = this.whole.as_ref().map_or((this, 0), |(it, start)| (it, *start));
        (whole, start, whole.size - start)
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
        Ok(self.raw()? as usize)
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
        Ok(Self::new(Some(handle), None, context, size, MemFlags::empty(), image))
    }
}
