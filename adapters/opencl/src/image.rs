//! Image formats and shapes, in both directions.

use crate::Context;
use crate::driver::{ClMem, from_driver, to_driver};
use opencl_sys::*;
use std::ffi::c_void;
use ur_api::adapter::Image;
use ur_api::sys::{
    Code, ImageChannelOrder as Order, ImageChannelType as Channel, ImageFormat, MemFlags, MemType,
};
use ur_api::{Error, Result, error};

const KINDS: [(MemType, cl_mem_object_type); 6] = [
    (MemType::IMAGE1D, CL_MEM_OBJECT_IMAGE1D),
    (MemType::IMAGE1D, CL_MEM_OBJECT_IMAGE1D_BUFFER),
    (MemType::IMAGE1D_ARRAY, CL_MEM_OBJECT_IMAGE1D_ARRAY),
    (MemType::IMAGE2D, CL_MEM_OBJECT_IMAGE2D),
    (MemType::IMAGE2D_ARRAY, CL_MEM_OBJECT_IMAGE2D_ARRAY),
    (MemType::IMAGE3D, CL_MEM_OBJECT_IMAGE3D),
];

const ORDERS: [(Order, cl_channel_order); 15] = [
    (Order::A, CL_A),
    (Order::R, CL_R),
    (Order::RG, CL_RG),
    (Order::RA, CL_RA),
    (Order::RGB, CL_RGB),
    (Order::RGBA, CL_RGBA),
    (Order::BGRA, CL_BGRA),
    (Order::ARGB, CL_ARGB),
    (Order::ABGR, CL_ABGR),
    (Order::INTENSITY, CL_INTENSITY),
    (Order::LUMINANCE, CL_LUMINANCE),
    (Order::RX, CL_Rx),
    (Order::RGX, CL_RGx),
    (Order::RGBX, CL_RGBx),
    (Order::SRGBA, CL_sRGBA),
];

const CHANNELS: [(Channel, cl_channel_type); 15] = [
    (Channel::SNORM_INT8, CL_SNORM_INT8),
    (Channel::SNORM_INT16, CL_SNORM_INT16),
    (Channel::UNORM_INT8, CL_UNORM_INT8),
    (Channel::UNORM_INT16, CL_UNORM_INT16),
    (Channel::UNORM_SHORT_565, CL_UNORM_SHORT_565),
    (Channel::UNORM_SHORT_555, CL_UNORM_SHORT_555),
    (Channel::INT_101010, CL_UNORM_INT_101010),
    (Channel::SIGNED_INT8, CL_SIGNED_INT8),
    (Channel::SIGNED_INT16, CL_SIGNED_INT16),
    (Channel::SIGNED_INT32, CL_SIGNED_INT32),
    (Channel::UNSIGNED_INT8, CL_UNSIGNED_INT8),
    (Channel::UNSIGNED_INT16, CL_UNSIGNED_INT16),
    (Channel::UNSIGNED_INT32, CL_UNSIGNED_INT32),
    (Channel::HALF_FLOAT, CL_HALF_FLOAT),
    (Channel::FLOAT, CL_FLOAT),
];

