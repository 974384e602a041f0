//! Which lane a queue's work takes, and what it must wait for there.
//!
//! An in-order queue has one lane on a compute engine, and one on a copy engine; work that changes
//! lanes waits for the other. An out-of-order queue spreads independent work over several.

use super::chain::Signals;
use crate::lane::{Lane, LaneKind};
use crate::signal::Signal;
use crate::{Context, Device};
use std::sync::Arc;
use ur_api::Result;
use ze_sys::ze_command_list_handle_t;

/// The compute lanes of an out-of-order queue. The copy lane comes after them.
const COMPUTE_LANES: usize = 4;
const COPY_LANE: usize = COMPUTE_LANES;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Compute,
    Copy,
    /// After all earlier work.
    Join,
}

pub struct Lanes {
    /// The first is always there, and the others come with their first work.
    lanes: [Option<Arc<Lane>>; COMPUTE_LANES + 1],
    kind: LaneKind,
    in_order: bool,
    /// Native code has the first lane, and must find all work there.
    is_shared: bool,
    chosen: usize,
    /// The lane that is behind all earlier work of an in-order queue. A failure leaves none.
    current: Option<usize>,
    /// The latest barrier of an out-of-order queue.
    gate: Option<Arc<Signal>>,
}

impl Lanes {
    pub fn new(first: Arc<Lane>, in_order: bool) -> Self {
        let (kind, is_shared) = (first.kind, first.is_shared());
        let mut lanes = <[_; COMPUTE_LANES + 1]>::default();
        lanes[0] = Some(first);
        Self { lanes, kind, in_order, is_shared, chosen: 0, current: Some(0), gate: None }
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Lane>> {
        self.lanes.iter().flatten()
    }

    /// The lane for the next work. It adds to `after` what the queue's order demands.
    #[inline]
    pub fn choose(
        &mut self,
        context: &Context,
        device: &Device,
        route: Route,
        after: &mut Signals,
    ) -> Result<&Lane> {
        let copy_engines = device.properties.copy_engines.filter(|_| route == Route::Copy);
        let index = match route {
            _ if self.is_shared => 0,
            _ if copy_engines.is_some() => COPY_LANE,
            _ if self.in_order => 0,
            Route::Join => 0,
            _ => self.least_in_the_way(after),
        };
        if route == Route::Join || (self.in_order && Some(index) != self.current) {
            for (_, lane) in self.lanes.iter().enumerate().filter(|(other, _)| *other != index) {
                after.extend(lane.as_ref().map(|lane| lane.end()).transpose()?.flatten());
            }
        }
        (self.chosen, self.current) = (index, None);
        self.gate.take_if(|gate| gate.is_known_set());
        after.extend(self.gate.clone());
        let kind = match copy_engines {
            Some(engines) => LaneKind { ordinal: engines.ordinal, index: 0, ..self.kind },
            None => self.kind,
        };
        Ok(match &mut self.lanes[index] {
            Some(lane) => lane,
            vacant => vacant.insert(context.lane(kind)?),
        })
    }

    /// Notes that the lane which was chosen last has taken its work, and with it the queue's order.
    #[inline]
    pub fn note_taken(&mut self) {
        self.current = Some(self.chosen);
    }

    /// Work follows what it depends on. Other work takes an idle lane, or else the next in turn.
    fn least_in_the_way(&self, after: &[Arc<Signal>]) -> usize {
        let find = |is_fit: &dyn Fn(&Lane) -> bool| {
            self.lanes[..COMPUTE_LANES].iter().position(|lane| lane.as_deref().is_some_and(is_fit))
        };
        find(&|lane| after.iter().any(|signal| lane.has_signalled(signal)))
            .or_else(|| find(&Lane::is_known_idle))
            .unwrap_or((self.chosen + 1) % COMPUTE_LANES)
    }

    pub fn needs_gate(&self) -> bool {
        !self.in_order && !self.is_shared
    }

    pub fn set_gate(&mut self, barrier: Option<Arc<Signal>>) {
        self.gate = barrier;
    }

    /// Gives the first lane to native code. All earlier work must have been joined there.
    pub fn share(&mut self) -> Result<ze_command_list_handle_t> {
        let list = self.all().next().expect("a queue has its first lane").share()?;
        self.is_shared = true;
        Ok(list)
    }

    pub fn is_shared(&self) -> bool {
        self.is_shared
    }
}
