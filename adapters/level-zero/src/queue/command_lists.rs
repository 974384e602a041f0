//! Which list a queue's work takes, and what it must wait for there.
//!
//! An in-order queue has one list on a compute engine, and one on a copy engine; work that changes
//! lists waits for the other. An out-of-order queue spreads independent work over several.
//!
//! Copies of 64 KiB or more to or from the host take the copy engine, if there is one and the GPU
//! is not integrated.

use super::chain::Signals;
use crate::command_list::{CommandList, ListKind};
use crate::signal::Signal;
use crate::{Context, Device};
use std::sync::Arc;
use ur_api::Result;

/// The compute lists of an out-of-order queue. The copy list comes after them.
const COMPUTE_LISTS: usize = 4;
const COPY_LIST: usize = COMPUTE_LISTS;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Compute,
    Copy,
    /// After all earlier work.
    Join,
}

pub struct CommandLists {
    /// The first is always there, and the others come with their first work.
    lists: [Option<Arc<CommandList>>; COMPUTE_LISTS + 1],
    kind: ListKind,
    in_order: bool,
    /// Native code has the first list, and must find all work there.
    is_shared: bool,
    chosen: usize,
    /// The list that is behind all earlier work of an in-order queue. A failure leaves none.
    current: Option<usize>,
    /// The latest barrier of an out-of-order queue.
    gate: Option<Arc<Signal>>,
}

impl CommandLists {
    pub fn new(first: Arc<CommandList>, in_order: bool) -> Self {
        let (kind, is_shared) = (first.kind, first.is_shared());
        let mut lists = <[_; COMPUTE_LISTS + 1]>::default();
        lists[0] = Some(first);
        Self { lists, kind, in_order, is_shared, chosen: 0, current: Some(0), gate: None }
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<CommandList>> {
        self.lists.iter().flatten()
    }

    /// The list for the next work. It adds to `after` what the queue's order demands.
    #[inline]
    pub fn choose(
        &mut self,
        context: &Context,
        device: &Device,
        route: Route,
        after: &mut Signals,
    ) -> Result<&CommandList> {
        let copy_engines = (route == Route::Copy)
            .then(|| device.properties.copy_engines_for(self.in_order))
            .flatten();
        let index = match route {
            _ if self.is_shared => 0,
            _ if copy_engines.is_some() => COPY_LIST,
            _ if self.in_order => 0,
            Route::Join => 0,
            _ => self.least_in_the_way(after),
        };
        if route == Route::Join || (self.in_order && Some(index) != self.current) {
            for (_, list) in self.lists.iter().enumerate().filter(|(other, _)| *other != index) {
                after.extend(list.as_ref().map(|list| list.end()).transpose()?.flatten());
            }
        }
        (self.chosen, self.current) = (index, None);
        self.gate.take_if(|gate| gate.is_known_set());
        after.extend(self.gate.clone());
        let kind = match copy_engines {
            Some(engines) => ListKind { ordinal: engines.ordinal, index: 0, ..self.kind },
            None => self.kind,
        };
        Ok(match &mut self.lists[index] {
            Some(list) => list,
            vacant => vacant.insert(context.command_list(kind)?),
        })
    }

    /// Notes that the list which was chosen last has taken its work, and with it the queue's order.
    #[inline]
    pub fn note_taken(&mut self) {
        self.current = Some(self.chosen);
    }

    /// Work follows what it depends on. Other work takes an idle list, or else the next in turn.
    fn least_in_the_way(&self, after: &[Arc<Signal>]) -> usize {
        let find = |is_fit: &dyn Fn(&CommandList) -> bool| {
            self.lists[..COMPUTE_LISTS].iter().position(|list| list.as_deref().is_some_and(is_fit))
        };
        find(&|list| after.iter().any(|signal| list.has_signalled(signal)))
            .or_else(|| find(&CommandList::is_known_idle))
            .unwrap_or((self.chosen + 1) % COMPUTE_LISTS)
    }

    pub fn needs_gate(&self) -> bool {
        !self.in_order && !self.is_shared
    }

    pub fn set_gate(&mut self, barrier: Option<Arc<Signal>>) {
        self.gate = barrier;
    }

    /// Gives the first list to native code. All earlier work must have been joined there.
    pub fn share(&mut self) -> Result<usize> {
        let handle = self.all().next().expect("a queue has its first list").share()?;
        self.is_shared = true;
        Ok(handle)
    }

    pub fn is_shared(&self) -> bool {
        self.is_shared
    }
}
