//! Image formats and shapes, and copies of pixels.

use crate::driver::{ZeImage, narrow};
use crate::mem::Access;
use crate::queue::{Chain, Span};
use crate::{Context, Device, LevelZero};
use std::ffi::c_void;
use ur_api::adapter::{Image, Mem as _, Pixel};
use ur_api::sys::{ImageChannelOrder as Order, ImageChannelType as Channel, ImageFormat, MemType};
use ur_api::{Error, Result, ensure, error};
use ze_sys::*;

#[rustfmt::skip]
fn format(ImageFormat { channelOrder: order, channelType: channel }: ImageFormat) -> Option<ze_image_format_t> {
    use ze_sys::{
        ZE_IMAGE_FORMAT_SWIZZLE_0 as ZERO, ZE_IMAGE_FORMAT_SWIZZLE_1 as ONE, ZE_IMAGE_FORMAT_SWIZZLE_A as A,
        ZE_IMAGE_FORMAT_SWIZZLE_B as B, ZE_IMAGE_FORMAT_SWIZZLE_G as G, ZE_IMAGE_FORMAT_SWIZZLE_R as R,
    };
    // By one, two and four channels.
    const OF_8: [ze_image_format_layout_t; 3] = [ZE_IMAGE_FORMAT_LAYOUT_8, ZE_IMAGE_FORMAT_LAYOUT_8_8, ZE_IMAGE_FORMAT_LAYOUT_8_8_8_8];
    const OF_16: [ze_image_format_layout_t; 3] = [ZE_IMAGE_FORMAT_LAYOUT_16, ZE_IMAGE_FORMAT_LAYOUT_16_16, ZE_IMAGE_FORMAT_LAYOUT_16_16_16_16];
    const OF_32: [ze_image_format_layout_t; 3] = [ZE_IMAGE_FORMAT_LAYOUT_32, ZE_IMAGE_FORMAT_LAYOUT_32_32, ZE_IMAGE_FORMAT_LAYOUT_32_32_32_32];
    let (channels, [x, y, z, w]) = match order {
        Order::R => (0, [R, ZERO, ZERO, ONE]),
        Order::A => (0, [ZERO, ZERO, ZERO, R]),
        Order::INTENSITY => (0, [R, R, R, R]),
        Order::LUMINANCE => (0, [R, R, R, ONE]),
        Order::RG => (1, [R, G, ZERO, ONE]),
        Order::RA => (1, [R, ZERO, ZERO, G]),
        Order::RGBA | Order::SRGBA => (2, [R, G, B, A]),
        Order::BGRA => (2, [B, G, R, A]),
        Order::ARGB => (2, [G, B, A, R]),
        Order::ABGR => (2, [A, B, G, R]),
        _ => return None,
    };
    let (layouts, kind) = match channel {
        Channel::SNORM_INT8 => (OF_8, ZE_IMAGE_FORMAT_TYPE_SNORM),
        Channel::SNORM_INT16 => (OF_16, ZE_IMAGE_FORMAT_TYPE_SNORM),
        Channel::UNORM_INT8 => (OF_8, ZE_IMAGE_FORMAT_TYPE_UNORM),
        Channel::UNORM_INT16 => (OF_16, ZE_IMAGE_FORMAT_TYPE_UNORM),
        Channel::SIGNED_INT8 => (OF_8, ZE_IMAGE_FORMAT_TYPE_SINT),
        Channel::SIGNED_INT16 => (OF_16, ZE_IMAGE_FORMAT_TYPE_SINT),
        Channel::SIGNED_INT32 => (OF_32, ZE_IMAGE_FORMAT_TYPE_SINT),
        Channel::UNSIGNED_INT8 => (OF_8, ZE_IMAGE_FORMAT_TYPE_UINT),
        Channel::UNSIGNED_INT16 => (OF_16, ZE_IMAGE_FORMAT_TYPE_UINT),
        Channel::UNSIGNED_INT32 => (OF_32, ZE_IMAGE_FORMAT_TYPE_UINT),
        Channel::HALF_FLOAT => (OF_16, ZE_IMAGE_FORMAT_TYPE_FLOAT),
        Channel::FLOAT => (OF_32, ZE_IMAGE_FORMAT_TYPE_FLOAT),
        _ => return None,
    };
    Some(ze_image_format_t { layout: layouts[channels], r#type: kind, x, y, z, w })
}

pub fn check_size(limits: &ze_device_image_properties_t, image: &Image) -> Result<()> {
    let side = match image.kind {
        MemType::IMAGE1D | MemType::IMAGE1D_ARRAY => limits.maxImageDims1D,
        MemType::IMAGE3D => limits.maxImageDims3D,
        _ => limits.maxImageDims2D,
    };
    let layers = limits.maxImageArraySlices;
    let fits = image.width.max(image.height).max(image.depth) <= side as usize
        && image.layers <= layers as usize;
    ensure!(
        fits,
        INVALID_IMAGE_SIZE,
        "{:?} is over the device's limit of {side} pixels and {layers} layers",
        image.extent()
    );
    Ok(())
}

/// The first home that can have `image`.
pub fn check(context: &Context, image: &Image) -> Result<usize> {
    for (home, device) in context.homes.iter().enumerate() {
        let limits = device.image_properties()?;
        if limits.maxImageDims2D == 0 {
            continue;
        }
        check_size(&limits, image)?;
        return Ok(home);
    }
    Err(Error::unsupported("no device of the context has images"))
}

/// `image` with the pitches that were left open, and its size without gaps.
pub fn laid_out(mut image: Image) -> Result<(Image, usize)> {
    let row = image.width * image.element_size();
    let given = (image.row_pitch, image.slice_pitch);
    image.row_pitch = if given.0 == 0 { row } else { given.0 };
    let slice = image.row_pitch.saturating_mul(image.height.max(1));
    let has_slices = image.depth.max(image.layers) > 0;
    image.slice_pitch = if !has_slices {
        0
    } else if given.1 == 0 {
        slice
    } else {
        given.1
    };
    let fits = image.row_pitch >= row && (!has_slices || image.slice_pitch >= slice);
    ensure!(
        fits,
        INVALID_IMAGE_FORMAT_DESCRIPTOR,
        "the pitches {given:?} are under the image's ({row}, {slice})"
    );
    Ok((image, image.element_size() * image.extent().iter().product::<usize>()))
}

pub fn describe(device: &Device, image: &Image) -> Result<ze_image_desc_t> {
    let ImageFormat { channelOrder: order, channelType: channel } = image.format;
    let is_srgb = order == Order::SRGBA;
    let format = format(image.format).filter(|_| !is_srgb || device.platform.has(ZE_SRGB_EXT_NAME));
    let [height, depth, arraylevels] =
        narrow([image.height.max(1), image.depth.max(1), image.layers], "the image")?;
    Ok(ze_image_desc_t {
        flags: ZE_IMAGE_FLAG_KERNEL_WRITE,
        r#type: match image.kind {
            MemType::IMAGE1D => ZE_IMAGE_TYPE_1D,
            MemType::IMAGE1D_ARRAY => ZE_IMAGE_TYPE_1DARRAY,
            MemType::IMAGE2D => ZE_IMAGE_TYPE_2D,
            MemType::IMAGE2D_ARRAY => ZE_IMAGE_TYPE_2DARRAY,
            _ => ZE_IMAGE_TYPE_3D,
        },
        format: format.ok_or_else(|| {
            error!(UNSUPPORTED_IMAGE_FORMAT, "the driver has no {order:?} of {channel:?}")
        })?,
        width: image.width as u64,
        height,
        depth,
        arraylevels,
        ..Default::default()
    })
}

pub fn create(context: &Context, device: &Device, image: &Image) -> Result<ZeImage> {
    let ImageFormat { channelOrder: order, channelType: channel } = image.format;
    let (desc, is_srgb) = (describe(device, image)?, order == Order::SRGBA);
    ZeImage::new(context.raw(), device.raw, desc, is_srgb).map_err(|error| {
        error.about(format_args!(
            "no image of {:?} pixels, {order:?} of {channel:?}",
            image.extent()
        ))
    })
}

/// A pixel of an image on a device. Regions count pixels.
pub struct Location {
    raw: ze_image_handle_t,
    image: Image,
    origin: [usize; 3],
}

impl Location {
    pub fn whole(raw: usize, image: Image) -> Self {
        Self { raw: ze_image_handle_t(raw as *mut c_void), image, origin: [0; 3] }
    }

    pub fn of(pixel: &Pixel<LevelZero>, chain: &mut Chain, access: Access) -> Result<Self> {
        let image = *pixel.image.as_image().expect("the edge has checked that it is an image");
        Ok(Self { origin: pixel.origin, ..Self::whole(pixel.image.locate(chain, access)?, image) })
    }

    fn region(&self, region: [usize; 3]) -> Result<ze_image_region_t> {
        let ([x, y, z], [width, height, depth]) =
            (narrow(self.origin, "the origin")?, narrow(region, "the region")?);
        Ok(ze_image_region_t { originX: x, originY: y, originZ: z, width, height, depth })
    }

    /// `region` in the host's bytes, rows and slices. A layer of an array of rows is a slice there.
    fn on_host(&self, [width, height, depth]: [usize; 3]) -> [usize; 3] {
        let row = width * self.image.element_size();
        if self.image.kind == MemType::IMAGE1D_ARRAY {
            [row, 1, height]
        } else {
            [row, height, depth]
        }
    }

    pub fn packed(&self, address: usize, region: [usize; 3]) -> Span {
        Span::packed(address, self.on_host(region))
    }

    /// Not every driver takes pitches, so memory with gaps is served through memory without.
    ///
    /// # Safety
    /// The image and the region at `dst` must be valid until the work ends.
    #[allow(unsafe_code)]
    pub unsafe fn read(&self, chain: &mut Chain, dst: Span, region: [usize; 3]) -> Result<()> {
        let (bytes, pixels) = (self.on_host(region), self.region(region)?);
        // SAFETY: the caller's promise; the staging memory is retired.
        unsafe {
            if dst.is_packed(bytes) {
                return chain.last(|it| it.read_image(self.raw, &pixels, dst.address));
            }
            chain.staged(bytes.iter().product(), |chain, staging| {
                self.read(chain, self.packed(staging, region), region)?;
                chain.copy(self.packed(staging, region), dst, bytes)
            })
        }
    }

    /// # Safety
    /// The image and the region at `src` must be valid until the work ends.
    #[allow(unsafe_code)]
    pub unsafe fn write(&self, chain: &mut Chain, src: Span, region: [usize; 3]) -> Result<()> {
        let (bytes, pixels) = (self.on_host(region), self.region(region)?);
        // SAFETY: as in `read`.
        unsafe {
            if src.is_packed(bytes) {
                return chain.last(|it| it.write_image(src.address, self.raw, &pixels));
            }
            chain.staged(bytes.iter().product(), |chain, staging| {
                chain.copy(src, self.packed(staging, region), bytes)?;
                self.write(chain, self.packed(staging, region), region)
            })
        }
    }

    /// # Safety
    /// The region must be in both images, which must live until the work ends.
    #[allow(unsafe_code)]
    pub unsafe fn copy(&self, chain: &mut Chain, dst: &Self, region: [usize; 3]) -> Result<()> {
        let [ours, theirs] =
            [self, dst].map(|it| (it.image.format.channelOrder, it.image.format.channelType));
        ensure!(
            ours == theirs,
            INVALID_IMAGE_FORMAT_DESCRIPTOR,
            "cannot copy {ours:?} to {theirs:?}"
        );
        let (from, to) = (self.region(region)?, dst.region(region)?);
        // SAFETY: the caller's promise.
        chain.last(|it| unsafe { it.copy_image((self.raw, &from), (dst.raw, &to)) })
    }
}
