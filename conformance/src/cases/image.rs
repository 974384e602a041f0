//! Images and samplers.

use super::*;

/// Each kind of image, with its extent as commands count it.
fn kinds() -> [(ImageDesc, [usize; 3]); 5] {
    let desc = |r#type, height, depth, layers| ImageDesc {
        r#type,
        width: 8,
        height,
        depth,
        arraySize: layers,
        ..Default::default()
    };
    [
        (desc(MemType::IMAGE1D, 1, 1, 0), [8, 1, 1]),
        (desc(MemType::IMAGE2D, 6, 1, 0), [8, 6, 1]),
        (desc(MemType::IMAGE3D, 6, 4, 0), [8, 6, 4]),
        (desc(MemType::IMAGE1D_ARRAY, 1, 1, 6), [8, 6, 1]),
        (desc(MemType::IMAGE2D_ARRAY, 6, 1, 4), [8, 6, 4]),
    ]
}

fn packed([width, height, _]: [usize; 3], [x, y, z]: [usize; 3]) -> Layout {
    Layout { origin: [4 * x, y, z], row: 4 * width, slice: 4 * width * height }
}

unsafe fn try_image(t: &Rig, format: ImageFormat, desc: ImageDesc) -> Status {
    t.require(OfDevice::IMAGE_SUPPORT);
    urMemImageCreate(t.context, MemFlags::READ_WRITE, &format, &desc, null_mut(), unused())
}

