//! Images and samplers, which are OpenCL's.

use std::ptr::null_mut;

use opencl_sys as cl;

use super::prelude::*;
use super::{Bindless, Charge, MAX_IMAGE_EXTENT, MAX_IMAGE_LAYERS};
use crate::opencl::{self, Owned, created};

pub struct Image {
    pub context: Parent<Context>,
    pub device: Ref<Device>,
    pub memory: Owned,
    pub kernel_writes: bool,
    pub shape: Shape,
    pub bindless: Option<Bindless>,
    /// The image of a view, or the USM, that has the pixels. Either must outlive this image.
    pub base: Option<Parent<Image>>,
    pub usm: Option<AnyRef>,
    pub(super) _charge: Option<Charge>,
}

object!(Image, ze_image_handle_t, "image");

pub struct Sampler {
    pub context: Parent<Context>,
    pub sampler: Owned,
}

object!(Sampler, ze_sampler_handle_t, "sampler");

pub struct Shape {
    pub kind: cl::cl_mem_object_type,
    /// The layers of an array are its last dimension.
    pub extent: [usize; 3],
    pub pixel_size: usize,
    format: cl::cl_image_format,
}

impl Shape {
    pub fn has_format_of(&self, other: &Self) -> bool {
        let numbers =
            |it: &Self| (it.format.image_channel_order, it.format.image_channel_data_type);
        numbers(self) == numbers(other)
    }

    pub fn of(desc: &ze_image_desc_t) -> Result<Self> {
        check_range("image flags", desc.flags, 0x3)?;
        check_range("an image type", desc.r#type.0, ZE_IMAGE_TYPE_BUFFER.0)?;
        ensure!(desc.miplevels <= 1, ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, "images have no mipmaps");
        let [line, plane, volume] = MAX_IMAGE_EXTENT;
        let (kind, rest, limits) = match desc.r#type {
            ZE_IMAGE_TYPE_1D => (cl::CL_MEM_OBJECT_IMAGE1D, [1, 1], [line, 1, 1]),
            ZE_IMAGE_TYPE_1DARRAY => (
                cl::CL_MEM_OBJECT_IMAGE1D_ARRAY,
                [desc.arraylevels, 1],
                [line, MAX_IMAGE_LAYERS, 1],
            ),
            ZE_IMAGE_TYPE_2D => (cl::CL_MEM_OBJECT_IMAGE2D, [desc.height, 1], [plane, plane, 1]),
            ZE_IMAGE_TYPE_2DARRAY => (
                cl::CL_MEM_OBJECT_IMAGE2D_ARRAY,
                [desc.height, desc.arraylevels],
                [plane, plane, MAX_IMAGE_LAYERS],
            ),
            ZE_IMAGE_TYPE_3D => (cl::CL_MEM_OBJECT_IMAGE3D, [desc.height, desc.depth], [volume; 3]),
            _ => {
                return Err(refusal!(
                    ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
                    "there are no buffer images"
                ));
            }
        };
        let extent = [desc.width as usize, rest[0] as usize, rest[1] as usize];
        let fits =
            extent.iter().zip(limits).all(|(length, limit)| (1..=limit as usize).contains(length));
        ensure!(
            fits,
            ZE_RESULT_ERROR_UNSUPPORTED_SIZE,
            "an image of {extent:?} is empty or larger than {limits:?}"
        );
        let (format, pixel_size) =
            opencl_format(&desc.format).ok_or_else(|| unsupported(&desc.format))?;
        Ok(Self { kind, extent, pixel_size, format })
    }
}

fn unsupported(format: &ze_image_format_t) -> crate::error::Error {
    refusal!(ZE_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT, "there are no images of {format:?}")
}

