//! The USM allocations, with the sizes that were asked for.
//!
//! Native code may free what UR has allocated, so the adapter is asked whether an allocation is still
//! there before a call is refused for it, or it is named as a leak.

mod lookup;

pub use lookup::{LiveRange, Pointee, pointee};

use crate::finding::Finding;
use crate::objects::ask;
use crate::record::{Life, Record};
use crate::settings::Settings;
use crate::site::Site;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use ur_api::sys::{ContextHandle, UsmAllocInfo};

#[derive(Clone, Copy)]
pub struct Allocation {
    pub start: usize,
    pub size: usize,
    /// The bytes that the layer has added after it.
    pub red_zone: usize,
    /// Its size as the table below tells it, which may be rounded up.
    told_size: usize,
    pub context: Life,
    pub created: &'static Site,
    /// It is in quarantine, or has been freed in queue order and is still in the adapter's pool.
    pub freed: Option<&'static Site>,
    /// The [`version`] that first has it as freed.
    freed_in: u64,
    pub live: &'static LiveRange,
}

struct Index {
    by_start: BTreeMap<usize, Allocation>,
    spare: Vec<&'static LiveRange>,
    /// Leaks that have ended with their context, and whose addresses are in use again.
    lost: Vec<Allocation>,
    version: u64,
}

static INDEX: RwLock<Index> = RwLock::new(Index {
    by_start: BTreeMap::new(),
    spare: Vec::new(),
    lost: Vec::new(),
    version: 0,
});

fn read() -> RwLockReadGuard<'static, Index> {
    INDEX.read().unwrap_or_else(PoisonError::into_inner)
}

fn write() -> RwLockWriteGuard<'static, Index> {
    let mut index = INDEX.write().unwrap_or_else(PoisonError::into_inner);
    index.version += 1;
    index
}

/// Zero for memory that is no allocation.
///
/// # Safety
/// The context must be alive.
pub unsafe fn ask_about(context: &Record, pointer: usize, query: UsmAllocInfo) -> usize {
    let (context, pointer) = (ContextHandle(context.address() as _), pointer as *const c_void);
    // SAFETY: the caller's promise; the pointer is only looked up.
    unsafe {
        ask!(Settings::current().below, urUSMGetMemAllocInfo(context, pointer, query) -> usize)
    }
}

/// # Safety
/// The context must be alive.
unsafe fn knows_new_memory(context: &Record) -> bool {
    let (below, handle) = (Settings::current().below, ContextHandle(context.address() as _));
    let mut probe = std::ptr::null_mut();
    // SAFETY: the caller's promise; nobody else learns of the memory.
    unsafe {
        (below.urUSMHostAlloc)(handle, std::ptr::null(), Default::default(), 1, &mut probe);
        let is_known = !probe.is_null() && ask_about(context, probe.addr(), UsmAllocInfo::SIZE) > 0;
        if is_known {
            (below.urUSMFree)(handle, probe);
        }
        is_known
    }
}

impl Allocation {
    pub fn end(&self) -> usize {
        self.start + self.size
    }

    pub fn end_of_red_zone(&self) -> usize {
        self.end() + self.red_zone
    }

    /// Whether a kernel of `context` may take it for memory. That of a released context may be gone.
    pub fn concerns(&self, context: &Record) -> bool {
        self.context.current().is_some_and(|it| it.count() > 0 || it.is_same_context(context))
    }

    /// As it was in an earlier [`version`].
    pub fn as_of(self, version: u64) -> Self {
        Self { freed: self.freed.filter(|_| self.freed_in <= version), ..self }
    }

    /// Says where `pointer` is in it, as in `0x48, at offset 8 in an allocation of 64 bytes`.
    pub fn locate(&self, pointer: usize) -> String {
        let Self { start, size, .. } = self;
        match pointer - start {
            0 => format!("{pointer:#x}, an allocation of {size} bytes"),
            offset => format!("{pointer:#x}, at offset {offset} in an allocation of {size} bytes"),
        }
    }

    pub fn explain(&self, finding: Finding) -> Finding {
        finding.after("allocated", Some(self.created)).after("freed", self.freed)
    }

    /// Whether it is still there: native code may have freed it, or its context may have ended.
    /// `None` if there is no context to ask. `alive` is one that the caller's handles keep alive.
    pub fn is_there(&self, alive: Option<&Record>) -> Option<bool> {
        if self.freed.is_some() {
            return Some(true);
        }
        let is_alive = |it: &&Record| it.is_usable() || alive.is_some_and(|a| std::ptr::eq(a, *it));
        let context = self.context.current().filter(is_alive)?;
        let queries = [UsmAllocInfo::BASE_PTR, UsmAllocInfo::SIZE];
        // SAFETY: the context is alive.
        let told = queries.map(|query| unsafe { ask_about(context, self.start, query) });
        Some(told == [self.start, self.told_size])
    }

