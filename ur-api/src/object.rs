//! The objects behind handles.
//!
//! An object has two counts. Each [`Ref`] keeps it alive, which is how children hold their
//! parents. The application's own references are counted apart, and together hold one `Ref`. So
//! any order of release is safe, and a count query shows the application's references alone.
//!
//! An object's first word is the shim's dispatch table, since Intel's loader calls through that.
//! The second names the adapter and the type, so dispatch needs no map. Adapters, platforms and
//! root devices live as long as the process.

use crate::sys::Backend;
use crate::{Result, error};
use std::ffi::c_void;
use std::ops::Deref;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicU32};
use std::sync::{Arc, Weak};

/// The active shim's dispatch table, in its release's layout. Intel's loader calls through a
/// handle's first word, so every new object starts with this.
pub static SHIM_TABLE: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    LoaderConfig,
    Adapter,
    Platform,
    Device,
    Context,
    Mem,
    Sampler,
    Program,
    Kernel,
    Queue,
    Event,
    PhysicalMem,
    ExternalMem,
    UsmPool,
    CommandBuffer,
    Command,
    CommandEvent,
    ReusableEvent,
    Graph,
    ExecutableGraph,
}

/// Names an object's adapter and type.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Tag(u32);

impl Tag {
    /// Makes it unlikely that a pointer to something else passes for a handle.
    const MAGIC: u32 = 0x7275 << 16;

    pub const fn new(backend: Backend, kind: Kind) -> Self {
        Self(Self::MAGIC | (kind as u32) << 8 | backend.0)
    }

    /// `None` if this is not a tag.
    #[inline]
    pub fn backend(self) -> Option<Backend> {
        (self.0 & !0xffff == Self::MAGIC).then_some(Backend(self.0 & 0xff))
    }

    #[inline]
    pub fn is_of(self, backend: Backend) -> bool {
        self.0 & !0xff00 == Self::MAGIC | backend.0
    }

    pub fn kind_is(self, kind: Kind) -> bool {
        self.backend().is_some_and(|backend| self == Self::new(backend, kind))
    }

    /// The tag of the object that `handle` points to.
    ///
    /// # Safety
    /// `handle` must point to a live object.
    #[inline]
    pub unsafe fn of(handle: *const c_void) -> Self {
        // SAFETY: every object begins with a header.
        unsafe { (*handle.cast::<Header>()).tag }
    }
}

/// A type that handles point to.
///
/// # Safety
/// No other type in the process may have the same tag: the edge casts on the strength of it.
pub unsafe trait Tagged: Send + Sync + 'static {
    const BACKEND: Backend;
    const KIND: Kind;
    const TAG: Tag = Tag::new(Self::BACKEND, Self::KIND);
}

/// Tags an adapter's types, each of which has the name of its [`Kind`]. Use it once for a backend.
#[macro_export]
macro_rules! tag_objects {
    ($backend:ident: $($name:ident),+) => {$(
        // SAFETY: a backend has one adapter, and that has one type for each kind.
        unsafe impl $crate::object::Tagged for $name {
            const BACKEND: $crate::sys::Backend = $crate::sys::Backend::$backend;
            const KIND: $crate::object::Kind = $crate::object::Kind::$name;
        }
    )+};
}

#[repr(C)]
struct Header {
    shim_table: AtomicPtr<c_void>,
    tag: Tag,
    application_refs: AtomicU32,
}

/// What a handle points to. It exists only inside a [`Ref`].
#[repr(C)]
pub struct Object<T> {
    header: Header,
    value: T,
}

impl<T> Object<T> {
    /// The handle, with no reference of its own.
    #[inline]
    pub fn as_ptr(&self) -> *mut c_void {
        std::ptr::from_ref(self).cast_mut().cast()
    }

    /// Another owner of this object.
    #[inline]
    pub fn share(&self) -> Ref<T> {
        let object = Self::in_its_arc(self);
        // SAFETY: objects are made only by `Ref::new`, inside an `Arc`, which `self` shows to be
        // alive; the count that is added here is the one that the new `Arc` owns.
        unsafe {
            Arc::increment_strong_count(object);
            Ref(Arc::from_raw(object))
        }
    }

    /// A reference does not cover the `Arc`'s counts; the pointer that `Ref::new` exposed does.
    #[inline]
    fn in_its_arc(object: *const Self) -> *const Self {
        std::ptr::with_exposed_provenance(object.addr())
    }

    pub fn downgrade(&self) -> WeakRef<T> {
        WeakRef(Arc::downgrade(&self.share().0))
    }

