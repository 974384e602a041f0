//! Keeps released objects and freed USM alive for a while, so that nothing new gets their address
//! and makes a stale handle or pointer look good. The oldest go first.

use crate::objects::Type;
use crate::settings::Settings;
use crate::sync::lock;
use crate::usm;
use std::collections::VecDeque;
use std::ffi::c_void;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use ur_api::object::Kind;
use ur_api::sys::ContextHandle;

pub const MOST_BYTES: usize = 256 << 20;
/// Threads take these in turn, so that releasing an event contends with no other thread.
const EVENT_WARDS: usize = 16;

static EVENTS: [Ward; EVENT_WARDS] = [const { Ward::new(256) }; EVENT_WARDS];
/// Buffers, images and USM.
static MEMORY: Ward = Ward::new(1024);
/// These take much of a driver's resources.
static CONTEXTS_AND_QUEUES: Ward = Ward::new(32);
static OTHERS: Ward = Ward::new(256);

/// Each owns one reference: to the object, or to the memory's context.
enum Held {
    Object(&'static Type, usize),
    Usm(ContextHandle, usize),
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
            Self::Object(ty, object) => _ = unsafe { (ty.release)(below, object as *mut c_void) },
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

/// # Safety
/// The caller must give up a reference to `object`, which has the type `ty`.
#[inline]
pub unsafe fn hold_object(ty: &'static Type, object: *mut c_void, size: usize) {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static WARD: usize = THREADS.fetch_add(1, Relaxed) % EVENT_WARDS);
    let ward = match ty.kind {
        Kind::Event => &EVENTS[WARD.with(|ward| *ward)],
        Kind::Mem => &MEMORY,
        Kind::Context | Kind::Queue => &CONTEXTS_AND_QUEUES,
        _ => &OTHERS,
    };
    ward.admit(Held::Object(ty, object.expose_provenance()), size);
}

/// # Safety
/// The caller must give up the allocation at `start`, and a reference to its context.
pub unsafe fn hold_usm(context: ContextHandle, start: *mut c_void, size: usize) {
    MEMORY.admit(Held::Usm(context, start.expose_provenance()), size);
}

/// Lets everything go, children first. Returns whether there was anything.
pub fn empty() -> bool {
    let wards = EVENTS.iter().chain([&OTHERS, &MEMORY, &CONTEXTS_AND_QUEUES]);
    wards.filter(|ward| ward.empty()).count() > 0
}

/// After teardown nobody would let go of what is held.
pub fn close() {
    Settings::current().holds.store(false, Relaxed);
    empty();
}
