//! The coarse-grained SVM that the application has made itself. A buffer command would take its
//! address for the host's shadow of it, which kernels never see.

use parking_lot::RwLock;
use std::collections::BTreeMap;

/// The context and the size of each, by first address.
static BLOCKS: RwLock<BTreeMap<usize, (usize, usize)>> = RwLock::new(BTreeMap::new());

pub fn note(context: usize, address: usize, size: usize) {
    BLOCKS.write().insert(address, (context, size));
}

pub fn forget(address: usize) {
    BLOCKS.write().remove(&address);
}

pub fn has(address: usize) -> bool {
    let blocks = BLOCKS.read();
    blocks.range(..=address).next_back().is_some_and(|(start, (_, size))| address - start < *size)
}

/// The bytes from `address` to the end of its block, if it is in one of that context.
pub fn rest(context: usize, address: usize) -> Option<usize> {
    let blocks = BLOCKS.read();
    let (start, &(owner, size)) = blocks.range(..=address).next_back()?;
    size.checked_sub(address - start).filter(|rest| *rest > 0 && owner == context)
}
