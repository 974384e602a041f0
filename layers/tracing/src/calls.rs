//! The top table: each call goes to the file, the log and the subscribers that want it.

use crate::link::Link;
use crate::record::Call;
use crate::{blocks, clock, filter, log, memory, process, recorder, subscribers};
use std::ffi::{c_char, c_void};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64};
use std::time::{Duration, Instant};
use ur_api::sys::*;

static LINK: Link = Link::new();
static STACKED_AT: AtomicU64 = AtomicU64::new(0);

const FILE: u8 = 1;
const LOG: u8 = 2;
const SUBSCRIBERS: u8 = 4;

pub fn wrap(below: &'static Table) -> &'static Table {
    let has_file = process::start() && !process::has_failed();
    let outputs = if has_file && blocks::is_recording() { FILE } else { 0 }
        | if log::is_on() { LOG } else { 0 };
    for (wanted, is_shown) in WANTED.iter().zip(filter::shown()) {
        wanted.fetch_and(SUBSCRIBERS, Relaxed);
        wanted.fetch_or(if *is_shown { outputs } else { 0 }, Relaxed);
    }
    LINK.set(if has_file { memory::wrap(below) } else { below });
    if has_file {
        STACKED_AT.store(clock::now(), Relaxed);
    }
    subscribers::start();
    &TABLE
}

/// Whether calls that come in through `top` are traced.
pub fn is_on_top(top: &Table) -> bool {
    std::ptr::eq(top, &TABLE)
}

/// Tells of the `urLoaderInit` that has just stacked the layer, and so did not pass through it.
/// Subscribers hear of its begin only now, and in the file it begins with the layer.
///
/// # Safety
/// `config` must be null or live.
pub unsafe fn tell_of_init(began: Instant, flags: DeviceInitFlags, config: LoaderConfigHandle) {
    let (function, took, result) = (Index::urLoaderInit, began.elapsed(), Code::SUCCESS);
    let (signature, wanted) = (&SIGNATURES[function as usize], &WANTED[function as usize]);
    let params = [(&raw const flags).cast(), (&raw const config).cast()];
    if wanted.load(Relaxed) & FILE != 0 {
        let begin = STACKED_AT.load(Relaxed);
        recorder::call(Call { begin, end: clock::now(), function, result });
    }
    if wanted.load(Relaxed) & LOG != 0 {
        // SAFETY: these are the call's parameters.
        unsafe { log::around(signature, &params, took, || result) };
    }
    subscribers::around(signature, &params, || result);
}

pub fn open_file() {
    for (wanted, is_shown) in WANTED.iter().zip(filter::shown()) {
        wanted.fetch_or(if *is_shown { FILE } else { 0 }, Relaxed);
    }
}

pub fn close_file() {
    for wanted in &WANTED {
        wanted.fetch_and(!FILE, Relaxed);
    }
}

pub fn tell_subscribers(are_any: bool) {
    for wanted in &WANTED {
        match are_any {
            true => wanted.fetch_or(SUBSCRIBERS, Relaxed),
            false => wanted.fetch_and(!SUBSCRIBERS, Relaxed),
        };
    }
}

#[inline(always)]
fn timed(function: Index, call: impl FnOnce() -> Code) -> Code {
    let begin = clock::now();
    let result = call();
    recorder::call(Call { begin, end: clock::now(), function, result });
    result
}

/// # Safety
/// `params` must point to the values of the call's parameters.
#[inline(never)]
unsafe fn observed(
    function: Index,
    wanted: u8,
    params: &[*const c_void],
    call: &dyn Fn() -> Code,
) -> Code {
    let signature = &SIGNATURES[function as usize];
    let filed = || if wanted & FILE != 0 { timed(function, call) } else { call() };
    // SAFETY: the caller's promise.
    unsafe {
        let logged = || match wanted & LOG {
            0 => filed(),
            _ => log::around(signature, params, Duration::ZERO, filed),
        };
        match wanted & SUBSCRIBERS {
            0 => logged(),
            _ => subscribers::around(signature, params, logged),
        }
    }
}

macro_rules! traced {
    ($($name:ident $id:ident $route:tt ($($param:ident: $ty:ty = $usage:expr),*);)*) => {
        /// A function's place in `SIGNATURES`.
        #[derive(Clone, Copy)]
        #[allow(non_camel_case_types, clippy::enum_variant_names)]
        pub enum Index { $($name),* }

        /// For each function, where its calls go.
        static WANTED: [AtomicU8; [$(Index::$name),*].len()] = [const { AtomicU8::new(0) }; _];

        static TABLE: Table = Table {
            $($name: {
                unsafe extern "C" fn trace($($param: $ty),*) -> Code {
                    // SAFETY: the caller keeps the ABI's rules for this function.
                    let call = move || unsafe { (LINK.below().$name)($($param),*) };
                    match WANTED[Index::$name as usize].load(Relaxed) {
                        0 => call(),
                        FILE => timed(Index::$name, call),
                        // SAFETY: these are the call's parameters.
                        wanted => unsafe {
                            observed(Index::$name, wanted, &[$((&raw const $param).cast()),*], &call)
                        },
                    }
                }
                trace
            },)*
        };
    };
}

ur_api::for_each_function!(traced);
