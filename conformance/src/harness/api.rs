//! The library's entry points, under their C names. Each records whether it has succeeded.
#![allow(non_snake_case, clippy::too_many_arguments)]

use super::{Samples, Status};
use libloading::Library;
use std::error::Error;
use std::ffi::{c_char, c_void};
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use ur_api::sys::*;

static LIBRARY: OnceLock<Library> = OnceLock::new();

/// The library stays loaded until the process ends.
pub unsafe fn open(path: &Path) -> Result<(), String> {
    let cause = |error: libloading::Error| error.source().unwrap_or(&error).to_string();
    let library = Library::new(path.as_os_str()).map_err(cause)?;
    LIBRARY.get_or_init(|| library);
    Ok(())
}

/// `F` is the type of the exported function `name`.
#[track_caller]
pub unsafe fn symbol<F: Copy>(name: &str) -> F {
    match LIBRARY.get().expect("the library is open").get::<F>(name) {
        Ok(symbol) => *symbol,
        Err(_) => panic!("the library does not export {name}"),
    }
}

/// Holds an argument of any type, in its first bytes.
pub type Slot = [u64; 3];

pub struct EntryPoint {
    pub name: &'static str,
    /// Calls it with the handles in the samples, and with zero or null for all else.
    pub call_with: unsafe fn(&Samples) -> Status,
    pub call_raw: unsafe fn(&[Slot]) -> Status,
    seen: &'static Seen,
}

/// What an entry point has answered.
struct Seen {
    success: AtomicBool,
    refusal: AtomicBool,
}

macro_rules! entry_points {
    ($($name:ident $id:ident [$($route:tt)*] ($($param:ident: $ty:ty = $usage:expr),*);)*) => {
        #[allow(non_upper_case_globals)]
        mod seen {
            use super::{AtomicBool, Seen};
            $(pub static $name: Seen =
                Seen { success: AtomicBool::new(false), refusal: AtomicBool::new(false) };)*
        }

        $(pub unsafe fn $name($($param: $ty),*) -> Status {
            static FUNCTION: OnceLock<unsafe extern "C" fn($($ty),*) -> Code> = OnceLock::new();
            let code = FUNCTION.get_or_init(|| symbol(stringify!($name)))($($param),*);
            let Seen { success, refusal } = &seen::$name;
            if code == Code::SUCCESS { success } else { refusal }.store(true, Relaxed);
            Status { call: stringify!($name), code }
        })*

        static OF_EVERY_RELEASE: &[EntryPoint] = &[$(EntryPoint {
            name: stringify!($name),
            // SAFETY: `call_with` is as unsafe as the entry point.
            call_with: |_samples| unsafe { $name($(_samples.get::<$ty>()),*) },
            call_raw: |slots| {
                let mut _slots = slots.iter();
                // SAFETY: so is `call_raw`, and any bytes are a value of the ABI's types.
                unsafe { $name($(_slots.next().unwrap().as_ptr().cast::<$ty>().read()),*) }
            },
            seen: &seen::$name,
        }),*];
    };
}
ur_api::for_each_function!(entry_points);

macro_rules! exports {
    (functions { $($function:ident)* } tables { $($getter:ident [$($slot:ident)*])* }
     value_printers { $($value_printer:ident $ty:ident)* }
     param_printers { $($param_printer:ident $id:ident)* }) => {
        static FUNCTIONS: &[&str] = &[$(stringify!($function)),*];
        /// Each table's getter and slots, in the order in which a handle's first word has them.
        pub static TABLES: &[(&str, &[&str])] =
            &[$((stringify!($getter), &[$(stringify!($slot)),*])),*];
        pub static VALUE_PRINTERS: &[(&str, ur_api::reflect::Type)] =
            &[$((stringify!($value_printer), <$ty as ur_api::reflect::Reflect>::SHAPE)),*];
        pub static PARAM_PRINTERS: &[(&str, Function)] =
            &[$((stringify!($param_printer), Function::$id)),*];
    };
}
ur_api::release_2026_1!(exports);

/// The entry points of the release whose ABI is tested.
pub fn entry_points() -> impl Iterator<Item = &'static EntryPoint> {
    OF_EVERY_RELEASE.iter().filter(|function| FUNCTIONS.contains(&function.name))
}

pub fn params_of(function: &str) -> &'static [ur_api::reflect::Field] {
    SIGNATURES.iter().find(|it| it.c_name == function).expect("it has no signature").params
}

/// The entry points that have succeeded since the last call, and those that have failed.
pub fn take_seen() -> [Vec<String>; 2] {
    let take = |flag: fn(&Seen) -> &AtomicBool| {
        let seen = OF_EVERY_RELEASE.iter().filter(|it| flag(it.seen).swap(false, Relaxed));
        seen.map(|function| function.name.to_owned()).collect()
    };
    [take(|seen| &seen.success), take(|seen| &seen.refusal)]
}
