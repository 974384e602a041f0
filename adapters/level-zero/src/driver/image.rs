//! Images and samplers.

use super::owned::Owned;
use super::{ZeContext, ZeDevice};
use ur_api::Result;
use ur_api::adapter::Native;
use ze_sys::*;

pub struct ZeImage {
    raw: Owned<ze_image_handle_t>,
    _context: ZeContext,
}

impl ZeImage {
    /// The chain of `desc` is ignored.
    pub fn new(
        context: &ZeContext,
        device: ZeDevice,
        desc: ze_image_desc_t,
        is_srgb: bool,
    ) -> Result<Self> {
        let srgb = ze_srgb_ext_desc_t { sRGB: 1, ..Default::default() };
        let next = if is_srgb { (&raw const srgb).cast() } else { std::ptr::null() };
        let desc = ze_image_desc_t { stype: ZE_STRUCTURE_TYPE_IMAGE_DESC, pNext: next, ..desc };
        // SAFETY: the handles are live and the chain is whole; the result is ours.
        let raw = unsafe { Owned::adopt(get!(zeImageCreate(context.raw(), device.0, &desc))?) };
        Ok(Self { raw, _context: context.clone() })
    }

    /// # Safety
    /// `native` must be a live image of `context`, and stay so if it is not owned.
    pub unsafe fn import(context: &ZeContext, native: Native) -> Self {
        // SAFETY: the caller's promise.
        Self { raw: unsafe { Owned::import(native) }, _context: context.clone() }
    }

    pub fn native(&self) -> usize {
        self.raw.raw().0 as usize
    }

    pub fn is_owned(&self) -> bool {
        self.raw.is_owned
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
