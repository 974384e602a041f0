//! A child that is forked after init has its parent's drivers without their threads, so a call
//! into one would wait for ever. The child gets another top table, and the parent pays nothing.
//!
//! Any lock may have been held at the fork, by a thread that the child lacks. So nothing here
//! takes one, logs, or destroys an object.
#![allow(non_snake_case)]

use super::dispatch::DISPATCH;
use super::entry;
use std::ffi::{c_char, c_int, c_void};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};
use std::time::Duration;
use ur_api::Error;
use ur_api::edge::report;
use ur_api::sys::*;

const MESSAGE: &str = "this process is a fork of one that had started Unified Runtime, and \
    drivers do not survive a fork; fork before the first use, or start a new program (in Python, \
    use the start method \"spawn\")";

/// How long the destructors of libraries may take in a child.
const EXIT_TIMEOUT: Duration = Duration::from_millis(500);

static EXIT_STATUS: AtomicI32 = AtomicI32::new(0);
static IS_CHILD: AtomicBool = AtomicBool::new(false);
/// The tracing layer is on, and is not being stacked.
static TRACES_CALLS: AtomicBool = AtomicBool::new(false);

/// Call it before anything that a child could not inherit.
pub(super) fn watch() {
    /// It runs before an `exec` too, so it only stores.
    extern "C" fn in_child() {
        IS_CHILD.store(true, Relaxed);
        entry::set_top(&FIRST_CALL);
    }
    static WATCHING: Once = Once::new();
    // SAFETY: the child's handler is async-signal-safe, and this library is never unloaded.
    WATCHING.call_once(|| unsafe {
        libc::pthread_atfork(None, None, Some(in_child));
        on_exit(note_status, std::ptr::null_mut());
    });
}

unsafe extern "C" {
    /// Like `atexit`, with the status.
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), data: *mut c_void) -> c_int;
}

extern "C" fn note_status(status: c_int, _: *mut c_void) {
    EXIT_STATUS.store(status, Relaxed);
}

/// The destructor of Intel's CPU driver waits for threads that a child lacks. This one runs after
/// the exit handlers and before those of the drivers, which were loaded later.
#[used]
#[unsafe(link_section = ".fini_array")]
static LIMIT_DESTRUCTORS: extern "C" fn() = limit_destructors;

extern "C" fn limit_destructors() {
    let end_process = || {
        std::thread::sleep(EXIT_TIMEOUT);
        // SAFETY: this is all that `exit` has left to do after the destructors.
        unsafe {
            libc::fflush(std::ptr::null_mut());
            libc::_exit(EXIT_STATUS.load(Relaxed))
        }
    };
    if is_child() {
        _ = std::thread::Builder::new().name("rur-exit".into()).spawn(end_process);
    }
}

pub fn is_child() -> bool {
    IS_CHILD.load(Relaxed)
}

pub(super) fn trace_children(is_wanted: bool) {
    TRACES_CALLS.store(is_wanted, Relaxed);
}

/// Of the layers only the record of calls is left: the others ask the driver.
#[cold]
fn stack_for_child() -> &'static Table {
    let top = match TRACES_CALLS.load(Relaxed) {
        true => (rur_tracing::CALLS.wrap)(&WITHOUT_DRIVERS, &Default::default()),
        false => &WITHOUT_DRIVERS,
    };
    entry::set_top(top);
    top
}

/// libsycl drops the code of some calls, such as an allocation's, so standard error is told too.
#[cold]
fn refuse(call: &'static str) -> Code {
    static IS_TOLD: AtomicBool = AtomicBool::new(false);
    if !IS_TOLD.swap(true, Relaxed) {
        let line = format!("rur: {call}: {MESSAGE}\n");
        // SAFETY: the line has this length. Rust's own handle has a lock.
        unsafe { libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len()) };
    }
    let code = match call {
        // To libsycl this means an unknown pointer. At any other it throws, and dpctl aborts.
        "urUSMGetMemAllocInfo" => Code::INVALID_VALUE,
        // With this one libsycl asks for the error message.
        _ => Code::ADAPTER_SPECIFIC,
    };
    report::remember(call, Error::new(code, MESSAGE))
}

macro_rules! tables {
    ($($name:ident $id:ident $route:tt ($($param:ident: $ty:ty = $usage:expr),*);)*) => {
        static FIRST_CALL: Table = Table {
            $($name: {
                unsafe extern "C" fn first($($param: $ty),*) -> Code {
                    // SAFETY: the caller keeps the ABI's rules for this function.
                    unsafe { (stack_for_child().$name)($($param),*) }
                }
                first
            },)*
        };

        const REFUSING: Table = Table {
            $($name: {
                extern "C" fn refused($(_: $ty),*) -> Code {
                    refuse(stringify!($name))
                }
                refused
            },)*
        };
    };
}

ur_api::for_each_function!(tables);

/// The objects are the parent's, so the child's references to them mean nothing. Destructors and
/// exit handlers that let go of them must not fail.
macro_rules! letting_go {
    ($($name:ident($($ty:ty),*))*) => {
        Table {
            $($name: {
                extern "C" fn ignored($(_: $ty),*) -> Code {
                    Code::SUCCESS
                }
                ignored
            },)*
            urAdapterGetLastError: DISPATCH.urAdapterGetLastError,
            urAdapterGetInfo: DISPATCH.urAdapterGetInfo,
            ..REFUSING
        }
    };
}

static WITHOUT_DRIVERS: Table = letting_go! {
    urLoaderTearDown()
    urLoaderConfigRetain(LoaderConfigHandle) urLoaderConfigRelease(LoaderConfigHandle)
    urAdapterRetain(AdapterHandle) urAdapterRelease(AdapterHandle)
    urDeviceRetain(DeviceHandle) urDeviceRelease(DeviceHandle)
    urContextRetain(ContextHandle) urContextRelease(ContextHandle)
    urQueueRetain(QueueHandle) urQueueRelease(QueueHandle)
    urEventRetain(EventHandle) urEventRelease(EventHandle)
    urMemRetain(MemHandle) urMemRelease(MemHandle)
    urSamplerRetain(SamplerHandle) urSamplerRelease(SamplerHandle)
    urProgramRetain(ProgramHandle) urProgramRelease(ProgramHandle)
    urKernelRetain(KernelHandle) urKernelRelease(KernelHandle)
    urPhysicalMemRetain(PhysicalMemHandle) urPhysicalMemRelease(PhysicalMemHandle)
    urUSMPoolRetain(UsmPoolHandle) urUSMPoolRelease(UsmPoolHandle)
    urGraphDestroyExp(ExpGraphHandle) urGraphExecutableGraphDestroyExp(ExpExecutableGraphHandle)
    urCommandBufferRetainExp(ExpCommandBufferHandle) urCommandBufferReleaseExp(ExpCommandBufferHandle)
    urUSMFree(ContextHandle, *mut c_void)
    urVirtualMemUnmap(ContextHandle, *const c_void, usize)
    urVirtualMemFree(ContextHandle, *const c_void, usize)
    urBindlessImagesReleaseExternalMemoryExp(ContextHandle, DeviceHandle, ExpExternalMemHandle)
    urBindlessImagesFreeMappedLinearMemoryExp(ContextHandle, DeviceHandle, *mut c_void)
};
