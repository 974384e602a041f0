//! Queries with their types, and the answers that adapters give.

use crate::Object;
use crate::reflect::{Enumerator, Plain, Type};
use crate::sys::{Bool, Enumerated};
use smallvec::SmallVec;
use std::ffi::{c_char, c_void};
use std::marker::PhantomData;
use std::mem::MaybeUninit;

/// An enum whose values are queries.
pub trait QueryKey: Enumerated + 'static {
    const ALL: &'static [Self];

    /// The position in [`Self::ALL`].
    fn index(self) -> Option<usize>;

    /// The query's name, the type of its answer, and whether it is optional.
    fn facts(self) -> Option<&'static Enumerator> {
        Self::ENUMERATION.values.get(self.index()?)
    }
}

/// Has a [`Query`] for each value of `K`, as in `Queries::<DeviceInfo>::NAME`.
pub struct Queries<K>(PhantomData<K>);

/// A query whose answer has the C type `T`.
pub struct Query<K, T: ?Sized> {
    key: K,
    answer: PhantomData<fn(&T)>,
}

impl<K: Copy, T: ?Sized> Query<K, T> {
    pub(crate) const fn new(key: K) -> Self {
        Self { key, answer: PhantomData }
    }

    pub fn key(&self) -> K {
        self.key
    }
}

/// The C type of an answer, and how to read it.
pub trait Decode {
    type Value;

    /// `None` if `bytes` cannot be a whole value.
    fn decode(bytes: &[u8]) -> Option<Self::Value>;
}

impl<T: Plain> Decode for T {
    type Value = T;

    fn decode(bytes: &[u8]) -> Option<T> {
        // SAFETY: `bytes` has the size of a `T`, and any bytes are a valid one.
        (bytes.len() == size_of::<T>())
            .then(|| unsafe { bytes.as_ptr().cast::<T>().read_unaligned() })
    }
}

impl<T: Plain> Decode for [T] {
    type Value = Vec<T>;

    fn decode(bytes: &[u8]) -> Option<Vec<T>> {
        bytes.chunks(size_of::<T>()).map(T::decode).collect()
    }
}

impl Decode for [c_char] {
    type Value = String;

    fn decode(bytes: &[u8]) -> Option<String> {
        Some(String::from_utf8_lossy(bytes.split(|byte| *byte == 0).next()?).into_owned())
    }
}

/// An adapter's answer to a query. Small ones allocate nothing.
#[derive(Clone)]
pub struct Answer {
    // Structures have padding, so the bytes are not all initialised.
    bytes: SmallVec<[MaybeUninit<u8>; 32]>,
    item_size: usize,
}

impl Answer {
    #[inline]
    pub fn list<T: Plain>(items: &[T]) -> Self {
        // SAFETY: the same memory, seen as bytes that need not be initialised.
        let bytes =
            unsafe { std::slice::from_raw_parts(items.as_ptr().cast(), size_of_val(items)) };
        Self { bytes: SmallVec::from_slice(bytes), item_size: size_of::<T>() }
    }

    /// A C string: the NUL is added here.
    pub fn text(text: impl AsRef<[u8]>) -> Self {
        let mut answer = Self::list(text.as_ref());
        answer.bytes.push(MaybeUninit::new(0));
        answer
    }

    /// A list of handles that the caller does not own.
    pub fn objects<T>(objects: &[crate::Ref<T>]) -> Self {
        Self::list(&objects.iter().map(|object| object.as_ptr()).collect::<Vec<_>>())
    }

    #[inline]
    pub(crate) fn bytes(&self) -> &[MaybeUninit<u8>] {
        &self.bytes
    }

    /// # Safety
    /// The answer must be a size, or several.
    pub unsafe fn sizes(&self) -> impl Iterator<Item = usize> {
        // SAFETY: numbers have no padding.
        self.bytes
            .as_chunks()
            .0
            .iter()
            .map(|it| usize::from_ne_bytes(it.map(|it| unsafe { it.assume_init() })))
    }

    /// # Safety
    /// The answer must be text.
    pub(crate) unsafe fn to_text(&self) -> String {
        // SAFETY: text has no padding.
        <[c_char]>::decode(unsafe { self.bytes.assume_init_ref() }).unwrap_or_default()
    }

    pub(crate) fn has_size_of(&self, ty: &Type) -> bool {
        match ty {
            Type::List(item) => self.item_size == item.size(),
            _ => self.bytes.len() == ty.size(),
        }
    }
}

impl<T: Plain> From<T> for Answer {
    #[inline]
    fn from(value: T) -> Self {
        Self::list(&[value])
    }
}

impl From<bool> for Answer {
    #[inline]
    fn from(value: bool) -> Self {
        Bool::from(value).into()
    }
}

impl<T> From<&crate::Ref<T>> for Answer {
    fn from(object: &crate::Ref<T>) -> Self {
        object.as_ptr().into()
    }
}

impl<T> From<Option<&Object<T>>> for Answer {
    fn from(object: Option<&Object<T>>) -> Self {
        object.map_or(std::ptr::null_mut::<c_void>(), Object::as_ptr).into()
    }
}
