//! The addresses that a context has reserved, and what is mapped to them.
//!
//! Any queued work may reach a mapping through a pointer, but an unmap cannot wait for all of it: that
//! may be the caller's own host task. So the memory stays until the work has ended, or until the
//! addresses are mapped again. That mapping calls [`let_work_end`] first.

use crate::sync::{Tracker, timeout};
use crate::{host_tasks, leaked, lock};
use std::ops::Range;
use std::sync::{Arc, Mutex};
use ur_api::sys::Backend;
use ur_api::{Result, ensure, error};

/// Each change checks the range, has the caller's function do the work, and then records it.
pub struct AddressSpace<T> {
    reserved: Vec<Range<usize>>,
    mapped: Vec<(Range<usize>, T)>,
    /// Unmaps that the driver may not have got yet.
    lingering: Vec<(Range<usize>, Arc<Step>)>,
}

type Call = Box<dyn FnOnce() -> Result<()> + Send>;

/// A call of the driver that happens once, for whoever needs it first.
struct Step(Mutex<Option<Call>>);

impl Step {
    fn new(call: impl FnOnce() -> Result<()> + Send + 'static) -> Arc<Self> {
        Arc::new(Self(Mutex::new(Some(Box::new(call)))))
    }

    /// Under the lock, so that it has happened when any call returns.
    fn run(&self) -> Result<()> {
        let mut call = lock(&self.0);
        call.take().map_or(Ok(()), |call| call())
    }
}

struct RunOnDrop(Arc<Step>);

impl Drop for RunOnDrop {
    fn drop(&mut self) {
        self.0.run().unwrap_or_else(|error| leaked(Backend::UNKNOWN, error));
    }
}

impl<T> Default for AddressSpace<T> {
    fn default() -> Self {
        Self { reserved: Vec::new(), mapped: Vec::new(), lingering: Vec::new() }
    }
}

fn overlap(one: &Range<usize>, other: &Range<usize>) -> bool {
    one.start < other.end && other.start < one.end
}

pub fn is_inside(part: &Range<usize>, whole: &Range<usize>) -> bool {
    whole.start <= part.start && part.end <= whole.end
}

/// Waits for all work so far, up to [`timeout::for_memory`], before a change that cannot be
/// deferred. A host task is a part of that work, so it does not wait.
pub fn let_work_end(tracker: &Tracker) {
    if !host_tasks::is_calling()
        && let Some(epoch) = tracker.stamp()
    {
        timeout::poll_for(|| timeout::for_memory(tracker.is_exposed()), || tracker.poll() > epoch);
    }
}

impl<T: Send + 'static> AddressSpace<T> {
    pub fn reservations(&self) -> &[Range<usize>] {
        &self.reserved
    }

    pub fn mapping_at(&self, address: usize) -> Option<&(Range<usize>, T)> {
        self.mapped.iter().find(|(it, _)| it.contains(&address))
    }

    /// For a free of USM.
    pub fn check_is_not_reserved(&self, address: usize) -> Result<()> {
        let is_reserved = self.reserved.iter().any(|it| it.contains(&address));
        ensure!(!is_reserved, INVALID_MEM_OBJECT, "{address:#x} is virtual memory, and no USM");
        Ok(())
    }

    pub fn check_mapped(&self, range: &Range<usize>) -> Result<()> {
        let shared =
            |it: &Range<usize>| it.end.min(range.end).saturating_sub(it.start.max(range.start));
        let bytes: usize = self.mapped.iter().map(|(it, _)| shared(it)).sum();
        ensure!(bytes == range.len(), INVALID_VALUE, "only {bytes} bytes of {range:x?} are mapped");
        Ok(())
    }

    pub fn note_reserved(&mut self, range: Range<usize>) {
        self.reserved.push(range);
    }

    pub fn unreserve(
        &mut self,
        range: &Range<usize>,
        tracker: &Arc<Tracker>,
        free: impl FnOnce() -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let is_whole = self.reserved.contains(range);
        ensure!(is_whole, INVALID_VALUE, "{range:x?} is no whole reservation of this context");
        ensure!(!self.is_any_mapped(range), INVALID_OPERATION, "{range:x?} is still mapped");
        let unmaps = self.lingering_in(range);
        if unmaps.is_empty() {
            free()?;
        } else {
            let both = move || unmaps.iter().try_for_each(|it| it.run()).and_then(|()| free());
            tracker.defer(RunOnDrop(Step::new(both)));
        }
        self.reserved.retain(|it| it != range);
        Ok(())
    }

    fn lingering_in(&mut self, range: &Range<usize>) -> Vec<Arc<Step>> {
        self.lingering.retain(|(_, unmap)| lock(&unmap.0).is_some());
        self.lingering.iter().filter(|it| overlap(&it.0, range)).map(|it| it.1.clone()).collect()
    }

    /// Whether a mapping of `range` would take memory from queued work. The caller then waits for
    /// that work with no lock held, since its host tasks may need this space.
    pub fn has_lingering(&mut self, range: &Range<usize>) -> bool {
        !self.lingering_in(range).is_empty()
    }

    /// Gives the driver the unmaps in `range` that are waiting for queued work.
    pub fn finish_unmaps(&mut self, range: &Range<usize>) -> Result<()> {
        self.lingering_in(range).iter().try_for_each(|unmap| unmap.run())
    }

    pub fn map(&mut self, range: &Range<usize>, map: impl FnOnce() -> Result<T>) -> Result<()> {
        let mut reached = range.start;
        // A mapping may span reservations that touch.
        while reached < range.end {
            let around = self.reserved.iter().find(|it| it.contains(&reached));
            let outside = || error!(INVALID_VALUE, "{reached:#x} is not reserved in this context");
            reached = around.ok_or_else(outside)?.end;
        }
        let is_vacant = !self.is_any_mapped(range);
        ensure!(is_vacant, INVALID_OPERATION, "a part of {range:x?} is mapped already");
        self.finish_unmaps(range)?;
        map().map(|kept| self.mapped.push((range.clone(), kept)))
    }

    /// Calls `unmap` for each mapping, now or when the queued work has ended. The range must
    /// consist of whole ones.
    pub fn unmap(
        &mut self,
        range: &Range<usize>,
        tracker: &Arc<Tracker>,
        unmap: impl Fn(&Range<usize>) -> Result<()> + Clone + Send + 'static,
    ) -> Result<()> {
        self.check_mapped(range)?;
        let is_cut = |it: &Range<usize>| overlap(it, range) && !is_inside(it, range);
        if let Some((cut, _)) = self.mapped.iter().find(|it| is_cut(&it.0)) {
            return Err(error!(INVALID_VALUE, "{range:x?} cuts the mapping {cut:x?}"));
        }
        while let Some(index) = self.mapped.iter().position(|it| is_inside(&it.0, range)) {
            if tracker.is_idle() {
                unmap(&self.mapped[index].0)?;
                self.mapped.swap_remove(index);
                continue;
            }
            let ((mapping, kept), unmap) = (self.mapped.swap_remove(index), unmap.clone());
            let own = mapping.clone();
            let step = Step::new(move || unmap(&own).map(|()| drop(kept)));
            self.lingering.push((mapping, step.clone()));
            tracker.defer(RunOnDrop(step));
        }
        Ok(())
    }

    fn is_any_mapped(&self, range: &Range<usize>) -> bool {
        self.mapped.iter().any(|(it, _)| overlap(it, range))
    }
}