fn opencl_format(format: &ze_image_format_t) -> Option<(cl::cl_image_format, usize)> {
    let (channels, bytes) = match format.layout {
        ZE_IMAGE_FORMAT_LAYOUT_8 => (1, 1),
        ZE_IMAGE_FORMAT_LAYOUT_16 => (1, 2),
        ZE_IMAGE_FORMAT_LAYOUT_32 => (1, 4),
        ZE_IMAGE_FORMAT_LAYOUT_8_8 => (2, 1),
        ZE_IMAGE_FORMAT_LAYOUT_16_16 => (2, 2),
        ZE_IMAGE_FORMAT_LAYOUT_32_32 => (2, 4),
        ZE_IMAGE_FORMAT_LAYOUT_8_8_8_8 => (4, 1),
        ZE_IMAGE_FORMAT_LAYOUT_16_16_16_16 => (4, 2),
        ZE_IMAGE_FORMAT_LAYOUT_32_32_32_32 => (4, 4),
        _ => return None,
    };
    let image_channel_data_type = match (format.r#type, bytes) {
        (ZE_IMAGE_FORMAT_TYPE_UINT, 1) => cl::CL_UNSIGNED_INT8,
        (ZE_IMAGE_FORMAT_TYPE_UINT, 2) => cl::CL_UNSIGNED_INT16,
        (ZE_IMAGE_FORMAT_TYPE_UINT, 4) => cl::CL_UNSIGNED_INT32,
        (ZE_IMAGE_FORMAT_TYPE_SINT, 1) => cl::CL_SIGNED_INT8,
        (ZE_IMAGE_FORMAT_TYPE_SINT, 2) => cl::CL_SIGNED_INT16,
        (ZE_IMAGE_FORMAT_TYPE_SINT, 4) => cl::CL_SIGNED_INT32,
        (ZE_IMAGE_FORMAT_TYPE_UNORM, 1) => cl::CL_UNORM_INT8,
        (ZE_IMAGE_FORMAT_TYPE_UNORM, 2) => cl::CL_UNORM_INT16,
        (ZE_IMAGE_FORMAT_TYPE_SNORM, 1) => cl::CL_SNORM_INT8,
        (ZE_IMAGE_FORMAT_TYPE_SNORM, 2) => cl::CL_SNORM_INT16,
        (ZE_IMAGE_FORMAT_TYPE_FLOAT, 2) => cl::CL_HALF_FLOAT,
        (ZE_IMAGE_FORMAT_TYPE_FLOAT, 4) => cl::CL_FLOAT,
        _ => return None,
    };
    // The stored channel, or the constant, that each of red, green, blue and alpha reads.
    let swizzle = [format.x, format.y, format.z, format.w]
        .map(|source| *b"RGBA01XD".get(source.0 as usize).unwrap_or(&b'?'));
    let image_channel_order = match (channels, &swizzle) {
        (1, b"000R") => cl::CL_A,
        (1, b"RRRR") => cl::CL_INTENSITY,
        (1, b"RRR1") => cl::CL_LUMINANCE,
        (1, [b'R', ..]) => cl::CL_R,
        (2, [b'R', b'G', ..]) => cl::CL_RG,
        (4, b"RGBA") => cl::CL_RGBA,
        (4, b"BGRA") => cl::CL_BGRA,
        (4, b"GBAR") => cl::CL_ARGB,
        _ => return None,
    };
    Some((cl::cl_image_format { image_channel_order, image_channel_data_type }, channels * bytes))
}

