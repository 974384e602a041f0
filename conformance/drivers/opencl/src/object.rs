//! The objects behind our handles, and their lifetimes.
//!
//! Each retain and release goes to the real driver as it is. An `Object` only has to outlive the
//! real one's use, so it counts its children and pending callbacks beside the caller's references.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Deref;
use std::ptr::{self, NonNull, null_mut};
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicU64};
use std::sync::{Mutex, OnceLock, RwLock};

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;
use smallvec::SmallVec;

use crate::api::Allocation;
use crate::counters;
use crate::entry::{Arg, Raw, Result, slice, violation};
use crate::functions::{DISPATCH, Function};
use crate::platform::Backend;
use crate::profile::Profile;
use crate::query::Bytes;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Platform,
    Device,
    Context,
    Queue,
    Mem,
    Sampler,
    Program,
    Kernel,
    Event,
    Usm,
    Svm,
    Released,
}

impl Kind {
    pub const COUNTED: [(Self, &str); 10] = [
        (Self::Device, "sub-device"),
        (Self::Context, "context"),
        (Self::Queue, "queue"),
        (Self::Mem, "mem"),
        (Self::Sampler, "sampler"),
        (Self::Program, "program"),
        (Self::Kernel, "kernel"),
        (Self::Event, "event"),
        (Self::Usm, "usm"),
        (Self::Svm, "svm"),
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::COUNTED.iter().find(|(_, known)| known.eq_ignore_ascii_case(name)).map(|(k, _)| *k)
    }
}

#[repr(C)]
pub struct Object {
    /// First, where ICD loaders look for it.
    dispatch: &'static cl_icd_dispatch,
    pub kind: Kind,
    /// References that the caller holds.
    pub held: AtomicU32,
    /// Those, and every `Ref`.
    uses: AtomicU32,
    pub real: Raw,
    pub platform: &'static Backend,
    /// A device's own profile; for anything else, the platform's.
    pub profile: &'static Profile,
    /// What this was made from: a sub-buffer's buffer, a kernel's program, an event's queue...
    pub parent: Option<Ref>,
    /// The shown devices of a platform, a context, a program or a queue.
    pub devices: Vec<Ref>,
    /// Answers that were settled at creation.
    pub facts: Vec<(cl_uint, Bytes)>,
    /// A context's USM and SVM, by address.
    pub allocations: RwLock<BTreeMap<usize, Allocation>>,
    /// A kernel's `CL_KERNEL_EXEC_INFO_SVM_PTRS`.
    pub svm_list: OnceLock<Mutex<Vec<usize>>>,
    pub idle: IdleState,
}

/// What the real driver would keep, were there one.
#[derive(Default)]
pub struct IdleState {
    pub command: cl_command_type,
    pub status: AtomicI32,
    /// When a profiled event or a profiling queue was made.
    pub timestamp: Option<u64>,
    /// A buffer's memory, for mapping, and whether to free it.
    pub memory: Raw,
    pub owns_memory: bool,
    /// A bit for each of a kernel's arguments that is over the limit for one allocation.
    pub large_arguments: AtomicU64,
    /// A program was built for such arguments.
    pub reaches_large: AtomicBool,
    /// They run when a user event gets its status, or when the object ends.
    pub callbacks: Mutex<Vec<Box<dyn FnOnce()>>>,
}

/// Addresses of the objects that may be a kernel's argument, which has no type to tell them by.
static ARGUMENT_HANDLES: RwLock<BTreeSet<usize>> = RwLock::new(BTreeSet::new());
/// The latest objects to end. Their memory is kept, so that a late use is seen and is no crash.
static RELEASED: Mutex<VecDeque<usize>> = Mutex::new(VecDeque::new());
const RELEASED_KEPT: usize = 1024;

impl Object {
    pub fn new(kind: Kind, real: Raw, platform: &'static Backend) -> Self {
        Self {
            dispatch: &DISPATCH,
            kind,
            held: AtomicU32::new(0),
            uses: AtomicU32::new(1),
            real,
            platform,
            profile: &platform.profile,
            parent: None,
            devices: Vec::new(),
            facts: Vec::new(),
            allocations: RwLock::default(),
            svm_list: OnceLock::new(),
            idle: IdleState::default(),
        }
    }

    pub fn child(&self, kind: Kind, real: Raw) -> Self {
        let mut child = Self::new(kind, real, self.platform);
        child.parent = Some(self.share());
        child
    }

    /// Records answers that a real driver would give itself.
    pub fn idle_facts<F>(mut self, facts: impl FnOnce() -> F) -> Self
    where
        F: IntoIterator<Item = (cl_uint, Bytes)>,
    {
        if self.is_idle() {
            self.facts.extend(facts());
        }
        self
    }

