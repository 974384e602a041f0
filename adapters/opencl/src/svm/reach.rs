//! Indirect access. OpenCL has no flag for it, so a kernel gets the list of all allocations.

use super::Svm;
use crate::Context;
use crate::quirks::Quirk;
use opencl_sys::*;
use rur_adapter_common::lock;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use ur_api::Result;

/// The list that a driver's kernel has.
pub struct Reach {
    version: Option<u64>,
}

impl Reach {
    /// `None` if the context's kernels reach all memory without a list.
    pub fn new(context: &Context) -> Option<Self> {
        let svm = context.svm()?;
        if !context.spans_roots && context.devices[0].has(Quirk::SlowSvmLists) {
            return None;
        }
        svm.has_listed.store(true, Relaxed);
        Some(Self { version: None })
    }

    /// Call it before each launch, with the kernel locked.
    pub fn refresh(
        &mut self,
        context: &Context,
        give: impl FnOnce(&[usize]) -> Result<()>,
    ) -> Result<()> {
        let Some(svm) = context.svm() else { return Ok(()) };
        let version = Some(svm.version.load(Acquire));
        if version == self.version {
            return Ok(());
        }
        give(&svm.list(context)?).map(|()| self.version = version)
    }
}

impl Svm {
    /// Never empty: a driver may refuse that, as NVIDIA's does, and keep the old list.
    fn list(&self, context: &Context) -> Result<Vec<usize>> {
        let starts = || Vec::from_iter(lock(&self.starts).values().copied());
        if let Some(starts) = Some(starts()).filter(|it| !it.is_empty()) {
            return Ok(starts);
        }
        let mut anchor = lock(&self.anchor);
        if *anchor == 0 {
            *anchor = self.obtain(context, CL_MEM_READ_WRITE, 1, 0)?;
        }
        Ok(starts())
    }
}
