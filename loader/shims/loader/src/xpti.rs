//! Tells XPTI's subscribers of each call, as Intel's tracing layer does: `sycl-trace`, PTI and VTune.
//!
//! They read a call's arguments in their own release's layout, so this lies above the shim.

use crate::shim::Shim;
use crate::slots::{COUNT, FunctionPointer, FunctionTable};
use libloading::Library;
use std::ffi::{CStr, c_char, c_void};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use ur_api::sys::*;

const STREAM: &CStr = c"ur.call";
/// `function_with_args_begin` and `function_with_args_end`.
const BEGIN: u16 = 28;
const END: u16 = 29;

/// `xpti::function_with_args_t`
#[repr(C)]
struct Payload {
    function: Function,
    name: *const c_char,
    params: *const *const c_void,
    result: *const Code,
    user_data: *mut c_void,
}

/// The library that `XPTI_FRAMEWORK_DISPATCHER` names. It is never closed.
struct Dispatcher {
    stream: u8,
    is_enabled: unsafe extern "C" fn(u16, u16) -> bool,
    unique_id: unsafe extern "C" fn() -> u64,
    notify:
        unsafe extern "C" fn(u16, u16, *const c_void, *const c_void, u64, *const Payload) -> i32,
}

static STATE: OnceLock<(Dispatcher, FunctionTable)> = OnceLock::new();

impl Dispatcher {
    fn open() -> Option<Self> {
        let switch = std::env::var("XPTI_TRACE_ENABLE").ok()?.trim().to_ascii_lowercase();
        let path = std::env::var_os("XPTI_FRAMEWORK_DISPATCHER");
        let path = path.filter(|_| ["1", "true"].contains(&switch.as_str()))?;
        // SAFETY: libsycl opens the same library. The functions have these signatures; a stream's
        // number has 8 bits in some releases and 16 in others, and few are ever registered.
        unsafe {
            let library = std::mem::ManuallyDrop::new(Library::new(path).ok()?);
            type Initialize = unsafe extern "C" fn(*const c_char, u32, u32, *const c_char) -> i32;
            type Register = unsafe extern "C" fn(*const c_char) -> u8;
            let (is_enabled, unique_id, notify) = (
                *library.get("xptiCheckTraceEnabled").ok()?,
                *library.get("xptiGetUniqueId").ok()?,
                *library.get("xptiNotifySubscribers").ok()?,
            );
            // This reference is never given back, since calls come from exit handlers too.
            library.get::<unsafe extern "C" fn()>("xptiFrameworkInitialize").ok()?();
            let stream = library.get::<Register>("xptiRegisterStream").ok()?(STREAM.as_ptr());
            library.get::<Initialize>("xptiInitialize").ok()?(
                STREAM.as_ptr(),
                0,
                12,
                c"0.12".as_ptr(),
            );
            Some(Self { stream, is_enabled, unique_id, notify })
        }
    }
}

/// Runs `call` with the function at `at` of the table below, between the two notifications.
///
/// # Safety
/// `name` must end with a zero, and `params` point to the values of that function's parameters.
pub unsafe fn around(
    at: usize,
    name: &'static str,
    params: &[*const c_void],
    call: impl FnOnce(FunctionPointer) -> Code,
) -> Code {
    let Some((dispatcher, below)) = STATE.get() else { return Code::UNINITIALIZED };
    let (stream, function, name) =
        (dispatcher.stream.into(), SIGNATURES[at].id, name.as_ptr().cast());
    // SAFETY: the dispatcher is open, and the payload is valid during each notification.
    unsafe {
        if !(dispatcher.is_enabled)(stream, 0) {
            return call(below[at]);
        }
        let instance = (dispatcher.unique_id)();
        let notify = |kind, result| {
            let payload =
                Payload { function, name, params: params.as_ptr(), result, user_data: null_mut() };
            (dispatcher.notify)(stream, kind, null(), null(), instance, &payload);
        };
        notify(BEGIN, null());
        let result = call(below[at]);
        notify(END, &result);
        result
    }
}

/// A function of these parameters that tells of its calls.
macro_rules! notifying {
    ($name:ident($($param:ident: $ty:ty),*)) => {{
        unsafe extern "C" fn tell($($param: $ty),*) -> Code {
            let params = [$((&raw const $param).cast()),*];
            // SAFETY: the caller keeps the ABI's rules, and the slot below has this signature.
            unsafe {
                $crate::xpti::around(at!($name), concat!(stringify!($name), "\0"), &params, |below| {
                    std::mem::transmute::<FunctionPointer, unsafe extern "C" fn($($ty),*) -> Code>(below)($($param),*)
                })
            }
        }
        slot!(tell)
    }};
}
pub(crate) use notifying;

macro_rules! functions {
    ($($name:ident $id:ident $route:tt ($($param:ident: $ty:ty = $usage:expr),*);)*) => {
        static NOTIFYING: FunctionTable = {
            let mut slots = [FunctionPointer(null()); COUNT];
            $(slots[at!($name)] = notifying!($name($($param: $ty),*));)*
            slots
        };
    };
}

ur_api::for_each_function!(functions);

/// `None` unless XPTI is switched on, and for every call but the first.
pub fn over(below: FunctionTable, shim: &Shim) -> Option<FunctionTable> {
    if STATE.get().is_some() {
        return None;
    }
    STATE.set((Dispatcher::open()?, below)).ok()?;
    let mut slots = below;
    // The loader's own functions are in no table, and Intel's layer does not see them either.
    shim.order().for_each(|at| slots[at] = NOTIFYING[at]);
    shim.changed.iter().for_each(|function| slots[function.at] = function.notifying);
    Some(slots)
}
