use crate::driver::{ClSampler, from_driver, to_driver};
use crate::{Context, OpenCl};
use opencl_sys::*;
use ur_api::adapter::{self, Native, Sampling};
use ur_api::sys::{SamplerAddressingMode as Addressing, SamplerFilterMode as Filter};
use ur_api::{Object, Ref, Result, ensure};

const ADDRESSING: [(Addressing, cl_addressing_mode); 5] = [
    (Addressing::NONE, CL_ADDRESS_NONE),
    (Addressing::CLAMP_TO_EDGE, CL_ADDRESS_CLAMP_TO_EDGE),
    (Addressing::CLAMP, CL_ADDRESS_CLAMP),
    (Addressing::REPEAT, CL_ADDRESS_REPEAT),
    (Addressing::MIRRORED_REPEAT, CL_ADDRESS_MIRRORED_REPEAT),
];

const FILTERS: [(Filter, cl_filter_mode); 2] =
    [(Filter::NEAREST, CL_FILTER_NEAREST), (Filter::LINEAR, CL_FILTER_LINEAR)];

pub struct Sampler {
    handle: ClSampler,
    context: Ref<Context>,
}

impl Sampler {
    pub fn raw(&self) -> cl_sampler {
        self.handle.raw()
    }
}

impl adapter::Sampler<OpenCl> for Sampler {
    fn create(context: &Object<Context>, sampling: Sampling) -> Result<Ref<Self>> {
        let addressing = to_driver(&ADDRESSING, sampling.addressing)?;
        let filter = to_driver(&FILTERS, sampling.filter)?;
        let mut has_images = false;
        for device in &context.devices {
            has_images |= device.ask::<bool>(CL_DEVICE_IMAGE_SUPPORT)?;
        }
        ensure!(has_images, UNSUPPORTED_FEATURE, "no device of the context has images");
        let handle = ClSampler::new(context.handle(), sampling.normalized, addressing, filter)?;
        Ok(Ref::new(Self { handle, context: context.share() }))
    }

    fn context(&self) -> &Object<Context> {
        &self.context
    }

    fn sampling(&self) -> Result<Sampling> {
        Ok(Sampling {
            normalized: self.handle.info(CL_SAMPLER_NORMALIZED_COORDS)?,
            addressing: from_driver(&ADDRESSING, self.handle.info(CL_SAMPLER_ADDRESSING_MODE)?)?,
            filter: from_driver(&FILTERS, self.handle.info(CL_SAMPLER_FILTER_MODE)?)?,
        })
    }

    fn native(&self) -> usize {
        self.raw() as usize
    }

    #[allow(unsafe_code)]
    unsafe fn import(native: Native, context: &Object<Context>) -> Result<Ref<Self>> {
        // SAFETY: the caller's promise.
        let handle = unsafe { ClSampler::import(native) }?;
        Ok(Ref::new(Self { handle, context: context.share() }))
    }
}
