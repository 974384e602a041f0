//! Images and samplers.

use std::ptr::null;

use ze_sys::*;

use crate::harness::*;

fn image(gpu: &Gpu, kind: ze_image_type_t, flags: u32) -> ze_image_handle_t {
    let format = ze_image_format_t {
        layout: ZE_IMAGE_FORMAT_LAYOUT_32,
        r#type: ZE_IMAGE_FORMAT_TYPE_SINT,
        x: ZE_IMAGE_FORMAT_SWIZZLE_R,
        y: ZE_IMAGE_FORMAT_SWIZZLE_0,
        z: ZE_IMAGE_FORMAT_SWIZZLE_0,
        w: ZE_IMAGE_FORMAT_SWIZZLE_1,
    };
    let arraylevels =
        if matches!(kind, ZE_IMAGE_TYPE_1DARRAY | ZE_IMAGE_TYPE_2DARRAY) { 2 } else { 0 };
    let desc = ze_image_desc_t {
        flags,
        r#type: kind,
        format,
        width: 2,
        height: 2,
        depth: 2,
        arraylevels,
        ..Default::default()
    };
    get!(zeImageCreate(gpu.context, gpu.device, &desc))
}

fn write(list: ze_command_list_handle_t, image: ze_image_handle_t, pixels: Ints) {
    assert_eq!(
        append!(zeCommandListAppendImageCopyFromMemory(list, image, pixels.0, null())),
        ZE_RESULT_SUCCESS
    );
    finish(list);
}

fn column(x: u32, height: u32, depth: u32) -> ze_image_region_t {
    ze_image_region_t { originX: x, width: 1, height, depth, ..Default::default() }
}

#[test]
fn a_region_is_copied_between_images_of_every_type_and_read_with_a_pitch() {
    with("", || {
        let gpu = Gpu::open();
        let list = gpu.in_order();
        for (kind, height, depth, expected) in [
            (ZE_IMAGE_TYPE_1D, 1, 1, &[2, -1, 0][..]),
            (ZE_IMAGE_TYPE_1DARRAY, 2, 1, &[2, -1, 0, 4, -1, 0]),
            (ZE_IMAGE_TYPE_2D, 2, 1, &[2, -1, 0, 4, -1, 0]),
            (ZE_IMAGE_TYPE_2DARRAY, 2, 2, &[2, -1, 0, 4, -1, 0, 6, -1, 0, 8, -1, 0]),
            (ZE_IMAGE_TYPE_3D, 2, 2, &[2, -1, 0, 4, -1, 0, 6, -1, 0, 8, -1, 0]),
        ] {
            let (source, target, out) =
                (image(&gpu, kind, 0), image(&gpu, kind, 0), gpu.ints(&vec![0; expected.len()]));
            write(list, source, gpu.ints(&[1, 2, 3, 4, 5, 6, 7, 8]));
            write(list, target, gpu.ints(&[-1; 8]));
            let (to, from) = (column(0, height, depth), column(1, height, depth));
            assert_eq!(
                append!(zeCommandListAppendImageCopyRegion(list, target, source, &to, &from)),
                ZE_RESULT_SUCCESS
            );
            assert_eq!(
                append!(zeCommandListAppendImageCopyToMemoryExt(
                    list,
                    out.0,
                    target,
                    null(),
                    12,
                    0
                )),
                ZE_RESULT_SUCCESS
            );
            finish(list);
            assert_eq!(out.read(), expected, "{kind:?}");
        }
    });
}

#[test]
fn a_sampler_clamps_to_the_edge_or_to_the_border() {
    with("", || {
        let gpu = Gpu::open();
        let (image, kernel, out) = (
            image(&gpu, ZE_IMAGE_TYPE_2D, 0),
            kernel(gpu.module(MAIN), c"sample"),
            gpu.ints(&[-1; 3]),
        );
        write(gpu.in_order(), image, gpu.ints(&[1, 2, 3, 4]));
        argument(kernel, 0, &out.0);
        argument(kernel, 1, &image);
        for (mode, beyond) in
            [(ZE_SAMPLER_ADDRESS_MODE_CLAMP, 4), (ZE_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER, 0)]
        {
            let desc = ze_sampler_desc_t { addressMode: mode, ..Default::default() };
            argument::<ze_sampler_handle_t>(
                kernel,
                2,
                &get!(zeSamplerCreate(gpu.context, gpu.device, &desc)),
            );
            gpu.run(kernel, 3, 1);
            assert_eq!(out.read(), [3, 4, beyond]);
        }
    });
}

#[test]
fn a_kernel_writes_only_an_image_that_was_made_for_it() {
    with("", || {
        let gpu = Gpu::open();
        let (kernel, list, pixels) =
            (kernel(gpu.module(MAIN), c"paint"), gpu.in_order(), gpu.ints(&[1, 2, 3, 4]));
        let (read_only, image) = (
            image(&gpu, ZE_IMAGE_TYPE_2D, 0),
            image(&gpu, ZE_IMAGE_TYPE_2D, ZE_IMAGE_FLAG_KERNEL_WRITE),
        );
        violates!(
            call!(zeKernelSetArgumentValue(kernel, 0, 8, chain(&read_only))),
            ZE_RESULT_ERROR_INVALID_ARGUMENT
        );
        write(list, image, pixels);
        argument(kernel, 0, &image);
        gpu.run(kernel, 1, 1);
        assert_eq!(
            append!(zeCommandListAppendImageCopyToMemory(list, pixels.0, image, null())),
            ZE_RESULT_SUCCESS
        );
        finish(list);
        assert_eq!(pixels.read(), [1, 77, 3, 4]);
    });
}
