//! `clSVMFree` waits for nothing, so rur finds out when the queues have passed an allocation.

use super::Svm;
use crate::Context;
use crate::driver::{ClContext, ClEvent, api};
use opencl_sys::{CL_COMPLETE, cl_context};
use rur_adapter_common::callbacks::Deferred;
use rur_adapter_common::lock;
use rur_adapter_common::patience::patiently;
use rur_adapter_common::pool::{Source, not_a_start};
use std::sync::Arc;
use ur_api::Result;
use ur_api::adapter::Native;

/// Frees an allocation when the last marker lets go of it.
struct LateFree {
    context: ClContext,
    start: usize,
    _counted_in: [Option<Arc<()>>; 2],
}

impl Drop for LateFree {
    fn drop(&mut self) {
        // SAFETY: the work that could use it has ended.
        unsafe { free(self.context.raw(), self.start) };
    }
}

/// # Safety
/// `start` must be from `clSVMAlloc` in that context, and no work may use it any more.
unsafe fn free(context: cl_context, start: usize) {
    // SAFETY: the caller's promise.
    api().clSVMFree.inspect(|free| unsafe { free(context, start as _) });
}

/// Drops the markers that have ended, and says whether that was all.
fn have_ended(markers: &mut Vec<ClEvent>) -> bool {
    markers.retain(|marker| !marker.status().is_ok_and(|status| status <= CL_COMPLETE));
    markers.is_empty()
}

impl Svm {
    /// Fails unless another context over the same native one has an allocation that starts there.
    pub fn check_foreign(&self, context: &Context, address: usize) -> Result<()> {
        let is_start = self.find_foreign(context, address).base == address;
        is_start.then_some(()).ok_or_else(|| not_a_start(address))
    }

    /// # Safety
    /// As for [`rur_adapter_common::pool::Source::give_back`].
    pub unsafe fn give_back(
        &self,
        context: &Context,
        address: usize,
        is_in_use: bool,
    ) -> Result<()> {
        let family = &self.family;
        let Some(start) = family.remove(context, address) else {
            let (owner, _) =
                family.owner_of(context, address).ok_or_else(|| not_a_start(address))?;
            // SAFETY: the caller's promise.
            return unsafe { owner.pool.free(&**owner, address) };
        };
        // A driver may look at a launch's list as late as the launch runs.
        family.let_launches_pass();
        let mut markers = Vec::new();
        if is_in_use || family.has_listed() {
            let others = family.others(context);
            for member in others.iter().map(|other| &***other).chain([context]) {
                member.watches.mark_all(member.pool.is_exposed(), &mut markers)?;
            }
        }
        // Work may be waiting for this very thread, and one wait in vain is enough to show that.
        let waits = is_in_use && Arc::strong_count(&family.stalled_frees) == 1;
        if have_ended(&mut markers) || waits && patiently(|| have_ended(&mut markers)) {
            // SAFETY: it is the driver's allocation, and the queues have passed it.
            unsafe { free(context.raw(), start) };
            return Ok(());
        }
        // SAFETY: the context is live.
        let context =
            unsafe { ClContext::import(Native { handle: context.raw() as _, owned: false }) }?;
        let counted_in =
            [Some(family.late_frees.clone()), waits.then(|| family.stalled_frees.clone())];
        let late = Arc::new(LateFree { context, start, _counted_in: counted_in });
        for marker in &markers {
            let share = late.clone();
            let handed_on = Deferred::new(Box::new(move || drop(share))).and_then(|deferred| {
                marker.notify(CL_COMPLETE, deferred, Deferred::run).map_err(|(error, _)| error)
            });
            if let Err(error) = handed_on.or_else(|_| marker.wait()) {
                // Nothing tells when the driver is done with it.
                std::mem::forget(late);
                return Err(error);
            }
        }
        Ok(())
    }

    /// Waits for the frees that are still to come, and says whether there were any.
    pub fn settle(&self, context: &Context) -> bool {
        let are_done = || Arc::strong_count(&self.family.late_frees) == 1;
        !are_done() && context.wait_for_work() && patiently(are_done)
    }

    /// At the context's end.
    pub fn close(&self, context: &Context) {
        let anchor = std::mem::take(&mut *lock(&self.anchor));
        if anchor != 0 {
            // SAFETY: only lists name it.
            let _ = unsafe { self.give_back(context, anchor, false) };
        }
    }
}
