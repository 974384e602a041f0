//! The ABI's types and functions as data, for code that treats them all alike.

use crate::sys::{Function, StructureType};
use std::ffi::{c_char, c_void};

#[derive(Clone, Copy, Debug)]
pub enum Type {
    Void,
    Bool,
    Char,
    /// With its size in bytes.
    Unsigned(usize),
    Signed,
    Float,
    /// A handle or a callback.
    Opaque,
    Enum(&'static Enumeration),
    Record(&'static Record),
    Pointer(&'static Type),
    Array(&'static Type, usize),
    /// An array whose length is the answer's.
    List(&'static Type),
}

impl Type {
    /// The size in bytes; of one item, for a list.
    pub const fn size(&self) -> usize {
        match *self {
            Type::Void => 0,
            Type::Bool | Type::Char => 1,
            Type::Unsigned(size) => size,
            Type::Signed | Type::Float | Type::Enum(_) => 4,
            Type::Opaque | Type::Pointer(_) => size_of::<usize>(),
            Type::Record(record) => record.size,
            Type::Array(item, length) => item.size() * length,
            Type::List(item) => item.size(),
        }
    }
}

#[derive(Debug)]
pub struct Enumeration {
    pub c_name: &'static str,
    pub is_flags: bool,
    pub values: &'static [Enumerator],
}

impl Enumeration {
    pub fn find(&self, value: u32) -> Option<&'static Enumerator> {
        self.values.iter().find(|known| known.value == value)
    }
}

#[derive(Debug)]
pub struct Enumerator {
    pub c_name: &'static str,
    pub value: u32,
    /// For a query, the type of its answer.
    pub answer: Option<Type>,
    /// An adapter may decline this query.
    pub optional: bool,
}

#[derive(Debug)]
pub struct Record {
    pub c_name: &'static str,
    pub is_union: bool,
    pub size: usize,
    pub stype: Option<StructureType>,
    /// With their offsets.
    pub fields: &'static [(Field, usize)],
}

#[derive(Debug)]
pub struct Signature {
    pub c_name: &'static str,
    pub id: Function,
    pub params: &'static [Field],
}

/// A parameter or a member.
#[derive(Debug)]
pub struct Field {
    name: &'static str,
    pub ty: Type,
    pub usage: Usage,
}

impl Field {
    pub(crate) const fn new(name: &'static str, ty: Type, usage: Usage) -> Self {
        Self { name, ty, usage }
    }

    pub fn c_name(&self) -> &'static str {
        self.name.trim_start_matches("r#").trim_end_matches('_')
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub read: bool,
    pub written: bool,
    pub optional: bool,
    pub link: Link,
}

/// How a field depends on a sibling, which is given by name.
#[derive(Clone, Copy, Debug)]
pub enum Link {
    None,
    /// It points to as many items as the sibling says.
    Count(&'static str),
    /// It is a union, and the sibling says which member is set.
    Tag(&'static str),
    /// It is a union's member, set when the tag has this value.
    When(u32),
    /// It points to the value of the query that the sibling names.
    Query(&'static str),
}

impl Usage {
    pub(crate) const IN: Self =
        Self { read: true, written: false, optional: false, link: Link::None };
    pub(crate) const OUT: Self = Self { read: false, written: true, ..Self::IN };
    pub(crate) const IN_OUT: Self = Self { written: true, ..Self::IN };

    pub(crate) const fn optional(self) -> Self {
        Self { optional: true, ..self }
    }

    pub(crate) const fn count(self, sibling: &'static str) -> Self {
        Self { link: Link::Count(sibling), ..self }
    }

    pub(crate) const fn tag(self, sibling: &'static str) -> Self {
        Self { link: Link::Tag(sibling), ..self }
    }

    pub(crate) const fn when(self, tag: u32) -> Self {
        Self { link: Link::When(tag), ..self }
    }

    pub(crate) const fn query(self, sibling: &'static str) -> Self {
        Self { link: Link::Query(sibling), ..self }
    }
}

pub trait Reflect {
    const SHAPE: Type;
}

/// A type of the ABI that is mere bytes.
///
/// # Safety
/// Every bit pattern must be a valid value.
pub unsafe trait Plain: Reflect + Copy {}

macro_rules! primitives {
    ($($rust:ty => $ty:expr,)*) => {$(
        impl Reflect for $rust {
            const SHAPE: Type = $ty;
        }
        // SAFETY: a number has no invalid bit pattern.
        unsafe impl Plain for $rust {}
    )*};
}

primitives! {
    u8 => Type::Unsigned(1),
    u32 => Type::Unsigned(4),
    u64 => Type::Unsigned(8),
    usize => Type::Unsigned(size_of::<usize>()),
    i32 => Type::Signed,
    f32 => Type::Float,
}

impl Reflect for c_char {
    const SHAPE: Type = Type::Char;
}

impl Reflect for c_void {
    const SHAPE: Type = Type::Void;
}

impl<T: Reflect> Reflect for *const T {
    const SHAPE: Type = Type::Pointer(&T::SHAPE);
}

impl<T: Reflect> Reflect for *mut T {
    const SHAPE: Type = Type::Pointer(&T::SHAPE);
}

// SAFETY: a thin raw pointer may hold any address.
unsafe impl<T: Reflect> Plain for *mut T {}

impl<T: Reflect, const N: usize> Reflect for [T; N] {
    const SHAPE: Type = Type::Array(&T::SHAPE, N);
}

// SAFETY: its items are plain.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {}

impl<T: Reflect> Reflect for [T] {
    const SHAPE: Type = Type::List(&T::SHAPE);
}
