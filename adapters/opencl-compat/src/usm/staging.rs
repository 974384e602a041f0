//! Large copies between ordinary memory and a card, through pinned memory.
//!
//! The driver stages such a copy on one thread, at a sixth of the bus's speed. Here several threads
//! each move a chunk at a time. The copy's place in its queue is between two markers, of which the
//! second waits for a user event.

use super::{Allocation, Memory};
use crate::driver::{
    Buffer, Direction, Error, Event, HostRange, Owned, Queue, Result, UserEvent, require,
};
use crate::platform::Profile;
use crate::threads::{Job, POLL, must_give_up, spare_thread};
use opencl_sys::*;
use parking_lot::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Once};
use std::thread;

const CHUNK: usize = 4 << 20;
const SMALLEST: usize = 4 * CHUNK;
const MOST_WORKERS: usize = 8;
/// Each has a thread, and each pending user event slows NVIDIA's driver. It copies the others itself.
const MOST_PENDING: usize = 4;

#[derive(Default)]
pub struct Staging {
    /// One for each worker. A copy has them all while it runs.
    chunks: Mutex<Vec<Memory>>,
    pending: AtomicUsize,
}

/// A staged copy that has not ended.
pub struct StagedCopy {
    allocation: Arc<Allocation>,
    address: usize,
    host: HostRange,
    direction: Direction,
    thread: Sender<Job>,
}

fn go_on() -> Result {
    static WARNING: Once = Once::new();
    require(!must_give_up(), CL_OUT_OF_RESOURCES).inspect_err(|_| {
        WARNING.call_once(|| {
            crate::warn("a large copy is given up, since the program exits without waiting for it")
        })
    })
}

impl StagedCopy {
    /// `None` where the driver's own copy is better. `address` is in `allocation`, which is a buffer.
    pub fn new(
        queue: &Queue,
        (allocation, address): (&Arc<Allocation>, usize),
        host: HostRange,
        direction: Direction,
    ) -> Result<Option<Self>> {
        if host.len() < SMALLEST || Allocation::at(host.address()).is_some() {
            return Ok(None);
        }
        let profile =
            Profile::of_context(&allocation.service.context).ok_or(Error(CL_INVALID_CONTEXT))?;
        // NVIDIA's markers have no times. PoCL's wait for unrelated work, where NVIDIA's queues do anyway.
        let unordered = if profile.is_gpu { 0 } else { CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE };
        let unfit =
            queue.info(CL_QUEUE_PROPERTIES)?.number() & (CL_QUEUE_PROFILING_ENABLE | unordered);
        let pending = &allocation.service.staging.pending;
        let pays = profile.stages_copies && unfit == 0 && pending.load(Relaxed) < MOST_PENDING;
        let count = |pending| (pending < MOST_PENDING).then_some(pending + 1);
        let thread = pays.then(spare_thread).flatten();
        let thread = thread.filter(|_| pending.fetch_update(Relaxed, Relaxed, count).is_ok());
        Ok(thread.map(|thread| Self {
            allocation: allocation.clone(),
            address,
            host,
            direction,
            thread,
        }))
    }

    pub fn enqueue(self, queue: &Queue, after: &[Event]) -> Result<Owned<Event>> {
        let context = &self.allocation.service.context;
        let own_queue = self.allocation.service.queue(queue.device()?.first()?)?;
        let ready = queue.marker(after)?;
        queue.flush()?;
        let done = UserEvent::new(context)?;
        let end = queue.marker(std::slice::from_ref(done.event()))?;
        let thread = self.thread.clone();
        let run = move || {
            while ready.is_pending() && !must_give_up() {
                thread::sleep(POLL);
            }
            let outcome = go_on().and_then(|()| ready.wait()).and_then(|()| self.run(&own_queue));
            // Whoever sees the end may free the memory and release the context.
            drop((self, ready, own_queue));
            done.end(outcome)
        };
        thread.send(Box::new(run)).map_err(|_| Error(CL_OUT_OF_RESOURCES))?;
        Ok(end)
    }

    fn run(&self, queue: &Queue) -> Result {
        let service = &self.allocation.service;
        let (buffer, start) =
            self.allocation.buffer_at(self.address).ok_or(Error(CL_INVALID_VALUE))?;
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let workers = self.host.len().div_ceil(CHUNK).min(cores).min(MOST_WORKERS);
        let kind = Profile::of_context(&service.context).and_then(|it| it.usm);
        let (kind, device) = (kind.ok_or(Error(CL_INVALID_CONTEXT))?, queue.device()?);
        let mut chunks = service.staging.chunks.lock();
        while chunks.len() < workers
            && let Ok(chunk) = Memory::on_host(service, device.first()?, kind, CHUNK)
        {
            chunks.push(chunk);
        }
        let next = AtomicUsize::new(0);
        let work = |chunk| self.work(queue, (buffer, start), chunk, &next);
        match &mut chunks[..] {
            [] => buffer.transfer_now(queue, start, self.host, self.direction),
            [own, others @ ..] => thread::scope(|scope| {
                // Where no thread can be had, the others take its share.
                let start = |chunk| thread::Builder::new().spawn_scoped(scope, move || work(chunk));
                let threads = Vec::from_iter(others.iter_mut().take(workers - 1).flat_map(start));
                let outcomes = threads.into_iter().map(|it| it.join());
                let lost = Err(Error(CL_OUT_OF_RESOURCES));
                outcomes.map(|it| it.unwrap_or(lost)).fold(work(own), Result::and)
            }),
        }
    }

    /// Moves the parts that no other worker has taken.
    fn work(
        &self,
        queue: &Queue,
        (buffer, start): (&Buffer, usize),
        chunk: &mut Memory,
        next: &AtomicUsize,
    ) -> Result {
        let chunk = chunk.bytes().ok_or(Error(CL_INVALID_VALUE))?;
        while let at = next.fetch_add(CHUNK, Relaxed)
            && let Some(part) = self.host.part(at, CHUNK)
        {
            go_on()?;
            let staged = &mut chunk[..part.len()];
            match self.direction {
                Direction::ToDevice => {
                    part.copy_to(staged);
                    buffer.write(queue, start + at, staged)?;
                }
                Direction::ToHost => {
                    buffer.read(queue, start + at, staged)?;
                    part.copy_from(staged);
                }
            }
        }
        Ok(())
    }
}

impl Drop for StagedCopy {
    fn drop(&mut self) {
        self.allocation.service.staging.pending.fetch_sub(1, Relaxed);
    }
}
