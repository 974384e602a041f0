//! USM, buffers, images and samplers with known contents.

use super::api::*;
use super::*;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use ur_api::reflect::Plain;
use ur_api::sys::*;

/// Bytes with no short period, so that a wrong offset shows. Each seed gives others.
pub fn noise(size: usize, seed: u32) -> Vec<u8> {
    let next = |state: &u32| Some(state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223));
    let states = std::iter::successors(Some(seed.wrapping_mul(0x9e37_79b9)), next);
    states.skip(1).take(size).map(|state| (state >> 24) as u8).collect()
}

pub fn source<T>(items: &[T]) -> *mut c_void {
    items.as_ptr().cast_mut().cast()
}

pub fn target<T>(items: &mut [T]) -> *mut c_void {
    items.as_mut_ptr().cast()
}

pub fn origin([x, y, z]: [usize; 3]) -> RectOffset {
    RectOffset { x: x as u64, y: y as u64, z: z as u64 }
}

pub fn region([width, height, depth]: [usize; 3]) -> RectRegion {
    RectRegion { width: width as u64, height: height as u64, depth: depth as u64 }
}

/// One side of a copy of a box of bytes.
#[derive(Clone, Copy)]
pub struct Layout {
    pub origin: [usize; 3],
    pub row: usize,
    pub slice: usize,
}

/// What `to` must hold after such a copy.
pub fn with_box(
    (to, to_layout): (&[u8], Layout),
    (from, from_layout): (&[u8], Layout),
    [width, height, depth]: [usize; 3],
) -> Vec<u8> {
    let mut result = to.to_vec();
    for (y, z) in (0..depth).flat_map(|z| (0..height).map(move |y| (y, z))) {
        let start = |Layout { origin, row, slice }| {
            origin[0] + (origin[1] + y) * row + (origin[2] + z) * slice
        };
        result[start(to_layout)..][..width].copy_from_slice(&from[start(from_layout)..][..width]);
    }
    result
}

pub const USM_KINDS: [UsmType; 3] = [UsmType::HOST, UsmType::DEVICE, UsmType::SHARED];

/// An allocation that is freed at the end of its scope.
pub struct Usm<'a> {
    rig: &'a Rig,
    pub start: *mut c_void,
    pub size: usize,
}

impl Usm<'_> {
    pub fn at(&self, offset: usize) -> *mut c_void {
        self.start.wrapping_byte_add(offset)
    }

    /// Reads all of it, through the rig's queue.
    #[track_caller]
    pub unsafe fn read<T: Plain + Default>(&self) -> Vec<T> {
        let mut items = vec![T::default(); self.size / size_of::<T>()];
        self.rig.copy(target(&mut items), self.start, self.size);
        items
    }
}

impl Drop for Usm<'_> {
    fn drop(&mut self) {
        // SAFETY: this value owns the allocation, and the rig keeps the context.
        unsafe {
            self.rig.finish();
            urUSMFree(self.rig.context, self.start).ok();
        }
    }
}

pub const RGBA8: ImageFormat = ImageFormat {
    channelOrder: ImageChannelOrder::RGBA,
    channelType: ImageChannelType::UNSIGNED_INT8,
};

