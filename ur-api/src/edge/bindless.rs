//! Bindless images: their memory, and the handles through which kernels use it.

use super::args::{self, FromRaw};
use super::image::{describe, mem_image_get_info};
use super::outputs::{Out, Reply};
use super::sampler::sampling_of;
use crate::adapter::{Adapter, BindlessImages, Context, Image};
use crate::sys::{
    Bool, Code, ExpImageMemType, ExpSamplerAddrModes, ImageDesc, ImageFormat, ImageInfo, MemType,
    SamplerDesc,
};
use crate::{Error, Object, Result, ensure};
use std::ffi::c_void;

pub(super) fn images<A: Adapter>() -> Result<&'static dyn BindlessImages<A>> {
    A::BINDLESS.ok_or(Error::unsupported("the backend has no bindless images"))
}

fn describe_plain(format: &ImageFormat, desc: &ImageDesc) -> Result<Image> {
    let kind = desc.r#type;
    let is_plain = matches!(kind, MemType::IMAGE1D | MemType::IMAGE2D | MemType::IMAGE3D);
    let is_known = kind <= MemType::IMAGE_CUBEMAP_EXP;
    ensure!(is_plain || !is_known, UNSUPPORTED_FEATURE, "no bindless image is a {kind:?}");
    ensure!(desc.numMipLevel <= 1, UNSUPPORTED_FEATURE, "no bindless image has mipmaps");
    let image = describe(format, &ImageDesc { numMipLevel: 0, ..*desc })?;
    let extent = image.extent();
    ensure!(!extent.contains(&0), INVALID_IMAGE_SIZE, "an image of {extent:?} is empty");
    Ok(image)
}

pub fn bindless_images_get_image_memory_handle_type_support_exp<A: Adapter>(
    _: &Object<A::Context>,
    device: &Object<A::Device>,
    desc: &ImageDesc,
    format: &ImageFormat,
    memory: ExpImageMemType,
    out: Out<Bool>,
) -> Result<()> {
    let is_in_usm = memory == ExpImageMemType::USM_POINTER;
    out.set(Bool::from(match describe_plain(format, desc) {
        Ok(image) => images::<A>()?.supports(device, &image, is_in_usm)?,
        Err(error) if error.code() == Code::INVALID_IMAGE_FORMAT_DESCRIPTOR => return Err(error),
        Err(_) => false,
    }))
}

pub use bindless_images_get_image_memory_handle_type_support_exp as bindless_images_get_image_sampled_handle_support_exp;
pub use bindless_images_get_image_memory_handle_type_support_exp as bindless_images_get_image_unsampled_handle_support_exp;

pub fn bindless_images_image_allocate_exp<A: Adapter>(
    context: &Object<A::Context>,
    device: &Object<A::Device>,
    format: &ImageFormat,
    desc: &ImageDesc,
    out: Out<usize>,
) -> Result<()> {
    let image = Image { row_pitch: 0, slice_pitch: 0, ..describe_plain(format, desc)? };
    out.set(context.with_room(|| images::<A>()?.allocate(context, device, image))?)
}

pub fn bindless_images_image_free_exp<A: Adapter>(
    context: &Object<A::Context>,
    _: &Object<A::Device>,
    memory: usize,
) -> Result<()> {
    images::<A>()?.free(context, memory)
}

/// It is the one query that is not told the size of its buffer.
pub unsafe fn bindless_images_image_get_info_exp<A: Adapter>(
    context: &Object<A::Context>,
    memory: usize,
    query: ImageInfo,
    value: *mut c_void,
    size: Option<Out<usize>>,
) -> Result<()> {
    ensure!(!value.is_null() || size.is_some(), INVALID_NULL_POINTER, "pPropValue is null");
    let (room, mut needed) = (if value.is_null() { 0 } else { usize::MAX }, 0);
    // SAFETY: the ABI has room for the answer there.
    let reply = unsafe { Reply::from_raw((room, value, &raw mut needed), "pPropValue") }?;
    let image = images::<A>()?.memory(context, memory)?;
    mem_image_get_info::<A>(&image, query, reply)?;
    size.map_or(Ok(()), |out| out.set(needed))
}

pub fn bindless_images_unsampled_image_create_exp<A: Adapter>(
    context: &Object<A::Context>,
    device: &Object<A::Device>,
    memory: usize,
    format: &ImageFormat,
    desc: &ImageDesc,
    out: Out<usize>,
) -> Result<()> {
    out.set(images::<A>()?.create(context, device, memory, &describe_plain(format, desc)?, None)?)
}

pub unsafe fn bindless_images_sampled_image_create_exp<A: Adapter>(
    context: &Object<A::Context>,
    device: &Object<A::Device>,
    memory: usize,
    format: &ImageFormat,
    desc: &ImageDesc,
    sampler: &SamplerDesc,
    out: Out<usize>,
) -> Result<()> {
    let (image, sampling) = (describe_plain(format, desc)?, sampling_of(sampler, "pSamplerDesc")?);
    // SAFETY: the ABI asks for a valid chain.
    if let Some(modes) = unsafe { args::chained::<ExpSamplerAddrModes>(sampler.pNext) } {
        let axes = modes.addrModes.into_iter().zip([image.width, image.height, image.depth]);
        let are_alike = axes.filter(|(_, size)| *size > 0).all(|it| it.0 == sampling.addressing);
        ensure!(are_alike, UNSUPPORTED_FEATURE, "all axes must have the same addressing mode");
    }
    out.set(images::<A>()?.create(context, device, memory, &image, Some(sampling))?)
}

pub fn bindless_images_unsampled_image_handle_destroy_exp<A: Adapter>(
    context: &Object<A::Context>,
    device: &Object<A::Device>,
    handle: usize,
) -> Result<()> {
    images::<A>()?.destroy(context, device, handle)
}

pub use bindless_images_unsampled_image_handle_destroy_exp as bindless_images_sampled_image_handle_destroy_exp;
