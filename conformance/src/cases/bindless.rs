//! Bindless images, as Blender's renderer uses them.

use super::*;
use ExpImageCopyInputTypes as Sides;
use SamplerAddressingMode as Addressing;

pub const RED: ImageFormat =
    ImageFormat { channelOrder: ImageChannelOrder::R, channelType: ImageChannelType::FLOAT };

pub fn line(width: usize) -> ImageDesc {
    ImageDesc { r#type: MemType::IMAGE1D, width, ..Default::default() }
}

/// Image memory that is freed at the end of its scope.
pub struct Memory<'a> {
    t: &'a Rig,
    pub handle: usize,
    format: ImageFormat,
    desc: ImageDesc,
}

impl<'a> Memory<'a> {
    pub unsafe fn new(t: &'a Rig, format: ImageFormat, desc: ImageDesc) -> Self {
        t.require(OfDevice::BINDLESS_IMAGES_SUPPORT_EXP);
        let handle = output(|out| {
            urBindlessImagesImageAllocateExp(t.context, t.device, &format, &desc, out)
        });
        Self { t, handle, format, desc }
    }

    fn pointer(&self) -> *mut c_void {
        self.handle as *mut c_void
    }

    /// Linear memory on either side has rows of `pitch` bytes.
    unsafe fn copy(
        &self,
        sides: Sides,
        [from, to]: [*mut c_void; 2],
        pitch: usize,
        mut region: ExpImageCopyRegion,
    ) -> Status {
        let (desc, format) = (&ImageDesc { rowPitch: pitch, ..self.desc }, &self.format);
        let flags = ExpImageCopyFlags::HOST_TO_DEVICE;
        enqueue!(urBindlessImagesImageCopyExp(
            self.t.queue,
            from,
            to,
            desc,
            desc,
            format,
            format,
            &mut region,
            flags,
            sides
        ))
    }

    unsafe fn copy_all<T>(&self, sides: Sides, ends: [*mut c_void; 2]) {
        let row = self.desc.width * size_of::<T>();
        self.copy(sides, ends, row, part([0; 3], [0; 3], [row, self.desc.height, self.desc.depth]))
            .ok();
        self.t.finish();
    }

    unsafe fn with<T>(self, pixels: &[T]) -> Self {
        self.copy_all::<T>(Sides::MEM_TO_IMAGE, [source(pixels), self.pointer()]);
        self
    }

    unsafe fn read(&self) -> Vec<u32> {
        let mut pixels = vec![0; self.desc.width * self.desc.height * self.desc.depth];
        self.copy_all::<u32>(Sides::IMAGE_TO_MEM, [self.pointer(), target(&mut pixels)]);
        pixels
    }
}

impl Drop for Memory<'_> {
    fn drop(&mut self) {
        // SAFETY: this value owns the memory, and the rig keeps the context.
        unsafe { urBindlessImagesImageFreeExp(self.t.context, self.t.device, self.handle).ok() }
    }
}

pub fn part(from: [usize; 3], to: [usize; 3], bytes: [usize; 3]) -> ExpImageCopyRegion {
    let (from, to, bytes) = (origin(from), origin(to), region(bytes));
    ExpImageCopyRegion { srcOffset: from, dstOffset: to, copyExtent: bytes, ..Default::default() }
}

pub unsafe fn sampled(
    t: &Rig,
    memory: usize,
    desc: ImageDesc,
    addressing: Addressing,
    out: *mut usize,
) -> Status {
    let sampler = SamplerDesc {
        normalizedCoords: Bool::TRUE,
        addressingMode: addressing,
        filterMode: SamplerFilterMode::LINEAR,
        ..Default::default()
    };
    urBindlessImagesSampledImageCreateExp(t.context, t.device, memory, &RED, &desc, &sampler, out)
}

/// ze-soft takes a handle for a kernel's image and sampler. A real driver needs a SYCL kernel.
unsafe fn require_handles_as_arguments(t: &Rig) {
    t.require(OfDevice::BINDLESS_IMAGES_SUPPORT_EXP);
    only_if(ze::is_soft(t), "the driver is ze-soft");
}