pub fn image_2d(width: usize, height: usize) -> ImageDesc {
    ImageDesc { r#type: MemType::IMAGE2D, width, height, depth: 1, ..Default::default() }
}

impl Rig {
    pub unsafe fn has_usm(&self, kind: UsmType) -> bool {
        let support = match kind {
            UsmType::HOST => OfDevice::USM_HOST_SUPPORT,
            UsmType::DEVICE => OfDevice::USM_DEVICE_SUPPORT,
            _ => OfDevice::USM_SINGLE_SHARED_SUPPORT,
        };
        !info(self.device, support).is_empty()
    }

    /// The kinds that the device has. Without any, the case ends as unsupported.
    pub unsafe fn usm_kinds(&self) -> Vec<UsmType> {
        let kinds: Vec<_> = USM_KINDS.into_iter().filter(|kind| self.has_usm(*kind)).collect();
        require(!kinds.is_empty(), "USM");
        kinds
    }

    /// Whether the device's USM can only be OpenCL's shared virtual memory.
    pub unsafe fn is_over_svm(&self) -> bool {
        self.backend() == Backend::OPENCL
            && self.has_usm(UsmType::DEVICE)
            && !info(self.device, OfDevice::EXTENSIONS).contains("cl_intel_unified_shared_memory")
    }

    /// `kind`, or device memory where there is no other.
    pub unsafe fn preferring(&self, kind: UsmType) -> UsmType {
        if self.has_usm(kind) { kind } else { UsmType::DEVICE }
    }

    pub unsafe fn require_usm(&self, kind: UsmType) {
        require(self.has_usm(kind), &format!("{kind:?}"));
    }

    pub unsafe fn try_alloc(
        &self,
        kind: UsmType,
        desc: *const UsmDesc,
        size: usize,
        out: *mut *mut c_void,
    ) -> Status {
        self.require_usm(kind);
        self.alloc_unasked(kind, desc, size, out)
    }

    /// Allocates, whatever the device says that it has.
    pub unsafe fn alloc_unasked(
        &self,
        kind: UsmType,
        desc: *const UsmDesc,
        size: usize,
        out: *mut *mut c_void,
    ) -> Status {
        let pool = UsmPoolHandle::NULL;
        match kind {
            UsmType::HOST => urUSMHostAlloc(self.context, desc, pool, size, out),
            UsmType::DEVICE => urUSMDeviceAlloc(self.context, self.device, desc, pool, size, out),
            _ => urUSMSharedAlloc(self.context, self.device, desc, pool, size, out),
        }
    }

    #[track_caller]
    pub unsafe fn alloc_with(&self, kind: UsmType, desc: *const UsmDesc, size: usize) -> Usm<'_> {
        let start = output(|out| self.try_alloc(kind, desc, size, out));
        assert!(!start.is_null(), "an allocation succeeded and gave a null pointer");
        Usm { rig: self, start, size }
    }

    /// An allocation that holds `items`.
    #[track_caller]
    pub unsafe fn usm_of<T: Plain>(&self, kind: UsmType, items: &[T]) -> Usm<'_> {
        let usm = self.alloc_with(kind, null(), size_of_val(items));
        self.copy(usm.start, source(items), usm.size);
        usm
    }

    #[track_caller]
    pub unsafe fn usm<T: Plain>(&self, items: &[T]) -> Usm<'_> {
        self.usm_of(UsmType::DEVICE, items)
    }

    /// rur has the call, but denies it so that libsycl, which passes wrong sizes, keeps off it.
    pub unsafe fn fills_2d(&self) -> bool {
        is_rur() || info(self.context, OfContext::USM_FILL2D_SUPPORT).get()
    }

    /// A blocking copy.
    #[track_caller]
    pub unsafe fn copy(&self, to: *mut c_void, from: *const c_void, size: usize) {
        enqueue!(urEnqueueUSMMemcpy(self.queue, Bool::TRUE, to, from, size)).ok();
    }

    pub unsafe fn try_buffer(
        &self,
        flags: MemFlags,
        size: usize,
        host: *mut c_void,
        out: *mut MemHandle,
    ) -> Status {
        let properties = BufferProperties { pHost: host, ..Default::default() };
        let properties = if host.is_null() { null() } else { &raw const properties };
        urMemBufferCreate(self.context, flags, size, properties, out)
    }

    /// A buffer that holds `items`.
    #[track_caller]
    pub unsafe fn buffer<T: Plain>(&self, items: &[T]) -> Owned<MemHandle> {
        let flags = MemFlags::READ_WRITE | MemFlags::ALLOC_COPY_HOST_POINTER;
        create(|out| self.try_buffer(flags, size_of_val(items), source(items), out))
    }

    /// Reads all of a buffer.
    #[track_caller]
    pub unsafe fn read<T: Plain + Default>(&self, buffer: MemHandle) -> Vec<T> {
        let size = info(buffer, OfMem::SIZE);
        let mut items = vec![T::default(); size / size_of::<T>()];
        let to = target(&mut items);
        enqueue!(urEnqueueMemBufferRead(self.queue, buffer, Bool::TRUE, 0, size, to)).ok();
        items
    }

    /// An image that holds `pixels`, if there are any.
    #[track_caller]
    pub unsafe fn image<T: Plain>(
        &self,
        format: ImageFormat,
        desc: ImageDesc,
        pixels: &[T],
    ) -> Owned<MemHandle> {
        self.require(OfDevice::IMAGE_SUPPORT);
        let (flags, host) = match pixels {
            [] => (MemFlags::READ_WRITE, null_mut()),
            _ => (MemFlags::READ_WRITE | MemFlags::ALLOC_COPY_HOST_POINTER, source(pixels)),
        };
        create(|out| urMemImageCreate(self.context, flags, &format, &desc, host, out))
    }

    /// Reads an image from its first pixel, with no padding.
    #[track_caller]
    pub unsafe fn read_image(&self, image: MemHandle, extent: [usize; 3]) -> Vec<u8> {
        let size = extent.iter().product::<usize>() * info(image, OfImage::ELEMENT_SIZE);
        let mut bytes = vec![0; size];
        let (first, all, to) = (origin([0; 3]), region(extent), target(&mut bytes));
        enqueue!(urEnqueueMemImageRead(self.queue, image, Bool::TRUE, first, all, 0, 0, to)).ok();
        bytes
    }

    #[track_caller]
    pub unsafe fn sampler(
        &self,
        normalized: bool,
        addressing: SamplerAddressingMode,
        filter: SamplerFilterMode,
    ) -> Owned<SamplerHandle> {
        self.require(OfDevice::IMAGE_SUPPORT);
        let desc = SamplerDesc {
            normalizedCoords: normalized.into(),
            addressingMode: addressing,
            filterMode: filter,
            ..Default::default()
        };
        create(|out| urSamplerCreate(self.context, &desc, out))
    }

    #[track_caller]
    pub unsafe fn any_sampler(&self) -> Owned<SamplerHandle> {
        self.sampler(true, SamplerAddressingMode::REPEAT, SamplerFilterMode::LINEAR)
    }
}
