//! Bindless images. A kernel's handle is the place of a view in the driver's table of surfaces.
//!
//! Image memory may be freed, and handles destroyed, while work is queued. ze-soft's compiler
//! cannot read such a handle, so the tests pass it to a kernel's ordinary image and sampler
//! parameters.

use crate::driver::{Pixels, ZeImage};
use crate::memory::drain;
use crate::{Context, Device, LevelZero, Mem, image, sampler};
use rur_adapter_common::lock;
use std::collections::HashMap;
use ur_api::adapter::{BindlessImages, Image, Mem as _, Sampling};
use ur_api::sys::{ImageChannelOrder, MemType, UsmType};
use ur_api::{Error, Object, Ref, Result, ensure, error};
use ze_sys::*;

/// What the application has in a context.
#[derive(Default)]
pub struct Bindless {
    memories: HashMap<usize, Memory>,
    /// By card and handle.
    views: HashMap<(usize, usize), View>,
}

#[derive(Clone)]
struct Memory {
    mem: Ref<Mem>,
    raw: ZeImage,
    device: usize,
}

struct View {
    _raw: ZeImage,
    is_in_usm: bool,
}

impl Device {
    pub fn has_bindless_images(&self) -> Result<bool> {
        Ok(self.platform.has(ZE_BINDLESS_IMAGE_EXP_NAME) && self.has_images()?)
    }

    /// Rows of USM would need the driver's pitch, so an image there has one dimension.
    fn check_bindless(&self, image: &Image, is_in_usm: bool) -> Result<ze_image_desc_t> {
        ensure!(
            self.has_bindless_images()?,
            UNSUPPORTED_FEATURE,
            "the device has no bindless images"
        );
        let is_placed = !is_in_usm || image.kind == MemType::IMAGE1D;
        ensure!(is_placed, UNSUPPORTED_FEATURE, "an image in USM must have one dimension");
        let is_linear = image.format.channelOrder != ImageChannelOrder::SRGBA;
        ensure!(is_linear, UNSUPPORTED_IMAGE_FORMAT, "no bindless image is in sRGB");
        image::check_size(&self.image_properties()?, image)?;
        image::describe(self, image)
    }
}

fn no_memory(handle: usize) -> Error {
    error!(INVALID_VALUE, "{handle:#x} is no image memory of this context")
}

fn check_is_alike(memory: &Memory, device: &Device, image: &Image) -> Result<()> {
    ensure!(
        memory.device == device.card().native(),
        INVALID_DEVICE,
        "the memory is on another card"
    );
    let shape = |it: &Image| (it.extent(), it.element_size());
    let own = memory.mem.as_image().map(shape).unwrap_or_default();
    ensure!(
        own == shape(image),
        INVALID_IMAGE_SIZE,
        "the memory has {:?} pixels of {} bytes, and the description differs",
        own.0,
        own.1
    );
    Ok(())
}

fn check_fits_usm(context: &Context, address: usize, image: &Image) -> Result<()> {
    let (size, room) = (image.width * image.element_size(), context.extent(address)?);
    let room = room.map_or(0, |extent| extent.end.saturating_sub(address));
    ensure!(size <= room, INVALID_IMAGE_SIZE, "the image has {size} bytes, and its memory {room}");
    Ok(())
}

impl BindlessImages<LevelZero> for LevelZero {
    fn supports(&self, device: &Device, image: &Image, is_in_usm: bool) -> Result<bool> {
        Ok(device.has_bindless_images()? && device.check_bindless(image, is_in_usm).is_ok())
    }

    fn allocate(&self, context: &Object<Context>, device: &Device, image: Image) -> Result<usize> {
        context.home_of(device)?;
        let desc = device.check_bindless(&image, false)?;
        let raw = ZeImage::bindless(context.raw(), device.raw, desc, Pixels::Own, None)?;
        let mem = Mem::around_image(context, raw.clone(), image)?;
        let (handle, device) = (mem.as_ptr() as usize, device.card().native());
        lock(&context.bindless).memories.insert(handle, Memory { mem, raw, device });
        Ok(handle)
    }

    fn memory(&self, context: &Context, handle: usize) -> Result<Ref<Mem>> {
        let found = lock(&context.bindless).memories.get(&handle).map(|it| it.mem.clone());
        found.ok_or_else(|| no_memory(handle))
    }

    fn free(&self, context: &Context, handle: usize) -> Result<()> {
        let memory = lock(&context.bindless).memories.remove(&handle);
        memory.map(|it| context.retire(it.raw)).ok_or_else(|| no_memory(handle))
    }

    /// Blender passes image memory where SYCL takes a pointer, so the number alone must tell.
    fn create(
        &self,
        context: &Context,
        device: &Device,
        memory: usize,
        image: &Image,
        sampling: Option<Sampling>,
    ) -> Result<usize> {
        context.home_of(device)?;
        let own = lock(&context.bindless).memories.get(&memory).cloned();
        if own.is_none() && context.owner(memory)?.0 == UsmType::UNKNOWN {
            return Err(error!(INVALID_VALUE, "{memory:#x} is neither image memory nor USM"));
        }
        let desc = device.check_bindless(image, own.is_none())?;
        let pixels = match &own {
            Some(own) => check_is_alike(own, device, image).map(|()| Pixels::Of(&own.raw))?,
            None => check_fits_usm(context, memory, image).map(|()| Pixels::Usm(memory))?,
        };
        let sampler = sampling.map(sampler::describe);
        let raw = ZeImage::bindless(context.raw(), device.raw, desc, pixels, sampler)?;
        let handle = raw.device_offset(device.platform.raw)? as usize;
        let view = View { _raw: raw, is_in_usm: own.is_none() };
        lock(&context.bindless).views.insert((device.card().native(), handle), view);
        Ok(handle)
    }

    fn destroy(&self, context: &Context, device: &Device, handle: usize) -> Result<()> {
        let view = lock(&context.bindless).views.remove(&(device.card().native(), handle));
        let view =
            view.ok_or_else(|| error!(INVALID_VALUE, "{handle:#x} is no image of this device"))?;
        // The USM may be freed next, and Intel's driver looks at it when the view ends.
        if !view.is_in_usm || drain(&context.driver).is_err() {
            context.retire(view);
        }
        Ok(())
    }
}
