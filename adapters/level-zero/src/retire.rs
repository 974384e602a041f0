//! Keeps what queued work may still use.
//!
//! Commands do not note what they use, so a launch pays nothing for this. Instead a release notes
//! where each busy list of the context stands, and the object goes once all have passed there.

use crate::Context;
use crate::command_list::CommandList;
use crate::driver::{is_closing, is_lost};
use crate::family::busy;
use crate::signal::Signal;
use rur_adapter_common::lock;
use rur_adapter_common::patience::persistently;
use std::collections::{HashSet, VecDeque};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex};
use ur_api::Result;

#[derive(Default)]
pub struct Retired {
    state: Mutex<State>,
    has_any: AtomicBool,
}

#[derive(Default)]
struct State {
    /// Oldest first. What an earlier one waits for, a later one does too, unless it has ended.
    waiting: VecDeque<Remains>,
    /// Allocations among them that the application has freed.
    freed: HashSet<usize>,
}

struct Remains {
    until: Vec<Arc<Signal>>,
    freed: Option<usize>,
    _object: Box<dyn Send>,
}

impl Retired {
    /// Whether the application has freed the allocation at `base`, and the driver not yet.
    #[inline]
    pub fn has_freed(&self, base: usize) -> bool {
        self.has_any() && lock(&self.state).freed.contains(&base)
    }

    #[inline]
    pub fn has_any(&self) -> bool {
        self.has_any.load(Acquire)
    }

    /// Destroys what no work uses any more.
    #[inline]
    pub fn collect(&self) {
        if !self.has_any() {
            return;
        }
        let mut state = lock(&self.state);
        while let Some(remains) =
            state.waiting.pop_front_if(|it| it.until.iter().all(|end| end.is_over()))
        {
            remains.freed.inspect(|base| _ = state.freed.remove(base));
        }
        self.has_any.store(!state.waiting.is_empty(), Release);
    }
}

fn ends(lists: &[Arc<CommandList>]) -> Result<Vec<Arc<Signal>>> {
    lists.iter().filter_map(|list| list.end().transpose()).collect()
}

impl Context {
    /// The end of all work that is queued in this context.
    pub fn horizon(&self) -> Result<Vec<Arc<Signal>>> {
        ends(&busy(&self.lists))
    }

    /// The end of all work that may use what was made in this context.
    fn horizon_of_family(&self) -> Result<Vec<Arc<Signal>>> {
        ends(&self.family.busy_lists())
    }

    /// Waits for all work that is queued in this context's family.
    pub fn drain(&self) -> Result<()> {
        let waited =
            self.horizon_of_family().and_then(|ends| ends.iter().try_for_each(|end| end.wait()));
        self.retired.collect();
        waited
    }

    /// Like [`Self::drain`], for a caller who has not asked to wait. It is false if it has given up.
    pub fn drain_for_memory(&self) -> bool {
        let ends = self.horizon_of_family().unwrap_or_default();
        let are_over = || ends.iter().all(|end| end.is_set().unwrap_or(true));
        let has_ended = persistently(self.pool.is_exposed(), are_over);
        self.retired.collect();
        has_ended
    }

    /// Drops `object`, which must hold no UR object but devices, once the work queued so far has ended.
    pub fn retire(&self, object: impl Send + 'static) {
        self.retire_allocation(object, None);
    }

    /// `freed` is the address by which the application knew the object.
    pub fn retire_allocation(&self, object: impl Send + 'static, freed: Option<usize>) {
        if is_closing() {
            return;
        }
        // A failure to mark a list, such as a lack of memory, may pass.
        match self.horizon_of_family().or_else(|_| self.horizon_of_family()) {
            Ok(until) if until.is_empty() && !self.retired.has_any() => drop(object),
            Ok(until) => {
                let mut state = lock(&self.retired.state);
                state.freed.extend(freed);
                state.waiting.push_back(Remains { until, freed, _object: Box::new(object) });
                self.retired.has_any.store(true, Release);
                drop(state);
                self.retired.collect();
            }
            Err(error) if is_lost(&error) && !self.spans_cards => drop(object),
            // Nothing tells when the work is done with it, so it stays as long as the context.
            Err(_) => lock(&self.stranded).push(Box::new(object)),
        }
    }
}
