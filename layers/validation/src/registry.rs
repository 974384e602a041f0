//! Finds a handle's record from its address alone, without a lock and without following it.
//!
//! The index is a tree over the address, like a page table. Threads allocate from different parts
//! of the heap, so they write to different parts of the tree. Nothing is ever removed: its size
//! follows the span of heap that objects have occupied, and not their number.

use crate::record::Record;
use crate::sync::Link;
use std::alloc::{Layout, alloc_zeroed, handle_alloc_error};
use std::sync::Mutex;
use ur_api::lock;

/// No object is smaller than 32 bytes, with its header and its counts.
const GRANULE_BITS: u32 = 5;
const LEAF_BITS: u32 = 10;
const NODE_BITS: u32 = 15;
const ROOT_BITS: u32 = 47 - NODE_BITS - LEAF_BITS - GRANULE_BITS;

type Leaf = [Link<Record>; 1 << LEAF_BITS];
type Node = [Link<Leaf>; 1 << NODE_BITS];

static ROOT: [Link<Node>; 1 << ROOT_BITS] = [const { Link::none() }; 1 << ROOT_BITS];
/// Its lock is also the one for growing the tree.
static ALL: Mutex<Vec<&'static Record>> = Mutex::new(Vec::new());

#[inline(always)]
fn path(address: usize) -> [usize; 3] {
    let granule = address >> GRANULE_BITS;
    let leaf = granule >> LEAF_BITS;
    [leaf >> NODE_BITS, leaf % (1 << NODE_BITS), granule % (1 << LEAF_BITS)]
}

#[inline(always)]
fn nearest(address: usize) -> Option<&'static Record> {
    let [node, leaf, slot] = path(address);
    ROOT.get(node)?.get()?[leaf].get()?[slot].get()
}

/// The record of the latest object at `address`.
#[inline(always)]
pub fn find(address: usize) -> Option<&'static Record> {
    nearest(address).filter(|record| record.address() == address)
}

/// The record to use for an object at `address`. It may still describe an earlier one.
#[inline(always)]
pub fn place(address: usize) -> &'static Record {
    nearest(address).unwrap_or_else(|| grow(address))
}

#[cold]
fn grow(address: usize) -> &'static Record {
    fn fill<T>(link: &Link<T>, make: impl FnOnce() -> &'static T) -> &'static T {
        let target = link.get().unwrap_or_else(make);
        link.set(Some(target));
        target
    }
    let [node, leaf, slot] = path(address);
    let mut all = lock(&ALL);
    fill(&fill(&fill(&ROOT[node], links)[leaf], links)[slot], || {
        let record = Box::leak(Box::default());
        all.push(record);
        record
    })
}

/// Zeroed by the allocator, so that the unused pages of a node take no memory.
fn links<T, const N: usize>() -> &'static [Link<T>; N] {
    let layout = Layout::new::<[Link<T>; N]>();
    // SAFETY: the layout is not empty, zeros are valid links, and the memory is never freed.
    let links = unsafe { alloc_zeroed(layout).cast::<[Link<T>; N]>().as_ref() };
    links.unwrap_or_else(|| handle_alloc_error(layout))
}

pub fn all() -> Vec<&'static Record> {
    lock(&ALL).clone()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_very_address_is_found_and_any_address_may_be_asked_for() {
        let address = 0x7fff_ffff_ffd0;
        place(address).address.store(address, std::sync::atomic::Ordering::Relaxed);
        assert!(find(address).is_some());
        for other in [0, 1, address - 8, address + 32, address | 1 << 47, usize::MAX] {
            assert!(find(other).is_none(), "{other:#x}");
        }
    }
}
