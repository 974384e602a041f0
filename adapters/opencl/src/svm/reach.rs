//! Indirect access. OpenCL has no flag for it, so a kernel gets the list of all allocations.

use super::Svm;
use crate::quirks::Quirk;
use crate::{Context, Kernel};
use opencl_sys::*;
use rur_adapter_common::lock;
use ur_api::object::WeakRef;
use ur_api::{Result, addresses};

/// The list that a driver's kernel has.
pub struct Reach {
    version: Option<u64>,
}

impl Reach {
    /// `None` if the context's kernels reach all memory without a list.
    pub fn new(context: &Context, kernel: WeakRef<Kernel>) -> Option<Self> {
        let svm = context.svm.as_ref()?;
        if !context.spans_roots && context.devices[0].has(Quirk::SlowSvmLists) {
            return None;
        }
        svm.family.add_listing(kernel);
        // The next launch finds that addresses have changed, and so comes to `refresh`.
        addresses::changed();
        Some(Self { version: None })
    }

    /// Call it before a launch whenever [`addresses`] have changed, with the kernel locked.
    #[cold]
    pub fn refresh(
        &mut self,
        context: &Context,
        give: impl FnOnce(&[usize]) -> Result<()>,
    ) -> Result<()> {
        let Some(svm) = &context.svm else { return Ok(()) };
        let version = Some(svm.family.version());
        if version == self.version {
            return Ok(());
        }
        let given = svm.list(context).and_then(|list| give(&list));
        // After a failure the next launch must come here again.
        given.map(|()| self.version = version).inspect_err(|_| addresses::changed())
    }
}

impl Svm {
    /// Never empty: a driver may refuse that, as NVIDIA's does, and keep the old list.
    fn list(&self, context: &Context) -> Result<Vec<usize>> {
        let starts = self.family.starts();
        if !starts.is_empty() {
            return Ok(starts);
        }
        let mut anchor = lock(&self.anchor);
        if *anchor == 0 {
            *anchor = self.obtain(context, CL_MEM_READ_WRITE, 1, 0)?;
        }
        Ok(self.family.starts())
    }
}