/// Samples four pixels of 10 to 40 in their middle and at their right edge, with each of Blender's
/// modes. Each handle is destroyed while its kernel is still queued.
unsafe fn check_sampling(t: &Rig, kernel: &CStr, memory: usize, desc: ImageDesc) {
    let kernel = kernel_of(t.program(spirv!("images")), kernel);
    for (addressing, edge) in [
        (Addressing::REPEAT, [25.0, 10.0]),
        (Addressing::CLAMP_TO_EDGE, [40.0, 40.0]),
        (Addressing::CLAMP, [20.0, 0.0]),
        (Addressing::MIRRORED_REPEAT, [40.0, 40.0]),
    ] {
        let handle = output(|out| sampled(t, memory, desc, addressing, out));
        let (numbers, bytes) =
            (t.usm(&[0.5f32, 1.0, 1.125].map(f32::to_bits)), &handle.to_ne_bytes()[..]);
        t.launch(*kernel, &[3], args![bytes, bytes, &numbers]).status().ok();
        urBindlessImagesSampledImageHandleDestroyExp(t.context, t.device, handle).ok();
        let found = Vec::from_iter(numbers.read().into_iter().map(f32::from_bits));
        assert_eq!(found, [25.0, edge[0], edge[1]], "{addressing:?}");
    }
}

const PIXELS: [f32; 4] = [10.0, 20.0, 30.0, 40.0];

