//! The bottom table: gets an event with device times for each command, and hides that it does.

mod cache;
mod commands;
mod queues;

use crate::link::Link;
use crate::name::Name;
use crate::recorder;
use std::ffi::c_void;
use std::ptr::null_mut;
use ur_api::sys::{Code, Table};

static LINK: Link = Link::new();

#[inline]
pub fn below() -> &'static Table {
    LINK.below()
}

pub fn wrap(below: &'static Table) -> &'static Table {
    match recorder::start() {
        true => LINK.attach(below, || commands::over(queues::over(*below))),
        false => below,
    }
}

type GetInfo<H, Q> = unsafe extern "C" fn(H, Q, usize, *mut c_void, *mut usize) -> Code;

/// # Safety
/// `handle` must be null or live, and the answer must be a `T`.
pub unsafe fn ask<H, Q, T: Default>(get: GetInfo<H, Q>, handle: H, query: Q) -> Option<T> {
    let mut answer = T::default();
    // SAFETY: the caller's promise, and `answer` has the size stated.
    let code = unsafe { get(handle, query, size_of::<T>(), (&raw mut answer).cast(), null_mut()) };
    (code == Code::SUCCESS).then_some(answer)
}

/// # Safety
/// `handle` must be live.
unsafe fn ask_name<H: Copy, Q: Copy>(get: GetInfo<H, Q>, handle: H, query: Q) -> &'static Name {
    let mut size = 0;
    // SAFETY: the caller's promise, and `bytes` has the size stated. A failure leaves zeros.
    let bytes = unsafe {
        get(handle, query, 0, null_mut(), &mut size);
        let mut bytes = vec![0u8; size];
        get(handle, query, size, bytes.as_mut_ptr().cast(), null_mut());
        bytes
    };
    let name = bytes.split(|byte| *byte == 0).next().filter(|name| !name.is_empty());
    Name::of(name.unwrap_or(b"unnamed"))
}
