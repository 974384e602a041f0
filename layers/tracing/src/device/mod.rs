//! The bottom table: gets an event with device times for each command, and hides that it does.

#[deny(unsafe_code)]
mod cache;
mod commands;
mod facts;
mod queues;
pub mod spent;

use crate::link::Link;
use crate::name::Name;
use crate::{notice, process, site};
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::OnceLock;
use ur_api::layer::Setup;
use ur_api::sys::{Code, Table};

static LINK: Link = Link::new();

#[inline]
pub fn below() -> &'static Table {
    LINK.below()
}

pub fn wrap(below: &'static Table, setup: &Setup) -> &'static Table {
    if !(process::start() && is_wanted()) {
        return below;
    }
    site::ask(setup.locator);
    LINK.attach(below, || commands::over(queues::over(*below)))
}

fn is_wanted() -> bool {
    const VARIABLE: &str = "RUR_TRACE_DEVICE";
    static IS_WANTED: OnceLock<bool> = OnceLock::new();
    *IS_WANTED.get_or_init(|| {
        let value = std::env::var_os(VARIABLE).unwrap_or_default();
        let word = value.to_string_lossy().trim().to_ascii_lowercase();
        if !["", "on", "1", "off", "0"].contains(&word.as_str()) {
            let word = String::from_iter(word.chars().take(64));
            notice(&format!("{VARIABLE} is ignored: {word:?} is neither on nor off"));
        }
        word != "off" && word != "0"
    })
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
