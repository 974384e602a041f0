//! The queues that native code can add work to: those that it has made, and those that it shares
//! with rur. A marker on each of them is the fence of the context's native timeline.

use crate::Device;
use crate::driver::{ClEvent, ClQueue, QueueProperties};
use crate::quirks::{SpareQueues, status_of};
use opencl_sys::*;
use rur_adapter_common::lock;
use rur_adapter_common::sync::{DriverQueue, Fence, Status, timeout};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use ur_api::{Ref, Result};

struct Watched {
    /// Nobody else has the queue any more, and this is behind all its work.
    last_marker: Option<Arc<ClEvent>>,
    queue: ClQueue,
    device: Ref<Device>,
}

impl Watched {
    fn is_abandoned(&self) -> bool {
        self.queue.info(CL_QUEUE_REFERENCE_COUNT).is_ok_and(|count: u32| count == 1)
    }

    fn marker(&mut self) -> Result<Arc<ClEvent>> {
        if let Some(last) = self.last_marker.as_ref().filter(|it| status_of(it) != Status::Failed) {
            return Ok(last.clone());
        }
        let (is_last, marker) = (self.is_abandoned(), Arc::new(self.queue.marker()?));
        self.last_marker = is_last.then(|| marker.clone());
        Ok(marker)
    }

    fn has_ended(&self) -> bool {
        self.last_marker.as_ref().is_some_and(|marker| status_of(marker) == Status::Complete)
    }
}

pub struct NativeQueues {
    /// By the queue's address.
    all: Mutex<HashMap<usize, Watched>>,
    spares: Arc<SpareQueues>,
}

impl NativeQueues {
    pub fn new(spares: Arc<SpareQueues>) -> Self {
        Self { all: Mutex::default(), spares }
    }

    /// Takes a reference of its own, until that is the last one and the queue's work has ended.
    pub fn watch(&self, queue: &ClQueue) -> Result<()> {
        // Only kernels add work to a queue on the device, and they end after it.
        let is_on_device = queue.info::<u64>(CL_QUEUE_PROPERTIES)? & CL_QUEUE_ON_DEVICE != 0;
        let mut all = lock(&self.all);
        if is_on_device || all.contains_key(&queue.raw().addr()) {
            return Ok(());
        }
        // A program that makes queues and never frees memory must not pile them up.
        if all.len() == all.capacity() {
            all.values_mut().filter(|it| it.is_abandoned()).for_each(|it| _ = it.marker());
            self.release(&mut all, Watched::has_ended);
            let count = all.len();
            all.reserve(count);
        }
        let (device, queue) = (Device::of_queue(queue)?, queue.try_clone()?);
        all.insert(queue.raw().addr(), Watched { last_marker: None, queue, device });
        Ok(())
    }

    /// A new reference to the queue at `address`, if that is watched.
    pub fn find(&self, address: usize) -> Result<Option<ClQueue>> {
        lock(&self.all).get(&address).map(|watched| watched.queue.try_clone()).transpose()
    }

    fn release(&self, all: &mut HashMap<usize, Watched>, goes: impl Fn(&Watched) -> bool) {
        for (_, watched) in all.extract_if(|_, watched| goes(watched)) {
            let bits = watched.queue.info(CL_QUEUE_PROPERTIES).unwrap_or(0u64);
            if bits & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0 && watched.is_abandoned() {
                self.spares.keep(
                    &watched.queue,
                    &watched.device,
                    QueueProperties { bits, priority: None },
                );
            }
        }
    }

    /// At the context's end.
    pub fn release_all(&self) {
        self.release(&mut lock(&self.all), |_| true);
    }
}

impl DriverQueue for NativeQueues {
    fn marker(&self) -> Result<Arc<dyn Fence>> {
        let mut all = lock(&self.all);
        self.release(&mut all, Watched::has_ended);
        Ok(Arc::new(Markers(all.values_mut().map(Watched::marker).collect::<Result<_>>()?)))
    }
}

struct Markers(Vec<Arc<ClEvent>>);

impl Fence for Markers {
    /// A marker fails with one command of its queue, while others may go on.
    fn poll(&self) -> Status {
        match self.0.iter().map(|marker| status_of(marker)).find(|it| *it != Status::Complete) {
            Some(Status::Failed) => Status::Unknown,
            unfinished => unfinished.unwrap_or(Status::Complete),
        }
    }

    fn wait(&self) -> Result<()> {
        timeout::poll_for(|| Duration::MAX, || self.poll() != Status::Pending);
        Ok(())
    }
}
