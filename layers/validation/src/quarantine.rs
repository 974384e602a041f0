//! Keeps released objects and freed USM alive for a while, so that nothing new gets their address
//! and makes a stale handle or pointer look good. The oldest go first.
//!
//! It never holds what the program could see end late: imported native objects, memory objects on a
//! host pointer, a context with a deleter or whose native handle has been imported, and what is made
//! from those. Nor does it hold physical or external memory, command buffers, or memory that is
//! allocated or freed in queue order. Reference counts and pointer queries do not show what it holds.

use crate::settings::Settings;
use crate::types::Type;
use crate::usm;
use std::cell::Cell;
use std::collections::VecDeque;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicUsize};
use ur_api::lock;
use ur_api::object::Kind;
use ur_api::sys::{Code, ContextHandle, EventHandle};

pub const MOST_BYTES: usize = 256 << 20;
/// Threads take these in turn, so that releasing an event contends with no other thread.
const EVENT_WARDS: usize = 16;

const EVENTS_IN_A_WARD: usize = 256;

static EVENTS: [EventWard; EVENT_WARDS] = [const { EventWard::new() }; EVENT_WARDS];
/// Buffers and images.
static MEMORY: Ward = Ward::new(1024);
static USM: Ward = Ward::new(1024);
/// These take much of a driver's resources.
static CONTEXTS_AND_QUEUES: Ward = Ward::new(32);
static OTHERS: Ward = Ward::new(256);

/// Each owns one reference: to the object, or to the memory's context.
enum Held {
    Object(&'static Type, usize),
    Usm(ContextHandle, usize),
}

/// A ring that needs no lock: whoever takes an event out of its place owns it.
#[repr(align(128))]
struct EventWard {
    next: AtomicUsize,
    places: [AtomicPtr<c_void>; EVENTS_IN_A_WARD],
}

impl EventWard {
    const fn new() -> Self {
        Self { next: AtomicUsize::new(0), places: [const { AtomicPtr::new(null_mut()) }; _] }
    }

    #[inline]
    fn of_this_thread() -> &'static Self {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static WARD: Cell<Option<&'static EventWard>> = const { Cell::new(None) });
        WARD.get().unwrap_or_else(|| {
            let ward = &EVENTS[THREADS.fetch_add(1, Relaxed) % EVENT_WARDS];
            WARD.set(Some(ward));
            ward
        })
    }

    #[inline]
    fn admit(&self, event: *mut c_void) {
        let turn = self.next.load(Relaxed);
        self.next.store(turn.wrapping_add(1), Relaxed);
        Self::replace(&self.places[turn % EVENTS_IN_A_WARD], event);
    }

    /// Returns whether the place held an event.
    #[inline]
    fn replace(place: &AtomicPtr<c_void>, event: *mut c_void) -> bool {
        let oldest = place.swap(event, AcqRel);
        if !oldest.is_null() {
            // SAFETY: we own this reference.
            unsafe { (Settings::current().below.urEventRelease)(EventHandle(oldest)) };
        }
        !oldest.is_null()
    }
}

#[repr(align(128))]
struct Ward {
    capacity: usize,
    /// The items with their sizes, and the sum of those.
    inmates: Mutex<(VecDeque<(Held, usize)>, usize)>,
}

impl Ward {
    const fn new(capacity: usize) -> Self {
        Self { capacity, inmates: Mutex::new((VecDeque::new(), 0)) }
    }

    fn admit(&self, held: Held, size: usize) {
        if size > MOST_BYTES {
            return held.end();
        }
        let mut newcomer = Some((held, size));
        loop {
            let mut inmates = lock(&self.inmates);
            let (items, bytes) = &mut *inmates;
            if let Some(item) = newcomer.take() {
                items.push_back(item);
                *bytes += size;
            }
            let is_over = items.len() > self.capacity || *bytes > MOST_BYTES;
            let Some((oldest, size)) = items.pop_front_if(|_| is_over) else { return };
            *bytes -= size;
            let is_done = *bytes <= MOST_BYTES;
            drop(inmates);
            oldest.end();
            if is_done {
                return;
            }
        }
    }

    /// Returns whether it held anything.
    fn empty(&self) -> bool {
        let (items, _) = std::mem::take(&mut *lock(&self.inmates));
        items.into_iter().map(|(held, _)| held.end()).count() > 0
    }
}

impl Held {
    /// The application has had its answer long ago, so a failure is only logged.
    fn end(self) {
        let below = Settings::current().below;
        match self {
            // SAFETY: we own this reference.
            Self::Object(ty, object) => _ = unsafe { let_go(ty, object as *mut c_void) },
            Self::Usm(context, start) => {
                usm::remove(start);
                // SAFETY: we own the memory, and a reference to its context.
                unsafe {
                    (below.urUSMFree)(context, start as *mut c_void);
                    (below.urContextRelease)(context);
                }
            }
        }
    }
}

/// Passes on what was the application's last reference.
///
/// # Safety
/// The caller must give up a reference to `object`, which has the type `ty`.
pub unsafe fn let_go(ty: &'static Type, object: *mut c_void) -> Code {
    // SAFETY: the caller's promise.
    unsafe { (ty.release)(Settings::current().below, object) }
}

/// # Safety
/// The caller must give up a reference to `object`, which has the type `ty`.
#[inline(always)]
pub unsafe fn hold_object(ty: &'static Type, object: *mut c_void, size: usize) {
    let ward = match ty.kind {
        Kind::Event => return EventWard::of_this_thread().admit(object),
        Kind::Mem => &MEMORY,
        Kind::Context | Kind::Queue => &CONTEXTS_AND_QUEUES,
        _ => &OTHERS,
    };
    ward.admit(Held::Object(ty, object.expose_provenance()), size);
}

/// # Safety
/// The caller must give up the allocation at `start`, and a reference to its context.
pub unsafe fn hold_usm(context: ContextHandle, start: *mut c_void, size: usize) {
    USM.admit(Held::Usm(context, start.expose_provenance()), size);
}

/// Lets everything go, children first. Returns whether there was anything.
pub fn empty() -> bool {
    let places = EVENTS.iter().flat_map(|ward| &ward.places);
    let events = places.filter(|place| EventWard::replace(place, null_mut())).count();
    let wards = [&USM, &OTHERS, &MEMORY, &CONTEXTS_AND_QUEUES];
    events + wards.iter().filter(|ward| ward.empty()).count() > 0
}

/// After teardown nobody would let go of what is held.
pub fn close() {
    Settings::current().holds.store(false, Relaxed);
    empty();
}
