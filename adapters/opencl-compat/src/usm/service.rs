//! The layer's own queues, kernels and staging memory in a context. The context's allocations and
//! queues keep them alive.

use super::staging::Staging;
use crate::driver::{Context, Counted, Device, Handle, Kernel, Owned, Program, Queue, Result};
use dashmap::DashMap;
use parking_lot::Mutex;
use std::collections::{BTreeMap, btree_map::Entry};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock, Weak};

static SERVICES: LazyLock<DashMap<usize, Weak<Service>>> = LazyLock::new(DashMap::new);

pub struct Service {
    pub(super) staging: Staging,
    pub context: Owned<Context>,
    pub is_lost: AtomicBool,
    queues: Mutex<BTreeMap<usize, Owned<Queue>>>,
    program: Mutex<Option<Owned<Program>>>,
}

impl Service {
    pub fn of(context: &Context) -> Result<Arc<Self>> {
        let mut known = SERVICES.entry(context.id()).or_default();
        if let Some(service) = known.upgrade() {
            return Ok(service);
        }
        let (staging, is_lost, queues, program) = Default::default();
        let service =
            Arc::new(Self { staging, context: context.share()?, is_lost, queues, program });
        *known = Arc::downgrade(&service);
        Ok(service)
    }

    pub fn all() -> Vec<Arc<Self>> {
        SERVICES.iter().filter_map(|known| known.upgrade()).collect()
    }

    /// A queue that never waits for the application's work.
    pub fn queue(&self, device: &Device) -> Result<Owned<Queue>> {
        match self.queues.lock().entry(device.id()) {
            Entry::Occupied(entry) => entry.get().share(),
            Entry::Vacant(entry) => entry.insert(Queue::new(&self.context, device)?).share(),
        }
    }

    /// A kernel of `service.cl` for the caller alone.
    pub fn kernel(&self, name: &str) -> Result<Owned<Kernel>> {
        let mut kept = self.program.lock();
        let program = match kept.take() {
            Some(program) => program,
            None => {
                let program = Program::from_source(&self.context, include_str!("service.cl"))?;
                program.build("")?;
                program
            }
        };
        kept.insert(program).kernel(name)
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        SERVICES.remove_if(&self.context.id(), |_, known| known.strong_count() == 0);
    }
}