cases!(
    fn it_knows_its_format_and_sizes(t: &Rig) {
        for (desc, [width, height, depth]) in kinds() {
            let image = t.image::<u8>(RGBA8, desc, &[]);
            let format = info(*image, OfImage::FORMAT);
            assert_eq!(
                (format.channelOrder, format.channelType),
                (RGBA8.channelOrder, RGBA8.channelType)
            );
            assert_eq!(info(*image, OfImage::ELEMENT_SIZE), 4);
            assert_eq!(info(*image, OfImage::WIDTH), width);
            assert_eq!(info(*image, OfImage::ARRAY_SIZE), desc.arraySize);
            assert!(info(*image, OfImage::ROW_PITCH) >= 4 * width);
            assert!(info(*image, OfMem::SIZE) >= 4 * width * height * depth);
            if desc.r#type == MemType::IMAGE3D {
                assert_eq!(
                    [info(*image, OfImage::HEIGHT), info(*image, OfImage::DEPTH)],
                    [height, depth]
                );
            }
            check_counting(*image);
        }
    }

    #[needs(Results)]
    fn a_region_of_each_kind_is_written_copied_and_read(t: &Rig) {
        for (desc, extent) in kinds() {
            let size = 4 * extent.iter().product::<usize>();
            let (old, new) = (noise(size, 1), noise(size, 2));
            let (from, to) = (extent.map(|n| n / 4), extent.map(|n| n / 2));
            let part = extent.map(|n| n.div_ceil(2));
            let bytes = [4 * part[0], part[1], part[2]];
            let (q, at, all, block) = (t.queue, origin(to), region(part), Bool::TRUE);
            let expect = |image, from, what: &str| {
                let expected = with_box((&old, packed(extent, to)), (&new, from), bytes);
                assert_same(
                    &t.read_image(image, extent),
                    &expected,
                    &format!("{what} {:?}", desc.r#type),
                );
            };

            let image = t.image(RGBA8, desc, &old);
            enqueue!(urEnqueueMemImageWrite(q, *image, block, at, all, 0, 0, source(&new))).ok();
            expect(*image, packed(part, [0; 3]), "a written");
            let mut read = vec![0u8; bytes.iter().product()];
            enqueue!(urEnqueueMemImageRead(q, *image, block, at, all, 0, 0, target(&mut read)))
                .ok();
            assert_same(&read, &new[..read.len()], "the region");

            let (image, other) = (t.image(RGBA8, desc, &old), t.image(RGBA8, desc, &new));
            enqueue!(urEnqueueMemImageCopy(q, *other, *image, origin(from), at, all)).ok();
            expect(*image, packed(extent, from), "a copied");
        }
    }

    #[needs(Results)]
    fn the_hosts_pitches_are_kept(t: &Rig) {
        let (desc, extent) = kinds()[2];
        let padded = Layout { origin: [0; 3], row: 40, slice: 280 };
        let (old, new, bytes) = (noise(1120, 1), noise(1120, 2), [32, 6, 4]);
        let pixels = with_box((&[0; 768], packed(extent, [0; 3])), (&new, padded), bytes);
        let (q, first, all, block) = (t.queue, origin([0; 3]), region(extent), Bool::TRUE);

        let created = t.image(RGBA8, ImageDesc { rowPitch: 40, slicePitch: 280, ..desc }, &new);
        assert_same(&t.read_image(*created, extent), &pixels, "the created image");
        let image = t.image::<u8>(RGBA8, desc, &[]);
        enqueue!(urEnqueueMemImageWrite(q, *image, block, first, all, 40, 280, source(&new))).ok();
        assert_same(&t.read_image(*image, extent), &pixels, "the written image");
        let mut host = old.clone();
        enqueue!(urEnqueueMemImageRead(q, *image, block, first, all, 40, 280, target(&mut host)))
            .ok();
        assert_same(&host, &with_box((&old, padded), (&new, padded), bytes), "the host's memory");
    }

    #[needs(Results)]
    fn each_format_that_sycl_demands_holds_its_pixels(t: &Rig) {
        use ImageChannelType as T;
        let one = [T::UNORM_INT8, T::SIGNED_INT8, T::UNSIGNED_INT8].map(|it| (it, 4));
        let two =
            [T::UNORM_INT16, T::SIGNED_INT16, T::UNSIGNED_INT16, T::HALF_FLOAT].map(|it| (it, 8));
        let four = [T::SIGNED_INT32, T::UNSIGNED_INT32, T::FLOAT].map(|it| (it, 16));
        for (channel, size) in [&one[..], &two, &four].concat() {
            let pixels = noise(6 * size, 1);
            let image =
                t.image(ImageFormat { channelType: channel, ..RGBA8 }, image_2d(3, 2), &pixels);
            assert_eq!(info(*image, OfImage::ELEMENT_SIZE), size, "{channel:?}");
            assert_same(&t.read_image(*image, [3, 2, 1]), &pixels, &format!("{channel:?}"));
        }
    }

    #[needs(Results)]
    fn a_kernel_reads_one_and_writes_another(t: &Rig) {
        let pixels = noise(4 * 8 * 6, 1);
        let expected: Vec<_> = pixels.chunks(4).flat_map(|it| it.iter().rev().copied()).collect();
        let from = t.image(RGBA8, image_2d(8, 6), &pixels);
        let program = t.program(spirv!("images"));
        for style in STYLES {
            let (to, kernel) =
                (t.image::<u8>(RGBA8, image_2d(8, 6), &[]), kernel_of(program, c"swap_channels"));
            t.launch(*kernel, &[8, 6], args![*from, *to]).style(style).run();
            assert_same(&t.read_image(*to, [8, 6, 1]), &expected, &format!("{style:?}"));
        }
    }

    fn a_sampler_knows_its_modes_and_counts_references(t: &Rig) {
        use {SamplerAddressingMode as Address, SamplerFilterMode as Filter};
        for modes in [
            (true, Address::MIRRORED_REPEAT, Filter::LINEAR),
            (false, Address::CLAMP, Filter::NEAREST),
        ] {
            let sampler = t.sampler(modes.0, modes.1, modes.2);
            assert_eq!(info(*sampler, OfSampler::NORMALIZED_COORDS).get(), modes.0);
            assert_eq!(info(*sampler, OfSampler::ADDRESSING_MODE), modes.1);
            assert_eq!(info(*sampler, OfSampler::FILTER_MODE), modes.2);
            assert_eq!(info(*sampler, OfSampler::CONTEXT), t.context);
            check_counting(*sampler);
        }
    }

    #[needs(Results)]
    fn a_kernel_samples_as_each_mode_says(t: &Rig) {
        use {SamplerAddressingMode as Address, SamplerFilterMode as Filter};
        let pixels = [10.0f32, 20.0, 30.0, 40.0].map(|red| [red; 4]);
        let format = ImageFormat { channelType: ImageChannelType::FLOAT, ..RGBA8 };
        let image = t.image(format, image_2d(4, 1), &pixels);
        let program = t.program(spirv!("images"));
        for (normalized, addressing, filter, x, expected) in [
            (false, Address::NONE, Filter::NEAREST, 2.5f32, 30.0),
            (false, Address::CLAMP_TO_EDGE, Filter::NEAREST, 9.5, 40.0),
            (false, Address::CLAMP, Filter::NEAREST, 9.5, 0.0),
            (false, Address::CLAMP_TO_EDGE, Filter::LINEAR, 2.0, 25.0),
            (true, Address::REPEAT, Filter::NEAREST, 1.375, 20.0),
            (true, Address::MIRRORED_REPEAT, Filter::NEAREST, 1.375, 30.0),
        ] {
            for style in STYLES {
                let (sampler, cell) = (t.sampler(normalized, addressing, filter), t.buffer(&[x]));
                t.launch(*kernel_of(program, c"sample"), &[1], args![*image, *sampler, *cell])
                    .style(style)
                    .run();
                let red = t.read::<f32>(*cell)[0];
                assert!((red - expected).abs() < 0.1, "{addressing:?} and {filter:?} gave {red}");
            }
        }
    }

    #[needs(Checks)]
    fn an_impossible_image_or_sampler_is_refused(t: &Rig) {
        let (plain, descriptor) = (image_2d(4, 4), Code::INVALID_IMAGE_FORMAT_DESCRIPTOR);
        try_image(t, RGBA8, ImageDesc { numMipLevel: 1, ..plain }).is(descriptor);
        try_image(t, RGBA8, ImageDesc { rowPitch: 64, ..plain }).is(descriptor);
        try_image(t, RGBA8, ImageDesc { r#type: MemType(77), ..plain }).fails(descriptor);
        try_image(t, ImageFormat { channelOrder: ImageChannelOrder(77), ..RGBA8 }, plain)
            .fails(descriptor);
        try_image(t, RGBA8, image_2d(0, 4)).fails(Code::INVALID_IMAGE_SIZE);
        let widest = info(t.device, OfDevice::IMAGE2D_MAX_WIDTH);
        try_image(t, RGBA8, image_2d(widest + 1, 1)).fails(Code::INVALID_IMAGE_SIZE);
        let desc = SamplerDesc { filterMode: SamplerFilterMode(7), ..Default::default() };
        urSamplerCreate(t.context, &desc, unused()).is(Code::INVALID_ENUMERATION);
    }

    #[needs(Checks)]
    fn a_region_must_lie_in_an_image(t: &Rig) {
        let (image, buffer) = (t.image::<u8>(RGBA8, image_2d(4, 4), &[]), t.buffer(&[0u8; 64]));
        let read = |mem, at, size| {
            enqueue!(urEnqueueMemImageRead(
                t.queue,
                mem,
                Bool::TRUE,
                origin(at),
                region(size),
                0,
                0,
                unused()
            ))
        };
        read(*image, [1, 0, 0], [4, 1, 1]).fails(Code::INVALID_SIZE);
        read(*image, [0; 3], [4, 0, 1]).is(Code::INVALID_SIZE);
        read(*buffer, [0; 3], [1; 3]).fails(Code::INVALID_MEM_OBJECT);
    }
);
