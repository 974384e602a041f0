//! From C's arguments to references, and back into the caller's buffers.

use std::ffi::{CStr, c_char, c_void};
use std::ops::{Deref, DerefMut};

use ze_sys::{
    Chained, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2,
};
use ze_sys::{ze_base_desc_t, ze_device_properties_t};

use crate::error::{Error, Result};

pub trait FromC<C>: Sized {
    /// # Safety
    /// A pointer is null, or valid as the specification demands for the length of the call.
    unsafe fn from_c(argument: C) -> Result<Self>;
}

impl<T> FromC<T> for T {
    unsafe fn from_c(argument: T) -> Result<T> {
        Ok(argument)
    }
}

pub fn null_pointer() -> Error {
    violation!(ZE_RESULT_ERROR_INVALID_NULL_POINTER, "a required pointer is null")
}

/// Each conversion may rely on the contract of [`FromC::from_c`].
macro_rules! conversions {
    ($([$($generics:tt)*] $pointer:ident: $c:ty => $rust:ty = $body:expr;)*) => {$(
        impl<$($generics)*> FromC<$c> for $rust {
            unsafe fn from_c($pointer: $c) -> Result<Self> {
                // SAFETY: the pointer is null or valid.
                unsafe { $body }
            }
        }
    )*};
}

conversions! {
    [T] pointer: *const T => Option<&T> = Ok(pointer.as_ref());
    [T] pointer: *mut T => Option<&mut T> = Ok(pointer.as_mut());
    [T] pointer: *const T => &T = pointer.as_ref().ok_or_else(null_pointer);
    [T] pointer: *mut T => &mut T = pointer.as_mut().ok_or_else(null_pointer);
    [] pointer: *const c_char => &CStr = <&c_char>::from_c(pointer).map(|_| CStr::from_ptr(pointer));
    [T: Chained] pointer: *const T => Desc<'_, T> = <&T>::from_c(pointer).and_then(|desc| check_type(desc).map(|()| Desc(desc)));
    [T: Chained] pointer: *mut T => Desc<'_, T> = Self::from_c(pointer.cast_const());
    [T: Chained] pointer: *mut T => Properties<'_, T> = <&mut T>::from_c(pointer).and_then(Properties::new);
}

/// An address that the driver uses later, or only looks up. It is not null.
#[derive(Clone, Copy)]
pub struct Address(pub usize);

impl<T> FromC<*const T> for Address {
    unsafe fn from_c(pointer: *const T) -> Result<Self> {
        if pointer.is_null() { Err(null_pointer()) } else { Ok(Self(pointer as usize)) }
    }
}

impl<T> FromC<*mut T> for Address {
    unsafe fn from_c(pointer: *mut T) -> Result<Self> {
        // SAFETY: nothing is read.
        unsafe { Self::from_c(pointer.cast_const()) }
    }
}

fn head<T: Chained>(structure: &T) -> ze_base_desc_t {
    // SAFETY: a chained structure begins like the base.
    unsafe { *std::ptr::from_ref(structure).cast() }
}

fn check_type<T: Chained>(structure: &T) -> Result {
    let (found, name) = (head(structure).stype, std::any::type_name::<T>());
    let later_form = name == std::any::type_name::<ze_device_properties_t>()
        && T::STYPE == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES.0
        && found == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
    let name = name.rsplit("::").next().unwrap_or(name);
    demand!(
        found.0 == T::STYPE || later_form,
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "a {name} has the stype {found:?}"
    );
    Ok(())
}

/// The first `U` in a chain, or null.
///
/// # Safety
/// `next` is null or a valid chain.
pub unsafe fn find_in_chain<U: Chained>(mut next: *const c_void) -> *mut U {
    // SAFETY: every link begins like the base.
    while let Some(link) = unsafe { next.cast::<ze_base_desc_t>().as_ref() }
        && link.stype.0 != U::STYPE
    {
        next = link.pNext;
    }
    next.cast_mut().cast()
}

/// The caller's description of something, with the right `stype` and a valid chain.
pub struct Desc<'a, T>(&'a T);

impl<'a, T: Chained> Desc<'a, T> {
    pub fn next<U: Chained>(&self) -> Option<&'a U> {
        // SAFETY: the chain is valid for as long as its head.
        unsafe { find_in_chain::<U>(head(self.0).pNext).as_ref() }
    }
}

impl<T> Deref for Desc<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0
    }
}

/// A structure for the driver to fill, with the right `stype` and a valid chain.
pub struct Properties<'a, T>(&'a mut T);