    /// Gives the caller its first reference.
    pub fn publish(self) -> Raw {
        self.held.store(1, Relaxed);
        counters::count_live(self.kind, 1);
        let is_argument =
            !self.is_idle() && matches!(self.kind, Kind::Mem | Kind::Sampler | Kind::Queue);
        let handle: Raw = Box::into_raw(Box::new(self)).cast();
        if is_argument {
            ARGUMENT_HANDLES.write().unwrap().insert(handle.addr());
        }
        handle
    }

    pub fn handle(&self) -> Raw {
        ptr::from_ref(self).cast_mut().cast()
    }

    pub fn is_idle(&self) -> bool {
        self.platform.real.is_none()
    }

    pub fn fact(&self, name: cl_uint) -> Option<&Bytes> {
        self.facts.iter().find(|(known, _)| *known == name).map(|(_, bytes)| bytes)
    }

    /// This object, its parent, and so on.
    pub fn lineage(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |object| object.parent.as_deref())
    }

    pub fn context(&self) -> &Self {
        self.lineage().last().unwrap_or(self)
    }

    /// Only for an object that is behind a handle, and so on the heap.
    pub fn share(&self) -> Ref {
        self.uses.fetch_add(1, Relaxed);
        Ref(self.into())
    }

    fn is_root_device(&self) -> bool {
        self.kind == Kind::Device && self.parent.is_none()
    }

    pub fn retain(&self) {
        if !self.is_root_device() {
            self.uses.fetch_add(1, Relaxed);
            if self.held.fetch_add(1, Relaxed) == 0 {
                counters::count_live(self.kind, 1);
            }
        }
    }

    /// Takes over one of the caller's references.
    pub fn release(&self, invalid: cl_int) -> Result<Ref> {
        if self.is_root_device() {
            return Ok(self.share());
        }
        match self.held.fetch_update(Relaxed, Relaxed, |held| held.checked_sub(1)) {
            Err(_) => return Err(violation(invalid, "more releases than references")),
            Ok(1) => counters::count_live(self.kind, -1),
            Ok(_) => {}
        }
        Ok(Ref(self.into()))
    }

    /// The real handle for the bits of a kernel argument, if they are one of our handles.
    pub fn real_argument(bits: Raw) -> Result<Option<Raw>> {
        let handles = ARGUMENT_HANDLES.read().unwrap();
        // SAFETY: an address leaves the set before its object's memory is freed.
        match handles.contains(&bits.addr()).then(|| unsafe { &*bits.cast::<Self>() }) {
            Some(Self { kind: Kind::Released, .. }) => {
                Err(violation(CL_INVALID_MEM_OBJECT, "a released object"))
            }
            object => Ok(object.map(|object| object.real)),
        }
    }
}

/// Keeps an object alive without counting as the caller's reference.
pub struct Ref(NonNull<Object>);

// SAFETY: a shared object changes only through atomics and locks, and OpenCL lets any thread use
// its handles and run its callbacks.
unsafe impl Send for Ref {}
// SAFETY: as for `Send`.
unsafe impl Sync for Ref {}

impl Ref {
    pub fn new(object: Object) -> Self {
        Self(Box::leak(Box::new(object)).into())
    }
}

impl Deref for Ref {
    type Target = Object;
    fn deref(&self) -> &Object {
        // SAFETY: this reference is counted in `uses`.
        unsafe { self.0.as_ref() }
    }
}

impl Clone for Ref {
    fn clone(&self) -> Self {
        self.share()
    }
}

impl Drop for Ref {
    fn drop(&mut self) {
        if self.uses.fetch_sub(1, AcqRel) != 1 {
            return;
        }
        // SAFETY: objects are boxed, and this was the last use.
        let mut object = unsafe { Box::from_raw(self.0.as_ptr()) };
        if object.is_idle() {
            object.idle.callbacks.get_mut().unwrap().drain(..).rev().for_each(|call| call());
            if object.idle.owns_memory {
                // SAFETY: it came from `idle::allocate`, and no sub-buffer is left.
                unsafe { libc::free(object.idle.memory) };
            }
            return;
        }
        *object = Object::new(Kind::Released, null_mut(), object.platform);
        let mut released = RELEASED.lock().unwrap();
        released.push_front(Box::into_raw(object).expose_provenance());
        if let Some(oldest) = released.remove(RELEASED_KEPT) {
            ARGUMENT_HANDLES.write().unwrap().remove(&oldest);
            // SAFETY: the queue owned this box.
            drop(unsafe { Box::from_raw(ptr::with_exposed_provenance_mut::<Object>(oldest)) });
        }
    }
}

