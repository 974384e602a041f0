//! What each pointer among a launch's arguments leads to, and so which bounds the kernel gets for it.

use super::memory::{Memory, NULL_PAGES};
use super::values::Value;
use crate::record::{Life, Record};
use crate::usm::{self, Allocation};
use rur_instrument::Root;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use ur_api::sys::UsmAllocInfo;

/// The process has device memory that is no USM allocation, such as virtual memory.
static HAS_FOREIGN_MEMORY: AtomicBool = AtomicBool::new(false);
/// A host task may allocate, and hand the pointer to a kernel that was launched before.
static HAS_HOST_TASKS: AtomicBool = AtomicBool::new(false);

pub fn note_foreign_memory() {
    HAS_FOREIGN_MEMORY.store(true, Relaxed);
}

pub fn note_host_task() {
    HAS_HOST_TASKS.store(true, Relaxed);
}

#[derive(Clone, Copy)]
pub enum Pointee {
    Usm(Allocation),
    Buffer {
        buffer: Life,
        size: usize,
    },
    Local(usize),
    /// Memory that the layer has not seen made. It is empty if the device cannot reach it.
    Other {
        start: usize,
        size: usize,
    },
}

fn has_native_code(context: &Record) -> bool {
    context.native.load(Relaxed) != 0 || context.is_shared.load(Relaxed)
}

impl Memory {
    /// Whether the table has all global memory that a kernel can reach, but for its arguments'.
    pub fn is_table_complete(&self) -> bool {
        !(self.reaches_host
            || has_native_code(self.context)
            || HAS_FOREIGN_MEMORY.load(Relaxed)
            || HAS_HOST_TASKS.load(Relaxed))
    }

    /// What `root` leads to, and the two words that tell the kernel. `None` if its argument is of
    /// a kind that hides its address.
    pub fn follow(&self, root: Root, values: &[Value]) -> Option<(Pointee, [u64; 2])> {
        let (Root::Global(index) | Root::Local(index) | Root::Member { parameter: index, .. }) =
            root;
        let address = match (root, values.get(index as usize)?) {
            (Root::Local(_), &Value::Local(size)) => {
                return Some((Pointee::Local(size), [0, size as u64]));
            }
            (Root::Global(_), &Value::Mem(Some(buffer), _)) => {
                let size = buffer.record.reach();
                return Some((Pointee::Buffer { buffer, size }, [0, size as u64]));
            }
            (Root::Global(_), Value::Mem(None, _)) => 0,
            (Root::Global(_), Value::Bytes(bytes)) if bytes.iter().all(|it| *it == 0) => 0,
            (Root::Global(_) | Root::Member { offset: 0, .. }, &Value::Pointer(address)) => address,
            (Root::Member { offset, .. }, Value::Bytes(bytes)) => {
                usize::from_ne_bytes(*bytes.get(offset as usize..)?.first_chunk()?)
            }
            _ => return None,
        };
        let pointee = self.pointee(address);
        let (start, size) = match pointee {
            Pointee::Usm(it) => (it.start, if it.freed.is_some() { 0 } else { it.size }),
            Pointee::Other { start, size } => (start, size),
            Pointee::Buffer { .. } | Pointee::Local(_) => return None,
        };
        let start = if let Root::Global(_) = root { address.wrapping_sub(start) } else { start };
        Some((pointee, [start as u64, size as u64]))
    }

    fn pointee(&self, address: usize) -> Pointee {
        if address < NULL_PAGES {
            return Pointee::Other { start: 0, size: 0 };
        }
        let context = self.context;
        let is_there = |it: &Allocation| {
            !has_native_code(context) || it.is_there(Some(context)) != Some(false)
        };
        let gap = match usm::around(address, context) {
            Ok(allocation) if is_there(&allocation) => return Pointee::Usm(allocation),
            Ok(_) => NULL_PAGES..usize::MAX,
            Err(gap) => gap.start.max(NULL_PAGES)..gap.end,
        };
        if self.reaches_host || HAS_FOREIGN_MEMORY.load(Relaxed) {
            return Pointee::Other { start: gap.start, size: gap.len() };
        }
        // Native code may have allocated it, and it may be the end of that.
        let native = [address, address - 1].into_iter().find_map(|it| {
            // SAFETY: the launch's queue keeps the context alive.
            let [start, size] = [UsmAllocInfo::BASE_PTR, UsmAllocInfo::SIZE]
                .map(|query| unsafe { usm::ask_about(context, it, query) });
            (size > 0).then_some(Pointee::Other { start, size })
        });
        native.unwrap_or(Pointee::Other { start: address, size: 0 })
    }
}
