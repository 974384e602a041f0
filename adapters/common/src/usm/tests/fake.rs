//! A driver that gives out addresses with no memory behind them, the lowest free one first.

use crate::lock;
use crate::sync::reaper::{Chore, TICK};
use crate::sync::tests::Queue;
use crate::usm::budget::Budget;
use crate::usm::{Allocation, DriverMemory, Limits, Pool, Source, Want, not_a_start};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use ur_api::sys::UsmType;
use ur_api::{Result, ensure};

/// The limit for one allocation.
pub const LARGEST: usize = 1 << 40;

pub fn want(size: usize) -> Want {
    Want { size, align: 0, device: 0, traits: UsmType::HOST.0, pool: None }
}

#[derive(Default)]
struct Books {
    sizes: BTreeMap<usize, usize>,
    calls: usize,
    freed: Vec<(usize, usize)>,
}

pub struct Driver {
    memory: usize,
    books: Mutex<Books>,
    pub budget: Arc<Budget>,
}

impl Driver {
    pub fn new(memory: usize) -> &'static Self {
        Box::leak(Box::new(Self { memory, books: Mutex::default(), budget: Arc::default() }))
    }

    /// One that keeps up to `limit`, whatever the program's peak.
    pub fn context(&'static self, limit: usize) -> Fake {
        self.context_within(Limits { kept: limit, pending: usize::MAX / 2, total: None })
    }

    pub fn context_within(&'static self, limits: Limits) -> Fake {
        let memory = Arc::new(Memory(self));
        let pool = Pool::within(
            self.budget.clone(),
            Arc::<Memory>::downgrade(&memory),
            Arc::default(),
            limits,
        );
        Fake { pool, driver: self, _memory: memory }
    }

    pub fn allocate(&self, size: usize) -> Result<usize> {
        ensure!(size <= LARGEST, INVALID_USM_SIZE, "it is over the device's limit");
        ensure!(size <= self.memory - self.bytes(), OUT_OF_DEVICE_MEMORY, "the device is full");
        let mut books = lock(&self.books);
        // Where Level Zero has device memory, and on no page's edge.
        let mut start = 0xff00_0000_0000_0010;
        for (taken, length) in &books.sizes {
            if start + size > *taken {
                start = (taken + length).next_multiple_of(16);
            }
        }
        books.sizes.insert(start, size);
        books.calls += 1;
        let room = books.sizes.len();
        books.freed.reserve(room);
        Ok(start)
    }

    pub fn free(&self, address: usize) {
        let mut books = lock(&self.books);
        let size = books.sizes.remove(&address).expect("the driver has no such allocation");
        books.calls += 1;
        books.freed.push((address, size));
    }

    /// Does the reaper's chore for ten seconds.
    pub fn let_time_pass(&self) {
        (0..10_000 / TICK.as_millis()).for_each(|_| self.budget.run());
    }

    pub fn has(&self, address: usize) -> bool {
        lock(&self.books).sizes.contains_key(&address)
    }

    pub fn covers(&self, start: usize, size: usize) -> bool {
        let books = lock(&self.books);
        books.sizes.range(..=start).next_back().is_some_and(|it| start + size <= it.0 + it.1)
    }

    pub fn first(&self) -> usize {
        *lock(&self.books).sizes.keys().next().unwrap()
    }

    pub fn allocations(&self) -> usize {
        lock(&self.books).sizes.len()
    }

    pub fn bytes(&self) -> usize {
        lock(&self.books).sizes.values().sum()
    }

    pub fn calls(&self) -> usize {
        lock(&self.books).calls
    }

    pub fn take_freed(&self) -> Vec<(usize, usize)> {
        std::mem::take(&mut lock(&self.books).freed)
    }
}

pub struct Fake {
    pub pool: Arc<Pool>,
    _memory: Arc<Memory>,
    pub driver: &'static Driver,
}

struct Memory(&'static Driver);

impl DriverMemory for Memory {
    unsafe fn give_back(self: Arc<Self>, address: usize) -> Result<()> {
        self.0.free(address);
        Ok(())
    }

    fn allocation_at(&self, address: usize) -> Result<Option<(UsmType, usize)>> {
        Ok(lock(&self.0.books).sizes.get(&address).map(|size| (UsmType::HOST, *size)))
    }
}

impl Fake {
    pub fn queue(&self) -> Arc<Queue> {
        Queue::new(&self.pool.tracker, true)
    }

    pub fn try_allocate(&self, want: Want) -> Result<usize> {
        self.pool.allocate(self, &(), want)
    }

    pub fn allocate(&self, want: Want) -> usize {
        self.try_allocate(want).unwrap()
    }

    pub fn free(&self, address: usize) -> Result<()> {
        // SAFETY: there is no memory behind the address.
        unsafe { self.pool.free(self, address) }
    }

    pub fn find(&self, address: usize) -> Allocation {
        let found = self.pool.find(address).unwrap_or(Allocation::NONE);
        assert!(self.pool.kind_at(address, || true).is_none_or(|kind| kind == found.kind));
        found
    }
}

impl Drop for Fake {
    fn drop(&mut self) {
        self.pool.close().into_iter().for_each(|address| self.driver.free(address));
    }
}

impl Source for Fake {
    type Request<'a> = ();

    fn pool(&self) -> &Pool {
        &self.pool
    }

    fn obtain(&self, (): &(), size: usize) -> Result<usize> {
        self.driver.allocate(size)
    }

    unsafe fn zero(&self, (): &(), _: usize, _: usize) -> Result<()> {
        unreachable!("there is no memory to zero")
    }

    fn foreign_size(&self, address: usize) -> Result<usize> {
        lock(&self.driver.books).sizes.get(&address).copied().ok_or_else(|| not_a_start(address))
    }
}