    pub fn is(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }

    pub fn reference_count(&self) -> u32 {
        self.header.application_refs.load(Relaxed)
    }

    /// Adds a reference of the application's.
    #[inline]
    pub fn retain(&self) {
        if self.header.application_refs.fetch_add(1, Relaxed) == 0 {
            std::mem::forget(self.share());
        }
    }
}

impl<T> Drop for Object<T> {
    /// Makes the edge refuse the handle, which a context's deleter may still try to use.
    fn drop(&mut self) {
        // SAFETY: it is our own field. A plain store just before the end would be optimised away.
        unsafe { (&raw mut self.header.tag).write_volatile(Tag(0)) };
    }
}

impl<T> Deref for Object<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.value
    }
}

/// An owner of an [`Object`].
pub struct Ref<T>(Arc<Object<T>>);

impl<T: Tagged> Ref<T> {
    pub fn new(value: T) -> Self {
        let shim_table = AtomicPtr::new(SHIM_TABLE.load(Relaxed));
        let header = Header { shim_table, tag: T::TAG, application_refs: AtomicU32::new(0) };
        let object = Arc::new(Object { header, value });
        Arc::as_ptr(&object).expose_provenance();
        Self(object)
    }
}

impl<T> Ref<T> {
    /// `None` unless this is the only owner.
    pub fn get_mut(&mut self) -> Option<&mut T> {
        Arc::get_mut(&mut self.0).map(|object| &mut object.value)
    }

    /// Turns this owner into a reference of the application's.
    #[inline]
    pub fn into_handle(self) -> *mut c_void {
        if self.header.application_refs.fetch_add(1, Relaxed) == 0 {
            Arc::into_raw(self.0).cast_mut().cast()
        } else {
            self.as_ptr()
        }
    }

    /// Takes a reference from the application. Its last one comes back as an owner.
    ///
    /// # Safety
    /// `object` must be alive. It is a pointer because another thread may free it as soon as
    /// the count has dropped.
    #[inline]
    pub unsafe fn release(object: *const Object<T>) -> Result<Option<Self>> {
        // SAFETY: the caller's promise; the borrow ends with the update.
        let count = unsafe { &(*object).header.application_refs };
        match count.fetch_update(AcqRel, Acquire, |count| count.checked_sub(1)) {
            // SAFETY: the application's references held one count of the `Arc`, and are gone.
            Ok(1) => Ok(Some(Self(unsafe { Arc::from_raw(Object::in_its_arc(object)) }))),
            Ok(_) => Ok(None),
            Err(_) => Err(error!(INVALID_OPERATION, "the handle has no reference left to release")),
        }
    }
}

impl<T> Clone for Ref<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Deref for Ref<T> {
    type Target = Object<T>;

    #[inline]
    fn deref(&self) -> &Object<T> {
        &self.0
    }
}

/// Finds an [`Object`] again without keeping it alive.
pub struct WeakRef<T>(Weak<Object<T>>);

impl<T> WeakRef<T> {
    pub fn upgrade(&self) -> Option<Ref<T>> {
        self.0.upgrade().map(Ref)
    }

    /// An object's address is not given to another while one of these refers to it.
    #[inline]
    pub fn is(&self, object: &Object<T>) -> bool {
        std::ptr::eq(self.0.as_ptr(), object)
    }

    pub fn is_alive(&self) -> bool {
        self.0.strong_count() > 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Queue;
    tag_objects!(HIP: Queue);

    #[test]
    fn a_child_outlives_the_applications_last_release_and_a_further_one_is_refused() {
        let child = Ref::new(Queue);
        let alive = child.downgrade();
        let handle = child.clone().into_handle().cast::<Object<Queue>>();
        child.retain();
        assert_eq!(child.reference_count(), 2);
        // SAFETY: `child` keeps the object alive.
        let release = || unsafe { Ref::release(handle) }.map(|last| last.is_some()).ok();
        assert_eq!([release(), release(), release()], [Some(false), Some(true), None]);
        assert!(alive.is_alive());
        drop(child);
        assert!(!alive.is_alive());
    }

    #[test]
    fn a_retain_after_the_last_release_keeps_the_object_again() {
        let child = Ref::new(Queue);
        let (alive, handle) = (child.downgrade(), child.as_ptr().cast::<Object<Queue>>());
        child.retain();
        drop(child);
        assert!(alive.is_alive());
        // SAFETY: the retain keeps the object alive.
        drop(unsafe { Ref::release(handle) }.unwrap());
        assert!(!alive.is_alive());
    }
}
