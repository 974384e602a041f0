//! Carries a C++ exception past rur's frames, where it would end the process.
//!
//! libsycl runs each host task that takes an `interop_handle` as a native command, and SYCL lets
//! such a task throw. Rust cannot catch that, so one frame of assembly does.

use crate::{Result, error};
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

type Exception = *mut c_void;
type Frame = *mut c_void;

unsafe extern "C" {
    fn _Unwind_GetIP(frame: Frame) -> usize;
    fn _Unwind_SetIP(frame: Frame, address: usize);
    fn _Unwind_SetGR(frame: Frame, register: c_int, value: Exception);
    fn _Unwind_DeleteException(exception: Exception);
}

unsafe extern "C-unwind" {
    fn _Unwind_RaiseException(exception: Exception) -> c_int;
}

thread_local! {
    /// `Some` inside [`pass_on`], and then null until something is caught.
    static CAUGHT: Cell<Option<Exception>> = const { Cell::new(None) };
}

/// Calls `function` with the two arguments, and returns what it has thrown, or null.
#[unsafe(naked)]
unsafe extern "C" fn call(_: *mut c_void, _: *mut c_void, function: *const ()) -> Exception {
    std::arch::naked_asm!(
        ".cfi_startproc",
        // A signed offset of four bytes from here.
        ".cfi_personality 0x1b, {personality}",
        "sub rsp, 8",
        ".cfi_adjust_cfa_offset 8",
        "call rdx",
        "xor eax, eax",
        "add rsp, 8",
        ".cfi_adjust_cfa_offset -8",
        "ret",
        ".cfi_endproc",
        personality = sym personality,
    )
}

/// Tells the unwinder that [`call`] catches everything, and goes on after its `xor`.
unsafe extern "C" fn personality(
    _version: c_int,
    actions: c_int,
    _class: u64,
    exception: Exception,
    frame: Frame,
) -> c_int {
    const SEARCH_PHASE: c_int = 1;
    const HANDLER_FRAME: c_int = 4;
    const HANDLER_FOUND: c_int = 6;
    const INSTALL_CONTEXT: c_int = 7;
    const CONTINUE_UNWIND: c_int = 8;
    const RAX: c_int = 0;
    const LENGTH_OF_XOR: usize = 2;
    if actions & SEARCH_PHASE != 0 {
        return HANDLER_FOUND;
    }
    // The end of a thread has no search phase, and must not be stopped.
    if actions & HANDLER_FRAME == 0 {
        return CONTINUE_UNWIND;
    }
    // SAFETY: the frame is that of `call`, which stands just after its only call.
    unsafe {
        _Unwind_SetGR(frame, RAX, exception);
        _Unwind_SetIP(frame, _Unwind_GetIP(frame) + LENGTH_OF_XOR);
    }
    INSTALL_CONTEXT
}

/// Calls the application's function. What it throws is an error, and is kept for [`pass_on`].
///
/// # Safety
/// `function` must be sound to call with these two.
pub(crate) unsafe fn catch(function: *const (), arguments: [*mut c_void; 2]) -> Result<()> {
    // The function's own calls must not leave anything for our caller.
    let keeper = CAUGHT.take();
    // SAFETY: the caller's promise.
    let thrown = unsafe { call(arguments[0], arguments[1], function) };
    CAUGHT.set(keeper.map(|_| thrown));
    if thrown.is_null() {
        return Ok(());
    }
    if keeper.is_none() {
        // SAFETY: it has been caught, and nobody will throw it again.
        unsafe { _Unwind_DeleteException(thrown) };
    }
    Err(error!(UNKNOWN, "the application's function has thrown an exception"))
}

/// Runs `body`, and then throws again what a native command has thrown in it.
///
/// # Safety
/// Every frame up to the application's must allow unwinding.
pub unsafe fn pass_on<T>(body: impl FnOnce() -> T) -> T {
    let outer = CAUGHT.replace(Some(null_mut()));
    let result = body();
    if let Some(thrown) = CAUGHT.replace(outer).filter(|it| !it.is_null()) {
        // SAFETY: no handler has begun on it, so it is as it was when it was first thrown. The
        // unwinder returns only if nothing would catch it; the call's error then stands.
        unsafe {
            _Unwind_RaiseException(thrown);
            _Unwind_DeleteException(thrown);
        }
    }
    result
}
