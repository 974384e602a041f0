//! What every entry point does around its body: count the call, inject faults, check handles and
//! the reported version, and turn a `Result` into OpenCL's conventions.

use std::ffi::c_void;
use std::ptr::null_mut;

use opencl_sys::{CL_SUCCESS, cl_int, cl_uint};

use crate::functions::Function;
use crate::{counters, faults};

pub type Raw = *mut c_void;
pub type Result<T = ()> = std::result::Result<T, Error>;

pub struct Error {
    pub code: cl_int,
    /// What the caller did that a correct program would not.
    pub violation: Option<&'static str>,
    /// A failed link still returns a program, for its log.
    pub object: Raw,
}

impl From<cl_int> for Error {
    fn from(code: cl_int) -> Self {
        Self { code, violation: None, object: null_mut() }
    }
}

pub fn violation(code: cl_int, what: &'static str) -> Error {
    Error { violation: Some(what), ..code.into() }
}

pub fn check(code: cl_int) -> Result {
    require(code == CL_SUCCESS, code)
}

pub fn require(condition: bool, code: cl_int) -> Result {
    if condition { Ok(()) } else { Err(code.into()) }
}

/// A parameter: its C type, and what the real driver gets in its place.
pub trait Arg: Sized {
    type C;
    /// # Safety
    /// A handle is null or came from an OpenCL driver.
    unsafe fn read(raw: Self::C) -> Result<Self>;
    fn real(&self) -> Self::C;
    /// Refuses a function that this handle's platform does not offer.
    fn admit(&self, _: Function) -> Result {
        Ok(())
    }
}

macro_rules! plain_args {
    ($([$($generic:tt)*] $type:ty),*) => {$(
        impl<$($generic)*> Arg for $type {
            type C = Self;
            unsafe fn read(raw: Self) -> Result<Self> {
                Ok(raw)
            }
            fn real(&self) -> Self {
                *self
            }
        }
    )*};
}
plain_args!([] i32, [] u32, [] u64, [] usize, [T] *const T, [T] *mut T, [F: Copy] Option<F>);

#[inline]
pub fn run<T>(function: Function, body: impl FnOnce() -> Result<T>) -> Result<T> {
    counters::count_call(function);
    faults::strike(function)?;
    body().inspect_err(|error| {
        if let Some(what) = error.violation {
            counters::count_violation();
            crate::complain(&format!("violation in {function:?}: {what}"));
        }
    })
}

pub fn status(result: Result) -> cl_int {
    result.map_or_else(|error| error.code, |()| CL_SUCCESS)
}

pub unsafe fn created(result: Result<Raw>, code_ret: *mut cl_int) -> Raw {
    let (object, code) = result.map_or_else(|e| (e.object, e.code), |raw| (raw, CL_SUCCESS));
    // SAFETY: the caller passes null or room for a code.
    unsafe { write(code_ret, code) };
    object
}

/// Writes an optional result.
pub unsafe fn write<T>(to: *mut T, value: T) {
    if !to.is_null() {
        // SAFETY: the caller passes null or room for a `T`.
        unsafe { to.write_unaligned(value) };
    }
}

/// Writes as many items as fit, and how many there are.
pub unsafe fn write_list<T: Copy>(items: &[T], capacity: cl_uint, to: *mut T, count: *mut cl_uint) {
    // SAFETY: the caller passes null pointers, or room for `capacity` items and a count.
    unsafe {
        if !to.is_null() {
            to.copy_from_nonoverlapping(items.as_ptr(), items.len().min(capacity as usize));
        }
        write(count, items.len() as cl_uint);
    }
}

/// Reads a C array, where null is empty.
pub unsafe fn slice<'a, T>(items: *const T, count: usize) -> &'a [T] {
    // SAFETY: the caller passes null or `count` items.
    if items.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(items, count) } }
}

/// Reads a list of keys and values, with the zero that ends it.
pub unsafe fn property_list<'a, T: Default + PartialEq>(list: *const T) -> &'a [T] {
    // SAFETY: the caller passes null, or pairs followed by a zero.
    unsafe {
        let mut end = 0;
        while !list.is_null() && *list.add(end) != T::default() {
            end += 2;
        }
        slice(list, end + 1)
    }
}

/// Defines an entry point. The body sees checked arguments, and may use unsafe operations.
macro_rules! entry {
    ($name:ident($first:ident: $first_type:ty $(, $arg:ident: $type:ty)*) $([$code:ident])?
        -> $returns:ty, $finish:expr, $body:expr) => {
        #[allow(unused_unsafe)]
        pub unsafe extern "C" fn $name(
            $first: <$first_type as Arg>::C,
            $($arg: <$type as Arg>::C,)*
            $($code: *mut cl_int,)?
        ) -> $returns {
            // SAFETY: the caller keeps OpenCL's contract for this function, so its pointers are
            // valid, and the real driver gets them under the same contract.
            unsafe {
                let result = run(Function::$name, || {
                    let $first = <$first_type as Arg>::read($first)?;
                    $first.admit(Function::$name)?;
                    $(let $arg = <$type as Arg>::read($arg)?;)*
                    $body
                });
                $finish(result $(, $code)?)
            }
        }
    };
}

/// Entry points that return a status.
macro_rules! calls {
    ($(fn $name:ident($($arg:ident: $type:ty),* $(,)?) $body:block)*) => {
        $(entry!($name($($arg: $type),*) -> cl_int, status, $body);)*
    };
}

/// Entry points that return a pointer, and their status through one more parameter.
macro_rules! creators {
    ($(fn $name:ident($($arg:ident: $type:ty),* $(,)?) $body:block)*) => {
        $(entry!($name($($arg: $type),*) [code_ret] -> Raw, created, $body);)*
    };
}

/// Calls the real driver behind an object. An idle platform gives zero: success, or null.
macro_rules! forward {
    ($object:expr, $name:ident($($arg:expr),* $(,)?)) => {
        match &$object.platform.real {
            Some(real) => real.$name.ok_or(CL_INVALID_OPERATION)?($($arg.real()),*),
            None => Default::default(),
        }
    };
}

/// As `forward!`, for a function that returns its status through a last parameter.
macro_rules! create {
    ($object:expr, $name:ident($($arg:expr),* $(,)?)) => {{
        let mut code = CL_SUCCESS;
        let real: Raw = forward!($object, $name($($arg,)* &raw mut code));
        check(code)?;
        real
    }};
}

/// Entry points that only pass their arguments on.
macro_rules! forwarded {
    ($($name:ident($first:ident: $first_type:ty $(, $arg:ident: $type:ty)* $(,)?);)*) => {
        calls! {$(
            fn $name($first: $first_type $(, $arg: $type)*) {
                check(forward!($first, $name($first $(, $arg)*)))
            }
        )*}
    };
}
