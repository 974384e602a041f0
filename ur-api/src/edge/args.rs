//! Checks raw arguments, and gives them their Rust types.

use crate::adapter::Native;
use crate::object::{Tag, Tagged};
use crate::reflect::Plain;
use crate::sys::{self, BaseDesc, Bool, Chained, Enumerated, Handle};
use crate::{Error, Object, Ref, Result, ensure, error};
use std::ffi::{CStr, c_char, c_void};
use std::ptr::NonNull;

pub trait FromRaw<Raw>: Sized {
    /// `name` is the parameter's, for the error.
    ///
    /// # Safety
    /// A pointer or handle in `raw` must be null, or valid for as long as the result is used.
    unsafe fn from_raw(raw: Raw, name: &'static str) -> Result<Self>;
}

/// Implements [`FromRaw`]; each body runs under that method's promise.
macro_rules! conversions {
    ($([$($generics:tt)*] $raw:pat_param, $name:pat_param = $from:ty => $to:ty $body:block)*) => {$(
        impl<$($generics)*> FromRaw<$from> for $to {
            #[inline]
            unsafe fn from_raw($raw: $from, $name: &'static str) -> Result<Self> $body
        }
    )*};
}
pub(super) use conversions;

macro_rules! unchanged {
    ($($ty:ty),*) => { conversions! { $([] raw, _ = $ty => $ty { Ok(raw) })* } };
}

unchanged!(u32, u64, usize, *const c_void, *mut c_void);
unchanged!(sys::ContextExtendedDeleter, sys::EventCallback, sys::LoggerCallback);
unchanged!(sys::ExpGraphDestructionCallback);
unchanged!(sys::ExpHostTaskFunction, sys::ExpEnqueueNativeCommandFunction);
unchanged!(sys::CodeLocationCallback, sys::ExpCommandBufferNativeCommandFunction);

conversions! {
    [T: Enumerated] raw, name = T => T { known(raw, name) }
    [] raw, _ = Bool => bool { Ok(raw.get()) }
    [] raw, _ = sys::RectOffset => [usize; 3] { Ok([raw.x, raw.y, raw.z].map(|it| it as usize)) }
    [] raw, name = sys::RectRegion => [usize; 3] {
        let region = [raw.width, raw.height, raw.depth].map(|it| it as usize);
        ensure!(!region.contains(&0), INVALID_SIZE, "{name} is {region:?}, and so empty");
        Ok(region)
    }

    [] raw, name = *mut c_void => NonNull<c_void> { non_null(raw, name) }
    [] raw, name = *const c_void => NonNull<c_void> { non_null(raw, name) }
    [T: Plain] raw, name = *const T => NonNull<T> { non_null(raw, name) }
    [] raw, name = *mut usize => NonNull<usize> { non_null(raw, name) }
    [T: Plain] raw, _ = *const T => Option<NonNull<T>> { Ok(NonNull::new(raw.cast_mut())) }
    [T: Plain] raw, name = *const T => &T {
        // SAFETY: it is not null, so it is valid.
        non_null(raw, name).map(|raw| unsafe { raw.as_ref() })
    }
    [T: Plain] raw, name = *mut T => &T {
        // SAFETY: it is not null, so it is valid.
        non_null(raw, name).map(|raw| unsafe { raw.as_ref() })
    }
    [T: Plain] raw, _ = *const T => Option<&T> {
        // SAFETY: it is null or valid.
        Ok(unsafe { raw.as_ref() })
    }
    [T: Plain] raw, _ = *mut T => Option<&T> {
        // SAFETY: it is null or valid.
        Ok(unsafe { raw.as_ref() })
    }
    [] raw, name = *const c_char => &CStr {
        // SAFETY: it is not null, so it is a C string.
        non_null(raw, name).map(|raw| unsafe { CStr::from_ptr(raw.as_ptr()) })
    }
    [] raw, _ = *const c_char => Option<&CStr> {
        // SAFETY: it is not null, so it is a C string.
        Ok((!raw.is_null()).then(|| unsafe { CStr::from_ptr(raw) }))
    }
    [T] (count, first), name = (u32, *const T) => List<'_, T> {
        // SAFETY: it is null, or has `count` items.
        unsafe { slice(first, count as usize, name) }.map(List)
    }
    [T] (count, first), name = (u32, *mut T) => List<'_, T> {
        // SAFETY: it is null, or has `count` items.
        unsafe { slice(first, count as usize, name) }.map(List)
    }

    [H: Handle, T: Tagged] raw, name = H => &Object<T> {
        // SAFETY: it is null or live.
        unsafe { object(raw, name) }
    }
    [H: Handle, T: Tagged] raw, name = H => Option<&Object<T>> {
        // SAFETY: it is null or live.
        (!raw.as_ptr().is_null()).then(|| unsafe { object(raw, name) }).transpose()
    }
    [H: Handle, T: Tagged] raw, name = H => Releasing<T> {
        // SAFETY: it is null or live.
        unsafe { object::<T>(raw, name) }.map(|_| Releasing(raw.as_ptr().cast()))
    }
    [H: Handle, T: Tagged] (count, first), name = (u32, *const H) => &[&Object<T>] {
        // SAFETY: the list is null or has `count` handles. Each is checked to be a pointer to an
        // `Object<T>`, which has the layout of a reference to one.
        unsafe {
            let handles = slice(first, count as usize, name)?;
            handles.iter().try_for_each(|handle| object::<T>(*handle, name).map(drop))?;
            Ok(std::slice::from_raw_parts(handles.as_ptr().cast(), handles.len()))
        }
    }
    [H: Handle, T: Tagged] (count, first), name = (u32, *mut H) => &[&Object<T>] {
        // SAFETY: passed on from the caller.
        unsafe { FromRaw::from_raw((count, first.cast_const()), name) }
    }
    [H, L: FromRaw<(u32, *mut H)>] raw, name = (u32, *mut H) => Required<L> {
        non_null(raw.1, name)?;
        // SAFETY: passed on from the caller.
        unsafe { L::from_raw(raw, name) }.map(Required)
    }
}

