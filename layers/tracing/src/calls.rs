//! The top table: each call goes to the file, the log and the subscribers that want it.

use crate::link::Link;
use crate::record::Call;
use crate::{clock, filter, log, memory, recorder, subscribers};
use std::ffi::{c_char, c_void};
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use ur_api::sys::*;

static LINK: Link = Link::new();

const FILE: u8 = 1;
const LOG: u8 = 2;
const SUBSCRIBERS: u8 = 4;

pub fn wrap(below: &'static Table) -> &'static Table {
    let has_file = recorder::start();
    let outputs = if has_file { FILE } else { 0 } | if log::is_on() { LOG } else { 0 };
    for (wanted, is_shown) in WANTED.iter().zip(filter::shown()) {
        wanted.fetch_and(SUBSCRIBERS, Relaxed);
        wanted.fetch_or(if *is_shown { outputs } else { 0 }, Relaxed);
    }
    let below = if has_file { memory::wrap(below) } else { below };
    LINK.attach(below, || TABLE)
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
        let logged =
            || if wanted & LOG != 0 { log::around(signature, params, filed) } else { filed() };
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
