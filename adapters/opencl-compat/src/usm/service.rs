//! The layer's own queues, kernels and slabs in a context. The context's allocations keep them alive.

use crate::driver::{Context, Counted, Device, Handle, Kernel, Owned, Program, Queue, Result, Svm};
use dashmap::DashMap;
use opencl_sys::CL_MEM_READ_WRITE;
use parking_lot::Mutex;
use std::collections::{BTreeMap, btree_map::Entry};
use std::sync::{Arc, LazyLock, Weak};

/// Any SVM allocation takes NVIDIA's driver 2 ms, so small blocks are cut from slabs of a card's page.
const SLAB: usize = 2 << 20;
const LARGEST_IN_SLAB: usize = 64 << 10;
const BLOCK_ALIGNMENT: usize = 512;

static SERVICES: LazyLock<DashMap<usize, Weak<Service>>> = LazyLock::new(DashMap::new);

pub struct Service {
    pub context: Owned<Context>,
    queues: Mutex<BTreeMap<usize, Owned<Queue>>>,
    program: Mutex<Option<Owned<Program>>>,
    /// Each device's newest slab, and how much of it is given out. A slab goes with its last block.
    slabs: Mutex<BTreeMap<usize, (Weak<Svm>, usize)>>,
}

impl Service {
    pub fn of(context: &Context) -> Result<Arc<Self>> {
        let mut known = SERVICES.entry(context.id()).or_default();
        if let Some(service) = known.upgrade() {
            return Ok(service);
        }
        let (queues, program, slabs) = Default::default();
        let service = Arc::new(Self { context: context.share()?, queues, program, slabs });
        *known = Arc::downgrade(&service);
        Ok(service)
    }

    /// A queue that never waits for the application's work.
    pub fn queue(&self, device: &Device) -> Result<Owned<Queue>> {
        match self.queues.lock().entry(device.id()) {
            Entry::Occupied(entry) => entry.get().share(),
            Entry::Vacant(entry) => entry.insert(Queue::new(&self.context, device)?).share(),
        }
    }

    /// The address of new memory, and the SVM that holds it. The pool above the layer reuses
    /// blocks, so a slab does not.
    pub fn device_memory(&self, device: &Device, size: usize) -> Result<(usize, Arc<Svm>)> {
        if size > LARGEST_IN_SLAB {
            return self.new_svm(device, size).map(|svm| (svm.address, svm));
        }
        let mut slabs = self.slabs.lock();
        let (newest, used) = slabs.entry(device.id()).or_default();
        let slab = match newest.upgrade().filter(|_| *used + size <= SLAB) {
            Some(slab) => slab,
            None => {
                let slab = self.new_svm(device, SLAB)?;
                (*newest, *used) = (Arc::downgrade(&slab), 0);
                slab
            }
        };
        let address = slab.address + *used;
        *used += size.next_multiple_of(BLOCK_ALIGNMENT);
        Ok((address, slab))
    }

    fn new_svm(&self, device: &Device, size: usize) -> Result<Arc<Svm>> {
        let svm = Svm::new(&self.context, CL_MEM_READ_WRITE, size)?;
        // In a context of several cards, only a command tells the driver which one is meant.
        if !device.is_cpu()? {
            svm.move_to(&*self.queue(device)?)?;
        }
        Ok(Arc::new(svm))
    }

    /// A kernel of `transfer.cl` for the caller alone.
    pub fn kernel(&self, name: &str) -> Result<Owned<Kernel>> {
        let mut kept = self.program.lock();
        let program = match kept.take() {
            Some(program) => program,
            None => {
                let program = Program::from_source(&self.context, include_str!("transfer.cl"))?;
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
