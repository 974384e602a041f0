//! Images and samplers.

use super::error::check;
use super::owned::Owned;
use super::platform::unwrapped;
use super::{ZeContext, ZeDevice, ZeDriver};
use std::ffi::c_void;
use std::ptr::{from_ref, null};
use std::sync::Arc;
use ur_api::Result;
use ur_api::adapter::Native;
use ze_sys::*;

/// The image lasts as long as any clone or view.
#[derive(Clone)]
pub struct ZeImage(Arc<Shared>);

struct Shared {
    raw: Owned<ze_image_handle_t>,
    _base: Option<ZeImage>,
    _context: ZeContext,
}

/// Where a bindless image has its pixels.
#[derive(Clone, Copy)]
pub enum Pixels<'a> {
    Own,
    Of(&'a ZeImage),
    /// The driver checks that it is USM.
    Usm(usize),
}

impl ZeImage {
    fn of(raw: Owned<ze_image_handle_t>, base: Option<&Self>, context: &ZeContext) -> Self {
        Self(Arc::new(Shared { raw, _base: base.cloned(), _context: context.clone() }))
    }

    /// The chain of `desc` is ignored.
    pub fn new(
        context: &ZeContext,
        device: ZeDevice,
        desc: ze_image_desc_t,
        is_srgb: bool,
    ) -> Result<Self> {
        let srgb = ze_srgb_ext_desc_t { sRGB: 1, ..Default::default() };
        let next = if is_srgb { (&raw const srgb).cast() } else { null() };
        let desc = ze_image_desc_t { stype: ZE_STRUCTURE_TYPE_IMAGE_DESC, pNext: next, ..desc };
        // SAFETY: the handles are live and the chain is whole; the result is ours.
        let raw = unsafe { Owned::adopt(get!(zeImageCreate(context.raw(), device.0, &desc))?) };
        Ok(Self::of(raw, None, context))
    }

    /// It is resident, since no command names it. The chains of the descriptions are ignored.
    pub fn bindless(
        context: &ZeContext,
        device: ZeDevice,
        desc: ze_image_desc_t,
        pixels: Pixels,
        sampler: Option<ze_sampler_desc_t>,
    ) -> Result<Self> {
        let (base, usm) = match pixels {
            Pixels::Own => (None, None),
            Pixels::Of(base) => (Some(base), None),
            Pixels::Usm(address) => (None, Some(address as *mut c_void)),
        };
        let pitched = usm.map(|ptr| ze_image_pitched_exp_desc_t { ptr, ..Default::default() });
        let next = pitched.as_ref().map_or(null(), |it| from_ref(it).cast());
        let stype = ZE_STRUCTURE_TYPE_SAMPLER_DESC;
        let sampler = sampler.map(|it| ze_sampler_desc_t { stype, pNext: next, ..it });
        let bindless = ze_image_bindless_exp_desc_t {
            pNext: sampler.as_ref().map_or(next, |it| from_ref(it).cast()),
            flags: ZE_IMAGE_BINDLESS_EXP_FLAG_BINDLESS
                | sampler.map_or(0, |_| ZE_IMAGE_BINDLESS_EXP_FLAG_SAMPLED_IMAGE),
            ..Default::default()
        };
        let (stype, next) = (ZE_STRUCTURE_TYPE_IMAGE_DESC, (&raw const bindless).cast());
        let (desc, own) = (ze_image_desc_t { stype, pNext: next, ..desc }, context.raw());
        // SAFETY: the handles are live and the chain is whole; the result is ours.
        unsafe {
            let raw = Owned::adopt(match base {
                Some(base) => get!(zeImageViewCreateExt(own, device.0, &desc, base.0.raw.raw()))?,
                None => get!(zeImageCreate(own, device.0, &desc))?,
            });
            call!(zeContextMakeImageResident(own, device.0, raw.raw()))?;
            Ok(Self::of(raw, base, context))
        }
    }

    /// A kernel's handle for a bindless image. Drivers had the function before their tables did.
    pub fn device_offset(&self, driver: ZeDriver) -> Result<u64> {
        type Ask = unsafe extern "C" fn(*mut c_void, *mut u64) -> ze_result_t;
        let mut offset = 0;
        // SAFETY: the function has that type, and the image is live.
        unsafe {
            let ask: Ask = driver.private_function(c"zeImageGetDeviceOffsetExp")?;
            let own = unwrapped(ZEL_HANDLE_IMAGE, self.0.raw.raw().0)?;
            check(ask(own, &mut offset), "zeImageGetDeviceOffsetExp")?;
        }
        Ok(offset)
    }

    /// # Safety
    /// `native` must be a live image of `context`, and stay so if it is not owned.
    pub unsafe fn import(context: &ZeContext, native: Native) -> Self {
        // SAFETY: the caller's promise.
        Self::of(unsafe { Owned::import(native) }, None, context)
    }

    pub fn native(&self) -> usize {
        self.0.raw.raw().0 as usize
    }

    pub fn is_owned(&self) -> bool {
        self.0.raw.is_owned
    }
}

pub struct ZeSampler {
    raw: Owned<ze_sampler_handle_t>,
    _context: ZeContext,
}

impl ZeSampler {
    /// The chain of `desc` is ignored.
    pub fn new(context: &ZeContext, device: ZeDevice, desc: ze_sampler_desc_t) -> Result<Self> {
        let stype = ZE_STRUCTURE_TYPE_SAMPLER_DESC;
        let desc = ze_sampler_desc_t { stype, pNext: std::ptr::null(), ..desc };
        // SAFETY: the handles are live; the result is ours.
        let raw = unsafe { Owned::adopt(get!(zeSamplerCreate(context.raw(), device.0, &desc))?) };
        Ok(Self { raw, _context: context.clone() })
    }

    /// # Safety
    /// `native` must be a live sampler of `context`, and stay so if it is not owned.
    pub unsafe fn import(context: &ZeContext, native: Native) -> Self {
        // SAFETY: the caller's promise.
        Self { raw: unsafe { Owned::import(native) }, _context: context.clone() }
    }

    pub fn native(&self) -> usize {
        self.raw.raw().0 as usize
    }
}