impl<'a, T: Chained> Properties<'a, T> {
    fn new(structure: &'a mut T) -> Result<Self> {
        check_type(structure).map(|()| Self(structure))
    }

    pub fn next<U: Chained>(&mut self) -> Option<&mut U> {
        // SAFETY: the chain is valid and writable for as long as its head.
        unsafe { find_in_chain::<U>(head(self.0).pNext).as_mut() }
    }

    /// Overwrites all but `stype` and `pNext`.
    pub fn set(&mut self, value: T) {
        let head = head(self.0);
        *self.0 = value;
        // SAFETY: a chained structure begins like the base.
        unsafe { *std::ptr::from_mut(self.0).cast() = head };
    }
}

impl<T> Deref for Properties<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0
    }
}

impl<T> DerefMut for Properties<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0
    }
}

/// An array of the caller's. Its methods take the length that the specification pairs with it, and
/// nothing else may be passed to them.
pub struct Array<T>(*mut T);

impl<T> FromC<*mut T> for Array<T> {
    unsafe fn from_c(pointer: *mut T) -> Result<Self> {
        Ok(Self(pointer))
    }
}

impl<T> FromC<*const T> for Array<T> {
    unsafe fn from_c(pointer: *const T) -> Result<Self> {
        Ok(Self(pointer.cast_mut()))
    }
}

impl FromC<*const c_void> for Array<u8> {
    unsafe fn from_c(pointer: *const c_void) -> Result<Self> {
        Ok(Self(pointer.cast_mut().cast()))
    }
}

impl<T: Copy> Array<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn read(&self, length: usize) -> Result<Vec<T>> {
        demand!(
            length == 0 || !self.is_null(),
            ZE_RESULT_ERROR_INVALID_SIZE,
            "an array of {length} is null"
        );
        // SAFETY: the array has `length` elements.
        Ok((0..length).map(|index| unsafe { self.0.add(index).read() }).collect())
    }

    /// Reads an array of handles.
    pub fn objects<O: FromC<T>>(&self, length: u32) -> Result<Vec<O>> {
        // SAFETY: the elements are as much the caller's arguments as the array is.
        self.read(length as usize)?.into_iter().map(|handle| unsafe { O::from_c(handle) }).collect()
    }

    /// The protocol of two calls: a count of zero asks how many there are, and another for at most so many.
    fn room(&mut self, count: &mut u32, available: usize) -> &mut [T] {
        let asked = std::mem::replace(count, available as u32);
        if asked == 0 || self.is_null() {
            return &mut [];
        }
        *count = asked.min(*count);
        // SAFETY: the array has room for the count that was asked for.
        unsafe { std::slice::from_raw_parts_mut(self.0, *count as usize) }
    }

    pub fn answer(mut self, count: &mut u32, values: impl IntoIterator<Item = T>) -> Result {
        let values: Vec<T> = values.into_iter().collect();
        self.room(count, values.len())
            .iter_mut()
            .zip(values)
            .for_each(|(slot, value)| *slot = value);
        Ok(())
    }

    /// Answers with bytes, whose size is asked for with a null array.
    pub fn answer_all(self, size: &mut usize, values: &[T]) -> Result {
        let room = std::mem::replace(size, values.len());
        if !self.is_null() {
            demand!(
                room >= values.len(),
                ZE_RESULT_ERROR_INVALID_SIZE,
                "{} bytes do not fit in {room}",
                values.len()
            );
            // SAFETY: the array has `room` elements.
            unsafe { self.0.copy_from_nonoverlapping(values.as_ptr(), values.len()) };
        }
        Ok(())
    }
}

impl<T: Chained> Array<T> {
    /// Answers with `available` structures, which `fill` is given with their index.
    pub fn answer_each(
        mut self,
        count: &mut u32,
        available: usize,
        fill: impl Fn(usize, Properties<T>),
    ) -> Result {
        for (index, structure) in self.room(count, available).iter_mut().enumerate() {
            fill(index, Properties::new(structure)?);
        }
        Ok(())
    }
}

/// Text with its terminator.
pub fn c_text(text: &str) -> Vec<c_char> {
    text.bytes().chain([0]).map(|byte| byte as c_char).collect()
}

/// Text in a fixed array, cut to fit.
pub fn c_array<const N: usize>(text: &str) -> [c_char; N] {
    std::array::from_fn(|index| {
        text.as_bytes().get(index).filter(|_| index + 1 < N).map_or(0, |&byte| byte as c_char)
    })
}
