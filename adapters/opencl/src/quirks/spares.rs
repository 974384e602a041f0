//! The remedy for [`Quirk::LostWorkers`]. No call tells when a worker has let go of a command, so an
//! out-of-order queue is not released: it serves the next queue that is made. It keeps its context
//! alive, which so serves the next context.

use super::Quirk;
use crate::Device;
use crate::driver::{ClContext, ClQueue, QueueProperties};
use opencl_sys::CL_CONTEXT_REFERENCE_COUNT;
use rur_adapter_common::lock;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use ur_api::{Object, Ref};

/// Some can serve nobody, such as those of a sub-device that is gone. So that a program cannot pile
/// them up, the oldest is released once this many others have ended after it.
pub const MOST_QUEUES: usize = 1024;
pub const MOST_CONTEXTS: usize = 256;

struct SpareQueue {
    queue: ClQueue,
    /// The driver does not keep a sub-device alive.
    device: Ref<Device>,
    properties: QueueProperties,
}

/// Those of one context, oldest first.
#[derive(Default)]
pub struct SpareQueues(Mutex<VecDeque<SpareQueue>>);

impl SpareQueues {
    /// For an out-of-order queue whose work has ended, and that the caller is about to release.
    pub fn keep(&self, queue: &ClQueue, device: &Object<Device>, properties: QueueProperties) {
        // A failure, such as a lack of memory, may pass.
        if device.has(Quirk::LostWorkers)
            && let Ok(queue) = queue.try_clone().or_else(|_| queue.try_clone())
        {
            push_within(
                &self.0,
                SpareQueue { queue, device: device.share(), properties },
                MOST_QUEUES,
            );
        }
    }

    pub fn take(&self, device: &Object<Device>, properties: QueueProperties) -> Option<ClQueue> {
        let fits = |it: &SpareQueue| it.device.is(device) && it.properties == properties;
        take_if(&self.0, fits).map(|spare| spare.queue)
    }
}

struct SpareContext {
    queues: Arc<SpareQueues>,
    context: ClContext,
    devices: Vec<Ref<Device>>,
}

static CONTEXTS: Mutex<VecDeque<SpareContext>> = Mutex::new(VecDeque::new());

pub fn keep_spare_context(context: &ClContext, devices: &[Ref<Device>], queues: &Arc<SpareQueues>) {
    if !lock(&queues.0).is_empty()
        && let Ok(context) = context.try_clone().or_else(|_| context.try_clone())
    {
        let spare = SpareContext { queues: queues.clone(), context, devices: devices.to_vec() };
        push_within(&CONTEXTS, spare, MOST_CONTEXTS);
    }
}

/// One of just these devices, which native code does not have.
pub fn take_spare_context(devices: &[Ref<Device>]) -> Option<(ClContext, Arc<SpareQueues>)> {
    let fits = |spare: &SpareContext| {
        spare.devices.iter().map(|it| it.raw()).eq(devices.iter().map(|it| it.raw()))
            && spare.context.info(CL_CONTEXT_REFERENCE_COUNT).is_ok_and(|count: u32| count == 1)
    };
    take_if(&CONTEXTS, fits).map(|spare| (spare.context, spare.queues))
}

/// What is left of an earlier use of a context that native code brings.
pub fn take_spare_queues(context: &ClContext) -> Arc<SpareQueues> {
    take_if(&CONTEXTS, |it| it.context.raw() == context.raw())
        .map(|it| it.queues)
        .unwrap_or_default()
}

fn push_within<T>(spares: &Mutex<VecDeque<T>>, spare: T, most: usize) {
    let mut spares = lock(spares);
    let oldest = (spares.len() == most).then(|| spares.pop_front());
    spares.push_back(spare);
    drop((spares, oldest));
}

fn take_if<T>(spares: &Mutex<VecDeque<T>>, fits: impl Fn(&T) -> bool) -> Option<T> {
    let mut spares = lock(spares);
    let position = spares.iter().rposition(fits)?;
    spares.remove(position)
}