    /// A driver that is shutting down knows no allocation, which must not hide a leak.
    pub fn is_surely_gone(&self, alive: Option<&Record>) -> bool {
        // SAFETY: `is_there` has an answer only for a context that is alive.
        self.is_there(alive) == Some(false) && unsafe { knows_new_memory(self.context.record) }
    }
}

impl Index {
    fn last_before(&self, end: usize) -> Option<&Allocation> {
        self.by_start.range(..end).next_back().map(|(_, it)| it)
    }

    fn remove(&mut self, start: usize) {
        if let Some(Allocation { live, .. }) = self.by_start.remove(&start) {
            live.close();
            self.spare.push(live);
        }
    }
}

/// # Safety
/// The context must be alive.
pub unsafe fn add(
    start: usize,
    size: usize,
    red_zone: usize,
    context: &'static Record,
    created: &'static Site,
) {
    // SAFETY: the caller's promise.
    let told_size = unsafe { ask_about(context, start, UsmAllocInfo::SIZE) };
    let mut index = write();
    // Native code may have freed what was here, or the end of its context has.
    while let Some(&stale) =
        index.last_before(start + size + red_zone).filter(|it| it.end_of_red_zone() > start)
    {
        index.remove(stale.start);
        if stale.freed.is_none() && stale.context.current().is_none_or(|it| it.count() == 0) {
            index.lost.push(stale);
        }
    }
    let (live, context) = (index.spare.pop().unwrap_or_else(LiveRange::new), context.life());
    live.open(start, size);
    let new = Allocation {
        start,
        size,
        red_zone,
        told_size,
        context,
        created,
        freed: None,
        freed_in: 0,
        live,
    };
    index.by_start.insert(start, new);
}

pub fn remove(start: usize) {
    write().remove(start);
}

/// For a block that leaves the adapter's pool.
pub fn forget_if_freed(start: usize) {
    let mut index = write();
    if index.by_start.get(&start).is_some_and(|it| it.freed.is_some()) {
        index.remove(start);
    }
}

/// Marks the allocation as freed. Returns false if another thread was first.
pub fn mark_freed(start: usize, site: &'static Site) -> bool {
    let mut index = write();
    let version = index.version;
    let Some(live) = index.by_start.get_mut(&start).filter(|it| it.freed.is_none()) else {
        return false;
    };
    live.live.close();
    (live.freed, live.freed_in) = (Some(site), version);
    true
}

/// The allocation that `pointer` is in, be it live or in quarantine. This takes a lock.
pub fn find(pointer: usize) -> Option<Allocation> {
    read().last_before(pointer.saturating_add(1)).filter(|it| pointer < it.end()).copied()
}

/// The allocation that has `pointer` in itself or its red zone, or else the gap that it is in.
pub fn around(pointer: usize, context: &Record) -> Result<Allocation, std::ops::Range<usize>> {
    let index = read();
    let concerns = |it: &&Allocation| it.concerns(context);
    match index.by_start.range(..=pointer).rev().map(|it| it.1).find(concerns) {
        Some(it) if pointer < it.end_of_red_zone() => Ok(*it),
        before => {
            let after = index.by_start.range(pointer..).map(|it| it.1).find(concerns);
            Err(before.map_or(0, Allocation::end_of_red_zone)
                ..after.map_or(usize::MAX, |it| it.start))
        }
    }
}

/// It changes whenever an allocation is made, freed or forgotten.
pub fn version() -> u64 {
    read().version
}

pub fn count() -> usize {
    read().by_start.len()
}

/// Shows `visit` each allocation, by address, and returns the version that they are of.
pub fn visit(visit: impl FnMut(&Allocation)) -> u64 {
    let index = read();
    index.by_start.values().for_each(visit);
    index.version
}

/// Forgets what native code has freed of a context that is alive, while there is one to ask.
pub fn forget_freed(context: &Record) {
    let is_its = |it: &&Allocation| it.context.current().is_some_and(|c| std::ptr::eq(c, context));
    let its = Vec::from_iter(read().by_start.values().filter(is_its).copied());
    for gone in its.iter().filter(|it| it.is_surely_gone(Some(context))) {
        let mut index = write();
        if index.by_start.get(&gone.start).as_ref().is_some_and(is_its) {
            index.remove(gone.start);
        }
    }
}

pub fn not_freed() -> Vec<Allocation> {
    let index = read();
    index.by_start.values().filter(|it| it.freed.is_none()).chain(&index.lost).copied().collect()
}
