use crate::driver::ZeSampler;
use crate::{Context, LevelZero};
use ur_api::adapter::{self, Native, Sampling};
use ur_api::sys::{SamplerAddressingMode as Addressing, SamplerFilterMode as Filter};
use ur_api::{Error, Object, Ref, Result};
use ze_sys::*;

pub struct Sampler {
    /// One for each home of the context; none for one without images.
    raws: Vec<Option<ZeSampler>>,
    context: Ref<Context>,
    /// Level Zero cannot be asked for that of a native sampler.
    sampling: Option<Sampling>,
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
    pub fn handle(&self, home: usize) -> Result<usize> {
        let raw = self.raws.get(home).and_then(Option::as_ref);
        raw.map(ZeSampler::native)
            .ok_or(Error::unsupported("the sampler does not exist on this device"))
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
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
        Ok(Ref::new(Self { raws, context: context.share(), sampling: Some(sampling) }))
    }

    fn context(&self) -> &Object<Context> {
        &self.context
    }

    fn sampling(&self) -> Result<Sampling> {
        self.sampling.ok_or_else(Error::unanswered)
    }

    fn native(&self) -> usize {
        self.raws.iter().flatten().next().map_or(0, ZeSampler::native)
    }

    #[allow(unsafe_code)]
    unsafe fn import(native: Native, context: &Object<Context>) -> Result<Ref<Self>> {
        // SAFETY: the caller's promise.
        let raws = vec![Some(unsafe { ZeSampler::import(context.raw(), native) })];
        Ok(Ref::new(Self { raws, context: context.share(), sampling: None }))
    }
}
