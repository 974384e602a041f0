//! The safe commands. Each blocks, so no borrow ends while the device still has the address.

use super::error::Result;
use super::handle::Owned;
use crate::{DeviceMemory, Queue};
use bytemuck::Pod;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use ur_api::ensure;

impl Queue {
    /// Copies `items` into `memory` from the index `start`, and blocks until that is done.
    pub fn write<T: Pod>(
        &self,
        memory: &mut DeviceMemory<T>,
        start: usize,
        items: &[T],
    ) -> Result<()> {
        let to = self.locate(memory, start, items.len())?;
        // SAFETY: both ranges are borrowed, and `to` exclusively.
        unsafe { self.copy_bytes(to, items.as_ptr().cast(), size_of_val(items)) }
    }

    /// Fills `items` from `memory` at the index `start`, and blocks until that is done.
    pub fn read<T: Pod>(
        &self,
        memory: &DeviceMemory<T>,
        start: usize,
        items: &mut [T],
    ) -> Result<()> {
        let from = self.locate(memory, start, items.len())?;
        // SAFETY: both ranges are borrowed, `items` exclusively, and any bytes are valid there.
        unsafe { self.copy_bytes(items.as_mut_ptr().cast(), from, size_of_val(items)) }
    }

    /// Reads all of `memory`, and blocks until that is done.
    pub fn read_to_vec<T: Pod>(&self, memory: &DeviceMemory<T>) -> Result<Vec<T>> {
        let mut items = vec![T::zeroed(); memory.len()];
        self.read(memory, 0, &mut items).map(|()| items)
    }

    /// Copies `from` into `to`, which must be as long, and blocks until that is done.
    pub fn copy<T: Pod>(&self, to: &mut DeviceMemory<T>, from: &DeviceMemory<T>) -> Result<()> {
        let len = from.len();
        ensure!(to.len() == len, INVALID_SIZE, "cannot copy {len} items into {}", to.len());
        let (to, from) = (self.locate(to, 0, len)?, self.locate(from, 0, len)?);
        // SAFETY: both ranges are borrowed, and `to` exclusively.
        unsafe { self.copy_bytes(to, from, len * size_of::<T>()) }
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
        // SAFETY: the range is borrowed exclusively until the command has ended.
        self.settle(unsafe {
            Owned::create(|out| {
                call!(urEnqueueUSMFill(queue, to, width, first, size, 0, null(), out))
            })
            .and_then(|event| call!(urEventWait(1, &event.get())))
        })
    }

    /// The address of `len` items of `memory` from `start`, if this queue can reach them.
    fn locate<T: Pod>(
        &self,
        memory: &DeviceMemory<T>,
        start: usize,
        len: usize,
    ) -> Result<*mut c_void> {
        memory.allocation.check_reachable(self)?;
        let all = memory.len();
        let fits = start.checked_add(len).is_some_and(|end| end <= all);
        ensure!(fits, INVALID_SIZE, "{len} items from index {start} are outside memory of {all}");
        Ok(memory.device_ptr().wrapping_add(start).cast())
    }

    /// # Safety
    /// During the call, nothing else may touch the bytes at `to`, or write those at `from`.
    unsafe fn copy_bytes(&self, to: *mut c_void, from: *const c_void, size: usize) -> Result<()> {
        if size == 0 {
            return Ok(());
        }
        let (queue, blocking) = (self.handle(), true.into());
        // SAFETY: the caller's promise.
        self.settle(unsafe {
            call!(urEnqueueUSMMemcpy(queue, blocking, to, from, size, 0, null(), null_mut()))
        })
    }

    /// If it was the wait that failed, the command may still be running. A queue that cannot finish
    /// either has lost its device, which then touches nothing.
    fn settle(&self, outcome: Result<()>) -> Result<()> {
        outcome.inspect_err(|_| drop(self.finish()))
    }
}
