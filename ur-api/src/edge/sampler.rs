use super::adapter::counted;
use super::args::{self, Releasing};
use super::outputs::{Out, Reply};
use crate::adapter::{Adapter, Sampler, Sampling};
use crate::sys::{SamplerDesc, SamplerHandle, SamplerInfo, SamplerNativeProperties};
use crate::{Answer, Error, Object, Result};

counted!(sampler_retain, sampler_release, A::Sampler);

pub(super) fn sampling_of(desc: &SamplerDesc, name: &str) -> Result<Sampling> {
    Ok(Sampling {
        normalized: desc.normalizedCoords.get(),
        addressing: args::known(desc.addressingMode, &format!("{name}->addressingMode"))?,
        filter: args::known(desc.filterMode, &format!("{name}->filterMode"))?,
    })
}

pub fn sampler_create<A: Adapter>(
    context: &Object<A::Context>,
    desc: &SamplerDesc,
    out: Out<SamplerHandle>,
) -> Result<()> {
    out.give(A::Sampler::create(context, sampling_of(desc, "pDesc")?)?)
}

pub fn sampler_get_info<A: Adapter>(
    sampler: &Object<A::Sampler>,
    query: SamplerInfo,
    reply: Reply,
) -> Result<()> {
    let answer: Answer = match query {
        SamplerInfo::REFERENCE_COUNT => sampler.reference_count().into(),
        SamplerInfo::CONTEXT => Some(sampler.context()).into(),
        SamplerInfo::NORMALIZED_COORDS => sampler.sampling()?.normalized.into(),
        SamplerInfo::ADDRESSING_MODE => sampler.sampling()?.addressing.into(),
        SamplerInfo::FILTER_MODE => sampler.sampling()?.filter.into(),
        _ => return Err(Error::unanswered()),
    };
    reply.send(query, &answer)
}

pub fn sampler_get_native_handle<A: Adapter>(
    sampler: &Object<A::Sampler>,
    out: Out<usize>,
) -> Result<()> {
    out.lend(sampler.native())
}

pub unsafe fn sampler_create_with_native_handle<A: Adapter>(
    native: usize,
    context: &Object<A::Context>,
    properties: Option<&SamplerNativeProperties>,
    out: Out<SamplerHandle>,
) -> Result<()> {
    let native = args::native(native, properties.map(|it| it.isNativeHandleOwned))?;
    // SAFETY: the ABI asks for a live sampler of the context.
    out.give(unsafe { A::Sampler::import(native, context) }?)
}