pub fn zeImageGetProperties(
    _: Ref<Device>,
    desc: Desc<ze_image_desc_t>,
    mut properties: Properties<ze_image_properties_t>,
) -> Result {
    Shape::of(&desc)?;
    let is_integer =
        matches!(desc.format.r#type, ZE_IMAGE_FORMAT_TYPE_UINT | ZE_IMAGE_FORMAT_TYPE_SINT);
    let linear = if is_integer { 0 } else { ZE_IMAGE_SAMPLER_FILTER_FLAG_LINEAR };
    give(&mut properties.samplerFilterFlags, ZE_IMAGE_SAMPLER_FILTER_FLAG_POINT | linear)
}

pub fn zeImageCreate(
    context: Ref<Context>,
    device: Ref<Device>,
    desc: Desc<ze_image_desc_t>,
    image: &mut ze_image_handle_t,
) -> Result {
    context.check_has(&device)?;
    let shape = Shape::of(&desc)?;
    let bindless = Bindless::of(&context, &desc)?;
    let (usm, pixels) = super::usm_of(&context, &device, &desc, &shape)?.unzip();
    let size = shape.extent.iter().product::<usize>() * shape.pixel_size;
    let _charge = usm.is_none().then(|| Charge::new(&device, size)).transpose()?;
    let [image_width, image_height, image_depth] = shape.extent;
    let opencl_desc = cl::cl_image_desc {
        image_type: shape.kind,
        image_width,
        image_height,
        image_depth,
        image_array_size: desc.arraylevels as usize,
        image_row_pitch: 0,
        image_slice_pitch: 0,
        num_mip_levels: 0,
        num_samples: 0,
        buffer: null_mut(),
    };
    // SAFETY: both structures and the pixels are valid, and the image is ours to release.
    let memory = opencl::with(|cl| unsafe {
        let raw = created(|status| {
            (cl.api.clCreateImage)(
                cl.context,
                cl::CL_MEM_READ_WRITE | pixels.map_or(0, |_| cl::CL_MEM_USE_HOST_PTR),
                &shape.format,
                &opencl_desc,
                pixels.unwrap_or_default(),
                status,
            )
        });
        Ok(Owned::new(raw.map_err(|_| unsupported(&desc.format))?, cl.api.clReleaseMemObject))
    })?;
    let new = Image::new(context, device, &desc, memory, shape);
    give(image, objects::create(Image { bindless, usm, _charge, ..new }).handle())
}

pub fn zeImageDestroy(image: Ref<Image>) -> Result {
    image.usm.iter().try_for_each(|usm| usm.check_alive())?;
    image.destroy()?;
    image.base.iter().for_each(Parent::release);
    image.context.release();
    Ok(())
}

impl Sampler {
    pub fn new(context: Ref<Context>, desc: &ze_sampler_desc_t) -> Result<Self> {
        check_range("an address mode", desc.addressMode.0, ZE_SAMPLER_ADDRESS_MODE_MIRROR.0)?;
        check_range("a filter mode", desc.filterMode.0, ZE_SAMPLER_FILTER_MODE_LINEAR.0)?;
        let addressing = match desc.addressMode {
            ZE_SAMPLER_ADDRESS_MODE_REPEAT => cl::CL_ADDRESS_REPEAT,
            ZE_SAMPLER_ADDRESS_MODE_CLAMP => cl::CL_ADDRESS_CLAMP_TO_EDGE,
            ZE_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER => cl::CL_ADDRESS_CLAMP,
            ZE_SAMPLER_ADDRESS_MODE_MIRROR => cl::CL_ADDRESS_MIRRORED_REPEAT,
            _ => cl::CL_ADDRESS_NONE,
        };
        let filter = if desc.filterMode == ZE_SAMPLER_FILTER_MODE_LINEAR {
            cl::CL_FILTER_LINEAR
        } else {
            cl::CL_FILTER_NEAREST
        };
        // SAFETY: the sampler is ours to release.
        let made = opencl::with(|cl| unsafe {
            let raw = created(|status| {
                (cl.api.clCreateSampler)(
                    cl.context,
                    u32::from(desc.isNormalized != 0),
                    addressing,
                    filter,
                    status,
                )
            })?;
            Ok(Owned::new(raw, cl.api.clReleaseSampler))
        })?;
        Ok(Self { context: Parent::new(context), sampler: made })
    }
}

pub fn zeSamplerCreate(
    context: Ref<Context>,
    device: Ref<Device>,
    desc: Desc<ze_sampler_desc_t>,
    sampler: &mut ze_sampler_handle_t,
) -> Result {
    context.check_has(&device)?;
    give(sampler, objects::create(Sampler::new(context, &desc)?).handle())
}

pub fn zeSamplerDestroy(sampler: Ref<Sampler>) -> Result {
    sampler.destroy().map(|()| sampler.context.release())
}

impl Image {
    pub fn new(
        context: Ref<Context>,
        device: Ref<Device>,
        desc: &ze_image_desc_t,
        memory: Owned,
        shape: Shape,
    ) -> Self {
        let kernel_writes = desc.flags & ZE_IMAGE_FLAG_KERNEL_WRITE != 0;
        let (context, (bindless, base, usm, _charge)) = (Parent::new(context), Default::default());
        Self { context, device, memory, kernel_writes, shape, bindless, base, usm, _charge }
    }

    pub fn check_usable_by(&self, list: &CommandList) -> Result {
        demand!(
            list.device.can_access(&self.device),
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "the image is on a device that is not a peer"
        );
        super::check_same_context(&list.context, &self.context, "image")
    }
}
