//! The safe commands.
//!
//! Each blocks, but a driver may fail the wait, and then nothing tells when the command ends. So the
//! device never gets the address of a caller's slice. It gets that of a vector which rur owns, and
//! can leak.

use super::error::Result;
use super::handle::Owned;
use crate::{DeviceMemory, Queue};
use bytemuck::Pod;
use std::ptr::{null, null_mut};
use ur_api::ensure;

/// A slice is copied in parts of at most this size, which stay in the processor's cache.
const STAGING_BYTES: usize = 4 << 20;

fn items_per_part<T>() -> usize {
    (STAGING_BYTES / size_of::<T>().max(1)).max(1)
}

impl Queue {
    /// Copies `items` into `memory` from the index `start`, and blocks until that is done.
    pub fn write<T: Pod>(
        &self,
        memory: &mut DeviceMemory<T>,
        start: usize,
        items: &[T],
    ) -> Result<()> {
        let to = self.locate(memory, start, items.len())?;
        let mut staging = Vec::new();
        for (index, part) in items.chunks(items_per_part::<T>()).enumerate() {
            staging.clear();
            staging.extend_from_slice(part);
            let (to, from) = (to.wrapping_add(index * items_per_part::<T>()), staging.as_ptr());
            // SAFETY: `to` is borrowed exclusively, and `staging` is kept while the copy may run.
            staging =
                self.keep_until_ended(staging, unsafe { self.copy_items(to, from, part.len()) })?;
        }
        Ok(())
    }

    /// Fills `items` from `memory` at the index `start`, and blocks until that is done.
    pub fn read<T: Pod>(
        &self,
        memory: &DeviceMemory<T>,
        start: usize,
        items: &mut [T],
    ) -> Result<()> {
        let from = self.locate(memory, start, items.len())?;
        let mut staging = vec![T::zeroed(); items.len().min(items_per_part::<T>())];
        for (index, part) in items.chunks_mut(items_per_part::<T>()).enumerate() {
            let (to, from) =
                (staging.as_mut_ptr(), from.wrapping_add(index * items_per_part::<T>()));
            // SAFETY: `from` is borrowed, and `staging` is kept while the copy may run.
            staging =
                self.keep_until_ended(staging, unsafe { self.copy_items(to, from, part.len()) })?;
            part.copy_from_slice(&staging[..part.len()]);
        }
        Ok(())
    }

    /// Reads all of `memory`, and blocks until that is done.
    pub fn read_to_vec<T: Pod>(&self, memory: &DeviceMemory<T>) -> Result<Vec<T>> {
        let from = self.locate(memory, 0, memory.len())?;
        let mut items = vec![T::zeroed(); memory.len()];
        // SAFETY: `from` is borrowed, and `items` is kept while the copy may run.
        let copied = unsafe { self.copy_items(items.as_mut_ptr(), from, items.len()) };
        self.keep_until_ended(items, copied)
    }

    /// Copies `from` into `to`, which must be as long, and blocks until that is done.
    pub fn copy<T: Pod>(&self, to: &mut DeviceMemory<T>, from: &DeviceMemory<T>) -> Result<()> {
        let len = from.len();
        ensure!(to.len() == len, INVALID_SIZE, "cannot copy {len} items into {}", to.len());
        let (to, from) = (self.locate(to, 0, len)?, self.locate(from, 0, len)?);
        // SAFETY: both ranges are borrowed, and `to` exclusively. Only commands touch device memory,
        // and the runtime keeps it for those that outlast its free.
        self.keep_until_ended((), unsafe { self.copy_items(to, from, len) })
    }

    /// Sets every item of `memory` to `value`, and blocks until that is done.
    pub fn fill<T: Pod>(&self, memory: &mut DeviceMemory<T>, value: T) -> Result<()> {
        let to = self.locate(memory, 0, memory.len())?;
        let size = memory.len() * size_of::<T>();
        if size == 0 {
            return Ok(());
        }
        // Drivers fill fastest with one byte.
        let pattern = match bytemuck::bytes_of(&value) {
            bytes if bytes.iter().all(|byte| *byte == bytes[0]) => &bytes[..1],
            bytes => bytes,
        };
        let (queue, width, first) = (self.handle(), pattern.len(), pattern.as_ptr().cast());
        // SAFETY: as for `copy`; the call copies the pattern.
        self.keep_until_ended((), unsafe {
            Owned::create(|out| {
                call!(urEnqueueUSMFill(queue, to.cast(), width, first, size, 0, null(), out))
            })
            .and_then(|event| call!(urEventWait(1, &event.get())))
        })
    }

    /// The address of `len` items of `memory` from `start`, if this queue can reach them.
    fn locate<T: Pod>(&self, memory: &DeviceMemory<T>, start: usize, len: usize) -> Result<*mut T> {
        memory.allocation.check_reachable(self)?;
        let all = memory.len();
        let fits = start.checked_add(len).is_some_and(|end| end <= all);
        ensure!(fits, INVALID_SIZE, "{len} items from index {start} are outside memory of {all}");
        Ok(memory.device_ptr().wrapping_add(start))
    }

    /// # Safety
    /// Until the copy ends, which after an error may be later than the call, both ranges must be
    /// valid, and the host must not touch the items at `to` or write those at `from`.
    unsafe fn copy_items<T: Pod>(&self, to: *mut T, from: *const T, len: usize) -> Result<()> {
        let size = len * size_of::<T>();
        if size == 0 {
            return Ok(());
        }
        let (queue, blocking, to, from) = (self.handle(), true.into(), to.cast(), from.cast());
        // SAFETY: the caller's promise, and any bytes are valid items.
        unsafe { call!(urEnqueueUSMMemcpy(queue, blocking, to, from, size, 0, null(), null_mut())) }
    }

    /// Gives back the memory of a command that has succeeded. One that has failed may still be
    /// running, so its memory is leaked unless the queue can be finished.
    fn keep_until_ended<M>(&self, memory: M, outcome: Result<()>) -> Result<M> {
        let Err(error) = outcome else { return Ok(memory) };
        if self.finish().is_err() {
            std::mem::forget(memory);
        }
        Err(error)
    }
}
