//! Calls on a sampler.

use super::{ClContext, ClSampler, api};
use opencl_sys::*;
use ur_api::Result;

impl ClSampler {
    pub fn new(
        context: &ClContext,
        normalized: bool,
        addressing: cl_addressing_mode,
        filter: cl_filter_mode,
    ) -> Result<Self> {
        let (context, normalized) = (context.raw(), normalized.into());
        // SAFETY: the context is live; the result is ours.
        unsafe {
            let made = create!(api(), clCreateSampler(context, normalized, addressing, filter))?;
            Ok(Self::adopt(made))
        }
    }
}
