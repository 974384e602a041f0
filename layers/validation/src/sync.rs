//! Small tools for sharing between threads.

use std::marker::PhantomData;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

/// An atomic `Option<&'static T>`. Zero bytes are `None`.
pub struct Link<T: 'static>(AtomicPtr<T>, PhantomData<&'static T>);

impl<T> Link<T> {
    pub const fn none() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()), PhantomData)
    }

    #[inline(always)]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: it only ever holds null or a `&'static T`.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    #[inline(always)]
    pub fn set(&self, target: Option<&'static T>) {
        self.0.store(target.map_or(std::ptr::null(), std::ptr::from_ref).cast_mut(), Release);
    }
}

impl<T> Default for Link<T> {
    fn default() -> Self {
        Self::none()
    }
}

/// A place for `key` in a cache of `N` entries, which is a power of two.
#[inline]
pub fn slot_of<const N: usize>(key: usize) -> usize {
    key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - N.ilog2())
}
