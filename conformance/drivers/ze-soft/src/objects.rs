//! Handles, and who still needs the object behind one.
//!
//! A handle is a number that is never given out twice, so a stale one is always noticed.

use std::any::Any;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use crate::error::Result;
use crate::lock;

pub trait Kind: Any + Send + Sync {
    const NAME: &str;
}

/// Makes a type the object behind a type of handle.
macro_rules! object {
    ($type:ty, $handle:ident, $name:literal) => {
        impl $crate::objects::Kind for $type {
            const NAME: &str = $name;
        }

        impl $crate::convert::FromC<$handle> for $crate::objects::Ref<$type> {
            unsafe fn from_c(handle: $handle) -> $crate::error::Result<Self> {
                $crate::objects::find(handle.0)
            }
        }

        impl $crate::convert::FromC<$handle> for Option<$crate::objects::Ref<$type>> {
            unsafe fn from_c(handle: $handle) -> $crate::error::Result<Self> {
                (!handle.is_null()).then(|| $crate::objects::find(handle.0)).transpose()
            }
        }

        impl $crate::objects::Object<$type> {
            pub fn handle(&self) -> $handle {
                $handle(self.address())
            }
        }
    };
}

pub struct Object<T: ?Sized> {
    id: usize,
    kind: &'static str,
    counted: bool,
    holds: AtomicUsize,
    destroyed: AtomicBool,
    value: T,
}

pub type Ref<T> = Arc<Object<T>>;
pub type AnyRef = Ref<dyn Any + Send + Sync>;

static HANDLES: Mutex<BTreeMap<usize, Arc<dyn Any + Send + Sync>>> = Mutex::new(BTreeMap::new());
static LIVE: Mutex<BTreeMap<&str, u64>> = Mutex::new(BTreeMap::new());

fn new<T: Kind>(value: T, counted: bool) -> Ref<T> {
    static NEXT: AtomicUsize = AtomicUsize::new(0x5e00_0000_0000);
    if counted {
        *lock(&LIVE).entry(T::NAME).or_default() += 1;
    }
    let id = NEXT.fetch_add(16, SeqCst);
    Arc::new(Object { id, kind: T::NAME, counted, holds: 0.into(), destroyed: false.into(), value })
}

fn register<T: Kind>(object: Ref<T>) -> Ref<T> {
    lock(&HANDLES).insert(object.id, object.clone());
    object
}

/// An object with a handle, which the caller must destroy.
pub fn create<T: Kind>(value: T) -> Ref<T> {
    register(new(value, true))
}

/// An object with a handle, which belongs to the driver.
pub fn permanent<T: Kind>(value: T) -> Ref<T> {
    register(new(value, false))
}

/// An object that the caller must destroy, and knows by its address.
pub fn without_handle<T: Kind>(value: T) -> Ref<T> {
    new(value, true)
}

pub fn find<T: Kind>(handle: *mut c_void) -> Result<Ref<T>> {
    demand!(
        !handle.is_null(),
        ZE_RESULT_ERROR_INVALID_NULL_HANDLE,
        "the {} handle is null",
        T::NAME
    );
    let object = lock(&HANDLES).get(&handle.addr()).cloned();
    object.and_then(|object| object.downcast().ok()).ok_or_else(|| {
        violation!(ZE_RESULT_ERROR_INVALID_ARGUMENT, "{handle:?} is no live {}", T::NAME)
    })
}

/// The number of live objects of each kind that there has ever been one of.
pub fn live() -> BTreeMap<&'static str, u64> {
    lock(&LIVE).clone()
}

impl<T: ?Sized> Object<T> {
    pub fn address(&self) -> *mut c_void {
        std::ptr::without_provenance_mut(self.id)
    }

    pub fn is(&self, other: &Self) -> bool {
        self.id == other.id
    }

    pub fn is_held(&self) -> bool {
        self.holds.load(SeqCst) != 0
    }

    pub fn check_alive(&self) -> Result {
        demand!(
            !self.destroyed.load(SeqCst),
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "the {} is destroyed",
            self.kind
        );
        Ok(())
    }

    pub fn check_idle(&self) -> Result {
        demand!(
            !self.is_held(),
            ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE,
            "the {} is still in use",
            self.kind
        );
        Ok(())
    }

    pub fn destroy(&self) -> Result {
        self.check_idle()?;
        self.destroy_when_idle()
    }

    /// Ends the object for the caller. Commands that use it keep its contents alive.
    pub fn destroy_when_idle(&self) -> Result {
        demand!(
            self.counted,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "this {} belongs to the driver",
            self.kind
        );
        let again = self.destroyed.swap(true, SeqCst);
        demand!(!again, ZE_RESULT_ERROR_INVALID_ARGUMENT, "the {} is destroyed twice", self.kind);
        *lock(&LIVE).entry(self.kind).or_default() -= 1;
        lock(&HANDLES).remove(&self.id);
        Ok(())
    }
}

impl<T: ?Sized> Deref for Object<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

/// A claim on an object by a queued command: while it lasts, the object may not be destroyed.
pub struct Hold(AnyRef);

impl Hold {
    pub fn new(object: AnyRef) -> Self {
        object.holds.fetch_add(1, SeqCst);
        Self(object)
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.holds.fetch_sub(1, SeqCst);
    }
}

/// The object that another was made from, and that must be destroyed after it.
pub struct Parent<T> {
    object: Ref<T>,
    hold: Mutex<Option<Hold>>,
}

impl<T: Kind> Parent<T> {
    pub fn new(object: Ref<T>) -> Self {
        Self { hold: Mutex::new(Some(Hold::new(object.clone()))), object }
    }

    /// Called when the child is destroyed: a recorded command may keep the child's memory for longer.
    pub fn release(&self) {
        lock(&self.hold).take();
    }
}

impl<T> Deref for Parent<T> {
    type Target = Ref<T>;

    fn deref(&self) -> &Ref<T> {
        &self.object
    }
}
