use crate::driver::ZeSampler;
use crate::{Context, LevelZero};
use rur_adapter_common::exports::{Export, Exports};
use std::sync::OnceLock;
use ur_api::adapter::{self, Native, Sampling};
use ur_api::sys::{SamplerAddressingMode as Addressing, SamplerFilterMode as Filter};
use ur_api::{Error, Object, Ref, Result};
use ze_sys::*;

/// Level Zero cannot be asked for a sampler's modes.
static EXPORTED: Exports<Sampling> = Exports::empty();

pub struct Sampler {
    /// One for each home of the context; none for one without images.
    raws: Vec<Option<ZeSampler>>,
    context: Ref<Context>,
    sampling: Sampling,
    export: OnceLock<Export<Sampling>>,
    is_imported: bool,
}

pub fn describe(sampling: Sampling) -> ze_sampler_desc_t {
    ze_sampler_desc_t {
        addressMode: match sampling.addressing {
            Addressing::CLAMP_TO_EDGE => ZE_SAMPLER_ADDRESS_MODE_CLAMP,
            Addressing::CLAMP => ZE_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER,
            Addressing::REPEAT => ZE_SAMPLER_ADDRESS_MODE_REPEAT,
            Addressing::MIRRORED_REPEAT => ZE_SAMPLER_ADDRESS_MODE_MIRROR,
            _ => ZE_SAMPLER_ADDRESS_MODE_NONE,
        },
        filterMode: match sampling.filter {
            Filter::LINEAR => ZE_SAMPLER_FILTER_MODE_LINEAR,
            _ => ZE_SAMPLER_FILTER_MODE_NEAREST,
        },
        isNormalized: sampling.normalized.into(),
        ..Default::default()
    }
}

impl Sampler {
    fn new(
        raws: Vec<Option<ZeSampler>>,
        context: &Object<Context>,
        sampling: Sampling,
        is_imported: bool,
    ) -> Ref<Self> {
        let (context, export) = (context.share(), OnceLock::new());
        Ref::new(Self { raws, context, sampling, export, is_imported })
    }

    pub fn handle(&self, home: usize) -> Result<usize> {
        let raw = self.raws.get(home).and_then(Option::as_ref);
        raw.map(ZeSampler::native)
            .ok_or(Error::unsupported("the sampler does not exist on this device"))
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        self.export.take();
        self.context.retire(std::mem::take(&mut self.raws));
    }
}

impl adapter::Sampler<LevelZero> for Sampler {
    fn create(context: &Object<Context>, sampling: Sampling) -> Result<Ref<Self>> {
        let desc = describe(sampling);
        let mut raws = Vec::new();
        for device in &context.homes {
            let create = || ZeSampler::new(context.raw(), device.raw, desc);
            raws.push(device.has_images()?.then(create).transpose()?);
        }
        if raws.iter().all(Option::is_none) {
            return Err(Error::unsupported("no device of the context has images"));
        }
        Ok(Self::new(raws, context, sampling, false))
    }

    fn context(&self) -> &Object<Context> {
        &self.context
    }

    fn sampling(&self) -> Result<Sampling> {
        Ok(self.sampling)
    }

    fn native(&self) -> usize {
        let handle = self.raws.iter().flatten().next().map_or(0, ZeSampler::native);
        if !self.is_imported {
            self.export.get_or_init(|| EXPORTED.note(handle, self.sampling));
        }
        handle
    }

    #[allow(unsafe_code)]
    unsafe fn import(native: Native, context: &Object<Context>) -> Result<Ref<Self>> {
        let unknown = "Level Zero does not tell the modes of a sampler that rur has not made";
        let sampling = EXPORTED.find(native.handle).ok_or(Error::unsupported(unknown))?;
        // SAFETY: the caller's promise.
        let raws = vec![Some(unsafe { ZeSampler::import(context.raw(), native) })];
        Ok(Self::new(raws, context, sampling, true))
    }
}