/// A checked handle of one kind, valid during the call that it was passed to.
#[derive(Clone, Copy)]
pub struct Handle<const KIND: u8, const INVALID: cl_int>(&'static Object);

pub type Platform = Handle<{ Kind::Platform as u8 }, CL_INVALID_PLATFORM>;
pub type Device = Handle<{ Kind::Device as u8 }, CL_INVALID_DEVICE>;
pub type Context = Handle<{ Kind::Context as u8 }, CL_INVALID_CONTEXT>;
pub type Queue = Handle<{ Kind::Queue as u8 }, CL_INVALID_COMMAND_QUEUE>;
pub type Mem = Handle<{ Kind::Mem as u8 }, CL_INVALID_MEM_OBJECT>;
pub type Sampler = Handle<{ Kind::Sampler as u8 }, CL_INVALID_SAMPLER>;
pub type Program = Handle<{ Kind::Program as u8 }, CL_INVALID_PROGRAM>;
pub type Kernel = Handle<{ Kind::Kernel as u8 }, CL_INVALID_KERNEL>;
pub type Event = Handle<{ Kind::Event as u8 }, CL_INVALID_EVENT>;
pub type Awaited = Handle<{ Kind::Event as u8 }, CL_INVALID_EVENT_WAIT_LIST>;

impl<const KIND: u8, const INVALID: cl_int> Handle<KIND, INVALID> {
    pub const INVALID: cl_int = INVALID;
}

impl<const KIND: u8, const INVALID: cl_int> Deref for Handle<KIND, INVALID> {
    type Target = Object;
    fn deref(&self) -> &Object {
        self.0
    }
}

impl<const KIND: u8, const INVALID: cl_int> Arg for Handle<KIND, INVALID> {
    type C = Raw;

    unsafe fn read(raw: Raw) -> Result<Self> {
        // SAFETY: any driver's handle starts with a table, and one with ours is an `Object`.
        let object = unsafe {
            let table = raw.cast::<*const cl_icd_dispatch>().as_ref().ok_or(INVALID)?;
            if !ptr::eq(*table, &DISPATCH) {
                return Err(violation(INVALID, "a handle of another driver"));
            }
            &*raw.cast::<Object>()
        };
        match object.kind {
            kind if kind as u8 == KIND => Ok(Self(object)),
            Kind::Released => Err(violation(INVALID, "a released object")),
            _ => Err(violation(INVALID, "a handle of another type")),
        }
    }

    fn real(&self) -> Raw {
        self.0.real
    }

    fn admit(&self, function: Function) -> Result {
        if self.platform.offers(function) {
            return Ok(());
        }
        Err(violation(CL_INVALID_OPERATION, "the platform's version and extensions lack it"))
    }
}

/// A handle that may be null.
pub struct Nullable<H>(pub Option<H>);

impl<H: Arg<C = Raw>> Arg for Nullable<H> {
    type C = Raw;

    unsafe fn read(raw: Raw) -> Result<Self> {
        // SAFETY: the caller's contract.
        (!raw.is_null()).then(|| unsafe { H::read(raw) }).transpose().map(Self)
    }

    fn real(&self) -> Raw {
        self.0.as_ref().map_or(null_mut(), H::real)
    }
}

/// The real handles for an array of ours.
#[derive(Default)]
pub struct RealList(pub SmallVec<[Raw; 8]>);

impl RealList {
    /// A count without an array, or an array without a count, gives `mismatch`.
    pub unsafe fn read<H: Arg<C = Raw>>(
        count: cl_uint,
        handles: *const Raw,
        mismatch: cl_int,
    ) -> Result<Self> {
        if (count == 0) != handles.is_null() {
            return Err(mismatch.into());
        }
        let mut list = Self::default();
        // SAFETY: the caller passes `count` handles.
        unsafe {
            for &raw in slice(handles, count as usize) {
                list.0.push(H::read(raw)?.real());
            }
        }
        Ok(list)
    }

    /// Shown devices may share a real one, which must be named once.
    pub fn distinct(devices: &[Ref]) -> Self {
        let mut list = Self::default();
        for device in devices {
            if !list.0.contains(&device.real) {
                list.0.push(device.real);
            }
        }
        list
    }

    pub fn count(&self) -> cl_uint {
        self.0.len() as cl_uint
    }

    pub fn real(&self) -> *const Raw {
        if self.0.is_empty() { ptr::null() } else { self.0.as_ptr() }
    }
}