/// # Safety
/// `host` must be what `flags` asks for.
#[allow(unsafe_code)]
pub unsafe fn create(
    context: &Context,
    flags: MemFlags,
    image: &Image,
    host: *mut c_void,
) -> Result<ClMem> {
    check_size(context, image)?;
    let format = cl_image_format {
        image_channel_order: to_driver(&ORDERS, image.format.channelOrder)?,
        image_channel_data_type: to_driver(&CHANNELS, image.format.channelType)?,
    };
    let has_slices = !matches!(image.kind, MemType::IMAGE1D | MemType::IMAGE2D);
    let desc = cl_image_desc {
        image_type: to_driver(&KINDS, image.kind)?,
        image_width: image.width,
        image_height: image.height,
        image_depth: image.depth,
        image_array_size: image.layers,
        image_row_pitch: image.row_pitch,
        image_slice_pitch: if has_slices { image.slice_pitch } else { 0 },
        num_mip_levels: 0,
        num_samples: 0,
        buffer: std::ptr::null_mut(),
    };
    // SAFETY: the caller vouches for `host`, and there is no buffer.
    let made = unsafe { ClMem::image(context.handle(), flags.bits().into(), &format, &desc, host) };
    made.map_err(|error| {
        let ImageFormat { channelOrder: order, channelType: channel } = image.format;
        // The device has images, and so this is `Quirk::WrongCodeForImageFormats`.
        let code = match error.driver_code() {
            CL_INVALID_OPERATION => Code::UNSUPPORTED_IMAGE_FORMAT,
            _ => error.code(),
        };
        let extent = image.extent();
        error.explain(code, format_args!("no image of {extent:?} pixels, {order:?} of {channel:?}"))
    })
}

/// NVIDIA's driver accepts an image over its limits, and PoCL answers as if it had no images.
fn check_size(context: &Context, image: &Image) -> Result<()> {
    let queries = match image.kind {
        MemType::IMAGE3D => {
            [CL_DEVICE_IMAGE3D_MAX_WIDTH, CL_DEVICE_IMAGE3D_MAX_HEIGHT, CL_DEVICE_IMAGE3D_MAX_DEPTH]
        }
        MemType::IMAGE1D_ARRAY => [
            CL_DEVICE_IMAGE2D_MAX_WIDTH,
            CL_DEVICE_IMAGE_MAX_ARRAY_SIZE,
            CL_DEVICE_IMAGE_MAX_ARRAY_SIZE,
        ],
        _ => [
            CL_DEVICE_IMAGE2D_MAX_WIDTH,
            CL_DEVICE_IMAGE2D_MAX_HEIGHT,
            CL_DEVICE_IMAGE_MAX_ARRAY_SIZE,
        ],
    };
    let mut refusal = Error::unsupported("no device of the context has images");
    for device in &context.devices {
        if device.ask::<u64>(CL_DEVICE_IMAGE_SUPPORT)? != 0 {
            let [x, y, z] = queries.map(|query| device.ask::<usize>(query));
            let (limits, extent) = ([x?, y?, z?], image.extent());
            if (0..3).all(|axis| extent[axis] <= limits[axis].max(1)) {
                return Ok(());
            }
            refusal = error!(
                INVALID_IMAGE_SIZE,
                "an image of {extent:?} pixels is over the device's limits of {limits:?}"
            );
        }
    }
    Err(refusal)
}

/// `image` with the pitches that the driver chose.
pub fn with_pitches(handle: &ClMem, image: Image) -> Result<Image> {
    Ok(Image {
        row_pitch: handle.image_info(CL_IMAGE_ROW_PITCH)?,
        slice_pitch: handle.image_info(CL_IMAGE_SLICE_PITCH)?,
        ..image
    })
}

/// What the driver says of an image that native code made.
pub fn describe(handle: &ClMem) -> Result<Image> {
    let kind = handle.info(CL_MEM_TYPE)?;
    let format: u64 = handle.image_info(CL_IMAGE_FORMAT)?;
    Ok(Image {
        format: ImageFormat {
            channelOrder: from_driver(&ORDERS, format as u32)?,
            channelType: from_driver(&CHANNELS, (format >> 32) as u32)?,
        },
        kind: from_driver(&KINDS, kind)?,
        width: handle.image_info(CL_IMAGE_WIDTH)?,
        height: handle.image_info(CL_IMAGE_HEIGHT)?,
        depth: handle.image_info(CL_IMAGE_DEPTH)?,
        layers: handle.image_info(CL_IMAGE_ARRAY_SIZE)?,
        row_pitch: handle.image_info(CL_IMAGE_ROW_PITCH)?,
        slice_pitch: handle.image_info(CL_IMAGE_SLICE_PITCH)?,
    })
}
