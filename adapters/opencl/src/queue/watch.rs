//! Finds out how far a context's queues have come when the application has not waited for them.
//!
//! OpenCL has no such query, so a busy queue gets a marker. Submissions never come here.

use super::marker_on;
use crate::driver::{ClEvent, api};
use opencl_sys::{CL_COMPLETE, cl_command_queue};
use rur_adapter_common::lock;
use rur_adapter_common::patience::{patiently, persistently};
use rur_adapter_common::progress::{Gauge, Gauges, Mark};
use std::sync::{Arc, Mutex};
use ur_api::Result;
use ur_api::adapter::Native;

struct Watch {
    /// The `cl_command_queue`, until it is released.
    queue: Option<usize>,
    gauge: Arc<Gauge>,
    /// A marker, and the latest command before it.
    probe: Option<(ClEvent, u64)>,
}

impl Watch {
    fn look(&mut self) {
        if let Some((marker, number)) = &self.probe {
            match marker.status() {
                Ok(CL_COMPLETE) => self.gauge.reach(*number),
                Ok(failure) if failure < 0 => {}
                _ if self.gauge.covers(*number) => {}
                _ => return,
            }
        }
        self.mark();
    }

    fn mark(&mut self) {
        let number = self.gauge.latest();
        let queue = self.queue.filter(|_| !self.gauge.covers(number));
        self.probe = queue.and_then(|it| Some((marker_on(it as cl_command_queue).ok()?, number)));
    }
}

#[derive(Default)]
pub struct Watches {
    all: Mutex<Vec<Watch>>,
    /// Where the queues stood when a wait last gave up.
    stalled: Mutex<Vec<Mark>>,
}

impl Watches {
    /// The gauge of a new queue, which must be [removed](Self::remove) before its release.
    pub fn add(&self, queue: cl_command_queue, gauges: &Gauges) -> Arc<Gauge> {
        let mut all = lock(&self.all);
        look_at(&mut all, |watch| watch.queue.is_none());
        let watch = Watch { queue: Some(queue as usize), gauge: gauges.lease(), probe: None };
        all.push_mut(watch).gauge.clone()
    }

    /// Leaves a marker behind work that outlives its queue.
    pub fn remove(&self, queue: cl_command_queue, gauge: &Arc<Gauge>) {
        let mut all = lock(&self.all);
        let Some(at) = all.iter().position(|it| Arc::ptr_eq(&it.gauge, gauge)) else { return };
        let watch = &mut all[at];
        watch.mark();
        watch.queue = None;
        if watch.probe.is_none() {
            all.swap_remove(at);
            drop(all);
            // SAFETY: the queue is still live.
            if !gauge.is_idle() && unsafe { call!(api(), clFinish(queue)) }.is_ok() {
                gauge.reach(gauge.latest());
            }
        }
    }

    pub fn look(&self) {
        look_at(&mut lock(&self.all), |_| true);
    }

    /// Waits for the work queued so far, unless that has outlasted one wait already. Says whether it
    /// has ended.
    pub fn wait(&self, gauges: &Gauges) -> bool {
        let marks: Vec<_> = gauges.marks().collect();
        let is_over = || {
            gauges.have_passed(&marks) || {
                self.look();
                gauges.have_passed(&marks) || !gauges.have_passed(&lock(&self.stalled))
            }
        };
        if !patiently(is_over) {
            *lock(&self.stalled) = marks;
            return false;
        }
        gauges.have_passed(&marks)
    }

    /// Waits for the work queued so far, and is false if that has given up. A failure ends the wait.
    pub fn drain(&self, is_exposed: bool) -> bool {
        let mut markers = Vec::new();
        let _ = self.mark_all(false, &mut markers);
        let is_running = |marker: &ClEvent| marker.status().is_ok_and(|it| it > CL_COMPLETE);
        let has_ended = persistently(is_exposed, || !markers.iter().any(is_running));
        if has_ended {
            lock(&self.stalled).clear();
        }
        has_ended
    }

    /// Adds events that end after all work so far. `is_exposed` says that gauges may miss some.
    pub fn mark_all(&self, is_exposed: bool, markers: &mut Vec<ClEvent>) -> Result<()> {
        for watch in lock(&self.all).iter().filter(|it| is_exposed || !it.gauge.is_idle()) {
            let marker = match (watch.queue, &watch.probe) {
                // A failure may pass, and without the marker the memory is lost.
                (Some(queue), _) => marker_on(queue as _).or_else(|_| marker_on(queue as _)),
                // SAFETY: the watch keeps the event alive.
                (None, Some((probe, _))) => unsafe {
                    ClEvent::import(Native { handle: probe.raw() as usize, owned: false })
                },
                (None, None) => continue,
            };
            markers.push(marker?);
        }
        Ok(())
    }
}

fn look_at(watches: &mut Vec<Watch>, is_wanted: impl Fn(&Watch) -> bool) {
    watches.iter_mut().filter(|watch| is_wanted(watch)).for_each(Watch::look);
    watches.retain(|watch| watch.queue.is_some() || watch.probe.is_some());
}
