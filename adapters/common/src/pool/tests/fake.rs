//! A driver that gives out addresses with no memory behind them, the lowest free one first.

use crate::lock;
use crate::pool::budget::Budget;
use crate::pool::{Allocation, Pool, Source, Want, not_a_start};
use crate::progress::Gauge;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use ur_api::object::{Kind, Tagged};
use ur_api::sys::{Backend, UsmType};
use ur_api::{Ref, Result, ensure};

/// The limit for one allocation.
pub const LARGEST: usize = 1 << 40;

pub fn want(size: usize) -> Want {
    Want { size, align: 0, device: 0, traits: UsmType::HOST.0, pool: None }
}

#[derive(Default)]
struct Books {
    sizes: BTreeMap<usize, usize>,
    calls: usize,
    frees_in_use: usize,
    /// What has been freed with the word that no work uses it.
    freed_as_idle: Vec<(usize, usize)>,
}

pub struct Driver {
    memory: usize,
    books: Mutex<Books>,
    pub budget: Budget,
}

impl Driver {
    pub fn new(memory: usize) -> &'static Self {
        Box::leak(Box::new(Self { memory, books: Mutex::default(), budget: Budget::new() }))
    }

    pub fn context(&'static self, limit: usize) -> Ref<Fake> {
        let pool = Pool::within(&self.budget, limit);
        let context = Ref::new(Fake {
            pool,
            driver: self,
            ended: Mutex::default(),
            trusts_frees: true.into(),
            is_held_up: false.into(),
            waits: 0.into(),
            slow: Mutex::default(),
        });
        Pool::enrol(&context);
        context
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
        Ok(start)
    }

    pub fn free(&self, address: usize, is_in_use: bool) {
        let mut books = lock(&self.books);
        let size = books.sizes.remove(&address).expect("the driver has no such allocation");
        books.calls += 1;
        match is_in_use {
            true => books.frees_in_use += 1,
            false => books.freed_as_idle.push((address, size)),
        }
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

    pub fn frees_in_use(&self) -> usize {
        lock(&self.books).frees_in_use
    }

    pub fn take_freed_as_idle(&self) -> Vec<(usize, usize)> {
        std::mem::take(&mut lock(&self.books).freed_as_idle)
    }
}

pub struct Fake {
    pub pool: Pool,
    pub driver: &'static Driver,
    /// Work that has ended, of which only a look at the queues tells.
    ended: Mutex<Vec<(Arc<Gauge>, u64)>>,
    /// The driver's free outlasts all work that uses the memory.
    pub trusts_frees: AtomicBool,
    /// A wait for the work gives up.
    pub is_held_up: AtomicBool,
    pub waits: AtomicUsize,
    /// A queue whose work ends only in such a wait.
    pub slow: Mutex<Option<Arc<Gauge>>>,
}

// SAFETY: no adapter has this backend.
unsafe impl Tagged for Fake {
    const BACKEND: Backend = Backend::HIP;
    const KIND: Kind = Kind::Context;
}

impl Fake {
    pub fn queue(&self) -> Arc<Gauge> {
        self.pool.gauges.lease()
    }

    pub fn end_work(&self, queue: &Arc<Gauge>, number: u64) {
        lock(&self.ended).push((queue.clone(), number));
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
        let found = self.pool.find(self, address).unwrap_or(Allocation::NONE);
        assert!(self.pool.kind_at(address).is_none_or(|kind| kind == found.kind));
        found
    }
}

impl Drop for Fake {
    fn drop(&mut self) {
        self.pool.close(self);
    }
}

impl Source for Fake {
    type Request<'a> = ();

    fn pool(&self) -> &Pool {
        &self.pool
    }

    fn identity(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    fn obtain(&self, (): &(), size: usize) -> Result<usize> {
        self.driver.allocate(size)
    }

    unsafe fn zero(&self, (): &(), _: usize, _: usize) -> Result<()> {
        unreachable!("there is no memory to zero")
    }

    unsafe fn give_back(&self, address: usize, is_in_use: bool) -> Result<()> {
        self.driver.free(address, is_in_use);
        Ok(())
    }

    fn check_foreign(&self, address: usize) -> Result<()> {
        self.driver.has(address).then_some(()).ok_or_else(|| not_a_start(address))
    }

    fn allocation_at(&self, address: usize) -> Result<Option<(UsmType, usize)>> {
        Ok(lock(&self.driver.books).sizes.get(&address).map(|size| (UsmType::HOST, *size)))
    }

    fn can_take_back(&self) -> bool {
        self.trusts_frees.load(Relaxed) || self.pool.gauges.are_idle()
    }

    fn wait_for_work(&self) -> bool {
        self.waits.fetch_add(1, Relaxed);
        if let Some(gauge) = lock(&self.slow).take() {
            gauge.reach(gauge.latest());
        }
        !self.is_held_up.load(Relaxed)
    }

    fn look_at_queues(&self) {
        lock(&self.ended).drain(..).for_each(|(queue, number)| queue.reach(number));
    }
}