/// A list that must not be null, even if it is empty.
pub struct Required<L>(pub L);

/// An array of anything but handles.
pub struct List<'a, T>(pub &'a [T]);

/// A live object that may be freed before the call returns, and so cannot be a reference.
pub struct Releasing<T>(*const Object<T>);

impl<T> Releasing<T> {
    pub fn object(&self) -> &Object<T> {
        // SAFETY: it is live until `release`, which takes `self`.
        unsafe { &*self.0 }
    }

    /// Returns the object if that was the application's last reference.
    #[inline]
    pub fn release(self) -> Result<Option<Ref<T>>> {
        // SAFETY: it is live until this call.
        unsafe { Ref::release(self.0) }
    }
}

#[inline]
pub fn known<T: Enumerated>(value: T, name: &str) -> Result<T> {
    if value.is_known() { Ok(value) } else { Err(unknown(value, name)) }
}

#[cold]
fn unknown(value: impl Enumerated, name: &str) -> Error {
    error!(INVALID_ENUMERATION, "{name} has the unknown value {value:?}")
}

#[inline]
pub fn non_null<T>(pointer: *const T, name: &str) -> Result<NonNull<T>> {
    NonNull::new(pointer.cast_mut()).ok_or_else(|| null_pointer(name))
}

#[cold]
pub fn null_pointer(name: &str) -> Error {
    error!(INVALID_NULL_POINTER, "{name} is null")
}

/// An empty list may have any address: libsycl passes the data of empty vectors.
///
/// # Safety
/// `first` must be null, or valid for `count` items for `'a`.
#[inline]
pub unsafe fn slice<'a, T>(first: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    let first = non_null(first, name)?;
    let fits = count <= isize::MAX as usize / size_of::<T>();
    ensure!(fits, INVALID_SIZE, "{name} cannot have {count} items");
    // SAFETY: the caller's promise.
    Ok(unsafe { std::slice::from_raw_parts(first.as_ptr(), count) })
}

/// # Safety
/// `first` must be valid for `size` bytes for `'a`.
#[inline]
pub unsafe fn bytes<'a>(first: NonNull<c_void>, size: usize, name: &str) -> Result<&'a [u8]> {
    // SAFETY: the caller's promise.
    unsafe { slice(first.as_ptr().cast(), size, name) }
}

/// # Safety
/// `handle` must be null, or point to an object that lives for `'a`.
#[inline]
pub unsafe fn object<'a, T: Tagged>(handle: impl Handle, name: &str) -> Result<&'a Object<T>> {
    let pointer = handle.as_ptr();
    // SAFETY: it points to an object, whose tag says that it is an `Object<T>`.
    unsafe {
        if !pointer.is_null() && Tag::of(pointer) == T::TAG {
            Ok(&*pointer.cast())
        } else {
            Err(wrong_handle::<T>(pointer, name))
        }
    }
}

#[cold]
fn wrong_handle<T: Tagged>(pointer: *mut c_void, name: &str) -> Error {
    use crate::object::Kind;
    if pointer.is_null() {
        return error!(INVALID_NULL_HANDLE, "{name} is null");
    }
    let code = match T::KIND {
        Kind::Platform => sys::Code::INVALID_PLATFORM,
        Kind::Device => sys::Code::INVALID_DEVICE,
        Kind::Context => sys::Code::INVALID_CONTEXT,
        Kind::Mem => sys::Code::INVALID_MEM_OBJECT,
        Kind::Sampler => sys::Code::INVALID_SAMPLER,
        Kind::Program => sys::Code::INVALID_PROGRAM,
        Kind::Kernel => sys::Code::INVALID_KERNEL,
        Kind::Queue => sys::Code::INVALID_QUEUE,
        Kind::Event => sys::Code::INVALID_EVENT,
        Kind::CommandBuffer => sys::Code::INVALID_COMMAND_BUFFER_EXP,
        Kind::Graph | Kind::ExecutableGraph => sys::Code::INVALID_GRAPH,
        Kind::Command => sys::Code::INVALID_COMMAND_BUFFER_COMMAND_HANDLE_EXP,
        _ => sys::Code::INVALID_ARGUMENT,
    };
    Error::new(code, format!("{name} ({pointer:p}) is no {:?} of {:?}", T::KIND, T::BACKEND))
}

/// Finds a structure in a `pNext` chain.
///
/// # Safety
/// `next` must be null or start a valid chain that lives for `'a`.
pub unsafe fn chained<'a, T: Chained>(next: *const c_void) -> Option<&'a T> {
    // No valid chain is as long as this; one with a loop would be.
    const LONGEST: usize = 64;
    let mut next = next.cast::<BaseDesc>();
    for _ in 0..LONGEST {
        // SAFETY: every structure of a chain begins like `BaseDesc`, and is what `stype` says.
        unsafe {
            let link = next.as_ref()?;
            if link.stype == T::STYPE {
                return Some(&*next.cast());
            }
            next = link.pNext.cast();
        }
    }
    None
}

/// `owned` is the `isNativeHandleOwned` of the caller's properties, if it gave any.
pub fn native(handle: usize, owned: Option<Bool>) -> Result<Native> {
    ensure!(handle != 0, INVALID_NULL_HANDLE, "the native handle is null");
    crate::addresses::lose_sight();
    Ok(Native { handle, owned: owned.is_some_and(Bool::get) })
}
