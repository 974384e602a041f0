//! Bindless images.
//!
//! The CPU's compiler cannot turn a number into an image. So a kernel's image and sampler parameters
//! take an image's device offset in place of a handle, which shows what that offset stands for.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::prelude::*;
use super::{Access, Image, Sampler, Shape, check_same_context, memory_at};
use crate::opencl::{self, Owned, check};

/// Tells an offset from the handle that it is made of.
const MARK: usize = 8;

pub struct Bindless {
    sampler: Option<Ref<Sampler>>,
    pub is_resident: AtomicBool,
}

impl Bindless {
    /// What the chain of `desc` asks for.
    pub fn of(context: &Ref<Context>, desc: &Desc<ze_image_desc_t>) -> Result<Option<Self>> {
        let flags = desc.next::<ze_image_bindless_exp_desc_t>().map_or(0, |it| it.flags);
        check_range("bindless flags", flags, 0x3)?;
        let sampler = desc.next::<ze_sampler_desc_t>();
        demand!(
            sampler.is_some() == (flags & ZE_IMAGE_BINDLESS_EXP_FLAG_SAMPLED_IMAGE != 0),
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "a sampled image, and no other, has a sampler in its chain"
        );
        if flags & ZE_IMAGE_BINDLESS_EXP_FLAG_BINDLESS == 0 {
            let is_plain =
                sampler.is_none() && desc.next::<ze_image_pitched_exp_desc_t>().is_none();
            demand!(is_plain, ZE_RESULT_ERROR_INVALID_ARGUMENT, "the image must be bindless");
            return Ok(None);
        }
        need_extension(ZE_BINDLESS_IMAGE_EXP_NAME)?;
        let sampler = sampler.map(|desc| Sampler::new(context.clone(), desc)).transpose()?;
        // It is a part of its image, which keeps the context.
        sampler.iter().for_each(|it| it.context.release());
        Ok(Some(Self { sampler: sampler.map(objects::permanent), is_resident: false.into() }))
    }
}

/// The USM that holds the image of `desc`, with its address.
pub fn usm_of(
    context: &Ref<Context>,
    device: &Device,
    desc: &Desc<ze_image_desc_t>,
    shape: &Shape,
) -> Result<Option<(AnyRef, *mut c_void)>> {
    let Some(pitched) = desc.next::<ze_image_pitched_exp_desc_t>() else { return Ok(None) };
    let is_line = desc.r#type == ZE_IMAGE_TYPE_1D;
    ensure!(is_line, ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, "an image in USM has one dimension");
    let (address, size) = (Address(pitched.ptr as usize), shape.extent[0] * shape.pixel_size);
    let memory = memory_at(context, device, address, size, Access::Point)?.pop();
    let memory =
        memory.ok_or_else(|| violation!(ZE_RESULT_ERROR_INVALID_ARGUMENT, "it is no USM"))?;
    Ok(Some((memory, pitched.ptr)))
}

/// The image that a kernel's argument stands for.
pub fn image_for(argument: usize) -> Result<Ref<Image>> {
    let image = objects::find::<Image>((argument & !MARK) as *mut c_void)?;
    let is_resident = image.bindless.as_ref().is_some_and(|it| it.is_resident.load(SeqCst));
    demand!(
        argument & MARK == 0 || is_resident,
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "a kernel gets the offset of an image that is not resident"
    );
    Ok(image)
}

pub fn sampler_for(argument: usize) -> Result<Ref<Sampler>> {
    if argument & MARK == 0 {
        return objects::find(argument as *mut c_void);
    }
    let sampler = image_for(argument)?.bindless.as_ref().and_then(|it| it.sampler.clone());
    sampler.ok_or_else(|| violation!(ZE_RESULT_ERROR_INVALID_ARGUMENT, "the image is not sampled"))
}

pub fn zeImageGetDeviceOffsetExp(image: Ref<Image>, offset: &mut u64) -> Result {
    ensure!(image.bindless.is_some(), ZE_RESULT_ERROR_NOT_AVAILABLE, "the image is not bindless");
    give(offset, (image.address().addr() | MARK) as u64)
}

pub fn zeImageViewCreateExt(
    context: Ref<Context>,
    device: Ref<Device>,
    desc: Desc<ze_image_desc_t>,
    base: Ref<Image>,
    view: &mut ze_image_handle_t,
) -> Result {
    check_same_context(&context, &base.context, "image")?;
    let (shape, bindless) = (Shape::of(&desc)?, Bindless::of(&context, &desc)?);
    demand!(
        (shape.extent, shape.pixel_size) == (base.shape.extent, base.shape.pixel_size)
            && device.shares_card_with(&base.device),
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "a view has the card, the extent and the size of pixels of its image"
    );
    ensure!(
        shape.has_format_of(&base.shape),
        ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
        "no format changes"
    );
    // SAFETY: the base is live, and the new reference is ours to release.
    let memory = opencl::with(|cl| unsafe {
        check((cl.api.clRetainMemObject)(base.memory.raw()))?;
        Ok(Owned::new(base.memory.raw(), cl.api.clReleaseMemObject))
    })?;
    let image = Image::new(context, device, &desc, memory, shape);
    let base = Some(Parent::new(base));
    give(view, objects::create(Image { bindless, base, ..image }).handle())
}
