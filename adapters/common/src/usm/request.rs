//! Which blocks can serve a request.
//!
//! A block serves again only for the same kind, device, flags, alignment and rounded size. Rounding
//! adds less than an eighth, or 64 bytes. A block is never used again if it is over half the pool's
//! limit, if it is shared memory with an initial placement, or on Level Zero if it has had advice.

use super::index::Key;
use ur_api::adapter::{Adapter, PoolRules, UsmRequest};
use ur_api::sys::{UsmDeviceMemFlags, UsmType};

/// The trait of a block that serves one allocation only.
pub(super) const ONCE: u32 = 1 << 31;

/// The trait of a block that a pool has borrowed for allocations in queue order.
pub(super) const ORDERED: u32 = 1 << 30;

/// The smallest block, and the step between small ones.
pub(super) const GRAIN: usize = 64;

/// What the pool needs to know of an allocation.
#[derive(Clone, Copy)]
pub struct Want {
    pub(super) size: usize,
    pub(super) align: usize,
    pub(super) device: usize,
    pub(super) traits: u32,
    /// The handle of the application's pool, and its rules.
    pub(super) pool: Option<(usize, PoolRules)>,
}

impl<A: Adapter> From<&UsmRequest<'_, A>> for Want {
    #[inline]
    fn from(request: &UsmRequest<A>) -> Self {
        // Only new memory can have a first place.
        let is_placed = request.kind == UsmType::SHARED
            && (request.device_flags.contains(UsmDeviceMemFlags::INITIAL_PLACEMENT)
                || !request.host_flags.is_empty());
        Self {
            size: request.size,
            align: request.align as usize,
            device: request.device.map_or(0, |device| device.as_ptr() as usize),
            traits: request.kind.0
                | request.device_flags.bits() << 8
                | request.align.trailing_zeros() << 16
                | if is_placed { ONCE } else { 0 },
            pool: request.pool.map(|pool| (pool.as_ptr() as usize, pool.rules)),
        }
    }
}

impl Want {
    /// The key of a block that can be used again, if allocations up to `largest` get such.
    #[inline]
    pub(super) fn reusable(&self, largest: usize) -> Option<Key> {
        let largest = self.pool.map_or(largest, |(_, rules)| rules.largest_kept.min(largest));
        (self.size <= largest && self.traits & ONCE == 0).then(|| Key {
            capacity: size_class(self.size),
            traits: self.traits,
            ..self.exact()
        })
    }

    /// The key of a block for this allocation alone.
    #[inline]
    pub(super) fn exact(&self) -> Key {
        let pool = self.pool.map_or(0, |(handle, _)| handle);
        Key { capacity: self.size, device: self.device, pool, traits: self.traits | ONCE }
    }
}

#[inline]
pub(super) fn kind_of(traits: u32) -> UsmType {
    UsmType(traits & 0xff)
}

/// There are eight classes from one power of two to the next.
#[inline]
pub(super) fn size_class(size: usize) -> usize {
    let spare_bits = (1 << (size | (8 * GRAIN)).ilog2() >> 3) - 1;
    (size + spare_bits) & !spare_bits
}

#[cfg(test)]
proptest::proptest! {
    #[test]
    fn a_class_wastes_less_than_an_eighth_or_a_grain(bits in 0..62usize, fraction: usize) {
        let size = 1usize << bits | fraction & ((1 << bits) - 1);
        let class = size_class(size);
        assert!(class >= size && class - size < (size / 8).max(GRAIN));
        assert_eq!((size_class(class), size_class(1 << bits)), (class, GRAIN.max(1 << bits)));
    }
}
