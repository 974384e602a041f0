//! What the pool knows of an address.
//!
//! Once native code has the context, it may free an allocation of rur's. So each query and each
//! free then checks with the driver first. To native code, the driver gives the rounded size of a
//! block.

use super::Pool;
use super::index::Block;
use super::request::{ONCE, kind_of};
use crate::lock;
use std::sync::atomic::Ordering::Relaxed;
use ur_api::sys::{UsmAllocInfo, UsmType};
use ur_api::{Answer, Error, Object, Result, ensure};

/// An allocation as the application asked for it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Allocation {
    pub kind: UsmType,
    pub base: usize,
    pub size: usize,
    /// The handles, or zero.
    pub device: usize,
    pub pool: usize,
}

impl Allocation {
    /// What the queries say of memory that is no allocation.
    pub const NONE: Self = Self { kind: UsmType::UNKNOWN, base: 0, size: 0, device: 0, pool: 0 };

    /// # Safety
    /// `D` must be the type of the requests' devices, and they must live for `'a`.
    pub unsafe fn owner<'a, D>(&self) -> Option<&'a Object<D>> {
        // SAFETY: the caller's promise; it is zero or the address of a request's device.
        unsafe { (self.device as *const Object<D>).as_ref() }
    }

    #[inline]
    pub fn answer(&self, query: UsmAllocInfo) -> Result<Answer> {
        Ok(match query {
            UsmAllocInfo::TYPE => self.kind.into(),
            UsmAllocInfo::BASE_PTR => self.base.into(),
            UsmAllocInfo::SIZE => self.size.into(),
            UsmAllocInfo::DEVICE => self.device.into(),
            UsmAllocInfo::POOL => self.pool.into(),
            _ => return Err(Error::unanswered()),
        })
    }
}

impl Pool {
    /// The allocation around `address`, which is [`Allocation::NONE`] in memory that the pool has
    /// and the application has not. With `None`, only the driver knows.
    #[inline]
    pub fn find(&self, address: usize) -> Option<Allocation> {
        let read = |_, block: &Block| {
            let (base, key) = (block.base(), block.key());
            match block.lent_size().filter(|size| address.wrapping_sub(base) < *size) {
                Some(size) => Allocation {
                    kind: kind_of(key.traits),
                    base,
                    size,
                    device: key.device,
                    pool: key.pool,
                },
                None => Allocation::NONE,
            }
        };
        let found = self.locate(address, read);
        found.or_else(|| self.is_in_slab(address).then_some(Allocation::NONE))
    }

    /// An address that a free takes for the same as this one: the start of its block, if it has one.
    #[inline]
    pub fn block_start(&self, address: usize) -> usize {
        self.index.find(address, |_, block| block.bytes().start).unwrap_or(address)
    }

    /// The kind of the allocation around `address`. With `None`, it takes [`Self::find`] to tell.
    #[inline]
    pub fn kind_at(&self, address: usize, may_free_natively: impl Fn() -> bool) -> Option<UsmType> {
        if self.tracker.is_exposed() && may_free_natively() {
            return None;
        }
        self.index.find(address, |_, block| {
            let size = block.lent_size().filter(|size| address.wrapping_sub(block.base()) < *size);
            size.map_or(UsmType::UNKNOWN, |_| kind_of(block.traits()))
        })
    }

    #[inline]
    pub(super) fn locate<'a, T>(
        &'a self,
        address: usize,
        read: impl Fn(u32, &'a Block) -> T,
    ) -> Option<T> {
        if self.tracker.is_exposed() {
            self.forget_if_freed(address);
        }
        self.index.find(address, read)
    }

    /// Native code may have freed an allocation of ours, and made another in its place.
    #[inline(never)]
    fn forget_if_freed(&self, address: usize) {
        let whole = |_, block: &Block| {
            (block.lent_size().is_some() && block.slab() == 0).then(|| (block.base(), block.key()))
        };
        while let Some((base, key)) = self.index.find(address, whole).flatten()
            && matches!(self.driver().still_has(base, kind_of(key.traits), key.capacity), Ok(false))
            && self.forget(base)
        {}
    }

    /// Drops the record of the allocation around `address`, without freeing it.
    pub(super) fn forget(&self, address: usize) -> bool {
        let found = self.index.find(address, |id, block| (id, block, block.base(), block.slab()));
        let taken = found.filter(|(_, block, base, slab)| *slab == 0 && block.take_back(*base));
        taken.inspect(|(_, block, ..)| self.leave_order(block));
        taken.map(|(id, ..)| self.leave(id)).is_some()
    }

    pub(super) fn is_in_slab(&self, address: usize) -> bool {
        self.has_slabs.load(Relaxed) && lock(&self.slabs).cover(address)
    }

    /// Leaves an allocation to a new owner, who frees it through the driver.
    pub fn disown(&self, address: usize) -> Result<()> {
        ensure!(
            !self.is_in_slab(address),
            INVALID_VALUE,
            "{address:#x} is memory of a USM pool, which cannot be given away"
        );
        self.forget(address);
        Ok(())
    }

    /// For an allocation that has got a property which the next one must not inherit.
    pub fn keep_from_reuse(&self, address: usize) {
        let lent = self.index.find(address, |_, block| block.lent_size().map(|_| block));
        lent.flatten().inspect(|block| block.add_traits(ONCE));
    }
}