cases!(
    #[needs(Rur, Results)]
    fn a_kernel_samples_image_memory_through_a_handle(t: &Rig) {
        require_handles_as_arguments(t);
        let memory = Memory::new(t, RED, image_2d(4, 1)).with(&PIXELS);
        check_sampling(t, c"sample", memory.handle, memory.desc);
    }

    #[needs(Rur, Results)]
    fn a_kernel_samples_a_line_in_usm_through_a_handle(t: &Rig) {
        require_handles_as_arguments(t);
        let memory = t.usm(&PIXELS.map(f32::to_bits));
        check_sampling(t, c"sample_line", memory.start as usize, line(4));
    }

    #[needs(Rur, Results)]
    fn a_kernel_reads_and_writes_through_handles_that_outlive_their_memory(t: &Rig) {
        require_handles_as_arguments(t);
        let (context, device, desc) = (t.context, t.device, image_2d(2, 1));
        let from = Memory::new(t, RGBA8, desc).with(&[0x0102_0304u32, 0x0506_0708]);
        let to = Memory::new(t, RGBA8, desc);
        let handles = [&from, &to].map(|it| {
            output(|out| {
                urBindlessImagesUnsampledImageCreateExp(
                    context, device, it.handle, &RGBA8, &desc, out,
                )
            })
        });
        drop(from);
        let [read, written] = handles.map(usize::to_ne_bytes);
        let kernel = kernel_of(t.program(spirv!("images")), c"swap_channels");
        t.launch(*kernel, &[2, 1], args![&read[..], &written[..]]).run();
        assert_eq!(to.read(), [0x0403_0201, 0x0807_0605]);
        for handle in handles {
            urBindlessImagesUnsampledImageHandleDestroyExp(context, device, handle).ok();
        }
    }

    #[needs(Results)]
    fn parts_are_copied_between_images_and_memory(t: &Rig) {
        let (desc, numbers) = (image_2d(3, 2), [1u32, 2, 3, 4, 5, 6]);
        let [first, second] = [(); 2].map(|()| Memory::new(t, RGBA8, desc).with(&[0u32; 6]));
        let (mut padded, mut last) = ([0u32; 8], [0u32; 8]);
        for (sides, ends, pitch, region) in [
            (
                Sides::MEM_TO_IMAGE,
                [source(&numbers), first.pointer()],
                12,
                part([4, 0, 0], [0; 3], [8, 2, 1]),
            ),
            (
                Sides::IMAGE_TO_IMAGE,
                [first.pointer(), second.pointer()],
                0,
                part([0, 1, 0], [4, 0, 0], [8, 1, 1]),
            ),
            (
                Sides::IMAGE_TO_MEM,
                [first.pointer(), target(&mut padded)],
                16,
                part([4, 0, 0], [12, 0, 0], [4, 2, 1]),
            ),
            (
                Sides::MEM_TO_MEM,
                [target(&mut padded), target(&mut last)],
                16,
                part([12, 0, 0], [0; 3], [4, 2, 1]),
            ),
        ] {
            first.copy(sides, ends, pitch, region).ok();
        }
        assert_eq!([first.read(), second.read()], [[2, 3, 0, 5, 6, 0], [0, 5, 6, 0, 0, 0]]);
        assert_eq!([padded, last], [[0, 0, 0, 3, 0, 0, 0, 6], [3, 0, 0, 0, 6, 0, 0, 0]]);
    }

    #[needs(Results)]
    fn a_volume_keeps_its_pixels_and_tells_its_size(t: &Rig) {
        let desc = ImageDesc { r#type: MemType::IMAGE3D, depth: 4, ..image_2d(2, 3) };
        let pixels = Vec::from_iter(0..24u32);
        let memory = Memory::new(t, RGBA8, desc).with(&pixels);
        assert_eq!(memory.read(), pixels);
        let sizes = [ImageInfo::WIDTH, ImageInfo::HEIGHT, ImageInfo::DEPTH].map(|query| {
            output(|out: *mut usize| {
                urBindlessImagesImageGetInfoExp(
                    t.context,
                    memory.handle,
                    query,
                    out.cast(),
                    null_mut(),
                )
            })
        });
        assert_eq!(sizes, [2, 3, 4]);
    }

    #[needs(Rur)]
    fn what_the_queries_deny_is_refused(t: &Rig) {
        use ExpImageMemType as Kind;
        let (memory, usm) = (Memory::new(t, RED, image_2d(4, 2)), t.usm(&[0u32; 8]));
        let (context, device, address) = (t.context, t.device, usm.start as usize);
        let layers = ImageDesc { r#type: MemType::IMAGE2D_ARRAY, arraySize: 2, ..memory.desc };
        for (desc, kind, code) in [
            (memory.desc, Kind::OPAQUE_HANDLE, Code::SUCCESS),
            (line(8), Kind::USM_POINTER, Code::SUCCESS),
            (memory.desc, Kind::USM_POINTER, Code::UNSUPPORTED_FEATURE),
            (layers, Kind::OPAQUE_HANDLE, Code::UNSUPPORTED_FEATURE),
            (
                ImageDesc { numMipLevel: 2, ..memory.desc },
                Kind::OPAQUE_HANDLE,
                Code::UNSUPPORTED_FEATURE,
            ),
            (image_2d(1 << 30, 2), Kind::OPAQUE_HANDLE, Code::INVALID_IMAGE_SIZE),
        ] {
            let is_made = code == Code::SUCCESS;
            for ask in [
                urBindlessImagesGetImageMemoryHandleTypeSupportExp,
                urBindlessImagesGetImageSampledHandleSupportExp,
                urBindlessImagesGetImageUnsampledHandleSupportExp,
            ] {
                assert_eq!(
                    output(|out| ask(context, device, &desc, &RED, kind, out)).get(),
                    is_made
                );
            }
            let (place, mut handle) =
                (if kind == Kind::USM_POINTER { address } else { memory.handle }, 0);
            sampled(t, place, desc, Addressing::CLAMP, &mut handle).is(code);
            let destroy = || urBindlessImagesSampledImageHandleDestroyExp(context, device, handle);
            destroy().is(if is_made { Code::SUCCESS } else { Code::INVALID_VALUE });
        }
    }

    #[needs(Rur)]
    fn wrong_memory_and_regions_are_refused(t: &Rig) {
        let (memory, usm) = (Memory::new(t, RED, image_2d(4, 2)), t.usm(&[0u32; 8]));
        let create = |place, desc| sampled(t, place, desc, Addressing::CLAMP, unused());
        create(usm.start as usize, line(9)).is(Code::INVALID_IMAGE_SIZE).naming("36 bytes");
        create(memory.handle, image_2d(4, 4)).is(Code::INVALID_IMAGE_SIZE).naming("differs");
        create(64, line(1)).is(Code::INVALID_VALUE).naming("neither");
        let upload = |to, region| memory.copy(Sides::MEM_TO_IMAGE, [usm.start, to], 16, region);
        upload(memory.pointer(), part([0; 3], [0; 3], [6, 1, 1]))
            .is(Code::INVALID_VALUE)
            .naming("whole pixels");
        upload(memory.pointer(), part([0; 3], [0, 1, 0], [4, 2, 1])).is(Code::INVALID_SIZE);
        upload(usm.start, part([0; 3], [0; 3], [4, 1, 1]))
            .is(Code::INVALID_VALUE)
            .naming("no image memory");
    }
);
