//! The C ABI of the core, generated from `ur-api/spec/`.
//!
//! A type has its C name in Rust's case (`ur_device_info_t` is [`DeviceInfo`]), except that
//! `ur_result_t` is [`Code`]. Functions, parameters and members keep their C names. Enums are
//! integer newtypes, so an unknown value is an error and not undefined behaviour.
#![allow(non_snake_case)]

use crate::query::{Queries, Query, QueryKey};
use crate::reflect::{Enumeration, Enumerator, Field, Plain, Record, Reflect, Type, Usage};
use std::ffi::{c_char, c_void};
use std::fmt;

#[macro_use]
mod macros;

include!("generated/all.rs");

mod table;
pub use table::{SIGNATURES, Table};

const IN: Usage = Usage::IN;
const OUT: Usage = Usage::OUT;
const IN_OUT: Usage = Usage::IN_OUT;

/// C's `bool` and `ur_bool_t`, where any byte may arrive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Bool(pub u8);

impl Bool {
    pub const FALSE: Self = Self(0);
    pub const TRUE: Self = Self(1);

    pub fn get(self) -> bool {
        self.0 != 0
    }
}

impl From<bool> for Bool {
    fn from(value: bool) -> Self {
        Self(value.into())
    }
}

impl Reflect for Bool {
    const SHAPE: Type = Type::Bool;
}

// SAFETY: a byte has no invalid bit pattern.
unsafe impl Plain for Bool {}

/// A pointer to one of the runtime's objects.
///
/// # Safety
/// The type must be a transparent wrapper of that pointer.
pub unsafe trait Handle: Plain {
    fn from_ptr(object: *mut c_void) -> Self;
    fn as_ptr(self) -> *mut c_void;
}

/// An enum or a set of flags.
pub trait Enumerated: Plain + fmt::Debug {
    const ENUMERATION: &'static Enumeration;
    /// Whether the ABI has this value, or every one of these flags.
    fn is_known(self) -> bool;
}

/// A structure that can stand in a `pNext` chain.
///
/// # Safety
/// It must begin like [`BaseDesc`], and be the structure that `STYPE` names.
pub unsafe trait Chained: Plain {
    const STYPE: StructureType;
}
