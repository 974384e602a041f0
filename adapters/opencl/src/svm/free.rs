//! `clSVMFree` waits for nothing, so rur finds out when the queues have passed an allocation.

use super::Svm;
use crate::Context;
use crate::driver::{ClContext, ClEvent, api};
use opencl_sys::{CL_COMPLETE, cl_context};
use rur_adapter_common::callbacks::Deferred;
use rur_adapter_common::lock;
use rur_adapter_common::patience::{patiently, persistently};
use rur_adapter_common::pool::{Pool, Source, not_a_start};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use ur_api::Result;
use ur_api::adapter::Native;

/// The bytes of the frees that are left to the callback thread, by the longest wait that their work
/// has outlasted. Work may be waiting for the thread that frees, and one wait in vain shows that.
#[derive(Default)]
pub struct Backlog([AtomicUsize; 3]);

#[derive(Clone, Copy)]
enum Wait {
    None,
    Short,
    Long,
}

impl Backlog {
    /// The bytes whose work has outlasted at least this wait.
    fn after(&self, wait: Wait) -> usize {
        self.0[wait as usize..].iter().map(|bytes| bytes.load(Acquire)).sum()
    }

    /// Waits for markers as long as is still of use, and says which wait that was.
    fn wait(&self, pool: &Pool, markers: &mut Vec<ClEvent>) -> Wait {
        if self.after(Wait::Long) == 0 && self.after(Wait::None) > pool.room_for_late_frees() {
            persistently(pool.is_exposed(), || have_ended(markers));
            Wait::Long
        } else if self.after(Wait::Short) == 0 {
            patiently(|| have_ended(markers));
            Wait::Short
        } else {
            Wait::None
        }
    }
}

/// Frees an allocation when the last marker lets go of it.
struct LateFree {
    context: ClContext,
    given: Range<usize>,
    backlog: Arc<Backlog>,
    outlasted: Wait,
}

impl Drop for LateFree {
    fn drop(&mut self) {
        // SAFETY: the work that could use it has ended.
        unsafe { free(self.context.raw(), self.given.start) };
        self.backlog.0[self.outlasted as usize].fetch_sub(self.given.len(), AcqRel);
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
        let Some(given) = family.remove(context, address) else {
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
        let backlog = family.backlog.clone();
        let outlasted =
            if is_in_use { backlog.wait(&context.pool, &mut markers) } else { Wait::None };
        if have_ended(&mut markers) {
            // SAFETY: it is the driver's allocation, and the queues have passed it.
            unsafe { free(context.raw(), given.start) };
            return Ok(());
        }
        // SAFETY: the context is live.
        let context =
            unsafe { ClContext::import(Native { handle: context.raw() as _, owned: false }) }?;
        backlog.0[outlasted as usize].fetch_add(given.len(), AcqRel);
        let late = Arc::new(LateFree { context, given, backlog, outlasted });
        for marker in &markers {
            let share = late.clone();
            let handed_on = Deferred::new(Box::new(move || drop(share))).and_then(|deferred| {
                marker.notify(CL_COMPLETE, deferred, Deferred::run).map_err(|(error, _)| error)
            });
            if let Err(error) = handed_on.or_else(|_| marker.wait()) {
                // Nothing tells when the driver is done with it, so nobody should wait for that.
                late.backlog.0[outlasted as usize].fetch_sub(late.given.len(), AcqRel);
                std::mem::forget(late);
                return Err(error);
            }
        }
        Ok(())
    }

    /// Waits for the frees that are still to come, and says whether there were any.
    pub fn settle(&self, context: &Context) -> bool {
        let are_done = || self.family.backlog.after(Wait::None) == 0;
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
