//! What each pool has reserved and given out in queue order, and what the application sets of it.

use super::Books;
use crate::lock;
use crate::usm::Pool;
use ur_api::sys::UsmPoolInfo;
use ur_api::{Result, ensure, error};

#[derive(Clone, Copy, Default)]
pub struct Level {
    pub now: usize,
    high: usize,
}

impl Level {
    pub fn add(&mut self, bytes: usize) {
        self.now += bytes;
        self.high = self.high.max(self.now);
    }

    pub fn subtract(&mut self, bytes: usize) {
        self.now = self.now.saturating_sub(bytes);
    }
}

#[derive(Clone, Copy, Default)]
pub struct Account {
    pub is_zeroed: bool,
    threshold: usize,
    /// Zero for none.
    maximum: usize,
    /// The capacity of its blocks.
    pub reserved: Level,
    /// What its live allocations have asked for.
    pub used: Level,
    /// What allocations that are under way have asked for.
    pub promised: usize,
}

impl Account {
    pub fn maximum(&self) -> usize {
        if self.maximum == 0 { usize::MAX } else { self.maximum }
    }

    /// Whether it should let go of idle blocks, if it is to reserve `more`.
    pub fn has_excess(&self, more: usize) -> bool {
        self.reserved.now > self.threshold.min(self.maximum().saturating_sub(more))
    }

    /// The maximum bounds what the program has, so that a refusal does not depend on timing.
    pub fn promise(&mut self, size: usize) -> Result<()> {
        let (taken, maximum) = (self.used.now + self.promised, self.maximum());
        ensure!(
            size <= maximum.saturating_sub(taken),
            OUT_OF_RESOURCES,
            "the pool's maximum is {maximum} bytes, of which {taken} are in use, and {size} more are asked for"
        );
        self.promised += size;
        Ok(())
    }
}

/// The handle of a pool, and whether its allocations are zeroed.
pub type Name = (usize, bool);

impl Books {
    pub(super) fn account(&mut self, (pool, is_zeroed): Name) -> &mut Account {
        self.accounts.entry(pool).or_insert_with(|| Account { is_zeroed, ..Account::default() })
    }
}

impl Pool {
    pub fn figure(&self, pool: Name, name: UsmPoolInfo) -> Option<usize> {
        self.collect_ordered();
        let account = *lock(&self.ordered.books).account(pool);
        Some(match name {
            UsmPoolInfo::RELEASE_THRESHOLD_EXP => account.threshold,
            UsmPoolInfo::MAXIMUM_SIZE_EXP => account.maximum,
            UsmPoolInfo::RESERVED_CURRENT_EXP => account.reserved.now,
            UsmPoolInfo::RESERVED_HIGH_EXP => account.reserved.high,
            UsmPoolInfo::USED_CURRENT_EXP => account.used.now,
            UsmPoolInfo::USED_HIGH_EXP => account.used.high,
            _ => return None,
        })
    }

    pub fn set_figure(&self, pool: Name, name: UsmPoolInfo, value: usize) -> Result<()> {
        // What the old threshold lets go must not count for the new one, or for a new high mark.
        self.collect_ordered();
        let mut books = lock(&self.ordered.books);
        let account = books.account(pool);
        let reset = |level: &mut Level| {
            ensure!(value == 0, INVALID_VALUE, "a high mark is reset with 0, and not with {value}");
            level.high = level.now;
            Result::Ok(())
        };
        match name {
            UsmPoolInfo::RELEASE_THRESHOLD_EXP => account.threshold = value,
            UsmPoolInfo::MAXIMUM_SIZE_EXP => account.maximum = value,
            UsmPoolInfo::RESERVED_HIGH_EXP => reset(&mut account.reserved)?,
            UsmPoolInfo::USED_HIGH_EXP => reset(&mut account.used)?,
            _ => return Err(error!(UNSUPPORTED_ENUMERATION, "{name:?} cannot be set")),
        }
        drop(books);
        self.release_excess(Some((pool.0, 0)));
        Ok(())
    }

    /// The pool that is set for a device.
    pub fn device_pool(&self, device: usize) -> Option<Name> {
        let books = lock(&self.ordered.books);
        let pool = books.current.get(&device)?.0;
        Some((pool, books.accounts.get(&pool)?.is_zeroed))
    }

    /// `keeper` keeps the device, so that no other gets its handle.
    pub fn set_device_pool(&self, device: usize, keeper: Box<dyn Send>, pool: Name) {
        let mut books = lock(&self.ordered.books);
        books.account(pool);
        books.current.insert(device, (pool.0, keeper));
    }

    /// `make` gives the handle of a new pool, and what keeps that and the device alive.
    pub fn default_pool(
        &self,
        device: usize,
        make: impl FnOnce() -> (usize, Box<dyn Send>),
    ) -> usize {
        lock(&self.ordered.books).defaults.entry(device).or_insert_with(make).0
    }
}
